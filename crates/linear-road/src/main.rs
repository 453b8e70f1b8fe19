//! The Linear Road benchmark of Arasu et al. (VLDB 2004). Start reading at [`topology`]; the other
//! modules are the benchmark's tools.

mod answer;
mod drive;
mod endpoint;
mod fields;
mod generate;
mod history;
mod launch;
mod rate;
mod terminal;
mod text;
mod topic;
mod topology;
mod validate;

use clap::Parser;
use pampero::InvalidInput;
use pampero::cli::EngineCall;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The Linear Road benchmark on Pampero, and its tools
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Answer a stream of records on this machine
    Run(launch::RunArgs),
    /// Answer a stream of records on a cluster
    Submit(launch::SubmitArgs),
    /// Write traffic and histories for any number of expressways
    Generate(generate::Args),
    /// Turn a history's CSV into the compact form
    Import(history::ImportArgs),
    /// Feed records to a topology in real time, and time its answers
    Drive(drive::Args),
    /// Check the values and deadlines of answers
    Validate(validate::Args),
    /// Find how many expressways this machine keeps up with
    Rate(rate::Args),
    #[command(flatten)]
    Engine(EngineCall),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => args.run(),
        Command::Submit(args) => args.run(),
        Command::Generate(args) => args.run().map(|()| ExitCode::SUCCESS),
        Command::Import(args) => args.run().map(|()| ExitCode::SUCCESS),
        Command::Drive(args) => args.run(),
        Command::Validate(args) => args.run(),
        Command::Rate(args) => args.run(),
        Command::Engine(call) => Ok(call.start(topology::build)),
    };
    outcome.unwrap_or_else(|error| {
        terminal::note(format_args!("error: {error:#}"));
        ExitCode::from(if error.is::<InvalidInput>() { 2 } else { 1 })
    })
}
