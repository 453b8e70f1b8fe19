//! The helper's own side. One thread changes the `base`, and each question has a thread of its own.
//!
//! An `edit` becomes statements to add and remove, `reason` finds what follows from them, and `query` reads
//! the result. `source` says which of its facts describe a source.

mod base;
mod edit;
mod query;
mod reason;
mod source;
#[cfg(test)]
mod tests;
mod vocabulary;

use crate::messages::{Answer, Ask, frame};
use anyhow::Result;
use base::Base;
use rustix::process::{Resource, Rlimit};
use std::io::{ErrorKind, Read, Write};
use std::sync::mpsc;

const MOST_MEMORY: u64 = 4 << 30;
/// The parser and the evaluator recurse as deep as a query nests.
const STACK_BYTES: usize = 64 << 20;
const NICENESS: i32 = 5;
/// More than nimbus sends at once.
const CHANGES_WAITING: usize = 16;

fn answer(id: u64, work: impl FnOnce() -> Result<Answer>) {
    // What a panic leaves cannot be trusted, and nimbus starts another process from what is stored.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| std::process::abort());
    let mut output = std::io::stdout().lock();
    output
        .write_all(&frame(&(id, outcome.map_err(|why| format!("{why:#}")))))
        .and_then(|()| output.flush())
        .ok();
}

/// Answers what comes on standard input, until that ends.
pub fn serve() -> Result<()> {
    let limit = rustix::process::getrlimit(Resource::Data);
    let lower =
        Rlimit { current: Some(limit.current.map_or(MOST_MEMORY, |it| it.min(MOST_MEMORY))), ..limit };
    rustix::process::setrlimit(Resource::Data, lower).ok();
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    rustix::process::nice(NICENESS).ok();
    // If the host runs out of memory first, this is the process to kill.
    std::fs::write("/proc/self/oom_score_adj", "1000").ok();

    // The reasoner logs an error for each literal whose range it is given.
    log::set_max_level(log::LevelFilter::Off);

    let (mut base, (changes, waiting)) = (Base::new()?, mpsc::sync_channel(CHANGES_WAITING));
    let (shown, thread, mut input) =
        (base.shown.clone(), || std::thread::Builder::new().stack_size(STACK_BYTES), std::io::stdin().lock());
    thread()
        .spawn(move || waiting.into_iter().for_each(|(id, change)| answer(id, || base.change(change))))?;
    loop {
        let mut length = [0; 8];
        match input.read_exact(&mut length) {
            Err(why) if why.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            read => read?,
        }
        let mut content = vec![0; u64::from_le_bytes(length) as usize];
        input.read_exact(&mut content)?;
        match rmp_serde::from_slice(&content)? {
            (id, Ask::Change(change)) => changes.send((id, change))?,
            (id, Ask::Question(question)) => {
                let store = shown.lock().clone();
                thread().spawn(move || answer(id, || query::answer(&store, question)))?;
            }
        }
    }
}
