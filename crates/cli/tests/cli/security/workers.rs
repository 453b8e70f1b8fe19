use super::*;
use pampero_proto::v1::{self, control_client::ControlClient};
use std::time::SystemTime;

#[test]
fn a_workers_certificate_names_its_topology_and_owner_and_is_renewed_under_it() {
    let cluster = secured(&[("PAMPERO_WORKER_CERTIFICATE_LIFE", "10s")]);
    let topology = cluster.run_fixture(&[]);
    let (address, admin) = (worker_address(&topology, 0), security(&cluster, "ada"));
    let shown = || {
        block_on(net::connect_to_whom(&address, &admin, Expect::WorkerOf(id(&topology).to_owned())))
            .unwrap()
            .1
            .unwrap()
    };
    let first = shown();
    assert!(
        first.owner.as_deref() == Some("ada") && first.expires <= SystemTime::now() + Duration::from_secs(10),
        "{first:?}"
    );
    wait_for("it to expire", || (SystemTime::now() > first.expires + Duration::from_secs(1)).then_some(()));
    assert!(shown().expires > first.expires);

    // The survivor needs a valid certificate for its new link.
    signal(pids(&topology)[1], rustix::process::Signal::KILL);
    let after = cluster.until("fixture", |it| it["workers"][1]["restarts"] == 1 && it["status"] == "active");
    assert_eq!(pids(&after)[0], pids(&topology)[0]);
    cluster.assert_fixture_lost_nothing();
}

#[test]
fn the_supervisor_gives_credentials_to_no_process_but_the_slots_own() {
    let cluster = secured(&[]);
    let topology = cluster.run_fixture(&[]);
    let workers = topology["workers"].as_array().unwrap();
    let worker =
        workers.iter().find(|worker| cluster.slots[0].iter().any(|port| worker["port"] == *port)).unwrap();
    let [port, pid] = ["port", "pid"].map(|key| worker[key].as_u64().unwrap() as u32);
    let refusal = block_on(async {
        let line = net::connect_unix(&cluster.path("supervisor-0/supervisor/control.sock")).await.unwrap();
        ControlClient::new(line)
            .attend(futures_util::stream::iter([v1::Heartbeat { port, pid, ..Default::default() }]))
            .await
            .unwrap_err()
    });
    assert_eq!(refusal.code(), tonic::Code::NotFound);
}

#[test]
fn a_secret_reaches_its_component_and_no_log_description_upload_or_record() {
    const PASSWORD: &str = "tiger\"lily-8841";
    let cluster = secured(&[("DB_PASSWORD", PASSWORD), ("PAMPERO_LOG_FORMAT", "json")]);
    cluster.write("secret.txt", format!("{PASSWORD}\n"));
    let fixture = built("examples/fixture");
    for reference in ["env:DB_PASSWORD".to_owned(), format!("file:{}", cluster.path("secret.txt").display())]
    {
        cluster.write("hooks", "");
        cluster.run_fixture(&[&format!("--set=secret={reference}")]);
        assert!(cluster.read("hooks").contains(&format!("password {PASSWORD}\n")));
        let described =
            cluster.until("fixture", |it| it["errors"].to_string().contains("db://user:[secret]@host"));
        let logs = cluster.run(&["logs", "fixture"]).ok().out;
        assert!(
            logs.contains("logging in with [secret]") && logs.contains("refused with [secret]"),
            "{logs}"
        );
        assert!(!format!("{described}{logs}").contains("lily"), "{described}{logs}");
        assert!(logs.lines().all(|line| line.starts_with(['{', '='])), "{logs}");
        let stored = ["etcd-data", "nimbus", "supervisor-0"];
        let search = |text| {
            cluster.spawn(&mut cluster.command("grep", &[&["-rlF", text], &stored[..]].concat())).wait()
        };
        assert_eq!((search("lily-8841").out.as_str(), search(&reference).code), ("", Some(0)));
        cluster.run(&["kill", "fixture"]).ok();
    }
    cluster.run(&["submit", &fixture, "--set=secret=hunter2"]).refused(2, &["env:VARIABLE or file:/PATH"]);
    cluster
        .run(&["submit", &fixture, "--wait", "--set=secret=env:UNSET_8841"])
        .refused(2, &["the secret env:UNSET_8841: it is not set"]);
}

#[test]
fn a_worker_that_passes_the_memory_limit_dies_and_the_limit_is_named() {
    let mut bench = Bench::new();
    bench.variables =
        vec![("PAMPERO_WORKER_MEMORY", "256MiB".to_owned()), ("RUST_BACKTRACE", "1".to_owned())];
    let cluster = Cluster::with(bench);
    let greedy = cluster.run(&["submit", &built("examples/fixture"), "--wait", "--set=trouble=greed"]);
    greedy.refused(1, &["--worker-memory of 256 MiB"]);
    cluster.run_fixture(&[]);
    assert!(!cluster.read("hooks").contains("took"));
}
