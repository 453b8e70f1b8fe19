//! The frame round every executable's work.

use crate::logging::Logging;
use anyhow::{Context, Result};
use pampero_client::NoSuchTopology;
use pampero_topology::{InvalidInput, Problems};
use std::process::ExitCode;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Sets up logging, runs `work`, and prints its error. The status is 2 if the user's input was
/// wrong, and 1 for any other failure.
///
/// There is one thread for all I/O: executors have their own, and a second one only slows links.
pub fn main(logging: Logging, work: impl Future<Output = Result<()>>) -> ExitCode {
    let outcome = logging.start().and_then(|()| {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
        let outcome = runtime.block_on(work);
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    logging.last_words(&error);
    ExitCode::from(if error.is::<InvalidInput>() || error.is::<Problems>() || error.is::<NoSuchTopology>() {
        2
    } else {
        1
    })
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
