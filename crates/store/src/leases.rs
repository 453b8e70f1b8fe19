//! The records that last only while their daemon does, and the leader's fenced writes.

use crate::records::{DrainedRecord, PositionsRecord};
use crate::state::{
    ARCHIVES, ASSIGNMENTS, CLEARANCES, DRAINED, LEADER_KEY, NIMBUSES, POSITIONS, SUPERVISORS, TOPOLOGIES,
    encode,
};
use crate::{
    Change, ClusterState, Condition, Lease, NimbusRecord, StoreError, SupervisorRecord, Write, topology_name,
};
use pampero_topology::status::SavedPositions;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const LEADER_TTL: Duration = Duration::from_secs(5);
const DAEMON_TTL: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(1);

impl ClusterState {
    /// Keeps a supervisor's record in the store, through any outage, until `stop` is done.
    pub async fn register_supervisor(
        &self,
        id: &str,
        record: &SupervisorRecord,
        stop: impl Future<Output = ()>,
    ) {
        self.stay_registered(self.key(SUPERVISORS, id), encode(record), stop).await;
    }

    /// The same for a nimbus, whether it leads or not.
    pub async fn register_nimbus(&self, record: &NimbusRecord, stop: impl Future<Output = ()>) {
        self.stay_registered(self.key(NIMBUSES, &record.address), encode(record), stop).await;
    }

    async fn stay_registered(&self, key: String, value: Vec<u8>, stop: impl Future<Output = ()>) {
        let mut held = None;
        let keep = async {
            let mut troubled = false;
            loop {
                match self.register(&key, &value, &mut held).await {
                    Ok(()) if std::mem::take(&mut troubled) => tracing::info!("etcd is back"),
                    Err(why) if !std::mem::replace(&mut troubled, true) => {
                        tracing::warn!("{why}; workers carry on")
                    }
                    _ => {}
                }
                sleep(RENEW_INTERVAL).await;
            }
        };
        tokio::select! {
            () = keep => {}
            () = stop => {}
        }
        if let Some(lease) = held {
            self.store.revoke(lease).await.ok();
        }
    }

    async fn register(&self, key: &str, value: &[u8], held: &mut Option<Lease>) -> Result<(), StoreError> {
        if let Some(lease) = *held
            && self.store.renew(lease).await?
        {
            return Ok(());
        }
        let lease = self.store.grant(DAEMON_TTL).await?;
        let put = Write::Put { key: key.to_owned(), value: value.to_vec(), lease: Some(lease) };
        self.store.commit(None, vec![put]).await?;
        *held = Some(lease);
        Ok(())
    }

    /// Takes the lead if nobody has it. Otherwise the error holds the leader, if it is still known.
    pub async fn campaign(
        &self,
        record: &NimbusRecord,
    ) -> Result<Result<Leadership, Option<NimbusRecord>>, StoreError> {
        let key = self.key(LEADER_KEY, "");
        if let Some(leader) = self.get(&key).await? {
            return Ok(Err(Some(leader)));
        }
        let lease = self.store.grant(LEADER_TTL).await?;
        let put = Write::Put { key: key.clone(), value: encode(record), lease: Some(lease) };
        let won = self.store.commit(Some(Condition { key: key.clone(), created: 0 }), vec![put]).await?;
        Ok(won
            .map(|created| Leadership { state: self.clone(), lease, fence: Condition { key, created } })
            .ok_or(None))
    }
}

/// The right to write topologies. A lease alone does not exclude a paused leader, so every write
/// also checks that the leader key is still the one that this nimbus created.
pub struct Leadership {
    state: ClusterState,
    lease: Lease,
    fence: Condition,
}

impl Leadership {
    pub async fn write(&self, change: &Change) -> Result<(), StoreError> {
        let write = |kind, name, value: Option<Vec<u8>>| {
            let key = self.state.key(kind, name);
            match value {
                Some(value) => Write::Put { key, value, lease: None },
                None => Write::Delete { key },
            }
        };
        let saved = |id: &str, positions: &SavedPositions| {
            let record = PositionsRecord { topology_id: id.to_owned(), positions: positions.clone() };
            (!positions.is_empty()).then(|| encode(&record))
        };
        let writes = match change {
            Change::Topology { name, stored } => vec![
                write(TOPOLOGIES, name, stored.as_ref().map(|it| encode(&it.record))),
                write(ASSIGNMENTS, name, stored.as_ref().and_then(|it| it.assignment.as_ref()).map(encode)),
                write(POSITIONS, name, stored.as_ref().and_then(|it| saved(&it.record.id, &it.positions))),
            ],
            Change::Positions { topology_id, positions } => {
                vec![write(POSITIONS, topology_name(topology_id), saved(topology_id, positions))]
            }
            Change::Archive { stream, record } => vec![write(ARCHIVES, stream, record.as_ref().map(encode))],
            Change::Clearance { user, clearance } => {
                vec![write(CLEARANCES, user, clearance.as_ref().map(encode))]
            }
            Change::Drained { supervisor, drained } => {
                vec![write(DRAINED, supervisor, drained.then(|| encode(&DrainedRecord {})))]
            }
        };
        self.state.store.commit(Some(self.fence.clone()), writes).await?.map(drop).ok_or(StoreError::Deposed)
    }

    /// Renews the lease, and returns when it can no longer be counted on.
    pub async fn hold(&self) -> StoreError {
        let mut valid_until = Instant::now() + LEADER_TTL;
        loop {
            let sent = Instant::now();
            match self.state.store.renew(self.lease).await {
                Ok(true) => valid_until = sent + LEADER_TTL,
                Ok(false) => return StoreError::Deposed,
                Err(why) if Instant::now() >= valid_until => return why,
                Err(_) => {}
            }
            sleep(RENEW_INTERVAL).await;
        }
    }

    /// Lets the next nimbus lead at once, instead of when the lease ends.
    pub async fn resign(&self) {
        self.state.store.revoke(self.lease).await.ok();
    }
}
