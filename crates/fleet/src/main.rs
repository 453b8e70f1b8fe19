//! The Fleet Management Center of Bouillet et al. (IBM System S). Start reading at [`parts`], which lists its topologies.

mod atlas;
mod bench;
mod conditions;
mod console;
mod demo;
mod dispatch;
mod input;
mod launch;
mod pairs;
mod parts;
mod planning;
mod problems;
mod routes;
mod streams;
mod terminal;
mod tiles;

use clap::Parser;
use pampero::InvalidInput;
use pampero::cli::EngineCall;
use pampero_embedded::ClusterCall;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Live, exact routes for a fleet, on Pampero
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run everything on this machine, with simulated vehicles and sensors
    Demo(launch::DemoArgs),
    /// Run everything on this machine, with your own positions, stops and sensors
    Serve(launch::ServeArgs),
    /// Send one of the topologies to a cluster
    #[command(subcommand)]
    Submit(launch::SubmitArgs),
    /// Print the classes of sensor, in Turtle for `pampero sources load`
    Ontology,
    /// Print the least cost between each of some pairs of nodes
    Route(pairs::Args),
    /// Repeat the paper's experiment on a map
    Bench(bench::Args),
    #[command(flatten)]
    Engine(EngineCall),
    #[command(flatten)]
    Cluster(ClusterCall),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Demo(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Submit(args) => args.run(),
        Command::Ontology => {
            terminal::say(conditions::ONTOLOGY.trim_end());
            Ok(ExitCode::SUCCESS)
        }
        Command::Route(args) => args.run(),
        Command::Bench(args) => args.run().map(|()| ExitCode::SUCCESS),
        Command::Engine(call) => Ok(call.start(parts::build)),
        Command::Cluster(call) => Ok(call.start()),
    };
    outcome.unwrap_or_else(|error| {
        terminal::note(format_args!("error: {error:#}"));
        ExitCode::from(if error.is::<InvalidInput>() { 2 } else { 1 })
    })
}
