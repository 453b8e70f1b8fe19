use super::lab::*;
use crate::rig::*;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

#[test]
fn a_poison_tuple_becomes_a_dead_letter_and_an_outage_pauses_the_spout_instead() {
    let lab = Lab::start(1);
    lab.fault("poison-7", true);
    lab.submit(&["--set=timeout=3"]);
    lab.wait_for_flow();
    let letter = json!({"source": "lines", "stream": "default", "tuple": {"line": "7"}, "rejected_by": "work", "error": "7 is poison", "tries": 5});
    assert_eq!(lab.dead_letters(), [letter]);

    lab.fault("down", true);
    // That many attempts by one task take longer than the timeout.
    let attempts = |it: &Value| {
        it["errors"].as_array().unwrap().iter().filter_map(|error| error["count"].as_u64()).max()
    };
    let stalled = lab.until("chaos", |it| attempts(it) >= Some(10));
    assert!(
        stalled["status"] == "failing" && stalled["workers"].to_string().contains("the database is down")
    );
    assert_eq!(lab.until("chaos", |it| attempts(it) >= Some(11))["components"][0], stalled["components"][0]);
    lab.fault("down", false);
    lab.assert_nothing_lost_or_repeated();
    assert_eq!(lab.dead_letters().len(), 1);
}

#[test]
fn spouts_resume_when_the_worker_that_held_them_back_dies() {
    let lab = Lab::running(1, &["--set=timeout=0", "--workers=3"]);
    lab.fault("down", true);
    let stalled = lab.until("chaos", |it| it["status"] == "failing");
    let stuck =
        stalled["workers"].as_array().unwrap().iter().position(|worker| worker["fault"].is_object()).unwrap();
    signal(pids(&stalled)[stuck], Signal::STOP);
    lab.fault("down", false);
    signal(pids(&stalled)[stuck], Signal::KILL);
    lab.assert_nothing_lost();
}

#[test]
fn a_forgotten_tuple_is_replayed_no_sooner_than_the_timeout_though_its_task_shares_an_executor() {
    let lab = Lab::start(1);
    lab.fault("forget", true);
    let began = Instant::now();
    lab.submit(&["--set=timeout=6"]);
    lab.active(|it| it["components"][0]["timed_out"] == 1);
    assert!(began.elapsed() >= Duration::from_secs(6));
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn with_timeouts_off_a_late_ack_arrives() {
    let lab = Lab::running(1, &["--set=timeout=0"]);
    lab.fault("late", true);
    wait_for("a tuple to be late", || (!lab.path("faults/late").exists()).then_some(()));
    lab.run(&["deactivate", "chaos"]).ok();
    lab.until("chaos", |it| {
        it["components"][0]["pending"] == 0 && it["components"][0]["acked"] == lab.output().len()
    });
    lab.run(&["activate", "chaos"]).ok();
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn load_goes_round_an_overloaded_task() {
    let lab = Lab::start(1);
    lab.fault("hot", true);
    lab.submit(&["--set=rate=5000", "--set=timeout=10"]);
    // A third of these would keep the hot task busy for longer than a test waits.
    wait_for("the load to spread", || (lab.output().len() > 60_000).then_some(()));
    lab.assert_nothing_lost_or_repeated();
}

/// They are slow from the start. A queue that filled while they were quick would hold more than 100 ms of work.
#[test]
fn slow_tasks_cause_no_timeouts() {
    let lab = Lab::start(1);
    lab.fault("slow", true);
    lab.submit(&["--set=rate=5000", "--set=timeout=10"]);
    // By now a queue without a bound would hold more than the timeout's worth.
    wait_for("a backlog to build", || (lab.output().len() > 8000).then_some(()));
    assert_eq!(lab.active(|_| true)["components"][0]["failed"], 0);
    lab.assert_nothing_lost_or_repeated();
}
