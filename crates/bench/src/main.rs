//! Benchmarks, written on Pampero's public API alone. `scripts/bench` runs them beside their peers.

mod measure;
mod probe;
mod word_count;

use clap::Parser;
use std::process::ExitCode;

/// Set for the child that runs the topology, and so for its workers, which are this executable too.
const AS_TOPOLOGY: &str = "PAMPERO_BENCH_TOPOLOGY";

#[derive(Parser)]
#[command(name = "pampero-bench", version, about = "Pampero's benchmarks")]
enum Benchmark {
    /// Count the words of a corpus many times over, check the counts, and print one line of JSON
    WordCount(measure::WordCountArgs),
}

fn main() -> ExitCode {
    if std::env::var_os(AS_TOPOLOGY).is_some() {
        return pampero::main(word_count::topology);
    }
    let Benchmark::WordCount(args) = Benchmark::parse();
    match measure::word_count(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<pampero::InvalidInput>() { 2 } else { 1 })
        }
    }
}
