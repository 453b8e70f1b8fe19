//! Runs the topology in worker processes, and turns its sinks' probes into the peers' JSON line.

use crate::probe::{Probe, seconds};
use crate::totals::Totals;
use pampero::{Guarantee, Result, ensure};
use rustix::time::ClockId;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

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
    /// at-least-once, which acks every word, or at-most-once
    #[arg(long, default_value_t)]
    guarantee: Guarantee,
    /// How many times to go through the corpus
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    passes: u64,
    /// Slow the sink down to about this many words a second, to see what memory does
    #[arg(long, value_name = "WORDS", value_parser = clap::value_parser!(u64).range(1..))]
    sink_rate: Option<u64>,
}

fn run(args: &WordCountArgs, words: u64) -> Result<Vec<Probe>> {
    // A slow sink naps at each sample, so it takes them every few milliseconds.
    let sample_every = args.sink_rate.map_or(words / SAMPLES, |rate| rate / 200).max(1);
    let mut command = Command::new(std::env::current_exe()?);
    command.env(crate::AS_TOPOLOGY, "word-count").stdin(Stdio::null());
    command.args([format!("--workers={}", args.workers), format!("--guarantee={}", args.guarantee)]);
    command
        .args([format!("--set=corpus={}", args.corpus.display()), format!("--set=passes={}", args.passes)]);
    command
        .arg(format!("--set=sample_every={sample_every}"))
        .args(args.sink_rate.map(|rate| format!("--set=sink_rate={rate}")));
    let output = command.output()?;
    ensure!(output.status.success(), "the topology failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Probe::read_all(&output.stdout)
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
    let correct = processes.len() == args.workers as usize && Totals::of(&probes) == expected;
    let [from, to] = WINDOW.map(|part| time_of(&probes, part * words as f64));
    let (wall, timed) = ((to - from).max(1e-6), (WINDOW[1] - WINDOW[0]) * words as f64);
    let cpu: f64 = processes
        .values()
        .map(|probe| probe.at(to, |sample| sample.cpu) - probe.at(from, |sample| sample.cpu))
        .sum();
    let peaks = || processes.values().map(|probe| probe.peak_rss_mib);
    let first = probes
        .iter()
        .filter_map(|probe| probe.samples.first())
        .map(|sample| sample.at)
        .fold(f64::MAX, f64::min);

    let acks = if args.guarantee == Guarantee::AtMostOnce { "-no-acks" } else { "" };
    let slow = if args.sink_rate.is_some() { "-slow-sink" } else { "" };
    println!(
        "{{\"peer\":\"pampero-{}w{acks}{slow}\",\"words_per_s\":{:.0},\"cpu_s_per_1e9_words\":{:.1},\"window_s\":{wall:.2},\
         \"peak_rss_mib\":{:.1},\"worker_peak_rss_mib\":{:.1},\"first_result_ms\":{:.1},\"correct\":{correct}}}",
        args.workers,
        timed / wall,
        cpu * 1e9 / timed,
        peaks().sum::<f64>(),
        peaks().fold(0.0, f64::max),
        (first - launched) * 1e3,
    );
    ensure!(correct, "the counts are wrong");
    Ok(())
}
