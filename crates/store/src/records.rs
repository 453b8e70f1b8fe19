//! The records of format 1, each stored as JSON. Readers ignore keys they do not know.

use crate::{ArchiveRecord, Assignment, Clearance, Dealings, Share};
use pampero_proto::net::protocol;
use pampero_topology::status::{
    CheckpointStatus, ComponentStatus, Fault, RecordedError, SavedPositions, WorkerStatus,
};
use pampero_topology::{Checkpointing, Function, Guarantee, Labels, Mode, Resources, UploadId};
use serde::{Deserialize, Serialize};

/// `nimbuses/ADDRESS`, under that nimbus's lease; and `leader`, under a lease of the leader's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NimbusRecord {
    pub address: String,
    pub version: Version,
    #[serde(default)]
    pub started_ms: u64,
}

/// What a daemon runs. Nimbus may refuse its calls, so only etcd can tell why it is missing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub release: String,
    pub protocols: String,
}

impl Version {
    pub fn current() -> Self {
        Self { release: protocol::RELEASE.to_owned(), protocols: protocol::SPOKEN.to_owned() }
    }
}

/// `supervisors/ID`, under that supervisor's lease.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SupervisorRecord {
    pub host: String,
    pub slots: Vec<u16>,
    pub capacity: Resources,
    pub health_port: u16,
    pub version: Version,
    #[serde(default)]
    pub started_ms: u64,
}

/// `drained/ID`. It outlasts the supervisor's lease, so that maintenance may include a restart.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DrainedRecord {}

/// `topologies/NAME`. Only nimbus reads it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopologyRecord {
    pub id: String,
    /// Who submitted it. `None` if that was without TLS.
    pub owner: Option<String>,
    pub guarantee: Guarantee,
    pub priority: i32,
    pub submitted_ms: u64,
    /// How long a drain waits for tuples in flight, unless told otherwise.
    pub drain_ms: u64,
    /// Whether all its workers have been running at the same time.
    pub started: bool,
    /// Whether its spouts run when it is not draining.
    pub active: bool,
    /// As asked for. It has no more shares than executors.
    pub workers: u32,
    /// The request id of the last rebalance.
    pub last_rebalance: Option<u64>,
    /// How many tuples were still pending when its executors last moved after a drain.
    pub left_pending: u64,
    /// Their figures are filled in when its workers are told to stop.
    pub components: Vec<ComponentStatus>,
    /// The same, and when a savepoint has been dealt with. `None` if it takes no checkpoints.
    pub checkpoints: Option<CheckpointStatus>,
    /// The last `submit --replace`.
    pub replacement: Option<Replacement>,
    /// Those of all its versions, since its logs outlast a replacement.
    #[serde(default)]
    pub labels: Labels,
    pub phase: Phase,
}

impl TopologyRecord {
    /// The version that is about to come, or may come back.
    pub fn other_edition(&self) -> Option<&Edition> {
        match (&self.phase, self.replacement.as_ref().map(|it| &it.step)) {
            (Phase::Rebalancing { resize: Some(resize), .. }, _) | (_, Some(Replacing::Trial(resize))) => {
                resize.edition.as_deref()
            }
            _ => None,
        }
    }

    /// See [`Assignment::reserve`].
    pub fn reserve(&self) -> Vec<UploadId> {
        self.other_edition()
            .into_iter()
            .flat_map(|edition| edition.attachments.iter().chain([&edition.definition]))
            .cloned()
            .collect()
    }

    pub fn mode(&self) -> Mode {
        match self.phase {
            Phase::Live if self.active => Mode::Active,
            Phase::Live => Mode::Inactive,
            _ => Mode::Draining,
        }
    }
}

/// A wait runs from when a leader first sees it, so that no two clocks are compared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Live,
    /// Draining, so that shares can move.
    Rebalancing {
        wait_ms: u64,
        /// Whether a user asked, so that workers move merely to spread over more hosts.
        asked: bool,
        resize: Option<Resize>,
    },
    /// Draining while it has an assignment, and stopping after that.
    Killed {
        wait_ms: u64,
    },
    Finished {
        at_ms: u64,
        workers: Vec<WorkerStatus>,
        errors: Vec<RecordedError>,
    },
}

/// The shape that a topology takes once it has drained.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resize {
    pub components: Vec<ComponentStatus>,
    /// With no homes yet.
    pub shares: Vec<Share>,
    /// Set if its code changes too.
    pub edition: Option<Box<Edition>>,
}

/// What differs between two versions of a topology, apart from their shapes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edition {
    pub definition: UploadId,
    pub attachments: Vec<UploadId>,
    pub guarantee: Guarantee,
    pub priority: i32,
    pub drain_ms: u64,
    pub workers: u32,
    pub checkpoints: Option<Checkpointing>,
    #[serde(default)]
    pub functions: Vec<Function>,
    #[serde(default)]
    pub dealings: Dealings,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    pub request_id: u64,
    /// Where the old version's state is copied to, if it has any.
    pub savepoint: Option<String>,
    pub step: Replacing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacing {
    /// The old version drains.
    Draining,
    /// The new one is starting, with its spouts stopped. This is the way back.
    Trial(Resize),
    Done,
    /// The old one is back, or on its way.
    Undone(Fault),
}

/// `positions/NAME`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PositionsRecord {
    pub topology_id: String,
    pub positions: SavedPositions,
}

/// A topology's records.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub record: TopologyRecord,
    pub assignment: Option<Assignment>,
    pub positions: SavedPositions,
}

/// One transaction of the leader's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// `None` forgets the topology.
    Topology {
        name: String,
        stored: Option<Box<Stored>>,
    },
    Positions {
        topology_id: String,
        positions: SavedPositions,
    },
    Drained {
        supervisor: String,
        drained: bool,
    },
    Archive {
        stream: String,
        record: Option<ArchiveRecord>,
    },
    Clearance {
        user: String,
        clearance: Option<Clearance>,
    },
}

pub fn topology_id(name: &str, request_id: u64) -> String {
    format!("{name}-{request_id:016x}")
}

pub fn topology_name(topology_id: &str) -> &str {
    topology_id.rsplit_once('-').map_or(topology_id, |(name, _)| name)
}
