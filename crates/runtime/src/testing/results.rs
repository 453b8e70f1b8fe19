//! What tests are shown of a component. These are apart from the engine's own types, so that those can change.

use pampero_topology::{TaskId, status};

/// A component's counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figures {
    /// Tuples emitted, replays included.
    pub emitted: u64,
    /// Tuples given to a bolt.
    pub executed: u64,
    /// A spout's completed trees, or the inputs that a bolt acked.
    pub acked: u64,
    /// A spout's failed trees, or the inputs that a bolt failed.
    pub failed: u64,
    /// The part of `failed` that timed out.
    pub timed_out: u64,
    /// Tuples that ran out of tries and were sent to the dead letters.
    pub dead_lettered: u64,
    /// A spout's trees that are in flight or waiting to be replayed.
    pub pending: u64,
    /// Errors and panics.
    pub errors: u64,
    /// A bolt's inputs that were behind the watermark, or far ahead of the clock.
    pub late: u64,
    /// Records that could not be read or written, and went to the dead letters or the log at once.
    pub set_aside: u64,
}

impl Figures {
    pub(super) fn of(it: &status::Figures) -> Self {
        Self {
            emitted: it.emitted,
            executed: it.executed,
            acked: it.acked,
            failed: it.failed,
            timed_out: it.timed_out,
            dead_lettered: it.dead_lettered,
            pending: it.pending,
            errors: it.errors,
            late: it.late,
            set_aside: it.set_aside,
        }
    }
}

/// An error that a task met and carried on from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedError {
    /// The name of the task's component.
    pub component: String,
    /// The task's id in the topology.
    pub task: TaskId,
    /// The error, with its causes.
    pub message: String,
    /// How often it happened.
    pub count: u64,
}

impl RecordedError {
    pub(super) fn of(
        status::RecordedError { component, task, message, count, .. }: status::RecordedError,
    ) -> Self {
        Self { component, task, message, count }
    }
}
