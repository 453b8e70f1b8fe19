//! Keyed state as the engine sees it, whatever its values.
//!
//! A key group is stored as one MessagePack array for each entry: the key's encoding, when it was
//! written (0 if it does not expire), and the value.

use super::key::{Key, Spread};
use super::keyed::{Entry, GROUPS_IN_A_SHARD, KeyedState, SHARDS, bit};
use super::{StateValue, encode, fetch, trace};
use crate::Result;
use crate::flow::batch::Records;
use anyhow::bail;
use hashbrown::HashTable;
use pampero_topology::Shape;
use serde::Deserialize;
use serde_bytes::Bytes;
use std::sync::Arc;

/// Expired entries are hidden at once, and all are removed within their lifetime or this long.
const SWEEP_MS: std::ops::RangeInclusive<i64> = 1_000..=60_000;

/// For each shard, a bit for each of its groups.
pub type Groups = Box<[u64; SHARDS]>;

/// The entries of one key group, encoded.
#[derive(Default)]
pub struct Block {
    pub entries: u32,
    pub bytes: Vec<u8>,
}

pub trait Table {
    fn shape(&self) -> Shape;
    /// Takes it up under a name, unless that has been done. A bolt may have put a new one in its place.
    fn bind(&mut self, name: &str, spread: &Spread);
    /// Tells it the time, and removes some of what has expired.
    fn age(&mut self, now_ms: i64);
    fn expires(&self) -> bool;
    fn load(&mut self, entries: u32, bytes: &[u8]) -> Result<()>;
    fn freeze(&mut self) -> Box<dyn Frozen>;
    /// See [`fetch::entries`].
    fn fetch_ahead(&self, tuples: Records<'_>, stream: usize, key: &[usize]) -> bool;
}

/// A table as of a barrier.
pub trait Frozen: Send {
    /// The groups that changed between the last barrier and this.
    fn changed(&self) -> &Groups;
    /// Lets go of a shard, and returns a block for each of its groups. Only the `wanted` are filled,
    /// and there are none if it is empty.
    fn take(&mut self, shard: usize, wanted: u64) -> Result<Vec<Block>>;
}

impl<V: StateValue> Table for KeyedState<V> {
    fn shape(&self) -> Shape {
        trace::shape_of::<V>()
    }

    fn bind(&mut self, name: &str, spread: &Spread) {
        if self.name.as_deref() != Some(name) {
            let entries = self.take_entries();
            (self.name, self.spread, self.is_new) = (Some(name.to_owned()), spread.clone(), true);
            entries.for_each(|entry| self.put(entry));
        }
    }

    fn expires(&self) -> bool {
        self.expiry.is_some()
    }

    fn age(&mut self, now_ms: i64) {
        if self.now == 0 && self.expires() {
            // What was written before the engine first gave it the time is new, not ancient.
            self.take_entries().for_each(|entry| self.put(Entry { written_ms: now_ms, ..entry }));
        }
        let Some(expiry) = &mut self.expiry else { return };
        (self.now, self.cutoff) = (now_ms, now_ms.saturating_sub(expiry.after_ms) + 1);
        let round_ms = expiry.after_ms.clamp(*SWEEP_MS.start(), *SWEEP_MS.end());
        let due = (now_ms - expiry.swept_ms).clamp(0, round_ms) * SHARDS as i64 / round_ms;
        for _ in 0..due {
            self.shards.get_mut(expiry.cursor).into_iter().for_each(|it| it.sweep(self.cutoff, &self.spread));
            (expiry.cursor, expiry.swept_ms) = ((expiry.cursor + 1) % SHARDS, now_ms);
        }
    }

    fn load(&mut self, entries: u32, bytes: &[u8]) -> Result<()> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        for _ in 0..entries {
            let (key, written_ms, value) = <(&Bytes, i64, V)>::deserialize(&mut reader)?;
            let written_ms = if written_ms == 0 { self.now } else { written_ms };
            self.put(Entry { key: Key::stored(key)?, written_ms, value });
        }
        Ok(())
    }

    fn fetch_ahead(&self, tuples: Records<'_>, stream: usize, key: &[usize]) -> bool {
        fetch::entries(self, tuples, stream, key)
    }

    fn freeze(&mut self) -> Box<dyn Frozen> {
        let mut changed = Box::new([if std::mem::take(&mut self.is_new) { u64::MAX } else { 0 }; SHARDS]);
        for (changed, shard) in changed.iter_mut().zip(&mut self.shards) {
            *changed |= std::mem::take(&mut shard.changed);
        }
        let shards = self.shards.iter_mut().map(|shard| shard.lend()).collect();
        Box::new(Lent { shards, changed, spread: self.spread.clone(), expires: self.expires() })
    }
}

struct Lent<V> {
    shards: Vec<Option<Arc<HashTable<Entry<V>>>>>,
    changed: Groups,
    spread: Spread,
    expires: bool,
}

impl<V: StateValue> Frozen for Lent<V> {
    fn changed(&self) -> &Groups {
        &self.changed
    }

    fn take(&mut self, shard: usize, wanted: u64) -> Result<Vec<Block>> {
        let entries = self.shards.get_mut(shard).and_then(Option::take);
        let mut blocks = Vec::new();
        blocks.resize_with(
            if wanted == 0 || entries.is_none() { 0 } else { GROUPS_IN_A_SHARD },
            Block::default,
        );
        for Entry { key, written_ms, value } in
            entries.iter().filter(|_| wanted != 0).flat_map(|it| it.iter())
        {
            let group = self.spread.group(&key.row());
            if !self.spread.groups.contains(&group) {
                bail!(
                    "the key {:?} belongs to another task. A key has to begin with the values that the input is \
                     grouped by, unchanged",
                    key.row()
                );
            } else if wanted & bit(group) != 0 {
                let block = &mut blocks[group % GROUPS_IN_A_SHARD];
                encode(
                    &(Bytes::new(key.bytes()), if self.expires { *written_ms } else { 0 }, value),
                    &mut block.bytes,
                )?;
                block.entries += 1;
            }
        }
        Ok(blocks)
    }
}
