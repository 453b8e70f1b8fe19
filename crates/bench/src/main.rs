//! Benchmarks, written on Pampero's public API alone. `scripts/bench` and `scripts/bench-state` run them.

mod ad_events;
mod counts;
mod expressions;
mod histograms;
mod instructions;
mod keys;
mod latency;
mod launch;
mod log;
mod measure;
mod probe;
mod snapshots;
mod totals;
mod word_count;

use clap::Parser;
use pampero::cli;
use std::process::ExitCode;

#[derive(Parser)]
#[command(name = "pampero-bench", version, about = "Pampero's benchmarks")]
enum Benchmark {
    /// Count the words of a corpus many times over, check the counts, and print one line of JSON
    WordCount(measure::WordCountArgs),
    /// Time tuples from one worker to another, and print one line of JSON
    Latency(latency::LatencyArgs),
    /// Write the input of the Yahoo streaming benchmark, and its answers
    AdEvents(ad_events::AdEventsArgs),
    /// Count word count's instructions under valgrind, with each kind of map and with checkpoints
    Instructions(instructions::InstructionsArgs),
    /// Time the snapshots, pauses and restore of a large keyed state, and check what is restored
    State(snapshots::StateArgs),
    /// Time a filter and a map in CEL against the same in Rust
    Expressions(expressions::ExpressionsArgs),
    /// Measure the delay, cost, size and error of each histogram algorithm, over rates and window sizes
    Histograms(histograms::HistogramsArgs),
    #[command(hide = true)]
    Run(cli::Run),
    #[command(hide = true)]
    Submit(cli::Submit),
    #[command(flatten)]
    Engine(cli::EngineCall),
}

fn main() -> ExitCode {
    let outcome = match Benchmark::parse() {
        Benchmark::Run(run) => return run.start(launch::topology),
        Benchmark::Submit(submit) => return submit.start(launch::topology),
        Benchmark::Engine(call) => return call.start(launch::topology),
        Benchmark::Latency(args) => latency::report(&args),
        Benchmark::AdEvents(args) => ad_events::write(&args),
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
