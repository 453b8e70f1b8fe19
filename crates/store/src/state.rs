//! The cluster's records, typed, under one key prefix.

use crate::{
    Assignment, Condition, Entry, LeaderRecord, Lease, Store, StoreError, Stored, SupervisorRecord, Update,
    Write,
};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "format";
const LEADER_KEY: &str = "leader";
const SUPERVISORS: &str = "supervisors/";
const TOPOLOGIES: &str = "topologies/";
const ASSIGNMENTS: &str = "assignments/";

const LEADER_TTL: Duration = Duration::from_secs(5);
const SUPERVISOR_TTL: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_WAIT: Duration = Duration::from_millis(500);

/// The latest known records of one kind, by name; `None` until the store has first answered.
/// While the store is out of reach it keeps what it had.
pub type Mirror<T> = watch::Receiver<Option<BTreeMap<String, T>>>;

#[derive(Clone)]
pub struct ClusterState {
    store: Arc<dyn Store>,
    /// Ends in a slash.
    prefix: String,
}

fn encode(record: &impl Serialize) -> Vec<u8> {
    // Records hold only strings, numbers and lists, which cannot fail to serialise.
    serde_json::to_vec(record).unwrap_or_default()
}

fn decode<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(value).map_err(|why| {
        StoreError::Unreadable(format!("the record {key} in etcd is damaged ({why}); restore or delete it"))
    })
}

impl ClusterState {
    /// Opens the cluster under `prefix`, or starts one, waiting up to `patience` for the store.
    pub async fn open(store: Arc<dyn Store>, prefix: &str, patience: Duration) -> Result<Self, StoreError> {
        let state = Self { store, prefix: format!("{}/", prefix.trim_end_matches('/')) };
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

    async fn check_format(&self) -> Result<(), StoreError> {
        let key = self.key(FORMAT_KEY, "");
        if self.get::<u32>(&key).await?.is_none() {
            let absent = Condition { key: key.clone(), created: 0 };
            self.store
                .commit(
                    Some(absent),
                    vec![Write::Put { key: key.clone(), value: encode(&FORMAT), lease: None }],
                )
                .await?;
        }
        match self.get::<u32>(&key).await? {
            Some(FORMAT) | None => Ok(()),
            Some(format) => Err(StoreError::Unreadable(format!(
                "the cluster under {} in etcd has format {format}, and this release reads format {FORMAT}; \
                 upgrade Pampero, or choose another --etcd-prefix",
                self.prefix
            ))),
        }
    }

    fn key(&self, kind: &str, name: &str) -> String {
        [&self.prefix, kind, name].concat()
    }

    async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        let entries = self.store.list(key).await?;
        entries.iter().find(|entry| entry.key == key).map(|entry| decode(key, &entry.value)).transpose()
    }

    async fn all<T: DeserializeOwned>(&self, kind: &str) -> Result<BTreeMap<String, T>, StoreError> {
        let prefix = self.key(kind, "");
        let mut records = BTreeMap::new();
        apply(&mut records, &prefix, Update::Snapshot(self.store.list(&prefix).await?))?;
        Ok(records)
    }

    /// Every topology, by name. Only the leader writes them, so for it the two reads agree.
    pub async fn topologies(&self) -> Result<BTreeMap<String, Stored>, StoreError> {
        let (records, mut assignments) = (self.all(TOPOLOGIES).await?, self.all(ASSIGNMENTS).await?);
        let join = |(name, record): (String, _)| {
            let assignment = assignments.remove(&name);
            (name, Stored { record, assignment })
        };
        Ok(records.into_iter().map(join).collect())
    }

    pub fn supervisors(&self) -> Mirror<SupervisorRecord> {
        self.mirror(SUPERVISORS)
    }

    pub fn assignments(&self) -> Mirror<Assignment> {
        self.mirror(ASSIGNMENTS)
    }

    /// Holds one record, under the empty name, while there is a leader.
    pub fn leader(&self) -> Mirror<LeaderRecord> {
        self.mirror(LEADER_KEY)
    }

    fn mirror<T>(&self, kind: &str) -> Mirror<T>
    where
        T: DeserializeOwned + Clone + PartialEq + Send + Sync + 'static,
    {
        let (store, prefix) = (self.store.clone(), self.key(kind, ""));
        let (latest, mirror) = watch::channel(None);
        tokio::spawn(async move {
            let mut trouble = None;
            let follow = async {
                loop {
                    if let Err(error) = follow(&*store, &prefix, &latest, &mut trouble).await {
                        if trouble.replace(error.clone()).is_none() {
                            tracing::warn!(prefix, "cannot watch the cluster's records: {error}");
                        }
                        sleep(RETRY_WAIT).await;
                    }
                }
            };
            tokio::select! {
                () = follow => {}
                () = latest.closed() => {}
            }
        });
        mirror
    }

    /// Keeps a supervisor's record in the store, through any outage, until `stop` is done.
    pub async fn stay_registered(&self, id: &str, record: &SupervisorRecord, stop: impl Future<Output = ()>) {
        let mut held = None;
        let keep = async {
            let mut troubled = false;
            loop {
                match self.register(id, record, &mut held).await {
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

    async fn register(
        &self,
        id: &str,
        record: &SupervisorRecord,
        held: &mut Option<Lease>,
    ) -> Result<(), StoreError> {
        if let Some(lease) = *held
            && self.store.renew(lease).await?
        {
            return Ok(());
        }
        let lease = self.store.grant(SUPERVISOR_TTL).await?;
        let put = Write::Put { key: self.key(SUPERVISORS, id), value: encode(record), lease: Some(lease) };
        self.store.commit(None, vec![put]).await?;
        *held = Some(lease);
        Ok(())
    }

    /// Takes the lead if nobody has it. Otherwise the error holds the leader, if it is still known.
    pub async fn campaign(
        &self,
        record: &LeaderRecord,
    ) -> Result<Result<Leadership, Option<LeaderRecord>>, StoreError> {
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

async fn follow<T: DeserializeOwned + Clone + PartialEq>(
    store: &dyn Store,
    prefix: &str,
    latest: &watch::Sender<Option<BTreeMap<String, T>>>,
    trouble: &mut Option<StoreError>,
) -> Result<(), StoreError> {
    let mut updates = store.watch(prefix).await?;
    while let Some(update) = updates.next().await {
        let mut records = latest.borrow().clone().unwrap_or_default();
        apply(&mut records, prefix, update?)?;
        *trouble = None;
        if latest.borrow().as_ref() != Some(&records) {
            latest.send_replace(Some(records));
        }
    }
    Ok(())
}

fn apply<T: DeserializeOwned>(
    records: &mut BTreeMap<String, T>,
    prefix: &str,
    update: Update,
) -> Result<(), StoreError> {
    let changes = match update {
        Update::Changes(changes) => changes,
        Update::Snapshot(entries) => {
            records.clear();
            entries.into_iter().map(|Entry { key, value }| (key, Some(value))).collect()
        }
    };
    for (key, value) in changes {
        // A name has no slash. Such a key belongs to a cluster whose prefix lies inside ours.
        let Some(name) = key.strip_prefix(prefix).filter(|name| !name.contains('/')) else { continue };
        match value {
            Some(value) => records.insert(name.to_owned(), decode(&key, &value)?),
            None => records.remove(name),
        };
    }
    Ok(())
}

/// The right to write topologies. A lease alone does not exclude a paused leader, so every write
/// also checks that the leader key is still the one that this nimbus created.
pub struct Leadership {
    state: ClusterState,
    lease: Lease,
    fence: Condition,
}

impl Leadership {
    /// Writes or removes a topology's records, both at once.
    pub async fn write(&self, name: &str, stored: Option<&Stored>) -> Result<(), StoreError> {
        let write = |kind, value: Option<Vec<u8>>| {
            let key = self.state.key(kind, name);
            match value {
                Some(value) => Write::Put { key, value, lease: None },
                None => Write::Delete { key },
            }
        };
        let record = write(TOPOLOGIES, stored.map(|stored| encode(&stored.record)));
        let assignment = write(ASSIGNMENTS, stored.and_then(|stored| stored.assignment.as_ref()).map(encode));
        let written = self.state.store.commit(Some(self.fence.clone()), vec![record, assignment]).await?;
        written.map(drop).ok_or(StoreError::Deposed)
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
