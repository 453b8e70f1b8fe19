//! Keeps a copy of some records up to date, through any outage.

use crate::state::{RETRY_WAIT, decode};
use crate::{Entry, Store, StoreError, Update};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::watch;
use tokio::time::sleep;

/// The latest known records of one kind, by name; `None` until the store has first answered.
/// While the store is out of reach it keeps what it had.
pub type Mirror<T> = watch::Receiver<Option<BTreeMap<String, T>>>;

pub fn mirror<T>(store: Arc<dyn Store>, prefix: String) -> Mirror<T>
where
    T: DeserializeOwned + Clone + PartialEq + Send + Sync + 'static,
{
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

pub fn apply<T: DeserializeOwned>(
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
