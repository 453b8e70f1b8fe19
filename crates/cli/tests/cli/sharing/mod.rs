//! Shared streams, labels and the source manager, on real clusters.

mod discovery;
mod labels;
mod sources;
mod streams;

use crate::rig::*;
use rustix::process::Signal;
use serde_json::{Value, json};

/// Gives it the name, and then `rest`.
fn submit(bench: &Bench, name: &str, rest: &str, flags: &[&str]) -> Ended {
    let file = format!("{name}.yaml");
    bench.write(&file, format!("name: {name}\n{rest}"));
    bench.run(&[&["submit", &file], flags].concat())
}

/// It numbers its tuples in `n`.
fn publisher(rate: u32, publish: &str) -> String {
    format!(
        "spouts: {{numbers: {{generate: {{rate: {rate}, fields: {{n: n, text: \"'tuple ' + string(n)\"}}}}}}}}
bolts: {{shared: {{from: numbers, publish: {{{publish}}}}}}}\n"
    )
}

/// It writes to the file `to`, and what it has missed to `TO-missed`.
fn subscriber(subscribe: &str, to: &str) -> String {
    format!(
        "spouts: {{feed: {{subscribe: {{{subscribe}}}}}}}
bolts:
  out: {{from: feed, write: {{path: {to}, format: jsonl}}}}
  gaps: {{from: feed.missed, write: {{path: {to}-missed, format: jsonl}}}}\n"
    )
}

fn numbers(bench: &Bench, file: &str) -> Vec<u64> {
    json_lines(&bench.read(file)).iter().map(|it| it["n"].as_u64().unwrap()).collect()
}

/// More lines than can have been in flight.
#[track_caller]
fn wait_for_more(bench: &Bench, file: &str) {
    let before = bench.read(file).lines().count();
    wait_for("more lines", || (bench.read(file).lines().count() > before + 50).then_some(()));
}

fn stream(bench: &Bench, name: &str) -> Value {
    bench
        .json(&["streams"])
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .cloned()
        .unwrap_or_default()
}

fn running(bench: &Bench, name: &str) -> Value {
    bench.until(name, |it| it["status"] == "active")
}

fn kill_workers(bench: &Bench, name: &str) {
    let before = pids(&running(bench, name));
    before.iter().for_each(|&pid| signal(pid, Signal::KILL));
    bench.until(name, |it| it["status"] == "active" && pids(it).iter().all(|pid| !before.contains(pid)));
}

#[track_caller]
fn wait_for_fault(bench: &Bench, name: &str, words: &str) {
    bench.until(name, |it| it["status"] == "failing" && it["workers"].to_string().contains(words));
}
