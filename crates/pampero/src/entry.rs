use anyhow::{Context, Result};
use clap::Parser;
use pampero_local::{DEFINITION_COMMAND, Logging, RunArgs, TopologyArgs, process};
use pampero_runtime::{Topology, TopologyBuilder};
use pampero_topology::{Definition, InvalidInput, Overrides, Params, Program};
use pampero_worker::WorkerArgs;
use std::path::PathBuf;
use std::process::ExitCode;

/// A Pampero topology. This runs it on this machine; `pampero submit` runs it on a cluster.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(hide = true)]
    Worker(WorkerArgs),
    #[command(hide = true, name = DEFINITION_COMMAND)]
    Definition {
        file: PathBuf,
        #[command(flatten)]
        topology: TopologyArgs,
    },
}

/// The `main` of a Rust topology. It reads the command line and takes the flags of `pampero run`.
///
/// `topology` is called when the executable is run, checked or submitted, and again in every
/// worker, on whichever host that is. It has to give the same graph for the same parameters.
pub fn main(topology: impl FnOnce(&Params) -> Result<TopologyBuilder>) -> ExitCode {
    let Arguments { command, run } = Arguments::parse();
    process::main(Logging::Command, async {
        match command {
            None => {
                let params = run.topology.params()?;
                let topology = build(topology, &params, &run.topology.overrides(&params))?;
                pampero_local::run(topology, Program::Embedded, params, &run).await
            }
            Some(Command::Worker(args)) => {
                pampero_worker::run(args, |it: &Definition| {
                    build(topology, &it.params, &Overrides::of(&it.graph))
                })
                .await
            }
            Some(Command::Definition { file, topology: args }) => {
                let params = args.params()?;
                let graph = build(topology, &params, &args.overrides(&params))?.graph().clone();
                let definition = Definition { graph, program: Program::Embedded, params }.to_bytes()?;
                std::fs::write(&file, definition).with_context(|| format!("cannot write {}", file.display()))
            }
        }
    })
}

fn build(
    topology: impl FnOnce(&Params) -> Result<TopologyBuilder>,
    params: &Params,
    overrides: &Overrides,
) -> Result<Topology> {
    let mut builder = topology(params)?;
    builder.override_with(overrides);
    let mut mistakes = params.unused();
    match builder.build() {
        Ok(topology) if mistakes.is_empty() => return Ok(topology),
        built => mistakes.extend(built.err().map(|problems| problems.to_string())),
    }
    Err(InvalidInput::new(mistakes.join("\n")).into())
}
