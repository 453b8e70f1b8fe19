use super::lab::*;
use crate::rig::*;
use rustix::process::Signal;

#[test]
fn a_rebalance_changes_workers_and_executors_and_repeats_nothing() {
    // With no timeout and this wait, only the drain can end a rebalance.
    let lab = Lab::running(2, &["--set=timeout=0"]);
    for (workers, work) in [(4, 6), (1, 2)] {
        lab.run(&[
            "rebalance",
            "chaos",
            "-w1h",
            &format!("-n{workers}"),
            "-e",
            &format!("work={work}"),
            "-e",
            "lines=4",
        ])
        .ok();
        let after = lab.json(&["describe", "chaos"]);
        assert!(
            after["status"] == "active"
                && pids(&after).len() == workers
                && after["components"][1]["executors"] == work,
            "{after}"
        );
        lab.wait_for_flow();
    }
    assert_eq!(lab.run(&["rebalance", "chaos"]).ok().out, "`chaos` stays as it is, on 1 worker\n");
    lab.run(&["rebalance", "chaos", "-e", "wrok=2"]).refused(2, &["did you mean `work`?"]);
    lab.run(&["rebalance", "chaos", "-n7"]).refused(2, &["needs 7 and 6 are free"]);
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn a_drained_supervisors_worker_becomes_a_guest_and_spreads_out_when_that_is_undone() {
    let mut lab = Lab::running(1, &["--workers=3"]);
    let before = lab.active(|_| true);
    let (id, host) =
        (before["workers"][0]["supervisor"].as_str().unwrap(), lab.host_of(&before["workers"][0]));
    lab.run(&["drain", "127.0.0.1"]).refused(2, &["several supervisors", id]);
    lab.run(&["drain", id]).ok();
    assert!(!is_alive(pids(&before)[0]) && lab.run(&["list"]).ok().out.contains("2 of 3"));
    assert_eq!(pids(&lab.active(|_| true)), pids(&before)[1..]);
    lab.wait_for_flow();

    lab.supervisors[host].take().unwrap().stop(Signal::TERM).ok();
    lab.start_supervisor(host, &[]);
    lab.wait_for_daemons();
    assert!(lab.run(&["cluster"]).ok().out.contains("drained"));
    lab.run(&["drain", id, "--undo"]).ok();
    assert_eq!(pids(&lab.active(|it| pids(it).len() == 3))[1..], pids(&before)[1..]);
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn a_higher_priority_is_served_first_and_within_the_hosts_memory() {
    let lab = Lab::running(1, &["--workers=3"]);
    let urgent = |memory| {
        let spout =
            format!("{{parallelism: 3, cpu: 0.5, memory: {memory}, file: {{path: input.txt, rate: 1}}}}");
        lab.write(
            "urgent.yaml",
            format!("name: urgent\nworkers: 3\npriority: 5\nspouts: {{lines: {spout}}}\n"),
        );
        lab.run(&["submit", "urgent.yaml"])
    };
    urgent("2GiB").refused(2, &["needs 0.5 cores and 2048 MiB"]);
    urgent("512MiB").ok();
    lab.until("urgent", |it| it["status"] == "active");
    assert!(
        lab.json(&["describe", "chaos"])["status"] == "waiting"
            && lab.run(&["cluster"]).out.contains("512 of 1,024")
    );
    lab.run(&["kill", "urgent"]).ok();
    lab.active(|it| pids(it).len() == 3);
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn a_drain_sees_a_failing_tuple_through_its_tries_and_says_if_it_could_not() {
    let lab = Lab::start(1);
    lab.fault("poison-7", true);
    lab.submit(&["--set=tries=10"]);
    lab.until("chaos", |it| it["components"][0]["failed"].as_u64() >= Some(7));
    assert!(!lab.run(&["rebalance", "chaos", "-n3"]).ok().err.contains("not acked"));
    assert_eq!(lab.dead_letters().len(), 1);
    lab.assert_nothing_lost_or_repeated();

    lab.submit(&["--set=tries=1000"]);
    lab.until("chaos", |it| it["components"][0]["failed"].as_u64() >= Some(7));
    assert!(lab.run(&["rebalance", "chaos", "-n3", "-w0"]).ok().err.contains("not acked"));
    lab.until("chaos", |it| it["components"][0]["failed"].as_u64() >= Some(1));
    assert!(lab.run(&["kill", "chaos", "-w0"]).ok().err.contains("not acked"));
}
