#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::process::Command;

fn bench(words: &[&str]) -> Vec<u8> {
    let output = Command::new(env!("CARGO_BIN_EXE_pampero-bench")).args(words).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn every_timed_tuple_arrives_once_and_in_order() {
    for flags in [["--rate=0", "--padding=40000"], ["--rate=2000", "--padding=0"]] {
        let line: serde_json::Value =
            serde_json::from_slice(&bench(&["latency", "--tuples=200", flags[0], flags[1]])).unwrap();
        assert_eq!(line["correct"], true);
        assert!(line["p50_ms"].as_f64().unwrap() <= line["p99_ms"].as_f64().unwrap());
    }
}

#[test]
fn the_expected_views_are_those_in_the_events() {
    let folder = tempfile::tempdir().unwrap();
    bench(&["ad-events", folder.path().to_str().unwrap(), "--events=3000"]);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let (ads, events) = (read("ads.csv"), read("events/0.jsonl") + &read("events/1.jsonl"));
    let campaigns = BTreeMap::from_iter(ads.lines().map(|line| line.split_once(',').unwrap()));
    let mut views = BTreeMap::<_, u64>::new();
    for line in events.lines() {
        let event: BTreeMap<&str, &str> = serde_json::from_str(line).unwrap();
        let window = event["event_time"].parse::<u64>().unwrap() / 10_000 * 10_000;
        if event["event_type"] == "view" {
            *views.entry(format!("{},{window}", campaigns[event["ad_id"]])).or_default() += 1;
        }
    }
    let expected = read("expected.csv");
    let expected = expected.lines().map(|line| line.rsplit_once(',').unwrap());
    assert_eq!(views, expected.map(|(key, count)| (key.to_owned(), count.parse().unwrap())).collect());
    assert_eq!((events.lines().count(), views.len()), (3000, 100));
}
