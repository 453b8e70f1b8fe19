//! A process that, with all that it starts, cannot outlive us.

use anyhow::{Context, Error, Result};
use pampero_topology::InvalidInput;
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Inherited even by descendants that leave the process group.
const BRAND_VARIABLE: &str = "PAMPERO_SHELL_CHILD";

/// Leads the process group, and clears up when its input closes, which the kernel sees to if we are killed.
const GUARDIAN: &str = r#"trap '' HUP INT TERM; read -r _
for file in $(grep -lzxs -- "$1" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -9 "${file%/environ}"; done
rm -rf -- "$2"; kill -9 0"#;

const LOOK_EVERY: Duration = Duration::from_millis(2);
const GUARDIAN_PATIENCE: Duration = Duration::from_secs(2);

pub struct Process {
    pub child: Child,
    guardian: Guardian,
}

pub struct Guardian {
    shell: Child,
    brand: String,
    scratch: TempDir,
}

impl Guardian {
    pub fn start() -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("pampero-shell-").tempdir();
        let (scratch, brand) =
            (scratch.context("cannot make a temporary folder")?, format!("{:016x}", fastrand::u64(..)));
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", GUARDIAN, "pampero-guardian", &format!("{BRAND_VARIABLE}={brand}")])
            .arg(scratch.path());
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self { shell: shell.spawn().context("cannot run /bin/sh")?, brand, scratch })
    }

    /// It is removed when the process has ended.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn spawn(self, mut command: Command) -> Result<Process> {
        command.env(BRAND_VARIABLE, &self.brand).process_group(self.shell.id() as i32);
        Ok(Process { child: command.spawn().map_err(|why| unrunnable(&command, &why))?, guardian: self })
    }

    /// The group's id cannot be another's, since its leader has not been waited for.
    fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.shell), signal).ok();
    }

    fn has_ended(&self) -> bool {
        use rustix::process::{WaitId, WaitIdOptions as Options, waitid};
        let options = Options::EXITED | Options::NOHANG | Options::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.shell)), options), Ok(None))
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        drop(self.shell.stdin.take());
        within(GUARDIAN_PATIENCE, || self.has_ended().then_some(()));
        // The guardian itself may have been killed.
        self.signal(Signal::KILL);
        self.shell.wait().ok();
    }
}

impl Process {
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn terminate(&self) {
        self.guardian.signal(Signal::TERM);
    }

    pub fn scratch(&self) -> &Path {
        self.guardian.scratch()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Looks until it finds, or the time is over.
pub fn within<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < patience => std::thread::sleep(LOOK_EVERY),
            found => return found,
        }
    }
}

fn unrunnable(command: &Command, why: &io::Error) -> Error {
    let program = command.get_program().to_string_lossy();
    let advice = match why.kind() {
        ErrorKind::NotFound if program.contains(' ') => {
            "give the command as a list, with each argument apart"
        }
        ErrorKind::NotFound if Path::new(&*program).is_file() => {
            "check the interpreter that its first line names, and its line ends"
        }
        ErrorKind::NotFound if program.contains('/') => "it is not on this host",
        ErrorKind::NotFound => "it is not on this host's PATH",
        ErrorKind::PermissionDenied => "make it executable, or put its interpreter before it",
        _ => return anyhow::anyhow!("cannot run `{program}`: {why}"),
    };
    InvalidInput::new(format!("cannot run `{program}`: {why}; {advice}")).into()
}
