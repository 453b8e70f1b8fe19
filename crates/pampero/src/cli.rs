//! The parts of [`main`](crate::main), for an executable that has a command line of its own.
//! They fit into a parser made with clap 4.
//!
//! ```no_run
//! use pampero::{Params, Result, TopologyBuilder, cli};
//! # fn topology(_: &Params) -> Result<TopologyBuilder> { Ok(TopologyBuilder::new("mine")) }
//!
//! #[derive(clap::Parser)]
//! enum Command {
//!     /// Count a book's words
//!     Count {
//!         book: String,
//!         #[command(flatten)]
//!         run: cli::Run,
//!     },
//!     #[command(flatten)]
//!     Engine(cli::EngineCall),
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     match clap::Parser::parse() {
//!         Command::Count { book, run } => run.set("input", book).start(topology),
//!         Command::Engine(call) => call.start(topology),
//!     }
//! }
//! ```

use anyhow::{Context, Result};
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use pampero_client::terminal::warn;
use pampero_client::{Client, Submission};
use pampero_local::{
    DEFAULT_NIMBUS, DEFINITION_COMMAND, Logging, RunArgs, SubmitArgs, TopologyArgs, parse_nimbus, process,
};
use pampero_runtime::{Topology, TopologyBuilder};
use pampero_tls::Security;
use pampero_topology::{Definition, InvalidInput, Overrides, Params, Program};
use pampero_worker::WorkerArgs;
use std::path::PathBuf;
use std::process::ExitCode;

/// The flags of `pampero run`.
#[derive(Debug, Clone, Args)]
#[group(skip)]
pub struct Run {
    #[command(flatten)]
    args: RunArgs,
}

/// The flags of `pampero submit`.
#[derive(Debug, Clone, Args)]
#[group(skip)]
pub struct Submit {
    #[command(flatten)]
    args: SubmitArgs,
    /// Where nimbus listens; give every nimbus if there are several
    #[arg(long, env = "PAMPERO_NIMBUS", value_name = "ADDR[,ADDR]", value_delimiter = ',')]
    #[arg(default_value = DEFAULT_NIMBUS, value_parser = parse_nimbus)]
    nimbus: Vec<String>,
    /// The folder of your certificate, from `pampero certs issue`
    #[arg(long, env = "PAMPERO_TLS", value_name = "DIR")]
    tls: Option<PathBuf>,
}

macro_rules! topology_flags {
    ($($flags:ident),+) => {$(
        impl $flags {
            /// Gives a parameter a value, in the place of any from `--set`.
            #[must_use]
            pub fn set(mut self, key: &str, value: impl ToString) -> Self {
                self.args.topology.set.push((key.to_owned(), value.to_string()));
                self
            }

            /// What `--workers` says.
            pub fn workers(&self) -> Option<u32> {
                self.args.topology.workers
            }
        }
    )+};
}

topology_flags!(Run, Submit);

impl Run {
    /// Has a file emptied once the topology is accepted, unless it starts from a checkpoint or savepoint.
    #[must_use]
    pub fn emptying(mut self, output: impl Into<PathBuf>) -> Self {
        self.args.emptied.push(output.into());
        self
    }

    /// Runs the topology on this machine, and prints any error.
    pub fn start(self, topology: impl FnOnce(&Params) -> Result<TopologyBuilder>) -> ExitCode {
        process::main(Logging::Command, async {
            let params = self.args.topology.params()?;
            let topology = build(topology, &params, &self.args.topology.overrides(&params)?)?;
            pampero_local::run(topology, Program::Embedded, params, &self.args).await
        })
    }
}

impl Submit {
    /// Sends this executable to the cluster, and prints any error.
    pub fn start(self, topology: impl FnOnce(&Params) -> Result<TopologyBuilder>) -> ExitCode {
        process::main(Logging::Command, async {
            let definition = define(topology, &self.args.topology)?;
            definition.graph.warnings().iter().for_each(warn);
            let binary = std::env::current_exe().context("cannot find this executable")?;
            let submission = Submission { binary: Some(binary), ..Submission::new(definition) };
            let security = self.tls.as_deref().map(Security::in_folder).transpose()?.unwrap_or_default();
            let nimbus = pampero_local::nimbus_in(&self.args.topology.conf)?.unwrap_or(self.nimbus);
            pampero_local::submit(Client::new(nimbus, security), submission, self.args).await
        })
    }
}

/// The hidden subcommands with which the engine starts an executable: as a worker, or to learn its graph.
/// They take the name `worker`, and names that begin with `pampero-`.
pub struct EngineCall(Call);

#[derive(Subcommand)]
enum Call {
    #[command(hide = true)]
    Worker(WorkerArgs),
    #[command(hide = true, name = DEFINITION_COMMAND)]
    Definition {
        file: PathBuf,
        #[command(flatten)]
        args: TopologyArgs,
    },
}

impl EngineCall {
    /// Does what the engine asks.
    pub fn start(self, topology: impl FnOnce(&Params) -> Result<TopologyBuilder>) -> ExitCode {
        process::main(Logging::Command, async {
            match self.0 {
                Call::Worker(args) => {
                    pampero_worker::run(args, |it: &Definition| {
                        build(topology, &it.params, &Overrides::of(&it.graph))
                    })
                    .await
                }
                Call::Definition { file, args } => {
                    let definition = define(topology, &args)?.to_bytes()?;
                    std::fs::write(&file, definition)
                        .with_context(|| format!("cannot write {}", file.display()))
                }
            }
        })
    }
}

// Written out, since deriving them would make the calls public.
impl FromArgMatches for EngineCall {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Call::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl Subcommand for EngineCall {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        Call::augment_subcommands(command)
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Call::augment_subcommands_for_update(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Call::has_subcommand(name)
    }
}

fn define(
    topology: impl FnOnce(&Params) -> Result<TopologyBuilder>,
    args: &TopologyArgs,
) -> Result<Definition> {
    let params = args.params()?;
    let graph = build(topology, &params, &args.overrides(&params)?)?.graph().clone();
    Ok(Definition::new(graph, Program::Embedded, params))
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
