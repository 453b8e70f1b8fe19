//! Counts word count's instructions under valgrind, in all its threads.

use crate::log::{self, Logged};
use crate::probe::Probe;
use crate::totals::Totals;
use pampero::{Guarantee, InvalidInput, Result, anyhow, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SECOND_MS: u64 = 1000;
const HOUR_MS: u64 = 3600 * SECOND_MS;
/// The longer run goes through the corpus this many times as often as the shorter.
const LONGER: u64 = 5;

#[derive(clap::Args)]
pub struct InstructionsArgs {
    /// Sentences, one to a line, as `scripts/peers/gen_corpus.py` writes them
    corpus: PathBuf,
    /// How many times the shorter of each two runs goes through the corpus
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    passes: u64,
}

struct Setting {
    map: &'static str,
    guarantee: Guarantee,
    interval_ms: u64,
}

struct Cost {
    words: f64,
    instructions: f64,
    checkpoints: f64,
}

impl Cost {
    fn per_word(&self) -> f64 {
        self.instructions / self.words
    }

    fn percent_over(&self, other: &Self) -> f64 {
        (self.per_word() / other.per_word() - 1.0) * 100.0
    }
}

fn run(corpus: &Path, setting: &Setting, passes: u64) -> Result<Cost> {
    let (expected, folder) = (Totals::expected(corpus, passes)?, tempfile::tempdir()?);
    let counted = folder.path().join("counted");
    let mut command = Command::new("valgrind");
    // Valgrind runs one thread at a time, and by default lets a busy one starve the rest.
    command.args(["--quiet", "--tool=cachegrind", "--cache-sim=no", "--fair-sched=yes"]);
    command.arg(format!("--cachegrind-out-file={}", counted.display())).arg(std::env::current_exe()?);
    command.args(["run", "--set=topology=word-count"]).envs(log::VARIABLES).stdin(Stdio::null());
    command.args([
        format!("--guarantee={}", setting.guarantee),
        format!("--set=corpus={}", corpus.display()),
        format!("--set=passes={passes}"),
        format!("--set=sample_every={}", expected.words),
        format!("--set=map={}", setting.map),
    ]);
    if setting.guarantee == Guarantee::ExactlyOnce {
        command.arg(format!("--set=interval_ms={}", setting.interval_ms));
        command.arg("--checkpoints").arg(folder.path().join("checkpoints"));
    }
    let output = command.output().map_err(|why| InvalidInput::new(format!("cannot run valgrind: {why}")))?;
    let logged = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() && !logged.lines().any(log::is_trouble),
        "the topology failed:\n{logged}"
    );
    ensure!(Totals::of(&Probe::read_all(&output.stdout)?) == expected, "the counts are wrong");

    let counted = std::fs::read_to_string(counted)?;
    let total = counted.lines().find_map(|line| line.strip_prefix("summary:"));
    let commits = logged.lines().filter_map(Logged::parse).filter(|it| matches!(it, Logged::Committed(_)));
    Ok(Cost {
        words: expected.words as f64,
        instructions: total.ok_or_else(|| anyhow!("valgrind gave no total"))?.trim().parse()?,
        checkpoints: commits.count() as f64,
    })
}

/// The difference of two runs, which leaves out starting, stopping and the last checkpoint.
fn measure(
    args: &InstructionsArgs,
    map: &'static str,
    guarantee: Guarantee,
    interval_ms: u64,
) -> Result<Cost> {
    let setting = Setting { map, guarantee, interval_ms };
    let short = run(&args.corpus, &setting, args.passes)?;
    let long = run(&args.corpus, &setting, args.passes * LONGER)?;
    Ok(Cost {
        words: long.words - short.words,
        instructions: long.instructions - short.instructions,
        checkpoints: long.checkpoints - short.checkpoints,
    })
}

pub fn report(args: &InstructionsArgs) -> Result<()> {
    let unacked = measure(args, "keyed", Guarantee::AtMostOnce, 0)?;
    let acked = measure(args, "keyed", Guarantee::AtLeastOnce, 0)?;
    let rare = measure(args, "keyed", Guarantee::ExactlyOnce, HOUR_MS)?;
    let often = measure(args, "keyed", Guarantee::ExactlyOnce, SECOND_MS)?;
    ensure!(often.checkpoints > 0.0, "the runs were too short for a checkpoint; give more --passes");
    println!("| Guarantee | Checkpoints | Instructions a word | Over at-most-once | Over at-least-once |");
    println!("|---|---|---|---|---|");
    for (name, cost) in [
        ("at-most-once", &unacked),
        ("at-least-once", &acked),
        ("exactly-once, a checkpoint an hour", &rare),
        ("exactly-once, a checkpoint a second", &often),
    ] {
        println!(
            "| {name} | {} | {:.1} | {:+.1}% | {:+.1}% |",
            cost.checkpoints,
            cost.per_word(),
            cost.percent_over(&unacked),
            cost.percent_over(&acked)
        );
    }
    println!(
        "\nEach row covers {} words. A second under valgrind held {:.0} of them, and a checkpoint took about \
         {:.1} million instructions.\n",
        often.words,
        often.words / often.checkpoints,
        (often.instructions - rare.instructions) / often.checkpoints / 1e6
    );

    let foldhash = measure(args, "foldhash", Guarantee::AtMostOnce, 0)?;
    let std = measure(args, "std", Guarantee::AtMostOnce, 0)?;
    println!("| The counts' map, at-most-once | Instructions a word | More for each update than foldhash |");
    println!("|---|---|---|");
    for (name, cost) in
        [("foldhash `HashMap`", &foldhash), ("std `HashMap`", &std), ("`KeyedState`", &unacked)]
    {
        println!("| {name} | {:.1} | {:+.1} |", cost.per_word(), cost.per_word() - foldhash.per_word());
    }
    Ok(())
}
