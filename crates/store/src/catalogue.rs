//! Where the source manager keeps its definitions: a list of entries, each in parts that etcd can take.
//!
//! The parts are written first, and count once `catalogue/head` names them. That changes only from the value
//! that was read, so a deposed leader or a late write cannot undo a change.

use crate::state::{decode, encode};
use crate::{ClusterState, Entry, StoreError, Write};
use pampero_topology::check_format;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT: u32 = 1;
const CATALOGUE: &str = "catalogue/";
const PART_BYTES: usize = 512 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Head {
    format: u32,
    version: u64,
    /// The names of each entry's parts, which begin with the version that they were written for.
    entries: Vec<Vec<String>>,
}

pub struct CatalogueLog {
    state: ClusterState,
    head: Head,
    stored: Option<Vec<u8>>,
}

impl ClusterState {
    /// With its entries, oldest first.
    pub async fn read_catalogue(&self) -> Result<(CatalogueLog, Vec<Vec<u8>>), StoreError> {
        let listed = self.store.list(&self.key(CATALOGUE, "")).await?;
        let (mut values, key) = (
            BTreeMap::from_iter(listed.into_iter().map(|it| (it.key, it.value))),
            self.key(CATALOGUE, "head"),
        );
        let stored = values.remove(&key);
        check_format(stored.as_deref().unwrap_or_default(), FORMAT, "the catalogue")
            .map_err(|newer| StoreError::Unreadable(newer.to_string()))?;
        let head = stored
            .as_ref()
            .map_or(Ok(Head { format: FORMAT, ..Head::default() }), |value| decode(&key, value))?;
        let mut part = |name: &String| {
            let key = self.key(CATALOGUE, name);
            values.remove(&key).ok_or_else(|| {
                StoreError::Unreadable(format!("the record {key} in etcd is missing; restore it"))
            })
        };
        let entries = head
            .entries
            .iter()
            .map(|parts| Ok(parts.iter().map(&mut part).collect::<Result<Vec<_>, _>>()?.concat()));
        let entries = entries.collect::<Result<_, _>>()?;
        Ok((CatalogueLog { state: self.clone(), head, stored }, entries))
    }
}

impl CatalogueLog {
    pub fn entries(&self) -> usize {
        self.head.entries.len()
    }

    /// Adds an entry, or has it take the place of all. `name` is random. After an error, read the catalogue again.
    pub async fn write(&mut self, name: u64, entry: &[u8], replaces_all: bool) -> Result<(), StoreError> {
        let (state, version, mut parts) = (&self.state, self.head.version + 1, Vec::new());
        for (nth, value) in entry.chunks(PART_BYTES).enumerate() {
            let part = format!("{version}-{name:016x}-{nth}");
            let put = Write::Put { key: state.key(CATALOGUE, &part), value: value.to_vec(), lease: None };
            state.store.commit(None, vec![put]).await?;
            parts.push(part);
        }
        let kept = self.head.entries.iter().filter(|_| !replaces_all).cloned();
        let head = Head { format: FORMAT, version, entries: kept.chain([parts]).collect() };
        let (key, value) = (state.key(CATALOGUE, "head"), encode(&head));
        if !state
            .store
            .swap(vec![(key.clone(), self.stored.clone())], Entry { key, value: value.clone() })
            .await?
        {
            return Err(StoreError::Unavailable("the catalogue has changed meanwhile".to_owned()));
        }
        (self.head, self.stored) = (head, Some(value));
        if replaces_all && let Err(why) = self.remove_unused().await {
            tracing::warn!("old parts of the catalogue are left for later: {why}");
        }
        Ok(())
    }

    /// A part for a later version may be another leader's, and about to count.
    async fn remove_unused(&self) -> Result<(), StoreError> {
        let (store, prefix) = (&self.state.store, self.state.key(CATALOGUE, ""));
        for Entry { key, .. } in store.list(&prefix).await? {
            let name = key.strip_prefix(&prefix).unwrap_or_default();
            let is_old = name
                .split('-')
                .next()
                .and_then(|it| it.parse().ok())
                .is_some_and(|version: u64| version <= self.head.version);
            if is_old && !self.head.entries.iter().flatten().any(|part| part == name) {
                store.commit(None, vec![Write::Delete { key }]).await?;
            }
        }
        Ok(())
    }
}
