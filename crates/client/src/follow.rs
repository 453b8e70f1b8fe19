//! Stays with a topology until it ends, and brings its output to the terminal.

use crate::terminal::{self, warn};
use crate::{Client, NoSuchTopology};
use anyhow::{Result, anyhow, ensure};
use pampero_proto::v1::log_request::Start;
use pampero_proto::v1::{LogKind, LogRequest};
use pampero_topology::InvalidInput;
use pampero_topology::status::{Status, TopologyStatus, WorkerState, WorkerStatus};
use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::time::{Duration, Instant};
use tokio::io::AsyncWriteExt;

const POLL_WAIT: std::ops::Range<Duration> = Duration::from_millis(10)..Duration::from_millis(200);
/// Tuples flow while nimbus is down, so following sits an outage out for this long.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);
const WARNINGS_REMEMBERED: usize = 200;
/// A line longer than this is shown before its end has come.
const LONGEST_HELD_LINE: usize = 128 << 20;

/// A place in one worker's log or output.
pub struct LogCursor {
    request: LogRequest,
    partial_line: Vec<u8>,
    /// Whether the last read reached what was then the end. A busy log always has more.
    caught_up: bool,
    /// The bytes that were rotated away before they were read.
    pub missed: u64,
}

impl LogCursor {
    /// From the beginning, or from that many lines before the end.
    pub fn new(topology_id: &str, worker: &WorkerStatus, kind: LogKind, last_lines: Option<u32>) -> Self {
        let request = LogRequest {
            supervisor: worker.supervisor.clone(),
            topology_id: topology_id.to_owned(),
            worker: worker.index,
            kind: kind.into(),
            start: Some(last_lines.map_or(Start::Offset(0), Start::LastLines)),
        };
        Self { request, partial_line: Vec::new(), caught_up: false, missed: 0 }
    }

    /// The next whole lines, so that those of several workers do not mix; `None` at the end.
    async fn next(&mut self, client: &mut Client) -> Result<Option<Vec<u8>>> {
        let part = client.read_log(self.request.clone()).await?;
        self.request.start = Some(Start::Offset(part.next_offset));
        self.caught_up = part.at_end;
        if part.missed > 0 {
            self.missed += part.missed;
            self.partial_line.clear();
        }
        if part.data.is_empty() {
            return Ok(None);
        }
        let held = self.partial_line.len();
        self.partial_line.extend_from_slice(&part.data);
        let whole = match part.data.iter().rposition(|&byte| byte == b'\n') {
            Some(end) => held + end + 1,
            None if held > LONGEST_HELD_LINE => self.partial_line.len(),
            None => 0,
        };
        Ok(Some(self.partial_line.drain(..whole).collect()))
    }

    /// Gives `print` all the whole lines that are there now.
    pub async fn read_to_the_end(
        &mut self,
        client: &mut Client,
        mut print: impl FnMut(Vec<u8>) -> std::io::Result<()>,
    ) -> Result<()> {
        while let Some(lines) = self.next(client).await? {
            print(lines)?;
            if self.caught_up {
                break;
            }
        }
        Ok(())
    }

    /// What has been read of a line that has not ended.
    pub fn rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.partial_line)
    }
}

/// What goes to standard error besides the workers' output going to standard output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Show {
    Errors,
    Logs,
}

pub enum Ending {
    Finished(Box<TopologyStatus>),
    /// It was killed or replaced.
    Gone,
    /// Nobody reads standard output any more.
    Unheard,
}

pub struct Follower {
    client: Client,
    status: TopologyStatus,
    show: Show,
    /// A worker that moves has a new file on its new host.
    cursors: BTreeMap<(u32, String, LogKind), LogCursor>,
    warned: VecDeque<String>,
    unheard: bool,
}

impl Follower {
    pub fn new(client: Client, submitted: TopologyStatus, show: Show) -> Self {
        let mut follower = Self {
            client,
            status: submitted,
            show,
            cursors: BTreeMap::new(),
            warned: VecDeque::new(),
            unheard: false,
        };
        follower.track_workers();
        follower
    }

    /// It is an error if the topology fails to start, or is stuck on the user's input.
    pub async fn until_it_ends(mut self) -> Result<Ending> {
        let (mut wait, mut reached) = (POLL_WAIT.start, Instant::now());
        loop {
            match self.client.describe(&self.status.name).await {
                Ok(status) if status.id == self.status.id => {
                    (self.status, reached) = (status, Instant::now())
                }
                Err(error) if !error.is::<NoSuchTopology>() && reached.elapsed() > OUTAGE_PATIENCE => {
                    return Err(error);
                }
                Err(error) if !error.is::<NoSuchTopology>() => {
                    self.warn_once(format!("{error:#}"));
                    continue;
                }
                _ => return self.copy_the_rest().await.map(|()| Ending::Gone),
            }
            self.track_workers();
            let stopped = self.status.workers.iter().all(|worker| worker.state == WorkerState::Stopped);
            if let Err(fatal) = self.review() {
                self.copy_the_rest().await.ok();
                return Err(fatal);
            } else if self.status.status == Status::Finished && stopped {
                return self.copy_the_rest().await.map(|()| Ending::Finished(Box::new(self.status)));
            }
            let (more, _) = self.copy().await?;
            if self.unheard {
                return Ok(Ending::Unheard);
            } else if !more {
                tokio::time::sleep(wait).await;
            }
            // Short runs are seen to end at once, and long ones are not pestered.
            wait = POLL_WAIT.end.min(Duration::from_millis(self.status.uptime_ms / 20)).max(POLL_WAIT.start);
        }
    }

    fn track_workers(&mut self) {
        let kinds = [Some(LogKind::Output), (self.show == Show::Logs).then_some(LogKind::Log)];
        for worker in &self.status.workers {
            for kind in kinds.into_iter().flatten() {
                let key = (worker.index, worker.supervisor.clone(), kind);
                self.cursors
                    .entry(key)
                    .or_insert_with(|| LogCursor::new(&self.status.id, worker, kind, None));
            }
        }
    }

    /// Warns of what is new, and fails on a fault that waiting will not cure.
    fn review(&mut self) -> Result<()> {
        let status = &self.status;
        let mut faults: Vec<_> =
            status.workers.iter().filter_map(|worker| Some((worker, worker.fault.as_ref()?))).collect();
        faults.sort_by_key(|(_, fault)| !fault.invalid_input);
        if let Some((worker, fault)) =
            faults.first().filter(|(_, fault)| fault.invalid_input || !(status.started || fault.outage))
        {
            let mut message = terminal::fault(worker, fault, self.show == Show::Errors);
            if self.show == Show::Errors {
                let name = &status.name;
                let or_replace = if status.started { "" } else { ", or submit it again to replace it" };
                message += &format!(
                    "\n`{name}` is still being retried; stop it with `pampero kill {name}`{or_replace}"
                );
            }
            return Err(if fault.invalid_input {
                InvalidInput::new(message).into()
            } else {
                anyhow!(message)
            });
        }
        let mut warnings: Vec<String> =
            faults.iter().map(|(worker, fault)| terminal::fault(worker, fault, false)).collect();
        if self.show == Show::Errors {
            warnings.extend(
                status.errors.iter().map(|error| format!("`{}`: {}", error.component, error.message)),
            );
        }
        warnings.into_iter().for_each(|warning| self.warn_once(warning));
        Ok(())
    }

    fn warn_once(&mut self, warning: String) {
        if !self.warned.contains(&warning) {
            warn(&warning);
            self.warned.truncate(WARNINGS_REMEMBERED);
            self.warned.push_front(warning);
        }
    }

    /// Copies a part of each file. Returns whether any has more, and the last failure to read one.
    async fn copy(&mut self) -> Result<(bool, Option<anyhow::Error>)> {
        let (mut more, mut failure) = (false, None);
        for ((_, _, kind), cursor) in &mut self.cursors {
            match cursor.next(&mut self.client).await {
                Ok(Some(lines)) => {
                    (more, self.unheard) =
                        (more | !cursor.caught_up, self.unheard | !print(*kind, &lines).await?)
                }
                Ok(None) => {}
                Err(error) => failure = Some(error),
            }
        }
        Ok((more, failure))
    }

    async fn copy_the_rest(&mut self) -> Result<()> {
        let failure = loop {
            match self.copy().await? {
                (true, _) if !self.unheard => {}
                (_, failure) => break failure,
            }
        };
        for ((_, _, kind), cursor) in &mut self.cursors {
            print(*kind, &cursor.rest()).await?;
        }
        failure.into_iter().for_each(|error| warn(format_args!("output to `-` may be missing: {error:#}")));
        let missed: u64 = self.cursors.values().map(|cursor| cursor.missed).sum();
        ensure!(
            missed == 0,
            "{} bytes of output to `-` were rotated away before they were read; write to a file, or raise the supervisors' --log-limit",
            terminal::number(missed)
        );
        Ok(())
    }
}

/// False if the reader has gone.
async fn print(kind: LogKind, bytes: &[u8]) -> Result<bool> {
    if kind == LogKind::Log {
        let mut stderr = tokio::io::stderr();
        stderr.write_all(bytes).await.and(stderr.flush().await).ok();
        return Ok(true);
    }
    let mut stdout = tokio::io::stdout();
    match stdout.write_all(bytes).await.and(stdout.flush().await) {
        Err(why) if why.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).map_err(|why| anyhow!("cannot write to standard output: {why}")),
    }
}
