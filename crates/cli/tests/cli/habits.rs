//! The commands and flags that Storm's users know.

use crate::rig::*;
use rustix::process::Signal;
use serde_json::json;

const CHATTY: &str = "name: chatty
spouts: {numbers: {generate: {rate: 50, fields: {n: n}}}}
bolts:
  quiet: {from: numbers, log: {level: debug}}
  loud: {from: numbers, log: {}}
  mark: {from: numbers, log: {level: error}}
  odd: {from: numbers, filter: 1 / (n - 1) > 0}";

fn start(bench: &Bench) -> Process {
    let dev = crate::web::dev(bench, &[]);
    bench.write("chatty.yaml", CHATTY);
    bench.run(&["submit", "chatty.yaml"]).ok();
    bench.until("chatty", |it| it["status"] == "active");
    dev
}

/// Until the end of the log has lines of just those components.
#[track_caller]
fn until_logging(bench: &Bench, components: &[&str]) {
    wait_for("the log to change", || {
        let log = bench.run(&["logs", "chatty", "-n30"]).out;
        let has = |name: &&str| log.contains(&format!("component=\"{name}\""));
        ["quiet", "loud", "mark"].into_iter().filter(has).eq(components.iter().copied()).then_some(())
    });
}

#[test]
fn a_log_level_reaches_a_running_worker_outlasts_its_restart_and_lapses() {
    let bench = Bench::new();
    let _dev = start(&bench);
    let before = pids(&bench.json(&["describe", "chatty"]));
    until_logging(&bench, &["loud", "mark"]);
    bench.run(&["set_log_level", "-l", "quiet=DEBUG", "-l", "ROOT=WARN", "chatty"]).ok();
    until_logging(&bench, &["quiet", "mark"]);
    assert_eq!(pids(&bench.json(&["describe", "chatty"])), before);

    let lines_of = |name: &str| {
        bench.run(&["logs", "chatty", "-n5000"]).ok().out.matches(&format!("component=\"{name}\"")).count()
    };
    let loud = lines_of("loud");
    signal(before[0], Signal::KILL);
    bench.until("chatty", |it| it["status"] == "active" && it["workers"][0]["restarts"] == 1);
    let quiet = lines_of("quiet");
    wait_for("the new worker's lines", || (lines_of("quiet") > quiet).then_some(()));
    assert!(lines_of("loud") <= loud);

    bench.run(&["log-level", "chatty", "-r", "quiet", "-l", "pampero_components::steps=info"]).ok();
    until_logging(&bench, &["loud", "mark"]);
    let set = bench.json(&["log-level", "chatty", "-r", "pampero_components::steps", "-l", "debug:5"]);
    assert!(set[0]["logger"] == "ROOT" && set[0]["for_ms"].as_u64() > Some(0) && set[1].is_null(), "{set}");
    until_logging(&bench, &["quiet", "loud", "mark"]);
    until_logging(&bench, &["loud", "mark"]);
    assert_eq!(bench.json(&["log-level", "chatty"]), json!([]));

    bench
        .run(&["set_log_level", "-l", "com.example.Bolt=DEBUG", "chatty"])
        .refused(2, &["a component's name"]);
    bench.run(&["log-level", "-l", "ROOT=loud", "chatty"]).refused(2, &["`loud` is not a level"]);
    bench.run(&["log-level", "-l", "debug", "chaty"]).refused(2, &["did you mean `chatty`?"]);
}

#[test]
fn storms_flags_work_or_say_what_to_do_and_get_errors_has_its_keys() {
    let bench = Bench::new();
    let _dev = start(&bench);
    let errors = wait_for("an error", || {
        Some(bench.json(&["get-errors", "chatty"])).filter(|it| it["Comp-Errors"]["odd"].is_string())
    });
    let message = errors["Comp-Errors"]["odd"].as_str().unwrap();
    assert!(errors["Topology Name"] == "chatty" && message.starts_with("set aside"), "{errors}");
    assert!(bench.run(&["get-errors", "chatty"]).ok().out.contains(message));

    bench
        .run(&["rebalance", "chatty", "--wait-time-secs", "5", "--num-workers", "2", "--executor", "loud=2"])
        .ok();
    let after = bench.json(&["describe", "chatty"]);
    assert!(pids(&after).len() == 2 && after["components"][2]["executors"] == 2, "{after}");
    bench.run(&["rebalance", "chatty", "-r", "{}"]).refused(2, &["`cpu` and `memory`", "submit --replace"]);
    bench.run(&["rebalance", "chatty", "-t", "{}"]).refused(2, &["--set", "submit --replace"]);

    bench.run(&["submit", "chatty.yaml", "--name=other", "--inactive"]).ok();
    assert_eq!(bench.run(&["get-errors", "other"]).ok().out, "`other` has no errors\n");
    bench.run(&["kill", "nobody", "chatty"]).refused(2, &["unknown topology `nobody`"]);
    let killed = bench.run(&["kill", "-i", "chatty", "nobody", "other", "--wait-time-secs", "0"]).ok();
    assert_eq!(killed.out, "killed `chatty`\nkilled `other`\n");
}
