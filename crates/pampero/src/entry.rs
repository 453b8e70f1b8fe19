use crate::cli::{EngineCall, Run};
use crate::{Params, Result, TopologyBuilder};
use clap::Parser;
use std::process::ExitCode;

/// A Pampero topology. This runs it on this machine; `pampero submit` runs it on a cluster.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    call: Option<EngineCall>,
    #[command(flatten)]
    run: Run,
}

/// The `main` of a Rust topology. It reads the command line and takes the flags of `pampero run`.
///
/// `topology` is called when the executable is run, checked or submitted, and again in every
/// worker, on whichever host that is. It has to give the same graph for the same parameters.
pub fn main(topology: impl FnOnce(&Params) -> Result<TopologyBuilder>) -> ExitCode {
    match Arguments::parse() {
        Arguments { call: Some(call), .. } => call.start(topology),
        Arguments { call: None, run } => run.start(topology),
    }
}
