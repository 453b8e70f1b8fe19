//! Asks the cache for the entries that a batch will need.

use super::StateValue;
use super::keyed::{Entry, KeyedState};
use crate::flow::batch::Records;

/// A smaller state mostly stays in a core's cache, and finding each key twice costs more than it saves.
const LEAST_BYTES: usize = 1 << 20;
/// It goes on only if seven in eight of so many keys are there, and differ. Keys that repeat are in the cache.
const SAMPLE: usize = 128;

/// The keys are in those fields of that stream's tuples. False if it would not pay.
pub fn entries<V: StateValue>(
    state: &KeyedState<V>,
    tuples: Records<'_>,
    stream: usize,
    key: &[usize],
) -> bool {
    if state.rough_len() * size_of::<Entry<V>>() < LEAST_BYTES {
        return false;
    }
    let (mut values, mut seen, mut sampled, mut wasted) = (Vec::new(), [0_u64; 64], 0, 0);
    for tuple in tuples.take_while(|it| it.stream == stream).map(|it| it.values) {
        let hash = match key {
            [only] => tuple.get(*only).and_then(|value| state.fetch([value])),
            several => {
                values.clear();
                values.extend(several.iter().filter_map(|&field| tuple.get(field)));
                state.fetch(&values)
            }
        };
        if sampled < SAMPLE {
            let is_new = hash.is_some_and(|hash| {
                let word = &mut seen[hash as usize / 64 % 64];
                std::mem::replace(word, *word | 1 << (hash % 64)) != *word
            });
            (sampled, wasted) = (sampled + 1, wasted + usize::from(!is_new));
            if wasted > SAMPLE / 8 {
                return false;
            }
        }
    }
    wasted <= sampled.div_ceil(8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::tuple::sealed::AnyParents;
    use crate::flow::batch::OpenBatch;

    fn pays(state: &KeyedState<u64>, key: &[usize], number: impl Fn(u64) -> u64) -> bool {
        let (mut batch, mut edges) = (OpenBatch::new(Vec::new(), 1), fastrand::Rng::with_seed(1));
        (0..500).for_each(|n| batch.push(0, AnyParents::Several(&|_| ()), &mut edges, &("a", number(n))));
        entries(state, batch.close().records(), 0, key)
    }

    #[test]
    fn it_pays_only_for_keys_that_are_many_present_and_varied() {
        let [mut small, mut large, mut pairs] = [(); 3].map(|()| KeyedState::new());
        (0..1000).for_each(|n| _ = small.insert([n], 0));
        (0..40_000).for_each(|n| _ = (large.insert([n], 0), pairs.insert((n, "a"), 0)));
        assert!(pays(&large, &[1], |n| n) && pays(&pairs, &[1, 0], |n| n));
        assert!(!pays(&small, &[1], |n| n) && !pays(&pairs, &[1], |n| n));
        assert!(!pays(&large, &[1], |n| n + 40_000));
        assert!(!pays(&large, &[1], |n| if n % 4 == 0 { 0 } else { n }));
    }
}
