//! What the members and the coordinator tell each other. Each message is the sender's whole position,
//! so after a lost link the latest one is all that has to be sent.

use super::manifest::SavedTask;
use crate::Barrier;
use pampero_topology::TaskId;
use pampero_topology::status::Stage;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Control {
    Standing(Standing),
    Directive(Directive),
}

/// How much is waiting for a commit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pressure {
    #[default]
    Low,
    /// The next checkpoint should not wait for its time.
    High,
    /// The spouts have to pause.
    Full,
}

impl Pressure {
    pub fn of(waiting: usize, limit: usize) -> Self {
        match waiting {
            _ if waiting >= limit => Self::Full,
            _ if waiting > limit / 4 => Self::High,
            _ => Self::Low,
        }
    }
}

/// A task, or all of a share's, once it is open and has published what it was restored with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    pub attempt: u64,
    /// The last checkpoint whose output is published and whose tuples are acked.
    pub published: u64,
    pub pressure: Pressure,
}

/// Why a member has left an attempt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub why: String,
    /// Whether a component is to blame, so that it may well happen again.
    pub is_own: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskReport {
    pub task: TaskId,
    pub stage: Stage,
    pub positions: BTreeMap<String, serde_json::Value>,
    pub saved: SavedTask,
}

/// From a member.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// Changes whenever the member may have missed a tuple. It joins only an attempt begun for this token.
    pub token: u64,
    pub cause: Cause,
    /// Whether all its links are up.
    pub is_linked: bool,
    pub readiness: Option<Readiness>,
    /// Whether its tasks have drained or finished, and whether it wants a checkpoint because of that.
    pub is_quiet: bool,
    pub is_closing: bool,
    /// Its tasks' part of a checkpoint, until that is committed.
    pub snapshot: Option<(u64, Result<Vec<TaskReport>, String>)>,
}

/// From the coordinator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directive {
    pub token: u64,
    pub attempt: u64,
    /// The location and number of the checkpoint that the attempt starts from.
    pub restore: Option<String>,
    pub base: u64,
    pub barrier: Barrier,
    pub committed: u64,
    pub hold: bool,
}
