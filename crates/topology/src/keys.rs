//! Where a key goes. Keyed state is stored by key group, so these functions never change.
//!
//! Each key field is hashed with XXH3-64, seeded with the hash of the fields before it (0 for the
//! first): a string as its UTF-8, anything else as its encoding, with the seed inverted. The top
//! 15 bits are the key group, and each task owns a contiguous range of groups.

use crate::limits::KEY_GROUPS;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[inline(always)]
pub(crate) fn hash_text(text: &str, seed: u64) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

#[inline(always)]
pub(crate) fn hash_encoded(encoded: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(encoded, !seed)
}

const GROUP_BITS: u32 = KEY_GROUPS.trailing_zeros();

#[inline(always)]
pub fn key_group(hash: u64) -> usize {
    (hash >> (u64::BITS - GROUP_BITS)) as usize
}

/// The index, among `tasks`, of the task that owns a key group.
#[inline(always)]
pub fn group_owner(group: usize, tasks: usize) -> usize {
    (group * tasks) >> GROUP_BITS
}

#[inline(always)]
pub fn key_owner(hash: u64, tasks: usize) -> usize {
    group_owner(key_group(hash), tasks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Values;

    fn group(key: &impl Values) -> usize {
        let hash = (0..key.arity()).fold(0, |seed, field| key.field_hash(field, seed));
        key_owner(hash, KEY_GROUPS as usize)
    }

    /// The figures come from the reference implementation of XXH3.
    #[test]
    fn key_groups_are_part_of_the_stored_format() {
        assert_eq!([group(&["the"]), group(&[42]), group(&("the", 42))], [25993, 19029, 25935]);
    }

    #[test]
    fn keys_spread_evenly() {
        let mut load = [0; 7];
        for key in 0..70_000 {
            load[key_owner(hash_text(&key.to_string(), 0), 7)] += 1;
        }
        assert!(load.iter().all(|keys| (9_600..10_400).contains(keys)), "{load:?}");
    }
}
