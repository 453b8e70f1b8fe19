//! The frame round every executable's work.

use crate::logging::Logging;
use anyhow::{Context, Result};
use pampero_client::NoSuchTopology;
use pampero_topology::{InvalidInput, Problems};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::process::ExitCode;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Sets up logging, runs `work`, and prints its error. The status is 2 if the user's input was
/// wrong, and 1 for any other failure.
///
/// There is one thread for all I/O: executors have their own, and a second one only slows links.
pub fn main(logging: Logging, work: impl Future<Output = Result<()>>) -> ExitCode {
    allow_more_files();
    keep_freed_memory();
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

/// The usual soft limit is 1,024, and nimbus has a connection for each supervisor, as a worker has for each peer.
fn allow_more_files() {
    const WANTED: u64 = 65_536;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED) {
        let current = Some(maximum.map_or(WANTED, |most| most.min(WANTED)));
        // Where the system allows less, the limit stays as it is.
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
    }
}

/// By default glibc hands the top of a heap back as soon as 128 KiB of it is free, so the buffers of a busy
/// link are faulted in again and again.
#[allow(unsafe_code)]
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [(libc::M_TRIM_THRESHOLD, 4 << 20), (libc::M_MMAP_THRESHOLD, 2 << 20)] {
        // SAFETY: it takes no pointers, and changes only what later calls of the allocator choose to do.
        unsafe { libc::mallopt(setting, bytes) };
    }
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
