//! The topology under test: this executable's `run`, as a child process.

use anyhow::Context as _;
use pampero::Result;
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

const LOG_LINES_SHOWN: usize = 5;

pub struct Topology {
    child: Child,
    log: PathBuf,
}

impl Topology {
    pub fn start(flags: impl IntoIterator<Item = OsString>, scratch: &Path) -> Result<Self> {
        let log = scratch.join("topology.log");
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("run").args(flags).env("TMPDIR", scratch);
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn();
        Ok(Self { child: child.context("cannot start the topology")?, log })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn last_words(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        itertools::Itertools::join(&mut itertools::Itertools::tail(log.lines(), LOG_LINES_SHOWN), "\n")
    }
}

impl Drop for Topology {
    /// The first signal makes it drain, and the second makes it stop its workers at once.
    fn drop(&mut self) {
        while matches!(self.child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&self.child), Signal::TERM).ok();
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}
