use super::lab::*;
use crate::rig::*;
use rustix::process::Signal;

#[test]
fn a_spouts_worker_returns_on_its_port_resumes_and_gets_its_acks() {
    let lab = Lab::running(1, &[]);
    lab.wait_for_saved_positions();
    let before = lab.active(|_| true);
    signal(pids(&before)[0], Signal::KILL);
    let after = lab.active(|it| it["workers"][0]["restarts"] == 1);
    assert_eq!(
        (&after["workers"][0]["port"], pids(&after)[1]),
        (&before["workers"][0]["port"], pids(&before)[1])
    );
    assert!(lab.run(&["describe", "chaos"]).ok().out.contains("Last crash of worker 0"));
    lab.wait_for_flow();
    assert_eq!(lab.active(|_| true)["components"][0]["timed_out"], 0);
    lab.assert_resumed_with_nothing_lost();
}

#[test]
fn a_stopped_worker_and_one_with_a_hung_call_are_restarted() {
    let lab = Lab::running(1, &["--set=hang_timeout=3", "--set=timeout=0"]);
    signal(pids(&lab.active(|_| true))[1], Signal::STOP);
    lab.active(|it| {
        it["workers"][1]["last_crash"]["message"] == "the worker stopped reporting, and was killed"
    });
    lab.fault("hang", true);
    lab.active(|it| it["workers"].to_string().contains("`work` is hung: a call has not returned in 3s"));
    lab.assert_nothing_lost();
}

#[test]
fn a_worker_that_keeps_crashing_leaves_its_host_which_is_then_avoided() {
    let lab = Lab::running(2, &[]);
    let before = lab.active(|_| true);
    let cursed = lab.host_of(&before["workers"][1]);
    lab.fault(&format!("crash-{cursed}"), true);
    let after = lab.active(|it| lab.host_of(&it["workers"][1]) != cursed);
    assert_eq!(pids(&after)[0], pids(&before)[0]);
    assert!(lab.run(&["describe", "chaos"]).ok().out.contains("this host is cursed"));
    assert_eq!(lab.run(&["cluster"]).ok().out.matches("avoided").count(), 1);
    lab.assert_nothing_lost();
}

#[test]
fn a_lost_hosts_worker_moves_and_its_stale_self_stops_when_the_host_returns() {
    let lab = Lab::running(1, &[]);
    lab.wait_for_saved_positions();
    let before = lab.active(|_| true);
    let host =
        [lab.supervisors[lab.host_of(&before["workers"][0])].as_ref().unwrap().pid(), pids(&before)[0]];
    host.iter().for_each(|&pid| signal(pid, Signal::STOP));
    let after = lab.active(|it| it["workers"][0]["port"] != before["workers"][0]["port"]);
    lab.wait_for_flow();
    host.iter().for_each(|&pid| signal(pid, Signal::CONT));
    wait_until_dead(host[1]);
    lab.wait_for_daemons();
    assert_eq!((pids(&lab.active(|_| true)), pids(&after)[1]), (pids(&after), pids(&before)[1]));
    lab.assert_resumed_with_nothing_lost();
}

#[test]
fn a_replaced_worker_whose_supervisor_is_paused_hears_so_from_a_peer_and_stops() {
    let lab = Lab::running(1, &["--workers=3"]);
    let before = lab.active(|_| true);
    let paused =
        [0, 2].map(|at| lab.supervisors[lab.host_of(&before["workers"][at])].as_ref().unwrap().pid());
    paused.iter().for_each(|&pid| signal(pid, Signal::STOP));
    [0, 2].into_iter().for_each(|worker| wait_until_dead(pids(&before)[worker]));
    paused.iter().for_each(|&pid| signal(pid, Signal::CONT));
    assert_eq!(pids(&lab.active(|it| pids(it).len() == 3))[1], pids(&before)[1]);
    lab.assert_nothing_lost();
}

#[test]
fn a_grandchild_ends_even_if_its_worker_died_with_no_supervisor_there() {
    let mut lab = Lab::start(1);
    lab.run(&["submit", &built("examples/fixture"), "--workers=1", "--set=trouble=child"]).ok();
    let topology = lab.until("fixture", |it| it["status"] == "active");
    let child = lab.read("hooks").lines().find_map(|line| line.strip_prefix("child ")?.parse().ok()).unwrap();
    let host = lab.host_of(&topology["workers"][0]);
    kill(&mut lab.supervisors[host]);
    signal(pids(&topology)[0], Signal::KILL);
    wait_until_dead(pids(&topology)[0]);
    assert!(is_alive(child));
    lab.start_supervisor(host, &[]);
    wait_until_dead(child);
    lab.run(&["kill", "fixture"]).ok();
}

#[test]
fn replaced_workers_that_still_reach_each_other_hear_so_from_nimbus_and_stop() {
    let mut lab = Lab::running(2, &[]);
    let before = lab.active(|_| true);
    for worker in [0, 1] {
        let host = lab.host_of(&before["workers"][worker]);
        kill(&mut lab.supervisors[host]);
    }
    pids(&before).into_iter().for_each(wait_until_dead);
    lab.assert_nothing_lost();
}
