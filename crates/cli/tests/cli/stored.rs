//! What earlier releases stored still opens. `scripts/record-formats` made the fixtures.

use crate::rig::*;
use crate::text::sorted_lines;
use pampero_store::{ClusterState, MemoryStore, Store, Write};
use pampero_store_etcd::EtcdStore;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const RECORDED_IN: &str = "/srv/recorded";

pub fn topology(name: &str) -> String {
    format!("{STORED}/topologies/{name}.yaml")
}

pub fn recordings() -> Vec<PathBuf> {
    let numbered = (1..).map(|number| Path::new(STORED).join(number.to_string()));
    let all = Vec::from_iter(numbered.take_while(|folder| folder.exists()));
    assert!(!all.is_empty());
    all
}

/// Each file's path within the folder, and its content.
fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let read =
        |path: PathBuf| (path.strip_prefix(folder).unwrap().display().to_string(), fs::read(path).unwrap());
    files_under(folder.to_owned()).into_iter().map(read).collect()
}

pub fn copy(from: &Path, bench: &Bench, to: &str) {
    contents(from).into_iter().for_each(|(name, content)| bench.write(&format!("{to}/{name}"), content));
}

/// Pairs of a text and what is to stand in its place.
type Renamings = [(String, String)];

fn renamed(content: Vec<u8>, renamings: &Renamings) -> Vec<u8> {
    let rename = |text| renamings.iter().fold(text, |text: String, (old, new)| text.replace(old, new));
    String::from_utf8(content).map_or_else(|binary| binary.into_bytes(), |text| rename(text).into_bytes())
}

fn with_its_checksum(manifest: &[u8]) -> Vec<u8> {
    let (head, json) = str::from_utf8(manifest).unwrap().split_once('\n').unwrap();
    let checksum = xxhash_rust::xxh3::xxh3_64(json.as_bytes());
    format!("{} {checksum:016x}\n{json}", head.rsplit_once(' ').unwrap().0).into_bytes()
}

/// Copies a cluster's files as if they had been recorded in the bench. Returns what that changes in its records.
/// Checksums and hashes are made anew, in a way that has to give the recorded ones too.
fn move_in(recording: &Path, bench: &Bench) -> Vec<(String, String)> {
    let folder = bench.path("").to_str().unwrap().trim_end_matches('/').to_owned();
    let mut renamings = vec![(RECORDED_IN.to_owned(), folder)];
    copy(&recording.join("archives"), bench, "archives");
    for (name, mut content) in contents(&recording.join("store")) {
        if name.ends_with(".manifest") {
            assert_eq!(with_its_checksum(&content), content, "{name}");
            content = with_its_checksum(&renamed(content, &renamings));
        }
        bench.write(&format!("store/{name}"), content);
    }
    for (old_hash, content) in contents(&recording.join("uploads")) {
        assert_eq!(blake3::hash(&content).to_string(), old_hash);
        let content = renamed(content, &renamings);
        let hash = blake3::hash(&content).to_string();
        bench.write(&format!("nimbus/uploads/{hash}"), content);
        renamings.push((old_hash, hash));
    }
    renamings
}

async fn fill(store: &dyn Store, records: &Path, renamings: &Renamings) {
    let put = |(key, value)| Write::Put {
        key: format!("/pampero/{key}"),
        value: renamed(value, renamings),
        lease: None,
    };
    store.commit(None, contents(records).into_iter().map(put).collect()).await.unwrap();
}

fn finish_states(bench: &Bench) -> Ended {
    bench.run(&["run", &topology("states"), "--checkpoints=/proc/self/cwd/store"])
}

/// The numbers in lines of JSON that have one field.
fn numbers(text: &str, field: &str) -> Vec<u64> {
    let number = |rest: &str| rest.split('}').next()?.parse().ok();
    text.split(&format!("{{\"{field}\":")).skip(1).filter_map(number).collect()
}

#[track_caller]
fn assert_counted_on(output: &str) {
    let counts = numbers(output, "count");
    assert!(counts[0] > 10 && counts.last() == Some(&100), "{counts:?}");
}

#[test]
fn a_checkpoint_of_the_stateful_steps_goes_on_as_if_it_had_never_stopped() {
    for recording in recordings() {
        let (resumed, unbroken) = (Bench::new(), Bench::new());
        copy(&recording.join("run"), &resumed, ".");
        unbroken.write("readings.csv", resumed.read("readings.csv"));
        let summary = finish_states(&resumed).ok().err;
        finish_states(&unbroken).ok();
        assert_eq!(sorted_lines(&resumed.read("out.jsonl")), sorted_lines(&unbroken.read("out.jsonl")));
        let spout = summary.lines().find(|line| line.starts_with("readings ")).unwrap();
        assert!(spout.split_whitespace().nth(5).unwrap().parse::<u32>().unwrap() < 50, "{summary}");
    }
}

#[test]
fn a_cluster_comes_back_from_its_records_uploads_checkpoints_and_archives() {
    for recording in recordings() {
        let mut bench = Bench::new();
        let (etcd, url) = bench.etcd();
        block_on(async {
            let store = Arc::new(EtcdStore::new(std::slice::from_ref(&url), &Default::default()).unwrap());
            ClusterState::open(store.clone(), "/pampero", Duration::from_secs(90)).await.unwrap();
            fill(&*store, &recording.join("etcd"), &move_in(&recording, &bench)).await;
        });
        bench.write("supervisor-0/supervisor/id", fs::read(recording.join("supervisor-id")).unwrap());
        let cluster = Cluster::on(bench, etcd, url);

        assert_eq!(cluster.run(&["submit", &topology("reader"), "--wait"]).ok().out, "0\n1\n2\n3\n4\n");
        cluster.until("counter", |it| it["status"] == "finished");
        assert_counted_on(&cluster.run(&["logs", "counter"]).ok().out);
        cluster.write(
            "again.yaml",
            fs::read_to_string(topology("reader"))
                .unwrap()
                .replace("reader", "again")
                .replace("stream: numbers", "stream: counted"),
        );
        let archived = cluster.run(&["submit", "again.yaml", "--wait"]).ok().out;
        assert_eq!(archived, String::from_iter((0..100).map(|n| format!("{n}\n"))));
        let followed = wait_for("the follower", || {
            let logs = cluster.run(&["logs", "follower", "-n10000"]).out;
            (logs.contains("{\"count\":100}") && logs.contains("{\"tick\":")).then_some(logs)
        });
        assert_counted_on(&followed);
        assert!(numbers(&followed, "tick")[0] >= 10, "the source began again: {followed}");
        let first =
            wait_for("a number", || numbers(&cluster.run(&["logs", "numbers"]).out, "n").first().copied());
        assert!(first >= 10, "the spout began again at {first}");
        let finished = cluster.json(&["describe", "publisher"]);
        assert!(finished["status"] == "finished" && finished["components"][0]["emitted"] == 5, "{finished}");
        assert!(cluster.run(&["labels"]).ok().out.contains("privacy"));
        let inferred = "SELECT ?s { ?s a <urn:city:TrafficSensor> ; <urn:city:in> <urn:city:harbour> }";
        assert!(cluster.run(&["sources", "query", inferred]).ok().out.contains("loop-1"));
    }
}

#[tokio::test]
async fn the_records_of_daemons_are_read() {
    for recording in recordings() {
        let store = Arc::new(MemoryStore::default());
        fill(&*store, &recording.join("etcd"), &[]).await;
        fill(&*store, &recording.join("leased"), &[]).await;
        let state = ClusterState::open(store, "/pampero", Duration::ZERO).await.unwrap();
        let supervisors = state.supervisors().wait_for(Option::is_some).await.unwrap().clone().unwrap();
        let drained = state.drained().await.unwrap();
        assert_eq!(Vec::from_iter(drained.iter().map(|id| &supervisors[id].slots[..])), [[6704]]);
        let nimbuses = state.read_nimbuses().await.unwrap();
        assert_eq!(Vec::from_iter(nimbuses.values().map(|it| &it.address)), ["127.0.0.1:6627"]);
    }
}

#[test]
fn a_savepoint_starts_a_topology() {
    for recording in recordings() {
        let bench = Bench::new();
        copy(&recording.join("savepoint"), &bench, "savepoint");
        assert_counted_on(&bench.run(&["run", &topology("counter"), "--from=savepoint"]).ok().out);
    }
}

#[test]
fn a_newer_checkpoint_or_archive_is_refused_by_its_number() {
    let (bench, recording) = (Bench::new(), &recordings()[0]);
    let words = ["has format 9, and this release reads format 1; upgrade Pampero"];
    copy(&recording.join("run"), &bench, ".");
    for (name, _) in contents(&bench.path("")).iter().filter(|(name, _)| name.ends_with(".manifest")) {
        bench.write(name, "pampero-checkpoint 9 and what is new\n");
    }
    finish_states(&bench).refused(2, &words);

    bench.write("archives/__streams/anonymous/numbers/archive.json", r#"{"format": 9}"#);
    bench.run(&["run", &topology("publisher")]).refused(2, &words);
}

#[tokio::test]
async fn a_newer_catalogue_is_refused_by_its_number() {
    let store = Arc::new(MemoryStore::default());
    let head =
        Write::Put { key: "/c/catalogue/head".to_owned(), value: br#"{"format": 9}"#.into(), lease: None };
    store.commit(None, vec![head]).await.unwrap();
    let state = ClusterState::open(store, "/c", Duration::ZERO).await.unwrap();
    let refusal = state.read_catalogue().await.err().unwrap().to_string();
    assert!(refusal.contains("the catalogue has format 9"), "{refusal}");
}
