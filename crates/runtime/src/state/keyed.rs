use super::StateValue;
use super::key::{Key, Spread};
use crate::flow::prefetch;
use hashbrown::HashTable;
use pampero_topology::{Row, Values, limits};
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

/// A shard's groups have a bit each in one word.
pub const GROUPS_IN_A_SHARD: usize = u64::BITS as usize;
pub const SHARDS: usize = limits::KEY_GROUPS as usize / GROUPS_IN_A_SHARD;

/// A value for each key, which checkpoints save and a rebalance moves. Make it a field of a bolt,
/// list it in [`state`](crate::Bolt::state), and use it like a `HashMap`.
///
/// A key is any [`Values`], such as `[word]` or `(user, day)`. It has to begin with the values of the
/// fields that the bolt's input is grouped by, in their order.
pub struct KeyedState<V> {
    /// Empty until the first write.
    pub(super) shards: Vec<Shard<V>>,
    pub(super) spread: Spread,
    /// The name under which the engine last took it up.
    pub(super) name: Option<String>,
    pub(super) expiry: Option<Expiry>,
    /// What a write stamps its entry with. Entries stamped before `cutoff` have expired.
    pub(super) now: i64,
    pub(super) cutoff: i64,
    /// Whether no checkpoint has seen it under that name.
    pub(super) is_new: bool,
    /// Random, so that nobody can choose keys that collide in a shard.
    seed: u64,
}

/// A list for each key.
pub type ListState<T> = KeyedState<Vec<T>>;

/// A map for each key.
pub type MapState<K, V> = KeyedState<BTreeMap<K, V>>;

pub(super) struct Expiry {
    pub after_ms: i64,
    /// The shard that is swept next, and when the last was.
    pub cursor: usize,
    pub swept_ms: i64,
}

#[derive(Clone)]
pub struct Entry<V> {
    pub key: Key,
    pub written_ms: i64,
    pub value: V,
}

/// The entries of neighbouring key groups. A checkpoint borrows them whole, and they are copied
/// only if the bolt writes here before they have been encoded.
pub(super) struct Shard<V> {
    own: HashTable<Entry<V>>,
    lent: Option<Arc<HashTable<Entry<V>>>>,
    /// The groups that have changed since the last barrier.
    pub changed: u64,
}

impl<V: Clone> Shard<V> {
    #[inline(always)]
    pub fn entries(&self) -> &HashTable<Entry<V>> {
        self.lent.as_deref().unwrap_or(&self.own)
    }

    #[inline(always)]
    fn entries_mut(&mut self) -> &mut HashTable<Entry<V>> {
        if self.lent.is_some() {
            self.take_back();
        }
        &mut self.own
    }

    #[cold]
    fn take_back(&mut self) {
        self.own = self.lent.take().map(Arc::unwrap_or_clone).unwrap_or_default();
    }

    pub fn lend(&mut self) -> Option<Arc<HashTable<Entry<V>>>> {
        let is_empty = self.entries().is_empty();
        (!is_empty).then(|| self.lent.get_or_insert_with(|| Arc::new(std::mem::take(&mut self.own))).clone())
    }

    /// Drops the entries that are stamped before `cutoff`.
    pub fn sweep(&mut self, cutoff: i64, spread: &Spread) {
        if self.entries().iter().any(|entry| entry.written_ms < cutoff) {
            let expired = self.entries_mut().extract_if(|entry| entry.written_ms < cutoff);
            self.changed |= expired.fold(0, |groups, entry| groups | bit(spread.group(&entry.key.row())));
            if self.own.is_empty() {
                self.own = HashTable::new();
            }
        }
    }
}

#[inline(always)]
pub fn bit(group: usize) -> u64 {
    1 << (group % GROUPS_IN_A_SHARD)
}

/// As [`Spread::locate`] gives it.
fn hash(seed: u64, key: &impl Values) -> u64 {
    (0..key.arity()).fold(seed, |hash, field| key.field_hash(field, hash))
}

#[inline(always)]
fn is<V>(key: &impl Values) -> impl Fn(&Entry<V>) -> bool {
    #[inline(always)]
    |entry| key.is_encoded_as(entry.key.bytes())
}

#[cold]
#[inline(never)]
fn add<V>(table: &mut HashTable<Entry<V>>, seed: u64, key: impl Values, value: V) -> &mut Entry<V> {
    let entry = Entry { key: Key::of(&key), written_ms: 0, value };
    table.insert_unique(hash(seed, &key), entry, |it| hash(seed, &it.key.row())).into_mut()
}

impl<V> Default for KeyedState<V> {
    fn default() -> Self {
        Self {
            shards: Vec::new(),
            spread: Spread::default(),
            name: None,
            expiry: None,
            now: 0,
            cutoff: i64::MIN,
            is_new: true,
            seed: foldhash::quality::RandomState::default().hash_one(0),
        }
    }
}

impl<V: StateValue> KeyedState<V> {
    /// Empty, and with no expiry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Forgets a key this long, by the wall clock, after it was last written.
    pub fn expiring(after: Duration) -> Self {
        let expiry = Expiry { after_ms: crate::time::millis(after), cursor: 0, swept_ms: 0 };
        Self { expiry: Some(expiry), ..Self::default() }
    }

    /// A key's value, if it has one.
    #[inline]
    pub fn get(&self, key: impl Values) -> Option<&V> {
        let (group, hashed) = self.spread.locate(&key, self.seed);
        let entry = self.shards.get(group / GROUPS_IN_A_SHARD)?.entries().find(hashed, is(&key))?;
        (entry.written_ms >= self.cutoff).then_some(&entry.value)
    }

    /// Counts as a write, if the key is there.
    #[inline]
    pub fn get_mut(&mut self, key: impl Values) -> Option<&mut V> {
        let (now, cutoff) = (self.now, self.cutoff);
        let (found, changed, bit) = self.find(&key)?;
        let entry = Some(found.into_mut()).filter(|entry| entry.written_ms >= cutoff)?;
        (entry.written_ms, *changed) = (now, *changed | bit);
        Some(&mut entry.value)
    }

    /// The key's value, which begins as the default: `*counts.entry([word]) += 1`.
    #[inline(always)]
    pub fn entry(&mut self, key: impl Values) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(key, V::default)
    }

    /// A key's value, which `make` gives if it has none.
    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: impl Values, make: impl FnOnce() -> V) -> &mut V {
        if self.shards.is_empty() {
            self.allocate();
        }
        let (group, hashed) = self.spread.locate(&key, self.seed);
        let shard = &mut self.shards[group / GROUPS_IN_A_SHARD];
        shard.changed |= bit(group);
        let entry = match shard.entries_mut().find_entry(hashed, is(&key)) {
            Ok(found) => {
                let entry = found.into_mut();
                if entry.written_ms < self.cutoff {
                    entry.value = make();
                }
                entry
            }
            Err(absent) => add(absent.into_table(), self.seed, key, make()),
        };
        entry.written_ms = self.now;
        &mut entry.value
    }

    /// Returns the value that the key had.
    pub fn insert(&mut self, key: impl Values, value: V) -> Option<V> {
        let mut value = Some(value);
        let slot = self.get_or_insert_with(key, || value.take().expect("it is asked for once at most"));
        value.map(|value| std::mem::replace(slot, value))
    }

    /// Forgets a key, and returns its value.
    pub fn remove(&mut self, key: impl Values) -> Option<V> {
        let cutoff = self.cutoff;
        let (found, changed, bit) = self.find(&key)?;
        *changed |= bit;
        Some(found.remove().0).filter(|entry| entry.written_ms >= cutoff).map(|entry| entry.value)
    }

    /// The number of keys, some of which may have expired and not been removed yet.
    pub fn len(&self) -> usize {
        self.shards.iter().map(|shard| shard.entries().len()).sum()
    }

    /// Whether this task has no key.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// This task's keys and their values, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (Row<'_>, &V)> {
        let entries = self.shards.iter().flat_map(Shard::entries);
        entries.filter(|entry| entry.written_ms >= self.cutoff).map(|entry| (entry.key.row(), &entry.value))
    }

    /// Keeps the keys for which `keep` is true. The next checkpoint writes them all.
    pub fn retain(&mut self, mut keep: impl FnMut(Row<'_>, &mut V) -> bool) {
        for shard in self.shards.iter_mut().filter(|shard| !shard.entries().is_empty()) {
            shard.changed = u64::MAX;
            shard
                .entries_mut()
                .retain(|it| it.written_ms >= self.cutoff && keep(it.key.row(), &mut it.value));
        }
    }

    /// Forgets all this task's keys.
    pub fn clear(&mut self) {
        for shard in self.shards.iter_mut().filter(|shard| !shard.entries().is_empty()) {
            *shard = Shard { own: HashTable::new(), lent: None, changed: u64::MAX };
        }
    }

    /// A key's entry, with its shard's word of changed groups and its own bit in that.
    #[inline(always)]
    fn find(&mut self, key: &impl Values) -> Option<(Found<'_, V>, &mut u64, u64)> {
        let (group, hashed) = self.spread.locate(key, self.seed);
        let shard = self.shards.get_mut(group / GROUPS_IN_A_SHARD)?;
        shard.entries_mut();
        let found = shard.own.find_entry(hashed, is(key)).ok()?;
        Some((found, &mut shard.changed, bit(group)))
    }

    /// From a few of this task's shards, since reading them all would fill the nearest cache.
    pub(super) fn rough_len(&self) -> usize {
        let own =
            self.spread.groups.start / GROUPS_IN_A_SHARD..self.spread.groups.end.div_ceil(GROUPS_IN_A_SHARD);
        let step = own.len().div_ceil(8).max(1);
        let sampled = self.shards.get(own).unwrap_or_default().iter().step_by(step);
        step * sampled.map(|shard| shard.entries().len()).sum::<usize>()
    }

    /// Asks the cache for a key's entry, without waiting for it. Returns its hash, unless there is certainly none.
    #[inline(always)]
    pub(super) fn fetch(&self, key: impl Values) -> Option<u64> {
        let (group, hashed) = self.spread.locate(&key, self.seed);
        prefetch::for_reading(self.shards.get(group / GROUPS_IN_A_SHARD)?.entries().find(hashed, |_| true)?);
        Some(hashed)
    }

    #[cold]
    fn allocate(&mut self) {
        self.shards.resize_with(SHARDS, || Shard { own: HashTable::new(), lent: None, changed: 0 });
    }

    /// Adds an entry as it is, in the place of any with its key.
    pub(super) fn put(&mut self, entry: Entry<V>) {
        let group = self.spread.group(&entry.key.row());
        if self.shards.is_empty() {
            self.allocate();
        }
        let (shard, seed) = (&mut self.shards[group / GROUPS_IN_A_SHARD], self.seed);
        shard.changed |= bit(group);
        let rehash = |it: &Entry<V>| hash(seed, &it.key.row());
        shard.entries_mut().entry(rehash(&entry), |it| it.key == entry.key, rehash).insert(entry);
    }

    pub(super) fn take_entries(&mut self) -> impl Iterator<Item = Entry<V>> + use<V> {
        std::mem::take(&mut self.shards).into_iter().flat_map(|mut shard| std::mem::take(shard.entries_mut()))
    }
}

type Found<'a, V> = hashbrown::hash_table::OccupiedEntry<'a, Entry<V>>;

impl<T: StateValue> ListState<T> {
    /// Adds an item at the end of a key's list.
    pub fn push(&mut self, key: impl Values, item: T) {
        self.entry(key).push(item);
    }
}
