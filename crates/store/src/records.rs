//! The records of format 1, each stored as JSON. Readers ignore keys they do not know.

use pampero_topology::status::{ComponentStatus, RecordedError, WorkerStatus};
use pampero_topology::{Guarantee, Mode, TaskRange, UploadId};
use serde::{Deserialize, Serialize};

/// `leader`, under the leading nimbus's lease.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaderRecord {
    pub address: String,
}

/// `supervisors/ID`, under that supervisor's lease.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SupervisorRecord {
    pub host: String,
    pub slots: Vec<u16>,
}

/// `topologies/NAME`. Only nimbus reads it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopologyRecord {
    pub id: String,
    pub guarantee: Guarantee,
    pub submitted_ms: u64,
    /// How long a kill waits for tuples in flight, unless told otherwise.
    pub drain_ms: u64,
    /// Whether all its workers have been running at the same time.
    pub started: bool,
    /// Their figures are filled in when its workers are told to stop.
    pub components: Vec<ComponentStatus>,
    pub phase: Phase,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Its assignment says whether it is active.
    Live,
    /// Draining while it has an assignment, and stopping after that.
    Killed {
        drain_until_ms: u64,
    },
    Finished {
        at_ms: u64,
        workers: Vec<WorkerStatus>,
        errors: Vec<RecordedError>,
    },
}

/// `assignments/NAME`: all that supervisors need to run a topology.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub topology_id: String,
    pub definition: UploadId,
    pub binary: Option<UploadId>,
    pub mode: Mode,
    pub workers: Vec<Placed>,
}

impl Assignment {
    pub fn uploads(&self) -> impl Iterator<Item = &UploadId> {
        std::iter::once(&self.definition).chain(&self.binary)
    }
}

/// One worker's slot and executors.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    pub supervisor: String,
    pub host: String,
    pub port: u16,
    /// Raised each time the worker is placed anew. Its peers refuse older ones.
    pub epoch: u64,
    pub executors: Vec<TaskRange>,
}

/// A topology's two records, which are always written together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub record: TopologyRecord,
    pub assignment: Option<Assignment>,
}
