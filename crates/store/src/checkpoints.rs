//! `checkpoints/NAME`, which supervisors write for their workers. It outlasts its topology.

use crate::state::{ASSIGNMENTS, decode, encode};
use crate::{Assignment, ClusterState, Entry, StoreError, Write, topology_name};
use pampero_topology::{Begun, CheckpointRecord, Committed};

const CHECKPOINTS: &str = "checkpoints/";

impl ClusterState {
    pub async fn last_checkpoint(&self, name: &str) -> Result<Option<Committed>, StoreError> {
        Ok(self.get::<CheckpointRecord>(&self.key(CHECKPOINTS, name)).await?.and_then(|record| record.latest))
    }

    pub async fn forget_checkpoint(&self, name: &str) -> Result<(), StoreError> {
        self.store.commit(None, vec![Write::Delete { key: self.key(CHECKPOINTS, name) }]).await.map(drop)
    }

    /// `None` if the first share, which has the coordinator, is no longer at that epoch.
    pub async fn begin_attempt(
        &self,
        topology_id: &str,
        epoch: u64,
        after: u64,
    ) -> Result<Option<Begun>, StoreError> {
        let key = self.key(ASSIGNMENTS, topology_name(topology_id));
        let Some(stored) = self.get_bytes(&key).await? else { return Ok(None) };
        let assignment: Assignment = decode(&key, &stored)?;
        let begin =
            |record: &mut CheckpointRecord| assignment.begin_attempt(record, topology_id, epoch, after);
        self.change_checkpoint(topology_id, Some((key, Some(stored))), begin).await
    }

    /// False if another attempt has begun.
    pub async fn commit_checkpoint(&self, attempt: u64, checkpoint: Committed) -> Result<bool, StoreError> {
        let topology_id = checkpoint.topology_id.clone();
        let commit = |record: &mut CheckpointRecord| record.commit(attempt, checkpoint).then_some(());
        Ok(self.change_checkpoint(&topology_id, None, commit).await?.is_some())
    }

    /// One transaction, which holds only if the record and `fence` are as they were read.
    async fn change_checkpoint<T>(
        &self,
        topology_id: &str,
        fence: Option<(String, Option<Vec<u8>>)>,
        change: impl FnOnce(&mut CheckpointRecord) -> Option<T>,
    ) -> Result<Option<T>, StoreError> {
        let key = self.key(CHECKPOINTS, topology_name(topology_id));
        let before = self.get_bytes(&key).await?;
        let mut record = before.as_ref().map(|value| decode(&key, value)).transpose()?.unwrap_or_default();
        let Some(result) = change(&mut record) else { return Ok(None) };
        let expected = fence.into_iter().chain([(key.clone(), before)]).collect();
        match self.store.swap(expected, Entry { key, value: encode(&record) }).await? {
            true => Ok(Some(result)),
            false => Err(StoreError::Unavailable("the record in etcd changed meanwhile".to_owned())),
        }
    }
}
