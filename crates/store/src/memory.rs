use crate::{Condition, Entry, Lease, Revision, Store, StoreError, Update, Write};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::sync::watch;

/// A store for a cluster inside one process. Its leases end only when revoked, since their
/// holders cannot die without it.
#[derive(Default)]
pub struct MemoryStore(watch::Sender<Contents>);

#[derive(Default)]
struct Contents {
    revision: Revision,
    keys: BTreeMap<String, Value>,
    leases: BTreeSet<i64>,
}

struct Value {
    bytes: Vec<u8>,
    created: Revision,
    lease: Option<Lease>,
}

impl Contents {
    fn under(&self, prefix: &str) -> Vec<Entry> {
        let keys = self.keys.iter().filter(|(key, _)| key.starts_with(prefix));
        keys.map(|(key, value)| Entry { key: key.clone(), value: value.bytes.clone() }).collect()
    }

    fn created(&self, key: &str) -> Revision {
        self.keys.get(key).map_or(0, |value| value.created)
    }
}

impl MemoryStore {
    fn change<T: Default>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        let mut result = T::default();
        self.0.send_modify(|contents| {
            contents.revision += 1;
            result = change(contents);
        });
        result
    }
}

#[async_trait::async_trait]
impl Store for MemoryStore {
    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, StoreError> {
        Ok(self.0.borrow().under(prefix))
    }

    async fn watch(
        &self,
        prefix: &str,
    ) -> Result<BoxStream<'static, Result<Update, StoreError>>, StoreError> {
        let mut contents = self.0.subscribe();
        contents.mark_changed();
        let snapshots = stream::unfold((contents, prefix.to_owned()), async |(mut contents, prefix)| {
            contents.changed().await.ok()?;
            let snapshot = Update::Snapshot(contents.borrow_and_update().under(&prefix));
            Some((Ok(snapshot), (contents, prefix)))
        });
        Ok(snapshots.boxed())
    }

    async fn commit(
        &self,
        condition: Option<Condition>,
        writes: Vec<Write>,
    ) -> Result<Option<Revision>, StoreError> {
        Ok(self.change(|contents| {
            if condition.is_some_and(|condition| contents.created(&condition.key) != condition.created) {
                return None;
            }
            for write in writes {
                match write {
                    Write::Delete { key } => contents.keys.remove(&key),
                    Write::Put { key, value, lease } => {
                        let created =
                            contents.keys.get(&key).map_or(contents.revision, |value| value.created);
                        contents.keys.insert(key, Value { bytes: value, created, lease })
                    }
                };
            }
            Some(contents.revision)
        }))
    }

    async fn swap(&self, expected: Vec<(String, Option<Vec<u8>>)>, put: Entry) -> Result<bool, StoreError> {
        Ok(self.change(|contents| {
            let holds = expected
                .iter()
                .all(|(key, value)| contents.keys.get(key).map(|it| &it.bytes) == value.as_ref());
            if holds {
                let created = contents.keys.get(&put.key).map_or(contents.revision, |value| value.created);
                contents.keys.insert(put.key, Value { bytes: put.value, created, lease: None });
            }
            holds
        }))
    }

    async fn grant(&self, _time_to_live: Duration) -> Result<Lease, StoreError> {
        Ok(Lease(self.change(|contents| {
            contents.leases.insert(contents.revision);
            contents.revision
        })))
    }

    async fn renew(&self, lease: Lease) -> Result<bool, StoreError> {
        Ok(self.0.borrow().leases.contains(&lease.0))
    }

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError> {
        self.change(|contents| {
            contents.leases.remove(&lease.0);
            contents.keys.retain(|_, value| value.lease != Some(lease));
        });
        Ok(())
    }
}
