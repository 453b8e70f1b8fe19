//! One run of a component's program: its start, its messages, its signs of life and its end.

use crate::launch::Launch;
use crate::message::{self, Message};
use crate::pipes::{Ended, Pipes};
use crate::process::{Guardian, Process, within};
use crate::stderr::{LastWords, shorten};
use anyhow::{Context as _, Error, Result, anyhow, bail};
use rustix::process::Signal;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A longer gap between two looks means that we were paused, and is not held against the child.
const LONGEST_GAP: Duration = Duration::from_secs(2);
/// How long it has to exit once its input has closed, and again after SIGTERM.
const EXIT_PATIENCE: Duration = Duration::from_millis(750);
const ERROR_BYTES: usize = 1800;

pub struct Child {
    pub pipes: Pipes,
    /// Until then it has the allowance for starting.
    pub has_started: bool,
    /// What is to be recorded as its task's errors.
    pub complaints: Vec<Error>,
    /// The last error that it reported, until it goes on as usual.
    pub last_error: Option<String>,
    /// A message that was read while it started, and comes first.
    pub unheeded: Option<Message>,
    pub launch: Rc<Launch>,
    process: Process,
    last_words: LastWords,
    was_heard: bool,
    was_awaited: bool,
    consumed: u64,
    looked: Instant,
    silence: Duration,
}

/// How a child has failed.
pub struct Death {
    pub report: String,
    /// Whether somebody else has killed it.
    pub was_killed: bool,
}

impl Child {
    /// Starts it and sends the handshake.
    pub fn spawn(launch: &Rc<Launch>) -> Result<Self> {
        let mut command = launch.command();
        let mut pipes = Pipes::attach(command.stderr(Stdio::piped()))?;
        let mut process = Guardian::start()?.spawn(command)?;
        let (component, task) = (launch.context.component().to_owned(), launch.context.task());
        let stderr = process.child.stderr.take().context("the child has no standard error")?;
        tracing::debug!(component, task, pid = process.child.id(), "started {}", launch.title);
        let last_words = LastWords::follow(stderr, move |line| tracing::info!(component, task, "{line}"))?;
        pipes.send(&launch.handshake(process.scratch()));
        Ok(Self {
            pipes,
            has_started: false,
            complaints: Vec::new(),
            last_error: None,
            unheeded: None,
            launch: launch.clone(),
            process,
            last_words,
            was_heard: false,
            was_awaited: true,
            consumed: 0,
            looked: Instant::now(),
            silence: Duration::ZERO,
        })
    }

    /// The next message among those that have been read. It sees to logs, errors and metrics itself.
    pub fn message(&mut self) -> Result<Option<Message>> {
        if self.unheeded.is_some() {
            return Ok(self.unheeded.take());
        }
        while let Some(frame) = self.pipes.frames.take() {
            self.was_heard = true;
            let (printed, message) = message::parse(frame)?;
            if !printed.trim_ascii().is_empty() {
                let text = shorten(&String::from_utf8_lossy(printed.trim_ascii()), 500);
                self.complaints
                    .push(anyhow!("printed to standard output, which is for the protocol: {text}"));
            }
            if let Some(message) = message.and_then(|message| self.see_to(message)) {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn see_to(&mut self, message: Message) -> Option<Message> {
        let context = &self.launch.context;
        let (component, task) = (context.component(), context.task());
        match message {
            Message::Log { text, level: ..=0 } => tracing::trace!(component, task, "{text}"),
            Message::Log { text, level: 1 } => tracing::debug!(component, task, "{text}"),
            Message::Log { text, level: 2 } => tracing::info!(component, task, "{text}"),
            Message::Log { text, level: 3 } => tracing::warn!(component, task, "{text}"),
            Message::Log { text, .. } => tracing::error!(component, task, "{text}"),
            Message::Error(text) => {
                self.complaints.push(anyhow!(self.last_error.insert(shorten(&text, ERROR_BYTES)).clone()))
            }
            Message::Metric { name, value } => match context.histogram(&name) {
                Ok(histogram) => histogram.record(value.unwrap_or(0.0)),
                Err(why) => self.complaints.push(anyhow!("{why}")),
            },
            Message::Unknown(command) => {
                self.complaints.push(anyhow!("sent the unknown command `{command:.100}`"))
            }
            message => return Some(message),
        }
        None
    }

    /// Passes on what it has written that is to be recorded.
    pub fn complain(&mut self, report: impl FnMut(Error)) {
        self.complaints.drain(..).for_each(report);
    }

    /// Instead of [`check`](Self::check), while its output is not being read.
    pub fn excuse(&mut self) {
        self.was_awaited = false;
    }

    /// For after all its messages have been read. `is_awaited` if it has something to answer.
    pub fn check(&mut self, is_awaited: bool) -> Result<()> {
        let gap = std::mem::replace(&mut self.looked, Instant::now()).elapsed().min(LONGEST_GAP);
        let was_awaited = std::mem::replace(&mut self.was_awaited, is_awaited);
        // Its output does not end while a process that it has started holds it open.
        if !self.was_heard && self.process.status().is_some() && !self.pipes.read()? {
            return Err(Ended.into());
        }
        let is_alive = std::mem::take(&mut self.was_heard) || self.has_read_more();
        self.silence =
            if is_awaited && was_awaited && !is_alive { self.silence + gap } else { Duration::ZERO };
        match (self.has_started, &*self.launch) {
            (true, Launch { timeout, .. }) if self.silence > *timeout => {
                bail!(
                    "has not answered for {timeout:?}, and is killed. If it may take that long, raise its `timeout`"
                )
            }
            (false, Launch { start_timeout, .. }) if self.silence > *start_timeout => {
                bail!(
                    "has not started in {start_timeout:?}, and is killed. If it may take that long, raise its `start_timeout`"
                )
            }
            _ => Ok(()),
        }
    }

    fn has_read_more(&mut self) -> bool {
        std::mem::replace(&mut self.consumed, self.pipes.consumed()) != self.consumed
    }

    /// Kills what is left of it.
    pub fn bury(mut self, why: &Error) -> Death {
        let status =
            within(if why.is::<Ended>() { EXIT_PATIENCE } else { Duration::ZERO }, || self.process.status());
        let signal = status.and_then(|status| status.signal());
        let what = match status.filter(|_| why.is::<Ended>()).map(|status| (status.code(), status)) {
            Some((Some(code), _)) => format!("exited with status {code}"),
            Some((None, status)) => format!("died of {status}"),
            None => format!("{why:#}"),
        };
        drop(self.process);
        let mut report = format!("{} {what}", self.launch.title);
        let printed = String::from_utf8_lossy(self.pipes.frames.rest());
        if !printed.trim().is_empty() {
            report += &format!("; it had printed `{}`", shorten(printed.trim(), 200));
        }
        match (self.last_words.quoted(), self.last_error) {
            (_, Some(error)) => {
                report += &format!(", after:\n  | {}", shorten(&error, 1200).replace('\n', "\n  | "))
            }
            (stderr, None) if !stderr.is_empty() => report += &format!("; its standard error ends:{stderr}"),
            _ => {}
        }
        Death {
            report,
            was_killed: [Signal::KILL, Signal::TERM].iter().any(|it| Some(it.as_raw()) == signal),
        }
    }

    /// Lets it end by itself, as Storm's libraries do when their input ends.
    pub fn stop(mut self) {
        self.pipes.write().ok();
        self.pipes.close_input();
        if !self.exits() {
            self.process.terminate();
            self.exits();
        }
    }

    fn exits(&mut self) -> bool {
        let has_exited = || {
            while self.pipes.frames.take().is_some() {}
            self.pipes.read().ok();
            self.process.status()
        };
        within(EXIT_PATIENCE, has_exited).is_some()
    }
}
