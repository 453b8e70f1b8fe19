//! The tuples that a bolt's child has been sent, and has not acked or failed.

use foldhash::{HashMap, HashSet};
use pampero_runtime::Handle;
use pampero_topology::limits;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// With checkpoints a handle has a copy of its tuple.
const MOST_BYTES: usize = 256 << 20;
const AGE_STEP: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Unsettled {
    /// Each with the size of its message.
    awaited: HashMap<i64, (Handle, usize)>,
    bytes: usize,
    /// Nothing waits for these but a drain. A child need never settle them.
    untracked: HashSet<i64>,
    /// All the ids below each were sent by then.
    ages: VecDeque<(i64, Instant)>,
}

impl Unsettled {
    pub fn add(&mut self, id: i64, handle: Handle, bytes: usize) {
        if handle.is_awaited() {
            self.bytes += bytes;
            self.awaited.insert(id, (handle, bytes));
        } else {
            if self.untracked.len() >= limits::SHELL_PENDING {
                self.untracked.clear();
            }
            self.untracked.insert(id);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.awaited.is_empty() && self.untracked.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.awaited.len() >= limits::SHELL_PENDING || self.bytes >= MOST_BYTES
    }

    /// The outer `None` means that there is no such tuple, and the inner that it is untracked.
    pub fn get(&self, id: i64) -> Option<Option<&Handle>> {
        self.awaited
            .get(&id)
            .map(|(handle, _)| Some(handle))
            .or_else(|| self.untracked.contains(&id).then_some(None))
    }

    /// See [`get`](Self::get).
    pub fn remove(&mut self, id: i64) -> Option<Option<Handle>> {
        let Some((handle, bytes)) = self.awaited.remove(&id) else {
            return self.untracked.remove(&id).then_some(None);
        };
        self.bytes -= bytes;
        Some(Some(handle))
    }

    /// Forgets the untracked tuples that are older than `age`, and if `all` the others. Returns how many others.
    pub fn expire(&mut self, next_id: i64, now: Instant, age: Duration, all: bool) -> usize {
        if self.ages.back().is_none_or(|&(id, at)| id < next_id && now - at >= AGE_STEP.max(age / 64)) {
            self.ages.push_back((next_id, now));
        }
        let Some(&(oldest, _)) = self.ages.front().filter(|(_, at)| now - *at > age) else { return 0 };
        self.ages.pop_front();
        self.untracked.retain(|&id| id >= oldest);
        let expired = Vec::from_iter(self.awaited.keys().copied().filter(|&id| all && id < oldest));
        expired.iter().filter_map(|&id| self.remove(id)).count()
    }

    /// Oldest first.
    pub fn into_handles(self) -> Vec<(i64, Handle)> {
        let mut handles = Vec::from_iter(self.awaited.into_iter().map(|(id, (handle, _))| (id, handle)));
        handles.sort_unstable_by_key(|(id, _)| *id);
        handles
    }
}
