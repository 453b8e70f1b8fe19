//! Wakes a task, once, when its child's pipes are ready or a time has come.

use crate::pipes::Interest;
use anyhow::{Context, Result};
use pampero_runtime::Waker;
use parking_lot::Mutex;
use std::io::{ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;
use std::time::Instant;

type Setting = Arc<Mutex<Option<(Interest, Instant)>>>;

/// Its thread ends when it is dropped.
pub struct Doorbell {
    setting: Setting,
    changed: PipeWriter,
}

impl Doorbell {
    pub fn start(waker: Waker) -> Result<Self> {
        let (changes, changed) = std::io::pipe().context("cannot make a pipe")?;
        rustix::io::ioctl_fionbio(&changes, true).and(rustix::io::ioctl_fionbio(&changed, true))?;
        let doorbell = Self { setting: Setting::default(), changed };
        let setting = doorbell.setting.clone();
        let thread = std::thread::Builder::new().name("shell-doorbell".to_owned());
        thread.spawn(move || watch(&setting, &changes, &waker)).context("cannot start a thread")?;
        Ok(doorbell)
    }

    /// Takes the place of the last setting.
    pub fn set(&self, interest: Interest, at: Instant) {
        *self.setting.lock() = Some((interest, at));
        // A full pipe has told the thread already.
        (&self.changed).write_all(&[0]).ok();
    }
}

fn watch(setting: &Setting, mut changes: &PipeReader, waker: &Waker) {
    let mut current = None;
    loop {
        let (interest, at): (Option<Interest>, Option<Instant>) = current.take().unzip();
        let time = at.map(|at| at.saturating_duration_since(Instant::now()));
        interest.unwrap_or_default().wait(time, Some(changes));
        match changes.read(&mut [0; 256]) {
            Ok(0) => return,
            Err(why) if why.kind() == ErrorKind::WouldBlock => waker.wake(),
            // The setting stays, since one change may be told after the next has been read.
            _ => current = setting.lock().clone(),
        }
    }
}
