//! `assignments/NAME`: all that supervisors need to run a topology.

use crate::Dealings;
use pampero_topology::{
    Begun, CheckpointRecord, Checkpointing, Function, LogLevel, Mode, Resources, Start, TaskRange, UploadId,
    Wishes,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub topology_id: String,
    pub owner: Option<String>,
    pub definition: UploadId,
    /// Its executable and its resources, if it has them.
    #[serde(default)]
    pub attachments: Vec<UploadId>,
    /// The uploads of a version that is about to come, or may come back. Every nimbus keeps them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reserve: Vec<UploadId>,
    pub mode: Mode,
    /// For each component.
    pub executors: Vec<u32>,
    /// One for each worker that the topology wants. A worker has the index of its own share.
    pub shares: Vec<Share>,
    pub checkpoints: Option<CheckpointOrders>,
    /// What its spouts serve. They are here since a standby takes calls too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<Function>,
    #[serde(default, skip_serializing_if = "Dealings::is_empty")]
    pub dealings: Dealings,
    /// By logger.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub log_levels: BTreeMap<String, LogSetting>,
    /// How many of its tasks may have readings of their own, if that is fewer than usual.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tasks_read_singly: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogSetting {
    pub level: LogLevel,
    /// When the leader takes it out.
    pub until_ms: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointOrders {
    pub plan: Checkpointing,
    pub start: Start,
    pub wishes: Wishes,
}

/// Executors that run and move together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub home: Home,
    /// Raised each time it is placed anew. Its peers refuse older ones.
    pub epoch: u64,
    pub executors: Vec<TaskRange>,
    pub needs: Resources,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Home {
    Own(Slot),
    /// A guest in that worker, which goes on undisturbed when the share comes and goes.
    With(usize),
    Nowhere,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub supervisor: String,
    pub host: String,
    pub port: u16,
}

impl Home {
    pub fn own(&self) -> Option<&Slot> {
        match self {
            Self::Own(slot) => Some(slot),
            Self::With(_) | Self::Nowhere => None,
        }
    }

    /// The worker that runs the share `index`, whose home this is.
    pub fn worker(&self, index: usize) -> Option<usize> {
        match self {
            Self::Own(_) => Some(index),
            Self::With(worker) => Some(*worker),
            Self::Nowhere => None,
        }
    }
}

/// Where one of a topology's shares runs, as a guest or not.
pub fn slot_of(shares: &[Share], index: usize) -> Option<&Slot> {
    shares.get(shares.get(index)?.home.worker(index)?)?.home.own()
}

impl Assignment {
    /// Only the coordinator's present placement may, which is the first share's.
    pub fn begin_attempt(
        &self,
        record: &mut CheckpointRecord,
        topology_id: &str,
        epoch: u64,
        after: u64,
    ) -> Option<Begun> {
        let is_placed = self.topology_id == topology_id && self.shares.first()?.epoch == epoch;
        Some(record.begin(topology_id, &self.checkpoints.as_ref().filter(|_| is_placed)?.start, after))
    }

    pub fn uploads(&self) -> impl Iterator<Item = &UploadId> {
        std::iter::once(&self.definition).chain(&self.attachments).chain(&self.reserve)
    }

    /// Each worker's index, own share and slot.
    pub fn workers(&self) -> impl Iterator<Item = (usize, &Share, &Slot)> {
        self.shares.iter().enumerate().filter_map(|(index, share)| Some((index, share, share.home.own()?)))
    }

    pub fn slot_of(&self, share: usize) -> Option<&Slot> {
        slot_of(&self.shares, share)
    }

    /// For each worker, the shares that it runs and their epochs.
    pub fn households(&self) -> BTreeMap<usize, BTreeMap<u32, u64>> {
        let mut households = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (index, share) in self.shares.iter().enumerate() {
            if let Some(worker) = share.home.worker(index) {
                households.entry(worker).or_default().insert(index as u32, share.epoch);
            }
        }
        households
    }
}
