//! The web UI, in Chromium. The steps are in `browser.py`.

use super::*;

/// Its steps have their own limits.
fn browse(bench: &Bench, args: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/watching/browser.py");
    let ended = bench
        .command(&built("../tools/playwright/bin/python"), &[&[script], args].concat())
        .output()
        .unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
}

#[test]
fn an_operator_sees_numbers_move_finds_the_slow_bolt_and_rebalances_it() {
    let dev = Dev::start();
    plant(&dev, "slow", &[]);
    browse(&dev, &["rebalance", dev.run(&["ui"]).ok().out.trim()]);
    assert!(dev.json(&["describe", "slow"])["components"][2]["executors"].as_u64() >= Some(3));
}

#[test]
fn errors_logs_and_tuples_are_only_text_and_the_buttons_work() {
    let dev = Dev::start();
    plant(&dev, "rejects", &[]);
    plant(&dev, "none", &["--guarantee=exactly-once"]);
    browse(&dev, &["panels", &dev.url]);
    wait_for("the kill", || (dev.json(&["list"]).as_array().unwrap().len() == 1).then_some(()));
    let from_elsewhere = |path| dev.ask(path, &["--header", "Sec-Fetch-Site: cross-site"]).0;
    assert_eq!(
        ["/", "/assets/app.js", "/api/ui/cluster", "/metrics"].map(from_elsewhere),
        [200, 403, 403, 403]
    );
    assert_eq!(dev.ask("/", &["--header", "Host: evil.example"]).0, 403);
}

#[test]
fn fifty_components_fit_a_laptop_and_the_keyboard_reaches_them() {
    let dev = Dev::start();
    plant(&dev, "wide", &[]);
    browse(&dev, &["keyboard", &dev.url]);
}

#[test]
fn a_histogram_is_drawn_over_its_counts_for_the_key_that_is_chosen() {
    let mut dev = Dev::start();
    let port = format!("port={}", dev.bench.port());
    dev.run(&["submit", &example("histogram-live.yaml"), "--workers=2", "--set", &port]).ok();
    browse(&dev, &["histogram", &dev.url]);
}

#[test]
fn streams_are_listed_and_killing_their_publisher_has_to_be_forced() {
    let dev = Dev::start();
    dev.run(&["labels", "grant", "anonymous", "privacy"]).ok();
    dev.run(&["labels", "grant", "anonymous", "privacy", "--downgrader=traffic.blur"]).ok();
    ["positions", "traffic"]
        .into_iter()
        .for_each(|name| _ = dev.run(&["submit", &example(&format!("shared-streams/{name}.yaml"))]).ok());
    browse(&dev, &["streams", &dev.url]);
}

#[test]
fn a_link_signs_a_browser_in_over_tls() {
    let cluster = access::cluster();
    let link = cluster.run(&["ui", "--tls=tls/vic"]).ok().out;
    browse(&cluster, &["sign-in", link.trim(), "ca/ca.crt", "vic (viewer)", "rejects"]);
}
