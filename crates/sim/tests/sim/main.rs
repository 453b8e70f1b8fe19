//! The real state machines, in a made-up world of faults that follows from one seed.
//!
//! `PAMPERO_SEEDS=7` runs one seed, and `PAMPERO_SEEDS=1000..9000` a range.
#![allow(clippy::unwrap_used)]

mod client;
mod etcd;
mod host;
mod invariants;
mod nimbus;
mod post;
mod trees;
mod world;

use std::panic::{RefUnwindSafe, catch_unwind};

fn for_each_seed(test: &str, run: impl Fn(u64) + RefUnwindSafe) {
    let wanted = std::env::var("PAMPERO_SEEDS").unwrap_or("0..1000".to_owned());
    let seeds = match wanted.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => wanted.parse().unwrap()..wanted.parse::<u64>().unwrap() + 1,
    };
    for seed in seeds {
        let passed = catch_unwind(|| run(seed)).is_ok();
        assert!(
            passed,
            "seed {seed} fails; repeat it with PAMPERO_SEEDS={seed} cargo test -p pampero-sim {test}"
        );
    }
}

#[test]
fn control_plane() {
    for_each_seed("control_plane", world::run);
}

#[test]
fn ack_ledger() {
    for_each_seed("ack_ledger", trees::run);
}
