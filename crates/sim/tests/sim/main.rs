//! The real state machines, in a made-up world of faults that follows from one seed.
//!
//! `PAMPERO_SEEDS=7` runs one seed, and `PAMPERO_SEEDS=1000..9000` a range.
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod client;
mod etcd;
mod host;
mod invariants;
mod nimbus;
mod post;
mod trees;
mod world;

use std::panic::{RefUnwindSafe, catch_unwind};

fn for_each_seed<T>(test: &str, usual: u64, run: impl Fn(u64) -> T + RefUnwindSafe) -> Vec<T> {
    let wanted = std::env::var("PAMPERO_SEEDS").unwrap_or(format!("0..{usual}"));
    let seeds = match wanted.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => wanted.parse().unwrap()..wanted.parse::<u64>().unwrap() + 1,
    };
    let run_one = |seed| {
        catch_unwind(|| run(seed)).unwrap_or_else(|_| {
            panic!("seed {seed} fails; repeat it with PAMPERO_SEEDS={seed} cargo test -p pampero-sim {test}")
        })
    };
    seeds.map(run_one).collect()
}

#[test]
fn control_plane() {
    for_each_seed("control_plane", 1000, world::run);
}

#[test]
fn ack_ledger() {
    for_each_seed("ack_ledger", 1000, trees::run);
}

#[test]
fn checkpoints() {
    checkpoints::assert_all_occurred(&for_each_seed("checkpoints", 300, checkpoints::run));
}
