//! What was written for Storm, with the real pystorm and streamparse.

mod flux;
mod multilang;
mod pains;
mod streamparse;
mod virtualenvs;

use crate::rig::*;
use serde_json::Value;
use std::collections::BTreeSet;

const RESOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/storm/resources");

/// A virtualenv with both, and their wheels in `wheels`.
fn clients() -> String {
    built("../tools/storm-clients")
}

/// `python` is one that has pystorm, and pip sees no index.
fn bench() -> Bench {
    let mut bench = Bench::new();
    let path = |name| bench.path(name).display().to_string();
    bench.variables = vec![
        ("NOTES", path("")),
        ("XDG_CACHE_HOME", path("cache")),
        ("PATH", format!("{}/bin:{}", clients(), std::env::var("PATH").unwrap())),
        // Without it `sparse` does not run as root.
        ("LEIN_ROOT", "1".to_owned()),
        ("PIP_NO_INDEX", "1".to_owned()),
        ("PIP_FIND_LINKS", String::new()),
    ];
    bench
}

fn python(class: &str, more: &str) -> String {
    format!("shell: {{command: [python, components.py, {class}], fields: [n], {more}}}")
}

fn numbers(count: u32) -> String {
    format!("generate: {{fields: {{n: n}}, rate: 0, count: {count}}}")
}

/// Writes `t.yaml`: a spout, a bolt, and the file `out`.
fn chain(bench: &Bench, top: &str, spout: &str, bolt: &str) {
    let bolts = format!(
        "  step: {{from: source, {bolt}}}\n  out: {{from: step, write: {{path: out, format: jsonl}}}}"
    );
    bench.write(
        "t.yaml",
        format!("name: t\nresources: {RESOURCES}\n{top}\nspouts:\n  source: {{{spout}}}\nbolts:\n{bolts}\n"),
    );
}

fn column(bench: &Bench, file: &str, field: &str) -> Vec<Value> {
    json_lines(&bench.read(file)).iter().filter_map(|line| line.get(field).cloned()).collect()
}

fn arrived(bench: &Bench) -> BTreeSet<u64> {
    column(bench, "out", "n").iter().map(|n| n.as_u64().unwrap()).collect()
}

/// The processes that the components have noted, in the order of their starts.
fn children(bench: &Bench) -> Vec<u32> {
    column(bench, "pids", "pid").iter().map(|pid| pid.as_u64().unwrap() as u32).collect()
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|words| text.contains(words)), "not all of {words:?} are in:\n{text}");
}
