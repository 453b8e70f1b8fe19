//! A child's input and output, neither of which ever blocks.

use crate::frames::{END, Frames};
use anyhow::{Context, Result, bail, ensure};
use pampero_topology::limits;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use std::collections::VecDeque;
use std::io::{ErrorKind, PipeReader, PipeWriter, Write};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

const BACKED_UP_BYTES: usize = 1 << 20;

pub struct Pipes {
    /// `None` once either side has closed it.
    input: Option<Arc<PipeWriter>>,
    output: Arc<PipeReader>,
    unwritten: VecDeque<u8>,
    written: u64,
    pub frames: Frames,
}

/// The pipes that there is reason to wait for.
#[derive(Clone, Default)]
pub struct Interest {
    input: Option<Arc<PipeWriter>>,
    output: Option<Arc<PipeReader>>,
}

impl Interest {
    /// Until one of them, or `also`, is ready.
    pub fn wait(&self, time: Option<Duration>, also: Option<&PipeReader>) {
        let readers = self.output.as_deref().into_iter().chain(also).map(|it| PollFd::new(it, PollFlags::IN));
        let writer = self.input.as_deref().map(|it| PollFd::new(it, PollFlags::OUT));
        let time = time.and_then(|time| Timespec::try_from(time).ok());
        poll(&mut Vec::from_iter(readers.chain(writer)), time.as_ref()).ok();
    }
}

impl Pipes {
    pub fn attach(command: &mut Command) -> Result<Self> {
        let pipe = || std::io::pipe().context("cannot make a pipe");
        let ((its_input, input), (output, its_output)) = (pipe()?, pipe()?);
        rustix::io::ioctl_fionbio(&input, true).and(rustix::io::ioctl_fionbio(&output, true))?;
        command.stdin(its_input).stdout(its_output);
        Ok(Self {
            input: Some(input.into()),
            output: output.into(),
            unwritten: VecDeque::new(),
            written: 0,
            frames: Frames::new(),
        })
    }

    /// It leaves with the next [`write`](Self::write). Returns its size in bytes.
    pub fn send(&mut self, message: &impl Serialize) -> usize {
        let before = self.unwritten.len();
        // Neither these messages nor this writer can fail.
        serde_json::to_writer(&mut self.unwritten, message).ok();
        self.unwritten.extend(END);
        self.unwritten.len() - before
    }

    /// Writes as much as the pipe takes.
    pub fn write(&mut self) -> Result<()> {
        while !self.unwritten.is_empty() {
            match self.input.as_deref().map(|mut input| input.write(self.unwritten.as_slices().0)) {
                Some(Ok(bytes)) => {
                    self.unwritten.drain(..bytes);
                    self.written += bytes as u64;
                }
                Some(Err(why)) if matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    break;
                }
                // Its output will tell why it has gone.
                _ => self.close_input(),
            }
        }
        ensure!(self.unwritten.len() <= 2 * limits::SHELL_MESSAGE_BYTES, "does not read its input");
        self.unwritten.shrink_to(if self.unwritten.is_empty() { BACKED_UP_BYTES } else { usize::MAX });
        Ok(())
    }

    /// Reads once, after all frames have been taken. False if nothing has come.
    pub fn read(&mut self) -> Result<bool> {
        ensure!(
            self.frames.rest().len() <= limits::SHELL_MESSAGE_BYTES,
            "wrote a message larger than the limit of {} MiB",
            limits::SHELL_MESSAGE_BYTES >> 20
        );
        match self.frames.fill(&*self.output) {
            Ok(0) => Err(Ended.into()),
            Ok(_) => Ok(true),
            Err(why) if matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(false),
            Err(why) => bail!("cannot be heard: {why}"),
        }
    }

    pub fn is_backed_up(&self) -> bool {
        self.unwritten.len() >= BACKED_UP_BYTES
    }

    /// How many bytes the child has taken from its input.
    pub fn consumed(&self) -> u64 {
        let waiting = self.input.as_ref().and_then(|input| rustix::io::ioctl_fionread(input).ok());
        self.written.saturating_sub(waiting.unwrap_or(0))
    }

    pub fn interest(&self, reads: bool) -> Interest {
        let input = self.input.clone().filter(|_| !self.unwritten.is_empty());
        Interest { input, output: reads.then(|| self.output.clone()) }
    }

    pub fn close_input(&mut self) {
        self.input = None;
        self.unwritten.clear();
    }
}

/// The error for a child that has exited, or is about to.
#[derive(Debug)]
pub struct Ended;

impl std::fmt::Display for Ended {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("closed its output")
    }
}

impl std::error::Error for Ended {}
