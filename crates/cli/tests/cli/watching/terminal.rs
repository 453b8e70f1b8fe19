//! `top`, `tap` and `logs --follow`.

use super::*;
use rustix::process::Signal;

#[test]
fn top_shows_rates_and_marks_the_bottleneck() {
    let dev = Dev::start();
    assert_eq!(dev.run(&["top"]).ok().out.lines().count(), 1);
    plant(&dev, "slow", &[]);
    wait_for("the mark", || dev.run(&["top", "slow"]).ok().out.contains("\ncharge <").then_some(()));
    assert!(dev.run(&["top"]).ok().out.contains("slow: `charge` is the bottleneck."));
    let updates = json_lines(&dev.run(&["top", "slow", "--json", "-n2", "--interval=100ms"]).ok().out);
    let charge = item(&updates[1]["components"], "name", "charge");
    assert!(charge["execute_ms"]["mean"].as_f64().unwrap() >= 20.0, "{charge}");
    assert!(charge["per_second"]["executed"].as_f64().unwrap() > 0.0, "{charge}");
    dev.run(&["top", "slo"]).refused(2, &["slo"]);
    dev.run(&["top", "--interval=0"]).refused(2, &["--interval"]);
}

#[test]
fn a_tap_samples_any_stream_on_any_worker_and_loses_no_tuple() {
    let dev = Dev::start();
    plant(&dev, "none", &["--workers=2", "--inactive", "--set=count=3000", "--set=rate=500"]);
    let tap = |flags: &[&str]| dev.start(&[&["tap", "none"], flags].concat());
    for (flags, words) in [
        (&["charg"][..], "`charge`"),
        (&["charge", "--stream=ten"], "`tens`"),
        (&["orders", "--input"], "has no input"),
        (&["orders", "--rate=101"], "up to 100"),
    ] {
        tap(flags).wait().refused(2, &[words]);
    }
    let (tens, sink, all) = (
        tap(&["charge", "--stream=tens", "--json", "-n3"]),
        tap(&["totals", "-n1"]),
        tap(&["parse", "--input", "--json"]),
    );
    for tap in [&tens, &sink, &all] {
        wait_for("the tap to be open", || tap.err().contains("no tuple has come yet").then_some(()));
    }
    dev.run(&["activate", "none"]).ok();

    let tens = json_lines(&tens.wait().ok().out);
    assert!(
        tens.len() == 3
            && tens.iter().all(|it| it["stream"] == "tens" && it["tuple"]["n"].as_u64().unwrap() % 10 == 0)
    );
    let line = sink.wait().ok().out;
    assert!(line.contains(r#"charge:default  task 3  {"n":"#) && !line.contains('\x1b'), "{line}");
    let all = all.wait().ok();
    let numbers = Vec::from_iter(json_lines(&all.out).iter().map(|it| it["tuple"]["n"].as_u64().unwrap()));
    assert!(
        (2..1500).contains(&numbers.len()) && numbers.is_sorted_by(|one, next| one < next),
        "{numbers:?}"
    );
    assert!(all.err.contains("`none` has ended"));
    assert_eq!(dev.json(&["top", "none"])["components"][3]["total"]["executed"], 6000);
    tap(&["orders"]).wait().refused(2, &["has finished"]);
}

#[test]
fn logs_are_followed_through_a_crash_and_a_new_worker_until_the_topology_ends() {
    let dev = Dev::start();
    plant(&dev, "none", &[]);
    let following = dev.start(&["logs", "none", "--follow", "--json"]);
    let opened = |times| {
        wait_for("the log", || (following.out().matches("charge is open").count() == times).then_some(()))
    };
    opened(1);
    signal(pids(&dev.json(&["describe", "none"]))[0], Signal::KILL);
    opened(2);
    dev.run(&["rebalance", "none", "-n2"]).ok();
    opened(3);
    let on_a_terminal = format!("{PAMPERO} logs none");
    let shown = dev.spawn(&mut dev.command("script", &["-qec", &on_a_terminal, "/dev/null"])).wait().ok().out;
    assert!(shown.contains(r"\u{1b}[2J") && !shown.contains('\x1b'), "{shown}");
    dev.run(&["kill", "none"]).ok();
    assert!(json_lines(&following.wait().ok().out).iter().any(|line| line["worker"] == 1));
}
