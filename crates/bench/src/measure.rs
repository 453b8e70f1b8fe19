//! Runs the topology in worker processes, and turns its sinks' probes into the peers' JSON line.

use crate::launch;
use crate::probe::{Probe, seconds};
use crate::totals::Totals;
use pampero::{Guarantee, Result, ensure};
use rustix::time::ClockId;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The part of the words that is timed. It is Flink's, which needs the warm-up.
const WINDOW: [f64; 2] = [0.4, 0.9];
const SAMPLES: u64 = 1000;

#[derive(clap::Args)]
pub struct WordCountArgs {
    /// Sentences, one to a line, as `scripts/peers/gen_corpus.py` writes them
    corpus: PathBuf,
    /// Worker processes
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=2))]
    workers: u32,
    /// at-least-once acks every word, and exactly-once takes a checkpoint every second
    #[arg(long, default_value_t)]
    guarantee: Guarantee,
    /// Count in a `HashMap` with foldhash, as the peers in Rust do, and not in `KeyedState`
    #[arg(long)]
    hash_map: bool,
    /// How many times to go through the corpus
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    passes: u64,
    /// The tasks of each of the three bolts
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    tasks: u32,
    /// Run on the cluster that PAMPERO_NIMBUS and PAMPERO_TLS name, which has to be on this machine
    #[arg(long)]
    submit: bool,
    /// Slow the sink down to about this many words a second, to see what memory does
    #[arg(long, value_name = "WORDS", value_parser = clap::value_parser!(u64).range(1..))]
    sink_rate: Option<u64>,
}

fn run(args: &WordCountArgs, words: u64) -> Result<Vec<Probe>> {
    // A slow sink naps at each sample, so it takes them every few milliseconds.
    let sample_every = args
        .sink_rate
        .map_or(words / SAMPLES / u64::from(args.tasks.div_ceil(2).max(1)), |rate| rate / 200)
        .max(1);
    let mut command = launch::command(if args.submit { "submit" } else { "run" }, "word-count")?;
    command.args([
        format!("--name=word-count-{}", std::process::id()),
        format!("--workers={}", args.workers),
        format!("--guarantee={}", args.guarantee),
        format!("--set=corpus={}", args.corpus.display()),
        format!("--set=passes={}", args.passes),
        format!("--set=tasks={}", args.tasks),
        format!("--set=sample_every={sample_every}"),
    ]);
    command.args(args.submit.then_some("--wait"));
    command.args(args.hash_map.then_some("--set=map=foldhash"));
    command.args(args.sink_rate.map(|rate| format!("--set=sink_rate={rate}")));
    let store = tempfile::tempdir()?;
    if args.guarantee == Guarantee::ExactlyOnce {
        command.arg("--checkpoints").arg(store.path());
    }
    Probe::read_all(&launch::output_of(&mut command)?)
}

/// When the sinks together had seen that many words.
fn time_of(probes: &[Probe], words: f64) -> f64 {
    let times = || probes.iter().flat_map(|probe| &probe.samples).map(|sample| sample.at);
    let (mut early, mut late) = (times().fold(f64::MAX, f64::min), times().fold(f64::MIN, f64::max));
    for _ in 0..50 {
        let middle = early.midpoint(late);
        let seen: f64 = probes.iter().map(|probe| probe.at(middle, |sample| sample.words)).sum();
        *(if seen < words { &mut early } else { &mut late }) = middle;
    }
    late
}

pub fn word_count(args: &WordCountArgs) -> Result<()> {
    let expected = Totals::expected(&args.corpus, args.passes)?;
    let words = expected.words;
    let launched = seconds(ClockId::Realtime);
    let probes = run(args, words)?;

    let processes: BTreeMap<u32, &Probe> = probes.iter().map(|probe| (probe.pid, probe)).collect();
    ensure!(
        processes.len() == args.workers as usize,
        "a worker had no sink to measure it; give more --tasks"
    );
    let correct = Totals::of(&probes) == expected;
    let [from, to] = WINDOW.map(|part| time_of(&probes, part * words as f64));
    let (wall, timed) = ((to - from).max(1e-6), (WINDOW[1] - WINDOW[0]) * words as f64);
    let cpu: f64 = processes
        .values()
        .map(|probe| probe.at(to, |sample| sample.cpu) - probe.at(from, |sample| sample.cpu))
        .sum();
    let peaks = || processes.values().map(|probe| probe.peak_mib);
    let first = probes
        .iter()
        .filter_map(|probe| probe.samples.first())
        .map(|sample| sample.at)
        .fold(f64::MAX, f64::min);
    let timed_barriers = |probe: &Probe| probe.barriers.iter().filter(|at| (from..to).contains(at)).count();
    let checkpoints = probes.iter().map(timed_barriers).min().unwrap_or(0);

    let figures = serde_json::json!({
        "per_s": timed / wall,
        "cpu_ns": cpu * 1e9 / timed,
        "peak_mib": peaks().sum::<f64>(),
        "worker_peak_mib": peaks().fold(0.0, f64::max),
        "first_result_ms": (first - launched) * 1e3,
        "checkpoints": checkpoints,
        "correct": correct,
    });
    println!("{figures}");
    ensure!(correct, "the counts are wrong");
    ensure!(
        args.guarantee != Guarantee::ExactlyOnce || checkpoints >= (wall * 0.9) as usize,
        "there were only {checkpoints} checkpoints in the {wall:.1} s that were timed"
    );
    Ok(())
}
