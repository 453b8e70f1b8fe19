use super::*;
use rustix::process::Signal;
use serde_json::Value;

const NAME: &str = "word-count";

fn checkpoints(cluster: &Cluster) -> Value {
    cluster.json(&["describe", NAME])["checkpoints"].clone()
}

fn finish(cluster: &Cluster, flags: &[&str]) {
    cluster.run(&[&["submit", "wc.yaml", "--wait", "--set=rate=0"], flags].concat()).ok();
}

#[test]
fn counts_are_exact_through_dead_workers_a_dead_nimbus_rescales_and_a_kill() {
    let mut cluster = Cluster::start();
    let counts = word_count(&cluster);
    cluster.run(&["submit", "wc.yaml"]).ok();
    for worker in [1, 0] {
        wait_for_output(&cluster);
        let attempt = checkpoints(&cluster)["attempt"].as_u64();
        signal(pids(&cluster.json(&["describe", NAME]))[worker], Signal::KILL);
        cluster.until(NAME, |it| it["status"] == "active" && it["checkpoints"]["attempt"].as_u64() > attempt);
    }
    cluster.nimbus.take().unwrap().stop(Signal::TERM);
    wait_for_output(&cluster);
    cluster.nimbus = Some(cluster.nimbus());
    cluster.wait_for_supervisors();
    for sizes in [["-n3", "-ecounts=5", "-elines=2"], ["-n1", "-ecounts=1", "-elines=1"]] {
        let said = cluster.run(&[&["rebalance", NAME][..], &sizes].concat()).ok().err;
        assert!(said.lines().all(|line| line.starts_with("waiting for ")), "{said}");
        wait_for_output(&cluster);
    }
    cluster.run(&["rebalance", NAME, "-eout=2"]).refused(2, &["only one task"]);
    let id = cluster.json(&["describe", NAME])["id"].as_str().unwrap().to_owned();
    let (positions, last) = block_on(async {
        let etcd =
            pampero_store_etcd::EtcdStore::new(std::slice::from_ref(&cluster.etcd_url), &Default::default())
                .unwrap();
        let state = pampero_store::ClusterState::existing(std::sync::Arc::new(etcd), "/pampero")
            .await
            .unwrap()
            .unwrap();
        (state.positions(&id).await.unwrap(), state.last_checkpoint(NAME).await.unwrap())
    });
    assert!(positions.is_empty() && last.unwrap().topology_id == id, "positions are in the checkpoint alone");

    assert!(cluster.run(&["kill", NAME]).ok().err.contains("its last checkpoint is"));
    cluster.run(&["submit", "wc.yaml"]).refused(2, &["--resume", "--fresh"]);
    finish(&cluster, &["--resume"]);
    assert_exact(&cluster.read("out"), &counts);
    assert_eq!(std::fs::read_dir(cluster.path("nimbus/checkpoints/word-count")).unwrap().count(), 1);
    finish(&cluster, &["--set=output=again"]);
    assert_exact(&cluster.read("again"), &counts);
}

#[test]
fn checkpoints_fail_visibly_while_the_store_or_etcd_is_down_and_then_resume() {
    let cluster = Cluster::start();
    let counts = word_count(&cluster);
    cluster.run(&["submit", "wc.yaml", "--checkpoints=store"]).ok();
    wait_for_output(&cluster);
    std::fs::rename(cluster.path("store"), cluster.path("unmounted")).unwrap();
    cluster.until(NAME, |it| it["status"] == "failing" && it["checkpoints"]["failures"].as_u64() > Some(2));
    let held_back = cluster.read("out");
    assert!(cluster.run(&["describe", NAME]).out.contains("checkpoints are failing"));
    cluster.run(&["savepoint", NAME]).refused(1, &["no savepoint was written", "cannot write in"]);
    assert_eq!(cluster.read("out"), held_back);
    std::fs::rename(cluster.path("unmounted"), cluster.path("store")).unwrap();
    wait_for_output(&cluster);

    signal(cluster.etcd.pid(), Signal::STOP);
    let has_failed = || {
        files_under(cluster.path("")).iter().filter(|it| it.extension().is_some_and(|end| end == "log")).any(
            |log| {
                std::fs::read_to_string(log)
                    .unwrap()
                    .lines()
                    .any(|line| line.contains("are failing") && line.contains("etcd"))
            },
        )
    };
    wait_for("a commit to fail", || has_failed().then_some(()));
    signal(cluster.etcd.pid(), Signal::CONT);
    wait_for_output(&cluster);
    assert_eq!(checkpoints(&cluster)["rollbacks"], 0);
    signal(pids(&cluster.until(NAME, |it| it["status"] == "active"))[1], Signal::KILL);
    cluster.until(NAME, |it| it["status"] == "active" && it["checkpoints"]["rollbacks"] == 1);
    finish(&cluster, &["--replace"]);
    assert_exact(&cluster.read("out"), &counts);
}

#[test]
fn a_savepoint_restores_on_a_new_cluster_after_all_else_is_lost() {
    let (old, new) = (Cluster::start(), Cluster::start());
    let counts = word_count(&old);
    old.run(&["submit", "wc.yaml"]).ok();
    wait_for_output(&old);
    let savepoint = old.run(&["savepoint", NAME]).ok().out;
    wait_for_output(&old);
    old.run(&["kill", NAME]).ok();
    let (wc, input, out) = (old.path("wc.yaml"), old.path("README.md"), old.path("out"));
    std::fs::rename(savepoint.trim(), new.path("saved")).unwrap();
    std::fs::remove_dir_all(old.path("nimbus/checkpoints")).unwrap();
    let paths = [format!("--set=input={}", input.display()), format!("--set=output={}", out.display())];
    let submit =
        |flags: &[&str]| new.run(&[&["submit", wc.to_str().unwrap(), &paths[0], &paths[1]], flags].concat());
    submit(&["--resume"]).refused(2, &["no checkpoint to resume from"]);
    submit(&["--from=elsewhere"]).refused(2, &["elsewhere is no savepoint"]);
    assert_eq!(new.json(&["list"]), Value::Array(Vec::new()));
    submit(&["--from=saved", "--wait", "--set=rate=0", "--workers=3"]).ok();
    assert_exact(&old.read("out"), &counts);

    let other = old.read("out").replace("word", "WORD");
    old.write("out", &other);
    submit(&["--from=saved", "--wait", "--set=rate=0"]).ok();
    assert!(old.read("out").strip_prefix(&other).is_some_and(|added| added.starts_with("{\"word\"")));
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_that_the_workers_do_not_share_is_refused_with_the_remedy() {
    let cluster = Cluster::start();
    word_count(&cluster);
    // Each worker finds its own working folder there.
    cluster
        .run(&["submit", "wc.yaml", "--checkpoints=/proc/self/cwd/store"])
        .refused(2, &["do not share the store", "s3://"]);
    assert_eq!(cluster.json(&["list"]), Value::Array(Vec::new()));
}

#[test]
fn the_spouts_pause_once_too_much_output_waits_for_a_commit() {
    let cluster = Cluster::start();
    cluster.write("README.md", format!("{}\n", "x".repeat(1 << 20)).repeat(120));
    let flags = ["--guarantee=exactly-once", "--checkpoints=store", "--set=output=out", "--inactive"];
    cluster.run(&[&["submit", RELAY][..], &flags].concat()).ok();
    std::fs::rename(cluster.path("store"), cluster.path("unmounted")).unwrap();
    cluster.run(&["activate", "relay"]).ok();
    let full = cluster.until("relay", |it| it["components"][3]["executed"].as_u64() >= Some(64));
    let failures = |it: &Value| it["checkpoints"]["failures"].as_u64().unwrap();
    let later = cluster.until("relay", |it| failures(it) > failures(&full) + 2);
    assert!(
        later["components"][0]["emitted"].as_u64() < Some(100) && cluster.read("out").is_empty(),
        "{later}"
    );
    std::fs::rename(cluster.path("unmounted"), cluster.path("store")).unwrap();
    cluster.until("relay", |it| it["status"] == "finished");
    assert!(cluster.read("out") == cluster.read("README.md"));
}
