//! Two spouts that rewind, two counters by key, and two transactional sinks.

use super::audit::Audit;
use super::chaos::{Chaos, Feat};
use pampero_runtime::Barrier;
use pampero_runtime::checkpoint::protocol::Pressure;
use pampero_topology::TaskId;
use pampero_topology::status::Stage;
use std::collections::BTreeMap;

pub const TASKS: TaskId = 6;
pub const SPOUTS: [TaskId; 2] = [0, 1];
pub const COUNTERS: [TaskId; 2] = [2, 3];
pub const SINKS: [TaskId; 2] = [4, 5];
const MOST_UNPUBLISHED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub spout: TaskId,
    pub offset: u64,
    /// Its rank among those with its key. That depends on timing, so a replay gives other output.
    pub count: u64,
}

impl Record {
    pub fn key(self) -> u64 {
        (self.offset / 2 + u64::from(self.spout)) % 6
    }

    pub fn sink(self) -> TaskId {
        SINKS[self.offset as usize % 2]
    }
}

#[derive(Clone, Copy)]
pub enum Item {
    Record(Record),
    Mark(Stage),
    Barrier(Barrier),
}

/// What goes in one file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Count { key: u64, count: u64 },
    Output(Staged),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Staged {
    pub checkpoint: u64,
    pub at: usize,
    pub records: Vec<Record>,
}

#[derive(Default)]
pub struct Snapshot {
    pub position: u64,
    pub pieces: Vec<Piece>,
}

pub fn receivers(task: TaskId) -> &'static [TaskId] {
    [&COUNTERS[..], &SINKS, &[]][task as usize / 2]
}

/// The state of a task of any of the three kinds.
#[derive(Default)]
pub struct Task {
    id: TaskId,
    /// A spout's next offset, or the end of what a sink has staged.
    pub position: u64,
    counts: BTreeMap<u64, u64>,
    unstaged: Vec<Record>,
    staged: Vec<Staged>,
}

impl Task {
    pub fn restore(id: TaskId, Snapshot { position, pieces }: Snapshot) -> Self {
        let mut task = Self { id, position, ..Self::default() };
        for piece in pieces {
            match piece {
                Piece::Count { key, count } => task.counts.extend([(key, count)]),
                Piece::Output(staged) => task.staged.push(staged),
            }
        }
        task
    }

    /// A spout's next record, and where it goes.
    pub fn emit(&mut self) -> (TaskId, Record) {
        let record = Record { spout: self.id, offset: self.position, count: 0 };
        self.position += 1;
        (COUNTERS[record.key() as usize % 2], record)
    }

    pub fn execute(&mut self, record: Record) -> Option<(TaskId, Record)> {
        if SINKS.contains(&self.id) {
            self.unstaged.push(record);
            return None;
        }
        let count = self.counts.entry(record.key()).or_default();
        *count += 1;
        Some((record.sink(), Record { count: *count, ..record }))
    }

    pub fn snapshot(&mut self, checkpoint: u64) -> Snapshot {
        if !self.unstaged.is_empty() {
            let (at, records) = (self.position as usize, std::mem::take(&mut self.unstaged));
            self.position += records.len() as u64;
            self.staged.push(Staged { checkpoint, at, records });
        }
        let counts = self.counts.iter().map(|(&key, &count)| Piece::Count { key, count });
        let pieces = counts.chain(self.staged.iter().cloned().map(Piece::Output)).collect();
        Snapshot { position: self.position, pieces }
    }

    pub fn publish(&mut self, committed: u64, audit: &mut Audit, chaos: &mut Chaos) {
        for staged in self.staged.extract_if(.., |staged| staged.checkpoint <= committed) {
            if staged.at < audit.published(self.id) {
                chaos.note(Feat::PublishedAgain);
            }
            audit.publish(self.id, &staged);
        }
    }

    pub fn pressure(&self) -> Pressure {
        let staged: usize = self.staged.iter().map(|staged| staged.records.len()).sum();
        Pressure::of(staged + self.unstaged.len(), MOST_UNPUBLISHED)
    }
}
