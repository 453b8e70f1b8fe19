use crate::rig::*;
use rustix::process::Signal;

#[test]
fn a_killed_worker_is_restarted_and_its_trees_are_replayed() {
    let cluster = Cluster::start();
    let before = pids(&cluster.run_fixture(&[]));
    signal(before[1], Signal::KILL);
    let after =
        pids(&cluster.until("fixture", |it| it["workers"][1]["restarts"] == 1 && it["status"] == "active"));
    assert!(after[0] == before[0] && after[1] != before[1]);
    cluster.assert_fixture_lost_nothing();
    assert!(cluster.read("hooks").contains("spout fail WorkerLost"));
}

#[test]
fn workers_outlive_their_supervisors_and_nimbus() {
    let mut cluster = Cluster::start();
    let before = pids(&cluster.run_fixture(&[]));
    for daemon in cluster.supervisors.drain(..).chain(cluster.nimbus.take()) {
        daemon.stop(Signal::KILL);
    }
    cluster.wait_for_flow();
    cluster.supervisors = vec![cluster.supervisor(0), cluster.supervisor(1)];
    cluster.nimbus = Some(cluster.nimbus());
    cluster.wait_for_supervisors();
    assert_eq!(pids(&cluster.json(&["describe", "fixture"])), before);
    cluster.assert_fixture_lost_nothing();
    assert!(!cluster.read("hooks").contains("fail") && !before.into_iter().any(is_alive));
}

#[test]
fn a_stopped_supervisors_worker_moves_and_its_peer_follows() {
    let mut cluster = Cluster::start();
    let before = cluster.run_fixture(&[]);
    let has_second_worker =
        cluster.slots.iter().position(|ports| ports.iter().any(|port| before["workers"][1]["port"] == *port));
    cluster.supervisors.remove(has_second_worker.unwrap()).stop(Signal::TERM).ok();
    let after = cluster.until("fixture", |it| {
        it["workers"][1]["supervisor"] == before["workers"][0]["supervisor"] && it["status"] == "active"
    });
    assert_eq!(pids(&after)[0], pids(&before)[0]);
    cluster.assert_fixture_lost_nothing();
}

#[test]
fn a_client_finds_the_standby_that_takes_over() {
    let mut cluster = Cluster::start();
    let second = format!("127.0.0.1:{}", cluster.bench.port());
    let standby =
        cluster.bench.start(&["nimbus", "--etcd", &cluster.etcd_url, "--listen", &second, "--dir=standby"]);
    wait_for("the standby", || standby.err().contains("leads").then_some(()));
    let both = format!("--nimbus={second},{}", cluster.bench.nimbus);
    assert_eq!(cluster.json(&["cluster", &both])["leader"], cluster.bench.nimbus);
    cluster.nimbus.take().unwrap().stop(Signal::TERM).ok();
    assert_eq!(cluster.json(&[&both, "cluster"])["leader"], second);
}

#[test]
fn tuples_flow_while_etcd_is_away_and_clients_are_told_why() {
    let cluster = Cluster::start();
    let before = pids(&cluster.run_fixture(&[]));
    signal(cluster.etcd.pid(), Signal::STOP);
    let refused = cluster.run(&["deactivate", "fixture"]);
    cluster.wait_for_flow();
    signal(cluster.etcd.pid(), Signal::CONT);
    refused.refused(1, &["cannot use etcd at", &cluster.etcd_url]);
    cluster.wait_for_supervisors();
    assert_eq!(pids(&cluster.json(&["describe", "fixture"])), before);
}

#[test]
fn a_kill_names_the_workers_that_have_no_supervisor_and_they_stop_by_themselves() {
    let mut cluster = Cluster::start();
    let workers = pids(&cluster.run_fixture(&[]));
    cluster.supervisors.drain(..).for_each(|supervisor| drop(supervisor.stop(Signal::KILL)));
    let unconfirmed = cluster.run(&["kill", "fixture", "-w0"]).ok().err;
    assert_eq!(unconfirmed.matches("may still be running").count(), 2, "{unconfirmed}");
    wait_for("the workers to stop", || (!workers.iter().copied().any(is_alive)).then_some(()));
}
