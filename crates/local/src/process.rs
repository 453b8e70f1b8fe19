//! The frame round every executable's work.

use anyhow::{Context, Result};
use pampero_client::NoSuchTopology;
use pampero_client::terminal::note;
use pampero_topology::{InvalidInput, Problems};
use std::io::IsTerminal;
use std::process::ExitCode;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// What is logged unless `PAMPERO_LOG` or `RUST_LOG` says otherwise.
#[derive(Debug, Clone, Copy)]
pub enum Logging {
    Daemon,
    /// Leaves out the routine of the cluster that `run --workers` has inside it.
    Command,
}

/// Sets up logging, runs `work`, and prints its error. The status is 2 if the user's input was
/// wrong, and 1 for any other failure.
///
/// There is one thread for all I/O: executors have their own, and a second one only slows links.
pub fn main(logging: Logging, work: impl Future<Output = Result<()>>) -> ExitCode {
    let outcome = start_logging(logging).and_then(|()| {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
        let outcome = runtime.block_on(work);
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    note(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<InvalidInput>() || error.is::<Problems>() || error.is::<NoSuchTopology>() {
        2
    } else {
        1
    })
}

fn start_logging(logging: Logging) -> Result<()> {
    let default = match logging {
        Logging::Daemon => "info",
        Logging::Command => "info,pampero_nimbus=warn,pampero_supervisor=error",
    };
    let filter = std::env::var("PAMPERO_LOG")
        .or_else(|_| std::env::var("RUST_LOG"))
        .unwrap_or_else(|_| default.to_owned());
    let filter = EnvFilter::try_new(&filter)
        .map_err(|why| InvalidInput::new(format!("`{filter}` is not a log filter: {why}")))?;
    let logger =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // A Rust topology may have set up logging of its own, which then stays.
    logger.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false).try_init().ok();
    Ok(())
}

/// SIGINT and SIGTERM, which no longer end the process once this exists.
pub struct Interrupts([Signal; 2]);

impl Interrupts {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
