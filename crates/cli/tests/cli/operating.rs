//! What service managers and log collectors rely on.

use crate::rig::*;
use rustix::process::Signal;
use serde_json::Value;
use std::process::Command;

fn with(variable: &'static str, value: &str) -> Cluster {
    let mut bench = Bench::new();
    bench.variables.push((variable, value.to_owned()));
    Cluster::with(bench)
}

fn log_writers(cluster: &Cluster) -> Vec<u32> {
    let all = Command::new("ps").args(["-eww", "-o", "pid=,args="]).output().unwrap().stdout;
    let folder = cluster.path("").display().to_string();
    let all = String::from_utf8_lossy(&all);
    let ours = all.lines().filter(|line| line.contains(" write-logs ") && line.contains(&folder));
    ours.map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect()
}

#[test]
fn daemons_are_ready_only_with_etcd_and_nimbus_and_live_regardless() {
    let mut cluster = Cluster::start();
    let [nimbus, supervisor] =
        [cluster.bench.nimbus.clone(), format!("127.0.0.1:{}", cluster.health_ports[0])];
    for daemon in [&nimbus, &supervisor] {
        wait_for("it to be ready", || {
            (cluster.run(&["health", daemon]).out == format!("{daemon} is ready\n")).then_some(())
        });
    }
    signal(cluster.etcd.pid(), Signal::KILL);
    for daemon in [&nimbus, &supervisor] {
        wait_for("it to notice", || {
            cluster.run(&["health", daemon]).err.contains("is not ready").then_some(())
        });
        cluster.run(&["health", daemon, "--live"]).ok();
    }
    cluster.nimbus.take().unwrap().stop(Signal::TERM).ok();
    cluster.run(&["health", "--live"]).refused(1, &["cannot ask", "refused"]);

    let waiting = cluster.nimbus();
    wait_for("it to wait for etcd", || waiting.err().contains("trying for").then_some(()));
    waiting.stop(Signal::TERM).ok();
}

#[test]
fn a_supervisor_leaves_its_workers_on_sigusr2_and_takes_them_along_on_sigterm() {
    let mut cluster = with("PAMPERO_LOG_FORMAT", "json");
    let before = pids(&cluster.run_fixture(&[]));
    cluster.supervisors.drain(..).for_each(|supervisor| drop(supervisor.stop(Signal::USR2).ok()));
    cluster.wait_for_flow();
    cluster.supervisors = vec![cluster.supervisor(0), cluster.supervisor(1)];
    cluster.wait_for_supervisors();
    assert_eq!(pids(&cluster.until("fixture", |it| it["status"] == "active")), before);

    let workers_log = cluster.run(&["logs", "fixture", "--worker=0"]).ok().out;
    let mut logs = vec![workers_log.split_once("<==\n").unwrap().1.to_owned()];
    logs.extend(
        cluster
            .supervisors
            .drain(..)
            .chain(cluster.nimbus.take())
            .map(|daemon| daemon.stop(Signal::TERM).ok().err),
    );
    assert!(!before.into_iter().any(is_alive) && log_writers(&cluster).is_empty());
    assert!(cluster.read("hooks").contains("spout close"));
    logs.push(cluster.run(&["nimbus", "--etcd=ftp://x", "--dir=x"]).err);
    for log in logs {
        let is_entry = |line| {
            serde_json::from_str::<Value>(line)
                .is_ok_and(|it| it["level"].is_string() && it["message"].is_string())
        };
        assert!(!log.is_empty() && log.lines().all(is_entry), "{log}");
    }
}

#[test]
fn logs_are_rotated_within_the_limit_and_output_that_is_missed_is_an_error() {
    let cluster = with("PAMPERO_LOG_LIMIT", "1MiB");
    let lines = |count| String::from_iter((0..count).map(|n| format!("{n:0999}\n")));
    cluster.write(
        "copy.yaml",
        "name: copy\nspouts: {lines: {file: {path: input}}}\nbolts: {out: {from: lines, write: {path: '-'}}}",
    );
    cluster.write("input", lines(600));
    assert!(cluster.run(&["submit", "copy.yaml", "--wait"]).ok().out == lines(600));

    cluster.write("input", lines(5000));
    let client = cluster.bench.start(&["submit", "copy.yaml", "--wait", "--inactive"]);
    wait_for("the submit", || client.err().contains("submitted").then_some(()));
    signal(client.pid(), Signal::STOP);
    cluster.run(&["activate", "copy"]).ok();
    cluster.until("copy", |it| it["status"] == "finished" && it["workers"][0]["state"] == "stopped");
    signal(client.pid(), Signal::CONT);
    client.wait().refused(1, &["bytes of output to `-` were rotated away", "--log-limit"]);

    let logs = cluster.run(&["logs", "copy"]).ok();
    let kept = logs.out.split_once("output <==\n").unwrap().1;
    assert!(lines(5000).ends_with(kept) && (700 << 10..1300 << 10).contains(&kept.len()), "{}", kept.len());
    assert!(logs.err.contains("have been rotated away"));
}

#[test]
fn a_worker_whose_log_writer_dies_is_restarted() {
    let cluster = Cluster::start();
    cluster.run_fixture(&[]);
    let writers = log_writers(&cluster);
    assert_eq!(writers.len(), 2);
    writers.into_iter().for_each(|writer| signal(writer, Signal::KILL));
    cluster.until("fixture", |it| {
        it["status"] == "active" && (0..2).all(|at| it["workers"][at]["restarts"] == 1)
    });
    assert_eq!(cluster.run(&["logs", "fixture"]).ok().out.matches("worker started").count(), 4);
}

#[test]
fn a_supervisor_that_is_stopped_while_it_waits_for_etcd_stops_the_last_ones_workers() {
    let mut cluster = Cluster::start();
    let workers = pids(&cluster.run_fixture(&[]));
    cluster.supervisors.drain(..).for_each(|supervisor| drop(supervisor.stop(Signal::USR2).ok()));
    signal(cluster.etcd.pid(), Signal::KILL);
    for waiting in [cluster.supervisor(0), cluster.supervisor(1)] {
        wait_for("it to wait for etcd", || waiting.err().contains("trying for").then_some(()));
        waiting.stop(Signal::TERM).ok();
    }
    assert!(!workers.into_iter().any(is_alive) && cluster.read("hooks").contains("spout close"));
}
