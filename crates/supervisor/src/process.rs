//! A worker's process: this supervisor's child, or one that the last supervisor left.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use std::process::ExitStatus;
use std::time::Duration;
use tokio::process::Child;
use tokio::time::{Instant, timeout_at};

/// A variable that a worker's descendants inherit, even those that leave its process group.
pub const BRAND_VARIABLE: &str = "PAMPERO_WORKER_SLOT";

/// How long a dead worker's last lines may take to reach its log.
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(2);

/// Ends what is left of a dead worker.
pub fn kill_branded(brand: &str) {
    os::kill_with_variable(format!("{BRAND_VARIABLE}={brand}").as_bytes());
}

/// Tells a process from a later one with the same id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pid: u32,
    /// The boot and the moment at which it started.
    birth: String,
}

/// A worker's process, and the one that writes its log.
pub struct Worker {
    pub process: Process,
    pub log_writer: Option<Process>,
    brand: String,
    ended: Option<(Option<ExitStatus>, Instant)>,
}

impl Worker {
    pub fn new(process: Process, log_writer: Option<Process>, brand: String) -> Self {
        Self { process, log_writer, brand, ended: None }
    }

    pub fn signal(&self, signal: Signal) {
        if self.ended.is_none() {
            self.process.signal(signal);
        }
    }

    /// Asks it to stop, and kills it if it takes too long.
    pub async fn stop(mut self, patience: Duration) {
        self.signal(Signal::TERM);
        if timeout_at(Instant::now() + patience, self.wait()).await.is_err() {
            self.signal(Signal::KILL);
            self.wait().await;
        }
    }

    /// Until it has ended, with all that it started, and its log is whole. It may be called again.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        let (status, at) = match self.ended {
            Some(ended) => ended,
            None => {
                let status = self.process.wait().await;
                kill_branded(&self.brand);
                *self.ended.insert((status, Instant::now()))
            }
        };
        if let Some(writer) = &mut self.log_writer {
            timeout_at(at + LAST_WORDS_PATIENCE, writer.wait()).await.ok();
        }
        status
    }
}

/// The leader of a process group. Whatever it starts dies with it.
pub struct Process {
    pid: Pid,
    handle: Handle,
}

enum Handle {
    Child(Child),
    Adopted(os::Adopted),
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

impl Process {
    pub fn child(child: Child) -> Option<Self> {
        Some(Self { pid: pid(child.id()?)?, handle: Handle::Child(child) })
    }

    /// `None` if the process is gone.
    pub fn adopt(identity: &Identity) -> Option<Self> {
        let pid = pid(identity.pid)?;
        // Checking after opening shows that the handle is to the right process.
        let process = Self { pid, handle: Handle::Adopted(os::Adopted::open(pid)?) };
        (process.identity().as_ref() == Some(identity)).then_some(process)
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// `None` where processes cannot be adopted.
    pub fn identity(&self) -> Option<Identity> {
        Some(Identity { pid: self.id(), birth: os::birth(self.pid)? })
    }

    /// A failure means that it has ended, which [`wait`](Self::wait) will tell.
    fn signal(&self, signal: Signal) {
        match &self.handle {
            Handle::Child(_) => drop(kill_process(self.pid, signal)),
            Handle::Adopted(adopted) => adopted.signal(signal),
        }
    }

    /// The status is known for a child only.
    async fn wait(&mut self) -> Option<ExitStatus> {
        let status = match &mut self.handle {
            Handle::Child(child) => child.wait().await.ok(),
            Handle::Adopted(adopted) => {
                adopted.wait().await;
                None
            }
        };
        kill_process_group(self.pid, Signal::KILL).ok();
        status
    }
}

#[cfg(target_os = "linux")]
mod os {
    use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
    use std::fs::read_to_string;
    use std::os::fd::OwnedFd;
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    pub struct Adopted(AsyncFd<OwnedFd>);

    impl Adopted {
        #[allow(unsafe_code)]
        pub fn open(pid: Pid) -> Option<Self> {
            let handle = pidfd_open(pid, PidfdFlags::empty()).ok()?;
            // SAFETY: the `AsyncFd` owns the descriptor, and it is never swapped or closed apart.
            unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }.ok().map(Self)
        }

        pub fn signal(&self, signal: Signal) {
            pidfd_send_signal(&self.0, signal).ok();
        }

        pub async fn wait(&self) {
            self.0.readable().await.ok();
        }
    }

    pub fn kill_with_variable(variable: &[u8]) {
        let has_it = |pid: &Pid| {
            let environment =
                std::fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|entry| entry == variable)
        };
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in
            all.filter_map(|entry| super::pid(entry.file_name().to_str()?.parse().ok()?)).filter(has_it)
        {
            // Checking again after opening shows that the handle is to the right process.
            if let Some(handle) = pidfd_open(pid, PidfdFlags::empty()).ok().filter(|_| has_it(&pid)) {
                pidfd_send_signal(handle, Signal::KILL).ok();
            }
        }
    }

    pub fn birth(pid: Pid) -> Option<String> {
        let stat = read_to_string(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The start time is field 22. Field 2, the name, may hold spaces and brackets.
        let started = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?;
        Some(format!("{}/{started}", read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim()))
    }
}

/// Elsewhere a worker that outlives its supervisor is disowned by the next one, and stops.
#[cfg(not(target_os = "linux"))]
mod os {
    use rustix::process::{Pid, Signal};

    pub enum Adopted {}

    impl Adopted {
        pub fn open(_: Pid) -> Option<Self> {
            None
        }

        pub fn signal(&self, _: Signal) {}

        pub async fn wait(&self) {}
    }

    pub fn kill_with_variable(_: &[u8]) {}

    pub fn birth(_: Pid) -> Option<String> {
        None
    }
}
