#![allow(unsafe_code)]

use crate::Context;
use crate::flow::kept::KeptRow;
use pampero_topology::{Grouping, Malformed, Row, Values, group_owner, key_group, limits};
use std::cell::RefCell;
use std::cmp::Ordering;
use std::num::NonZeroUsize;
use std::ops::Range;

const INLINE: usize = 22;

/// A key's values in their encoding. Most take no allocation.
#[derive(Clone)]
pub struct Key(Encoded);

#[derive(Clone)]
enum Encoded {
    Inline(u8, [u8; INLINE]),
    Boxed(Box<[u8]>),
}

impl Key {
    pub fn of(values: &impl Values) -> Self {
        thread_local!(static SCRATCH: RefCell<KeptRow> = RefCell::default());
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.set(values);
            let key = Self::copy(scratch.bytes());
            scratch.release();
            key
        })
    }

    pub fn of_row(values: &impl Values) -> Self {
        let mut bytes = Vec::with_capacity(values.row_len());
        values.append_to(&mut bytes, []);
        Self(Encoded::Boxed(bytes.into()))
    }

    pub fn stored(bytes: &[u8]) -> Result<Self, Malformed> {
        Row::check(bytes).map(|_| Self::copy(bytes))
    }

    fn copy(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE];
        let Some(front) = inline.get_mut(..bytes.len()) else { return Self(Encoded::Boxed(bytes.into())) };
        front.copy_from_slice(bytes);
        Self(Encoded::Inline(bytes.len() as u8, inline))
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Encoded::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Encoded::Boxed(bytes) => bytes,
        }
    }

    pub fn row(&self) -> Row<'_> {
        // SAFETY: a key holds what `Values` wrote, or bytes that were checked.
        unsafe { Row::from_trusted(self.bytes()) }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Key {}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes().cmp(other.bytes())
    }
}

/// Which group a key is in, and which groups are one task's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spread {
    /// How many of a key's first values decide its group, as they do in the fields grouping.
    values: NonZeroUsize,
    pub groups: Range<usize>,
}

impl Default for Spread {
    fn default() -> Self {
        Self { values: NonZeroUsize::MAX, groups: 0..limits::KEY_GROUPS as usize }
    }
}

impl Spread {
    pub fn of(context: &Context) -> Self {
        let (declared, index, tasks) = (context.declared(), context.task_index(), context.task_count());
        let values = NonZeroUsize::new(declared.key().len());
        let is_global =
            values.is_none() || declared.inputs.iter().any(|input| input.grouping == Grouping::Global);
        let all = Self::default();
        let first_of = |task: usize| (task * all.groups.end).div_ceil(tasks);
        let groups = match (is_global, index) {
            (true, 0) => all.groups.clone(),
            (true, _) => 0..0,
            (false, _) => first_of(index)..first_of(index + 1),
        };
        debug_assert!(is_global || groups.clone().all(|group| group_owner(group, tasks) == index));
        Self { values: values.unwrap_or(all.values), groups }
    }

    #[inline(always)]
    pub fn group(&self, key: &impl Values) -> usize {
        key_group((0..key.arity().min(self.values.get())).fold(0, |hash, field| key.field_hash(field, hash)))
    }

    /// A key's group, and the hash of all its values from that seed.
    #[inline(always)]
    pub fn locate(&self, key: &impl Values, seed: u64) -> (usize, u64) {
        let [mut deciding, mut whole] = [0, seed];
        for field in 0..key.arity() {
            let hashes = key.field_hashes(field, [deciding, whole]);
            (deciding, whole) = (if field < self.values.get() { hashes[0] } else { deciding }, hashes[1]);
        }
        (key_group(deciding), whole)
    }
}
