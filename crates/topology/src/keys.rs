//! Where a key goes. Keyed state is stored by key group, so these functions never change.
//!
//! Each key field is hashed, seeded with the hash of the fields before it (0 for the first): a string
//! as its UTF-8, anything else as its encoding, with the seed inverted. The top 15 bits are the key
//! group, and each task owns a contiguous range of groups.

use crate::limits::KEY_GROUPS;
use crate::short;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Up to 16 bytes take two multiplications, after Wang Yi's wyhash. XXH3-64 takes the rest: it has three
/// ways for short input, and the choice among them is mispredicted.
#[inline(always)]
fn hash<const N: usize>(bytes: &[u8], mut seeds: [u64; N]) -> [u64; N] {
    const MIX: [u64; 2] = [0x2d35_8dcc_aa6c_78a5, 0x8bb8_4b93_962e_acc9];
    let multiply = |one: u64, other: u64| {
        let product = u128::from(one) * u128::from(other);
        (product as u64, (product >> 64) as u64)
    };
    let Some((front, back)) = short::words(bytes) else { return seeds.map(|seed| hash_long(bytes, seed)) };
    for seed in &mut seeds {
        let (low, high) = multiply(front ^ *seed ^ MIX[0], back ^ seed.rotate_left(23) ^ MIX[1]);
        let (low, high) = multiply(low ^ bytes.len() as u64 ^ MIX[0], high ^ MIX[1]);
        *seed = low ^ high;
    }
    seeds
}

#[inline(never)]
fn hash_long(bytes: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(bytes, seed)
}

#[inline(always)]
pub(crate) fn hash_text<const N: usize>(text: &str, seeds: [u64; N]) -> [u64; N] {
    hash(text.as_bytes(), seeds)
}

#[inline(always)]
pub(crate) fn hash_encoded<const N: usize>(encoded: &[u8], seeds: [u64; N]) -> [u64; N] {
    hash(encoded, seeds.map(|seed| !seed))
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

    #[test]
    fn key_groups_are_part_of_the_stored_format() {
        assert_eq!(
            [group(&["the"]), group(&[42]), group(&("pampero", 42)), group(&["a cold wind from the south"])],
            [18351, 32695, 19657, 13259]
        );
    }

    #[test]
    fn keys_spread_evenly() {
        let kinds: [fn(i64) -> usize; 6] = [
            |key| group(&[key.to_string()]),
            |key| group(&[format!("device-{key:09}")]),
            |key| group(&[key]),
            |key| group(&[key << 40]),
            |key| group(&[key as f64]),
            |key| group(&(key / 256, key % 256)),
        ];
        for (nth, group_of) in kinds.into_iter().enumerate() {
            let mut load = [0.0f64; 512];
            (0..512 * 100).for_each(|key| load[group_owner(group_of(key), 512)] += 1.0);
            // For random keys this is 511, give or take 32.
            let chi_squared: f64 = load.iter().map(|keys| (keys - 100.0).powi(2) / 100.0).sum();
            assert!(chi_squared < 640.0, "kind {nth}: {chi_squared}");
        }
    }
}
