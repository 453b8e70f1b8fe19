//! What kills a worker in Storm, or hangs it.

use super::*;
use rustix::process::Signal;
use serde_json::json;

#[test]
fn a_stray_print_is_shown_with_its_task_and_the_child_carries_on() {
    let bench = bench();
    chain(&bench, "", &numbers(5), &python("Prints", ""));
    let err = bench.run(&["run", "t.yaml"]).ok().err;
    assert!(
        err.lines().any(|line| ["a stray line", "step", "task"].iter().all(|it| line.contains(it))),
        "{err}"
    );
    assert_eq!((column(&bench, "out", "n").len(), children(&bench).len()), (5, 1));
}

#[test]
fn after_a_fail_an_ack_changes_nothing() {
    let bench = bench();
    chain(&bench, "", &python("Numbers", "conf: {numbers: 4}"), &python("FailsOdd", ""));
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("outcomes", 4);
    assert_says(&run.stop(Signal::INT).ok().err, &["not pending; its first outcome stands"]);
    assert_eq!(column(&bench, "outcomes", "acked"), ["id-0", "id-2"]);
    assert_eq!(column(&bench, "outcomes", "failed"), ["id-1", "id-3"]);
    assert_eq!(children(&bench).len(), 2);
}

#[test]
fn a_big_integer_and_other_values_reach_the_next_child_unchanged() {
    let bench = bench();
    chain(&bench, "", &numbers(1), &python("Values", ""));
    let echo = format!("  echo: {{from: step, {}}}\n  out: {{from: echo,", python("Echo", ""));
    bench.write("t.yaml", bench.read("t.yaml").replace("  out: {from: step,", &echo));
    bench.run(&["run", "t.yaml", "--workers=2"]).ok();
    let values =
        json!([16501247490175997961u64, i64::MIN, 1.0, 1e300, "é\n\nend\n😀", null, true, {"a": [{}]}]);
    assert_eq!(column(&bench, "out", "n"), [values]);
}

#[test]
fn a_busy_child_with_a_backlog_and_no_acks_is_left_alive() {
    let bench = bench();
    chain(&bench, "guarantee: at-most-once", &numbers(300), &python("Slow", "timeout: 2s"));
    bench.run(&["run", "t.yaml"]).ok();
    assert_eq!((arrived(&bench).len(), children(&bench).len()), (300, 1));
}

#[test]
fn a_hung_child_is_reported_and_replaced_and_its_tuples_are_replayed() {
    let bench = bench();
    chain(&bench, "", &numbers(20), &python("Hangs", "timeout: 2s"));
    assert_says(&bench.run(&["run", "t.yaml"]).ok().err, &["has not answered for 2s"]);
    assert_eq!((arrived(&bench), children(&bench).len()), ((0..20).collect(), 2));
    assert!(!children(&bench).into_iter().any(is_alive));
}

#[test]
fn a_spout_that_is_asked_nothing_is_not_taken_for_dead() {
    let bench = bench();
    chain(
        &bench,
        "max_pending: 1",
        &python("Numbers", "conf: {numbers: 2}, timeout: 2s"),
        &python("Holds", "tick: 1500ms"),
    );
    let run = bench.start(&["run", "t.yaml"]);
    bench.wait_for_lines("outcomes", 2);
    run.stop(Signal::INT).ok();
    assert_eq!(
        (column(&bench, "outcomes", "acked"), children(&bench).len()),
        (vec![json!("id-0"), json!("id-1")], 2)
    );
}

#[test]
fn a_slow_start_has_an_allowance_of_its_own() {
    let bench = bench();
    chain(&bench, "", &numbers(20), &format!("parallelism: 2, {}", python("StartsSlowly", "timeout: 2s")));
    bench.run(&["run", "t.yaml"]).ok();
    assert_eq!((column(&bench, "out", "n").len(), children(&bench).len()), (20, 2));
}

#[test]
fn neither_a_child_nor_its_child_outlives_its_worker_or_its_topology() {
    let cluster = Cluster::with(bench());
    chain(&cluster, "", "generate: {fields: {n: n}}", &python("Forks", ""));
    cluster.run(&["submit", "t.yaml"]).ok();
    let none_is_left =
        |pids: &[u32]| wait_for("them to end", || (!pids.iter().any(|pid| is_alive(*pid))).then_some(()));
    cluster.wait_for_lines("pids", 2);
    let first = children(&cluster);
    assert!(first.iter().all(|pid| is_alive(*pid)));
    signal(pids(&cluster.until("t", |it| !pids(it).is_empty()))[0], Signal::KILL);
    none_is_left(&first);
    cluster.wait_for_lines("pids", 4);
    cluster.run(&["kill", "t"]).ok();
    none_is_left(&children(&cluster));
}
