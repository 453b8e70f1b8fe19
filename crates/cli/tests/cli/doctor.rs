use crate::rig::*;
use crate::security::{issue, secured};
use rustix::process::Signal;
use serde_json::{Value, json};

/// As `SUBJECT: MESSAGE` lines.
fn problems(bench: &Bench, flags: &[&str]) -> String {
    let ended = bench.run(&[&["doctor", "--json"], flags].concat());
    let findings: Vec<Value> = serde_json::from_str(&ended.out).unwrap();
    let line =
        |it: &Value| format!("{}: {}\n", it["subject"].as_str().unwrap(), it["message"].as_str().unwrap());
    let problems = String::from_iter(findings.iter().filter(|it| it["severity"] == "problem").map(line));
    assert_eq!(ended.code, Some(i32::from(!problems.is_empty())));
    problems
}

#[track_caller]
fn assert_says(problems: &str, words: &[&str]) {
    assert!(problems.lines().any(|line| words.iter().all(|words| line.contains(words))), "{problems}");
}

#[test]
fn it_names_a_dead_member_an_address_that_leads_nowhere_and_a_version_mismatch() {
    let mut cluster = Cluster::start();
    let etcd = format!("--etcd={}", cluster.etcd_url);
    assert_eq!(problems(&cluster, &[&etcd]), "");
    let dead = format!("http://127.0.0.1:{}", cluster.bench.port());
    assert_says(&problems(&cluster, &[&format!("{etcd},{dead}")]), &[&format!("etcd {dead}"), "refused"]);
    assert_says(&problems(&cluster, &[&etcd, "--etcd-prefix=/other"]), &["none is registered under /other"]);

    let port = cluster.bench.port();
    let _lost = cluster.bench.start(&[
        "nimbus",
        &etcd,
        &format!("--listen=127.0.0.1:{port}"),
        "--advertise=127.0.0.9",
        "--dir=lost",
    ]);
    let record = |release, protocols| {
        let version = json!({"release": release, "protocols": protocols});
        json!({"host": "127.0.0.1", "slots": [], "capacity": {"millicores": 1, "memory_mib": 1}, "health_port": cluster.health_ports[0], "version": version})
    };
    block_on(async {
        let mut client = etcd_client::Client::connect([&cluster.etcd_url], None).await.unwrap();
        client.put("/pampero/supervisors/newer", record("9.0.0", "7-9").to_string(), None).await.unwrap();
        client.put("/pampero/supervisors/twin", record("0.1.0", "1-1").to_string(), None).await.unwrap();
    });
    let found =
        wait_for("all three", || Some(problems(&cluster, &[])).filter(|found| found.lines().count() == 3));
    assert_says(&found, &[&format!("nimbus 127.0.0.9:{port}"), "cannot be dialled", "--advertise"]);
    assert_says(&found, &["supervisor newer", "release 9.0.0 with protocols 7-9", "upgrade"]);
    assert_says(&found, &["supervisor twin", "another daemon answers there"]);

    signal(cluster.etcd.pid(), Signal::KILL);
    let found = wait_for("nimbus to notice", || {
        Some(problems(&cluster, &[&etcd])).filter(|it| it.contains("it cannot use etcd"))
    });
    assert_says(&found, &[&cluster.etcd_url, "check that etcd is running"]);
}

#[test]
fn it_reads_a_daemons_file_and_names_a_certificate_that_is_about_to_expire() {
    let mut cluster = secured(&[]);
    cluster.write(
        "supervisor.yaml",
        format!("etcd: {}\ntls: tls/supervisor\nslots: 6700\ndir: x", cluster.etcd_url),
    );
    issue(&cluster, "brief", "viewer", &["--valid-for=9days"]);
    assert_says(
        &problems(&cluster, &["--tls=tls/brief"]),
        &["certificate: that of the viewer `brief` expires at"],
    );
    assert_says(&problems(&cluster, &["--etcd", &cluster.etcd_url]), &["etcd https", "--etcd-tls"]);
    cluster.bench.variables.retain(|(name, _)| *name != "PAMPERO_TLS");
    assert_eq!(problems(&cluster, &["--config=supervisor.yaml"]), "");
    assert_says(&problems(&cluster, &[]), &["it needs TLS"]);

    issue(&cluster, "supervisor", "supervisor", &["--valid-for=9days"]);
    let found = wait_for("both", || {
        Some(problems(&cluster, &["--tls=tls/ada"])).filter(|found| found.lines().count() == 2)
    });
    assert_says(&found, &["supervisor ", "its certificate expires at"]);
}
