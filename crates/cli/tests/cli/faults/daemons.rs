use super::lab::*;
use crate::rig::*;
use rustix::process::Signal;

/// Starts a command that has to drain, and kills the leader in the middle of it.
fn interrupt(lab: &mut Lab, command: &[&str], status: &str) -> Ended {
    let (worker, leader) = (pids(&lab.active(|_| true))[0], lab.leader());
    signal(worker, Signal::STOP);
    let command = lab.bench.start(command);
    lab.until("chaos", |it| it["status"] == status);
    kill(&mut lab.nimbuses[leader]);
    std::fs::remove_dir_all(lab.path(&format!("nimbus-{leader}"))).unwrap();
    signal(worker, Signal::CONT);
    let ended = command.wait();
    lab.start_nimbus(leader, &[]);
    ended
}

#[test]
fn a_standby_holds_the_uploads_and_finishes_a_rebalance_and_a_kill() {
    let mut lab = Lab::running(1, &[]);
    let first = lab.leader();
    assert_eq!(
        interrupt(&mut lab, &["rebalance", "chaos", "-n3"], "rebalancing").ok().out,
        "rebalanced `chaos` onto 3 workers\n"
    );
    lab.wait_for_flow();
    let uploads =
        |lab: &Lab| Some(std::fs::read_dir(lab.path(&format!("nimbus-{first}/uploads"))).ok()?.count());
    wait_for("the emptied nimbus to catch up", || (uploads(&lab) == Some(2)).then_some(()));

    let workers = pids(&lab.active(|_| true));
    interrupt(&mut lab, &["kill", "chaos"], "killed").ok();
    assert!(!workers.into_iter().any(is_alive) && lab.json(&["list"]) == serde_json::json!([]));
}

#[test]
fn a_paused_leader_is_replaced_and_then_sends_its_clients_to_the_new_one() {
    let lab = Lab::running(1, &[]);
    let (before, old) = (pids(&lab.active(|_| true)), lab.leader());
    let paused = lab.nimbuses[old].as_ref().unwrap().pid();
    signal(paused, Signal::STOP);
    let deactivated = lab.run(&["deactivate", "chaos"]);
    signal(paused, Signal::CONT);
    deactivated.ok();
    lab.run(&["activate", "chaos", "--nimbus", &lab.addresses[old]]).ok();
    lab.wait_for_daemons();
    assert_eq!((lab.leader(), pids(&lab.active(|_| true))), (1 - old, before));
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn a_daemon_that_cannot_write_an_upload_says_so_and_keeps_no_part_of_it() {
    let mut lab = Lab::start(1);
    let cramped = ["sh", "-c", "trap '' XFSZ; ulimit -f 2000; exec \"$@\"", "sh"];
    lab.nimbuses.iter_mut().for_each(kill);
    lab.start_nimbus(0, &cramped);
    lab.wait_for_daemons();
    lab.run(&["submit", &built("examples/chaos")])
        .refused(1, &["nimbus cannot keep uploads in", "File too large"]);
    assert_eq!(std::fs::read_dir(lab.path("nimbus-0/uploads")).unwrap().count(), 0);

    lab.nimbuses[0].take().unwrap().stop(Signal::TERM).ok();
    lab.start_nimbus(0, &[]);
    kill(&mut lab.supervisors[0]);
    lab.start_supervisor(0, &cramped);
    lab.wait_for_daemons();
    lab.submit(&["--workers=3"]);
    lab.until("chaos", |it| {
        it["status"] == "failing" && it["workers"].to_string().contains("cannot keep uploads in")
    });
    kill(&mut lab.supervisors[0]);
    lab.start_supervisor(0, &[]);
    lab.assert_nothing_lost();
}
