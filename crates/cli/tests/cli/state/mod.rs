//! Checkpoints, savepoints and upgrades, mostly on word count under exactly-once.

mod cluster;
mod local;
pub mod s3;
mod upgrades;

use crate::rig::*;
use crate::text::*;

/// Word count with frequent checkpoints, from `README.md` to `out`, in `wc.yaml`. It takes a minute and
/// more, until it is given `--set=rate=0`.
fn word_count(bench: &Bench) -> Counts {
    let (text, counts) = book(20_000);
    let example =
        std::fs::read_to_string(WORD_COUNT).unwrap().replace("rate: 0", "rate: 200").replace("\"-\"", "out");
    bench.write("README.md", text);
    bench.write("wc.yaml", example + "guarantee: exactly-once\ncheckpoint_interval: 50ms\n");
    counts
}

#[track_caller]
fn wait_for_output(bench: &Bench) {
    let written = || bench.path("out").metadata().map_or(0, |it| it.len());
    let before = written();
    wait_for("more output", || (written() > before + 3000).then_some(()));
}

/// Every running count of every word is there, once.
#[track_caller]
fn assert_exact(output: &str, counts: &Counts) {
    let lines = counts.iter().flat_map(|(word, &total)| {
        (1..=total).map(move |n| format!("{{\"word\":\"{word}\",\"count\":{n}}}\n"))
    });
    let expected = String::from_iter(lines);
    assert_eq!((totals(output), output.lines().count()), (counts.clone(), expected.lines().count()));
    assert!(sorted_lines(output) == sorted_lines(&expected));
}
