use super::*;
use serde_json::Value;

const READINGS: u64 = 30_000;
const TOPOLOGY: &str = r#"
name: meters
workers: 2
guarantee: exactly-once
checkpoint_interval: 50ms
params: {rate: 300, size: 1s, output: out}
spouts:
  lines: {file: {path: readings.jsonl, rate: "${rate}"}}
bolts:
  readings:
    from: lines
    parse: {field: line, format: json, fields: [meter, time, watts]}
    watermarks: {field: time}
  windows:
    parallelism: 2
    from: {readings: {fields: [meter]}}
    window:
      by: [meter]
      time: time
      tumbling: "${size}"
      aggregates:
        readings: count
        #more
  out: {from: {windows: global}, write: {path: "${output}", format: jsonl}}
  late: {from: windows.late, write: {path: late, format: jsonl}}
"#;

/// Five meters take turns every 10 ms, and every thousandth reading is followed by a stale one.
fn meters() -> Cluster {
    let cluster = Cluster::start();
    let line = |meter, time| format!("{{\"meter\":{meter},\"time\":{time},\"watts\":2}}\n");
    let reading = |n: u64| line(n % 5, n * 10) + &if n % 1000 == 999 { line(9, n) } else { String::new() };
    cluster.write("readings.jsonl", String::from_iter((0..READINGS).map(reading)));
    cluster.write("v1.yaml", TOPOLOGY);
    cluster.write(
        "v2.yaml",
        TOPOLOGY.replace("#more", "total: {sum: watts}").replace("parallelism: 2", "parallelism: 3"),
    );
    cluster.run(&["submit", "v1.yaml"]).ok();
    wait_for_output(&cluster);
    cluster
}

/// Each window came once and whole, so nothing fired one early; and so did each late tuple.
#[track_caller]
fn whole_windows(cluster: &Cluster) -> Vec<Value> {
    let windows =
        Vec::from_iter(cluster.read("out").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let distinct = std::collections::HashSet::<_>::from_iter(
        windows.iter().map(|it| (&it["meter"], &it["window_start"])),
    );
    assert!(windows.iter().all(|it| it["readings"] == 20) && distinct.len() == windows.len());
    assert_eq!(
        (windows.len() as u64, cluster.read("late").lines().count() as u64),
        (READINGS / 20, READINGS / 1000)
    );
    windows
}

#[test]
fn replace_accepts_an_added_aggregate_and_refuses_a_changed_window_before_anything_stops() {
    let cluster = meters();
    let workers = || pids(&cluster.json(&["describe", "meters"]));
    let before = workers();
    cluster.run(&["submit", "v2.yaml"]).refused(2, &["--replace"]);
    cluster
        .run(&["submit", "v2.yaml", "--replace", "--set=size=2s"])
        .refused(2, &["`windows`: its window was", "--discard-state windows"]);
    cluster.write("v3.yaml", TOPOLOGY.replace("[meter]", "[watts]").replace("lines", "file"));
    cluster
        .run(&["submit", "v3.yaml", "--replace", "--dry-run"])
        .refused(2, &["its key was [meter], and is [watts]", "`lines`: it is gone"]);
    let plan = cluster.run(&["submit", "v2.yaml", "--replace", "--dry-run"]).ok().out;
    assert!(
        plan.contains("`windows` keeps its state; its aggregate `total` is new") && workers() == before,
        "{plan}"
    );

    cluster.run(&["rebalance", "meters", "-ewindows=4"]).ok();
    cluster.run(&["savepoint", "meters"]).ok();
    let replaced = cluster.run(&["submit", "v2.yaml", "--replace"]).ok().out;
    assert!(
        std::path::Path::new(replaced.split_whitespace().last().unwrap()).join("savepoint.manifest").exists()
    );
    wait_for_output(&cluster);
    cluster.run(&["kill", "meters"]).ok();
    cluster.run(&["submit", "v2.yaml", "--resume", "--set=size=2s"]).refused(2, &["its window was"]);
    cluster.run(&["submit", "v2.yaml", "--resume", "--wait", "--set=rate=0"]).ok();
    let windows = whole_windows(&cluster);
    assert!(windows[0].get("total").is_none() && windows.last().unwrap()["total"] == 40);
    assert!(windows.iter().all(|it| it["total"].is_null() || it["total"] == 40));
}

#[test]
fn a_version_that_fails_to_start_gives_way_to_the_old_one() {
    let cluster = meters();
    let failed = cluster.run(&["submit", "v2.yaml", "--replace", "--set=output=no/such/folder"]);
    failed.refused(2, &["the old one is back", "no/such/folder"]);
    assert_eq!(cluster.json(&["describe", "meters"])["components"][2]["executors"], 2);
    wait_for_output(&cluster);
    cluster.run(&["submit", "v1.yaml", "--replace", "--wait", "--set=rate=0"]).ok();
    whole_windows(&cluster);
}

#[test]
fn discarded_state_starts_empty_once() {
    let cluster = meters();
    cluster.run(&["submit", "v1.yaml", "--replace", "--set=size=1h", "--discard-state=windows"]).ok();
    let executed = |it: &Value| it["components"][2]["executed"].as_u64();
    let before = cluster.until("meters", |it| executed(it) > Some(300));
    signal(pids(&before)[0], rustix::process::Signal::KILL);
    cluster.until("meters", |it| it["status"] == "active" && pids(it) != pids(&before));
    cluster.run(&["submit", "v1.yaml", "--replace", "--wait", "--set=size=1h", "--set=rate=0"]).ok();
    let counted: u64 = cluster
        .read("out")
        .lines()
        .map(|it| serde_json::from_str::<Value>(it).unwrap()["readings"].as_u64().unwrap())
        .sum();
    assert!((READINGS - 100..=READINGS).contains(&counted), "{counted}");
}

#[test]
fn without_checkpoints_replace_keeps_the_positions_and_late_tuples_are_acked_once() {
    let cluster = meters();
    cluster
        .run(&["submit", "v1.yaml", "--replace", "--guarantee=at-least-once"])
        .refused(2, &["takes checkpoints and the new version does not"]);
    cluster.run(&["kill", "meters"]).ok();
    let plain = ["submit", "v1.yaml", "--guarantee=at-least-once", "--workers=4"];
    ["out", "late"].iter().for_each(|file| std::fs::remove_file(cluster.path(file)).unwrap());
    cluster.run(&[&plain[..], &["--fresh", "--wait", "--set=rate=0"]].concat()).ok();
    whole_windows(&cluster);
    let figures = cluster.json(&["describe", "meters"])["components"].clone();
    assert!(
        figures[0]["failed"] == 0
            && figures[0]["acked"] == figures[0]["emitted"]
            && figures[2]["late"] == READINGS / 1000
    );

    std::fs::remove_file(cluster.path("out")).unwrap();
    let relay = ["submit", RELAY, "--set=input=readings.jsonl", "--set=output=out"];
    cluster.run(&[&relay[..], &["--set=rate=300"]].concat()).ok();
    wait_for_output(&cluster);
    assert!(
        cluster
            .run(&[&relay[..], &["--replace", "--wait"]].concat())
            .ok()
            .err
            .contains("keeps its positions")
    );
    assert!(sorted_lines(&cluster.read("out")) == sorted_lines(&cluster.read("readings.jsonl")));
}

#[test]
fn a_sink_cannot_be_dropped_with_output_that_it_has_not_published() {
    let cluster = Cluster::start();
    let counts = word_count(&cluster);
    std::fs::create_dir(cluster.path("disk")).unwrap();
    cluster.run(&["submit", "wc.yaml", "--set=output=disk/out"]).ok();
    std::fs::rename(cluster.path("disk"), cluster.path("unmounted")).unwrap();
    cluster.until("word-count", |it| it["status"] == "failing");
    cluster.write("renamed.yaml", cluster.read("wc.yaml").replace("  out:\n", "  sink:\n"));
    cluster
        .run(&["submit", "renamed.yaml", "--replace"])
        .refused(2, &["the old one is back", "`out`: it is gone"]);
    std::fs::rename(cluster.path("unmounted"), cluster.path("disk")).unwrap();
    cluster.until("word-count", |it| it["status"] == "active");
    cluster.run(&["submit", "renamed.yaml", "--replace", "--wait", "--set=rate=0"]).ok();
    assert_exact(&(cluster.read("disk/out") + &cluster.read("out")), &counts);
}
