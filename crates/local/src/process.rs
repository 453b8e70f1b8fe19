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
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    tune_allocator(logging);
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

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn tune_allocator(logging: Logging) {
    let settings: &[_] = match logging {
        // Blocking threads come and go. With a heap for each, what lasts would wander through them all.
        Logging::Daemon(_) => &[(libc::M_ARENA_MAX, 1)],
        // By default the top of a heap is handed back once 128 KiB of it is free, so the buffers of a busy
        // link are faulted in again and again.
        Logging::Command => &[(libc::M_TRIM_THRESHOLD, 4 << 20), (libc::M_MMAP_THRESHOLD, 2 << 20)],
    };
    for &(setting, value) in settings {
        // SAFETY: it takes no pointers, and changes only what later calls of the allocator choose to do.
        unsafe { libc::mallopt(setting, value) };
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
