//! Checkpoints: aligned barriers, snapshots in a store, and one fenced commit for each.
//!
//! - `coordinator` and `member` decide, with no I/O, and `protocol` is what they tell each other.
//!   Every share has a member, and the first has the coordinator. A `clerk` thread runs them.
//! - `scribe` threads write the tasks' snapshots, in the files that `chain` describes.
//! - The `archivist` does the coordinator's I/O: manifests, commits, savepoints and removal.

mod archivist;
mod chain;
mod clerk;
pub mod coordinator;
pub mod manifest;
pub mod member;
pub mod protocol;
mod restored;
mod scribe;
mod storage;

pub(crate) use clerk::{Desk, Note, start};
pub(crate) use restored::{Origin, Restored};
pub(crate) use scribe::Snapshot;
pub use storage::{Folders, Storage};

use crate::Result;
use pampero_topology::{Begun, CheckpointRecord, Checkpointing, Committed, Start, Wishes};
use parking_lot::Mutex;
use std::sync::Arc;

/// Where an engine keeps its checkpoints.
#[derive(Clone)]
pub struct Keeping {
    pub plan: Checkpointing,
    /// Until [`Engine::set_wishes`](crate::Engine::set_wishes) gives others.
    pub wishes: Wishes,
    pub storage: Arc<dyn Storage>,
    pub registry: Arc<dyn Registry>,
}

/// The way to a topology's [`CheckpointRecord`]. Calls may block, and one that fails may have had its effect.
pub trait Registry: Send + Sync {
    fn begin(&self, after: u64) -> Result<Begun>;
    fn commit(&self, attempt: u64, number: u64, location: &str, finished: bool) -> Result<bool>;
}

/// A record in memory, for a topology in one process.
pub struct OwnRegistry {
    start: Start,
    record: Mutex<CheckpointRecord>,
}

impl OwnRegistry {
    pub fn new(start: Start) -> Self {
        Self { start, record: Mutex::default() }
    }
}

impl Registry for OwnRegistry {
    fn begin(&self, after: u64) -> Result<Begun> {
        Ok(self.record.lock().begin("", &self.start, after))
    }

    fn commit(&self, attempt: u64, number: u64, location: &str, finished: bool) -> Result<bool> {
        let checkpoint = Committed {
            topology_id: String::new(),
            owner: None,
            number,
            location: location.to_owned(),
            finished,
        };
        Ok(self.record.lock().commit(attempt, checkpoint))
    }
}
