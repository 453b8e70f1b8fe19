use crate::{Positions, Result};
use serde::Serialize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// What a sink puts in a checkpoint. See [`Bolt::prepare`](crate::Bolt::prepare).
#[derive(Debug, Default)]
pub struct Transaction {
    pub(crate) checkpoint: u64,
    /// All that is not published yet, oldest first.
    pub(crate) staged: Vec<Staged>,
    pub(crate) positions: Positions,
}

impl Transaction {
    /// Puts output in the checkpoint, for [`publish`](crate::Bolt::publish) once that is committed.
    /// The partition names where it goes, such as a file, or who writes it; see [`Staged::checkpoint`].
    pub fn stage(&mut self, partition: impl Into<String>, output: Vec<u8>) {
        self.staged.push(Staged {
            partition: partition.into(),
            checkpoint: self.checkpoint,
            output: output.into(),
            set_aside: Arc::default(),
        });
    }

    /// Notes how far a partition has been written. After a restore, every task of the bolt finds it in
    /// [`Context::position`](crate::Context::position).
    pub fn set_position(&mut self, partition: impl Into<String>, position: impl Serialize) -> Result<()> {
        self.positions.set(partition, position)
    }

    /// Whether earlier output of this task's is still waiting to be published.
    #[doc(hidden)]
    pub fn has_unpublished(&self) -> bool {
        !self.staged.is_empty()
    }
}

/// Output that is in a committed checkpoint.
#[derive(Debug, Clone)]
pub struct Staged {
    pub(crate) partition: String,
    pub(crate) checkpoint: u64,
    pub(crate) output: Arc<Vec<u8>>,
    pub(crate) set_aside: Arc<AtomicU64>,
}

impl Staged {
    /// The one that it was staged for.
    pub fn partition(&self) -> &str {
        &self.partition
    }

    /// The number of the checkpoint that it was staged for. Numbers rise while a task lives, but begin again
    /// with `--fresh` and go back with `--from`. So to tell a repeat, stage for a partition whose name is new
    /// at each [`open`](crate::Bolt::open), and store that name and this number with the output.
    pub fn checkpoint(&self) -> u64 {
        self.checkpoint
    }

    /// The bytes that were staged.
    pub fn output(&self) -> &[u8] {
        &self.output
    }

    /// Counts a record that the destination has refused. It is too late for a dead letter, so the sink has
    /// to keep the record itself.
    #[doc(hidden)]
    pub fn count_set_aside(&self) {
        self.set_aside.fetch_add(1, Ordering::Relaxed);
    }
}
