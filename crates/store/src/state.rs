//! The cluster's records, typed, under one key prefix.

use crate::mirror::{apply, mirror};
use crate::records::{DrainedRecord, PositionsRecord};
use crate::{
    ArchiveRecord, Assignment, Clearance, Condition, Mirror, NimbusRecord, Store, StoreError, Stored,
    SupervisorRecord, TopologyRecord, Update, Write, topology_name,
};
use pampero_topology::status::SavedPositions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "format";
pub const LEADER_KEY: &str = "leader";
pub const NIMBUSES: &str = "nimbuses/";
pub const SUPERVISORS: &str = "supervisors/";
pub const DRAINED: &str = "drained/";
pub const TOPOLOGIES: &str = "topologies/";
pub const ASSIGNMENTS: &str = "assignments/";
pub const POSITIONS: &str = "positions/";

pub const ARCHIVES: &str = "archives/";
pub const CLEARANCES: &str = "clearances/";
pub const RETRY_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct ClusterState {
    pub(crate) store: Arc<dyn Store>,
    /// Ends in a slash.
    prefix: String,
}

pub fn encode(record: &impl Serialize) -> Vec<u8> {
    // Records hold only strings, numbers and lists, which cannot fail to serialise.
    serde_json::to_vec(record).unwrap_or_default()
}

pub fn decode<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(value).map_err(|why| {
        StoreError::Unreadable(format!("the record {key} in etcd is damaged ({why}); restore or delete it"))
    })
}

impl ClusterState {
    /// Opens the cluster under `prefix`, or starts one, waiting up to `patience` for the store.
    pub async fn open(store: Arc<dyn Store>, prefix: &str, patience: Duration) -> Result<Self, StoreError> {
        let state = Self::at(store, prefix);
        let (began, mut warned) = (Instant::now(), false);
        loop {
            match state.check_format().await {
                Err(StoreError::Unavailable(why)) if began.elapsed() < patience => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("{why}; trying for {patience:?}");
                    }
                    sleep(RETRY_WAIT).await;
                }
                checked => return checked.map(|()| state),
            }
        }
    }

    /// Opens the cluster under `prefix` if there is one, and writes nothing.
    pub async fn existing(store: Arc<dyn Store>, prefix: &str) -> Result<Option<Self>, StoreError> {
        let state = Self::at(store, prefix);
        Ok(state.has_format().await?.then_some(state))
    }

    fn at(store: Arc<dyn Store>, prefix: &str) -> Self {
        Self { store, prefix: format!("{}/", prefix.trim_end_matches('/')) }
    }

    async fn check_format(&self) -> Result<(), StoreError> {
        let key = self.key(FORMAT_KEY, "");
        if !self.has_format().await? {
            let absent = Condition { key: key.clone(), created: 0 };
            self.store
                .commit(
                    Some(absent),
                    vec![Write::Put { key: key.clone(), value: encode(&FORMAT), lease: None }],
                )
                .await?;
        }
        self.has_format().await.map(drop)
    }

    /// It is an error if the format is not this release's.
    async fn has_format(&self) -> Result<bool, StoreError> {
        match self.get::<u32>(&self.key(FORMAT_KEY, "")).await? {
            None => Ok(false),
            Some(FORMAT) => Ok(true),
            Some(format) => Err(StoreError::Unreadable(format!(
                "the cluster under {} in etcd has format {format}, and this release reads format {FORMAT}; \
                 upgrade Pampero, or choose another --etcd-prefix",
                self.prefix
            ))),
        }
    }

    pub(crate) fn key(&self, kind: &str, name: &str) -> String {
        [&self.prefix, kind, name].concat()
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        self.get_bytes(key).await?.map(|value| decode(key, &value)).transpose()
    }

    pub(crate) async fn get_bytes(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.store.list(key).await?.into_iter().find(|entry| entry.key == key).map(|entry| entry.value))
    }

    async fn all<T: DeserializeOwned>(&self, kind: &str) -> Result<BTreeMap<String, T>, StoreError> {
        let prefix = self.key(kind, "");
        let mut records = BTreeMap::new();
        apply(&mut records, &prefix, Update::Snapshot(self.store.list(&prefix).await?))?;
        Ok(records)
    }

    /// Every topology, by name. Only the leader writes them, so for it the reads agree.
    pub async fn topologies(&self) -> Result<BTreeMap<String, Stored>, StoreError> {
        let (records, mut assignments) = (self.all(TOPOLOGIES).await?, self.read_assignments().await?);
        let mut positions = self.all(POSITIONS).await?;
        let join = |(name, record): (String, TopologyRecord)| {
            let (assignment, positions) =
                (assignments.remove(&name), positions_of(&record.id, positions.remove(&name)));
            (name, Stored { record, assignment, positions })
        };
        Ok(records.into_iter().map(join).collect())
    }

    pub async fn read_assignments(&self) -> Result<BTreeMap<String, Assignment>, StoreError> {
        self.all(ASSIGNMENTS).await
    }

    pub async fn read_nimbuses(&self) -> Result<BTreeMap<String, NimbusRecord>, StoreError> {
        self.all(NIMBUSES).await
    }

    pub async fn positions(&self, topology_id: &str) -> Result<SavedPositions, StoreError> {
        Ok(positions_of(topology_id, self.get(&self.key(POSITIONS, topology_name(topology_id))).await?))
    }

    /// The supervisors that are to take no workers.
    pub async fn drained(&self) -> Result<BTreeSet<String>, StoreError> {
        Ok(self.all::<DrainedRecord>(DRAINED).await?.into_keys().collect())
    }

    pub async fn read_archives(&self) -> Result<BTreeMap<String, ArchiveRecord>, StoreError> {
        self.all(ARCHIVES).await
    }

    pub async fn read_clearances(&self) -> Result<BTreeMap<String, Clearance>, StoreError> {
        self.all(CLEARANCES).await
    }

    pub fn archives(&self) -> Mirror<ArchiveRecord> {
        mirror(self.store.clone(), self.key(ARCHIVES, ""))
    }

    pub fn clearances(&self) -> Mirror<Clearance> {
        mirror(self.store.clone(), self.key(CLEARANCES, ""))
    }

    pub fn nimbuses(&self) -> Mirror<NimbusRecord> {
        mirror(self.store.clone(), self.key(NIMBUSES, ""))
    }

    pub fn supervisors(&self) -> Mirror<SupervisorRecord> {
        mirror(self.store.clone(), self.key(SUPERVISORS, ""))
    }

    pub fn assignments(&self) -> Mirror<Assignment> {
        mirror(self.store.clone(), self.key(ASSIGNMENTS, ""))
    }

    /// Read it with [`leader_address`].
    pub fn leader(&self) -> Mirror<NimbusRecord> {
        mirror(self.store.clone(), self.key(LEADER_KEY, ""))
    }
}

/// The mirror holds one record, under the empty name, while there is a leader.
pub fn leader_address(leader: &Mirror<NimbusRecord>) -> Option<String> {
    Some(leader.borrow().as_ref()?.get("")?.address.clone())
}

/// A write that was applied late can leave the positions of an earlier submission under the name.
fn positions_of(topology_id: &str, record: Option<PositionsRecord>) -> SavedPositions {
    record
        .filter(|record| record.topology_id == topology_id)
        .map(|record| record.positions)
        .unwrap_or_default()
}
