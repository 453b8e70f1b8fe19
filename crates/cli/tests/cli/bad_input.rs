use crate::rig::*;
use crate::text::*;
use std::net::TcpListener;

#[test]
fn a_missing_file_is_reported_with_its_host_and_the_corrected_submit_replaces_it() {
    let cluster = Cluster::start();
    let missing = cluster.path("book.txt").display().to_string();
    cluster
        .run(&["submit", RELAY, "--wait", "--set=input=book.txt"])
        .refused(2, &["on 127.0.0.1:", &format!("cannot read {missing}")]);
    assert!(cluster.run(&["describe", "relay"]).ok().out.contains(&format!("cannot read {missing}")));

    cluster.write("latin.txt", b"\xef\xbb\xbfone\r\ncaf\xe9\r\nthree");
    let ended = cluster.run(&["submit", RELAY, "--wait", "--set=input=latin.txt"]).ok();
    assert_eq!(sorted_lines(&ended.out), ["café", "one", "three"]);
    assert!(ended.err.contains("line 2 of") && ended.err.contains("is not valid UTF-8"), "{}", ended.err);
}

#[test]
fn a_name_in_use_too_few_slots_and_an_unknown_name_say_what_to_do() {
    let cluster = Cluster::start();
    cluster.write("README.md", "text\n");
    cluster.run(&["submit", RELAY, "--inactive"]).ok();
    cluster.run(&["submit", RELAY]).refused(2, &["`relay` is already running", "pampero kill relay"]);
    cluster
        .run(&["submit", WORD_COUNT, "--workers=3"])
        .refused(2, &["needs 3 and 2 are free", "lower --workers"]);
    for command in ["describe", "logs", "activate", "deactivate", "kill"] {
        cluster.run(&[command, "realy"]).refused(2, &["did you mean `relay`?"]);
    }
    let waiting = cluster.bench.start(&["submit", WORD_COUNT, "--wait", "--inactive"]);
    wait_for("the submit", || waiting.err().contains("submitted").then_some(()));
    cluster.run(&["kill", "word-count", "-w", "0"]).ok();
    waiting.wait().refused(1, &["was killed"]);
}

#[test]
fn a_worker_that_dies_at_start_shows_its_last_log_lines() {
    let (cluster, fixture) = (Cluster::start(), built("examples/fixture"));
    cluster
        .run(&["submit", &fixture, "--wait", "--set=trouble=abort"])
        .refused(1, &["exit status: 3", "the flux capacitor is missing"]);
    assert!(cluster.run(&["describe", "fixture"]).ok().out.contains("the flux capacitor is missing"));
    assert_eq!(cluster.json(&["describe", "fixture"])["status"], "failing");
    cluster
        .run(&["submit", &fixture, "--wait", "--set=trouble=other-graph"])
        .refused(2, &["built another graph", "`out` differs"]);
    cluster.run(&["kill", "fixture"]).ok();

    let _taken: Vec<_> =
        cluster.slots[0].iter().map(|port| TcpListener::bind(("127.0.0.1", *port)).unwrap()).collect();
    cluster.write("README.md", "text\n");
    cluster
        .run(&["submit", RELAY, "--wait"])
        .refused(1, &["cannot listen on 127.0.0.1:", "stop the process that holds the port"]);
}

#[test]
fn a_daemon_refuses_a_port_or_folder_that_is_in_use() {
    let cluster = Cluster::start();
    let (etcd, nimbus) = (format!("--etcd={}", cluster.etcd_url), &cluster.bench.nimbus);
    let port = nimbus.rsplit(':').next().unwrap();
    cluster
        .run(&["nimbus", &etcd, "--listen", nimbus, "--dir=other"])
        .refused(2, &["cannot listen on", nimbus, "--listen"]);
    cluster
        .run(&["nimbus", &etcd, "--listen=127.0.0.1:0", "--dir=nimbus"])
        .refused(2, &["another nimbus is using"]);
    cluster.run(&["dev", "--listen", nimbus]).refused(2, &["cannot listen on", nimbus]);
    cluster
        .run(&["supervisor", &etcd, "--slots", port, "--dir=other"])
        .refused(2, &["cannot listen on", nimbus, "--slots"]);
    cluster
        .run(&["supervisor", &etcd, "--slots", port, "--dir=supervisor-0"])
        .refused(2, &["another supervisor is using"]);
    cluster.run(&["list", "--nimbus", &cluster.etcd_url]).refused(1, &["cannot reach a leading nimbus"]);
}

#[test]
fn nimbus_or_etcd_out_of_reach_is_named() {
    let mut bench = Bench::new();
    let etcd = format!("http://127.0.0.1:{}", bench.port());
    bench.run(&["list"]).refused(1, &[&bench.nimbus, "pampero dev"]);
    bench
        .run(&["nimbus", "--etcd", &etcd, "--etcd-wait=0", "--dir=n", "--listen=127.0.0.1:0"])
        .refused(1, &[&etcd, "--etcd"]);
    bench.run(&["supervisor", "--etcd", &etcd, "--etcd-wait=0", "--dir=s"]).refused(1, &[&etcd, "--etcd"]);

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    bench
        .run(&["list", "--nimbus", &silent.local_addr().unwrap().to_string()])
        .refused(1, &["cannot reach a leading nimbus"]);
}

#[test]
fn a_daemons_flags_beat_its_environment_which_beats_its_file() {
    let mut bench = Bench::new();
    let [file, environment, flag] = [(); 3].map(|()| format!("http://127.0.0.1:{}", bench.port()));
    bench.write("daemon.yaml", format!("etcd: [{file}]\netcd-wait: 0\ndir: s\nslots: 1-2\n"));
    let with = |variables: &[(&str, &str)], flags: &[&str]| {
        bench
            .spawn(
                bench
                    .command(PAMPERO, &["supervisor", "--config=daemon.yaml"])
                    .args(flags)
                    .envs(variables.iter().copied()),
            )
            .wait()
    };
    with(&[], &[]).refused(1, &[&file]);
    with(&[("PAMPERO_ETCD", &environment)], &[]).refused(1, &[&environment]);
    with(&[("PAMPERO_ETCD", &environment)], &["--etcd", &flag]).refused(1, &[&flag]);
    bench.write("daemon.yaml", "slot: 1\n");
    with(&[], &[]).refused(2, &["daemon.yaml: unknown key `slot`; did you mean `slots`?"]);
}

#[test]
fn what_is_not_a_topology_is_refused_without_being_run() {
    let bench = Bench::new();
    bench.run(&["check", "missing.yaml"]).refused(2, &["cannot read missing.yaml"]);
    bench.run(&["check", "."]).refused(2, &["give a YAML file, a streamparse project, or the executable"]);
    bench.run(&["submit", "/bin/sh"]).refused(2, &["is not a Pampero topology"]);
    bench.write("foreign", [&b"\x7fELF"[..], &[0; 14], &[243, 0]].concat());
    bench.run(&["submit", "foreign"]).refused(2, &["was built for linux on riscv64"]);
    bench.write("typo.yaml", "name: t\nspouts: {lines: {flie: {path: x}}}\n");
    bench
        .run(&["check", "typo.yaml"])
        .refused(2, &["typo.yaml:2:18: unknown key `flie`; did you mean `file`?"]);
    bench
        .run(&["check", &built("trending"), "--set=tpo=1"])
        .refused(2, &["unknown parameter `tpo`; did you mean `top`?"]);
}

#[test]
fn run_stops_on_input_that_it_cannot_use() {
    let bench = Bench::new();
    bench.write("README.md", "text\n");
    bench.write("packed.zip", b"PK\x03\x04");
    bench.write("long.txt", "x".repeat((16 << 20) + 1));
    let cases = [
        ("--set=input=missing.txt", "missing.txt: No such file"),
        ("--set=input=/dev/stdin", "without --workers"),
        ("--set=input=packed.zip", "it is a zip archive"),
        ("--set=input=long.txt", "line 1 is longer than the limit of 16 MiB"),
        ("--set=output=nowhere/out.txt", "create its folder"),
    ];
    for (flag, message) in cases {
        bench.run(&["run", RELAY, flag]).refused(2, &[message]);
        bench.run(&["run", RELAY, flag, "--workers=2"]).refused(2, &[message]);
    }
}
