//! Benchmarks, written on Pampero's public API alone. `scripts/bench` and `scripts/bench-state` run them.

mod counts;
mod expressions;
mod histograms;
mod instructions;
mod keys;
mod log;
mod measure;
mod probe;
mod snapshots;
mod totals;
mod word_count;

use clap::Parser;
use std::process::ExitCode;

/// Names a topology for the child that runs it, and so for its workers, which are this executable too.
const AS_TOPOLOGY: &str = "PAMPERO_BENCH_TOPOLOGY";

#[derive(Parser)]
#[command(name = "pampero-bench", version, about = "Pampero's benchmarks")]
enum Benchmark {
    /// Count the words of a corpus many times over, check the counts, and print one line of JSON
    WordCount(measure::WordCountArgs),
    /// Count word count's instructions under valgrind, with each kind of map and with checkpoints
    Instructions(instructions::InstructionsArgs),
    /// Time the snapshots, pauses and restore of a large keyed state, and check what is restored
    State(snapshots::StateArgs),
    /// Time a filter and a map in CEL against the same in Rust
    Expressions(expressions::ExpressionsArgs),
    /// Measure the delay, cost, size and error of each histogram algorithm, over rates and window sizes
    Histograms(histograms::HistogramsArgs),
}

fn main() -> ExitCode {
    if let Some(name) = std::env::var_os(AS_TOPOLOGY) {
        return pampero::main(if name == "keys" { keys::topology } else { word_count::topology });
    }
    let outcome = match Benchmark::parse() {
        Benchmark::WordCount(args) => measure::word_count(&args),
        Benchmark::Instructions(args) => instructions::report(&args),
        Benchmark::Expressions(args) => expressions::report(&args),
        Benchmark::Histograms(args) => histograms::report(&args),
        Benchmark::State(args) => snapshots::report(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<pampero::InvalidInput>() { 2 } else { 1 })
        }
    }
}
