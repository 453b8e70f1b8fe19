//! Where a subscriber has got to, and so which of a block's tuples are new to it.
//!
//! A rollback voids a run's uncommitted blocks, and the next run uses their offsets again. So a subscriber
//! resumes from the last offset that it knows to be committed, and passes over what it has had of the same run.

use crate::journal::end_of;
use pampero_proto::v1::Block;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// What was published before this is not wanted.
    pub since_ms: i64,
    /// `None` until it has found the stream.
    pub place: Option<Place>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub lineage: u64,
    /// It has had all before this, for good.
    pub safe: u64,
    /// It has had that run's tuples up to `seen` too.
    run: u64,
    pub seen: u64,
}

impl Place {
    pub fn at(lineage: u64, offset: u64) -> Self {
        Self { lineage, safe: offset, run: 0, seen: offset }
    }

    /// The offset of the block's first new tuple, or its end.
    pub fn first_new(&self, block: &Block) -> u64 {
        let had = if block.run == self.run { self.seen } else { self.safe };
        had.clamp(block.first, end_of(block))
    }

    /// It has had a run's tuples up to `offset`, without a break since `safe`.
    pub fn reach(&mut self, run: u64, offset: u64, committed: u64) {
        self.seen = if run == self.run { self.seen.max(offset) } else { offset.max(self.safe) };
        self.run = run;
        self.settle(offset.min(committed));
    }

    pub fn settle(&mut self, offset: u64) {
        self.safe = self.safe.max(offset);
        self.seen = self.seen.max(self.safe);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    /// A publisher commits and rolls back at random, and a subscriber stops anywhere and resumes.
    #[test]
    fn every_committed_tuple_is_had_once_and_no_tuple_twice() {
        for seed in 0..500 {
            let (rng, mut blocks, mut run, mut committed) =
                (&mut fastrand::Rng::with_seed(seed), Vec::<Block>::new(), 1, 0);
            let (mut place, mut had) = (Place::at(1, 0), BTreeSet::new());
            for step in 0..=200 {
                let head = blocks.last().map_or(0, end_of);
                match if step == 200 { 9 } else { rng.u8(..10) } {
                    0 => (run, _) = (run + 1, blocks.retain(|it| it.first < committed)),
                    1..3 => committed = head,
                    3..7 => {
                        blocks.push(Block { run, first: head, tuples: rng.u32(1..5), ..Block::default() })
                    }
                    _ => {
                        let (from, mut wanted) =
                            (place.safe, if step == 200 { u32::MAX } else { rng.u32(..12) });
                        'read: for block in blocks.iter().filter(|it| end_of(it) > from) {
                            for offset in place.first_new(block)..end_of(block) {
                                let Some(left) = wanted.checked_sub(1) else { break 'read };
                                wanted = left;
                                assert!(had.insert((block.run, offset)), "seed {seed}");
                                place.reach(block.run, offset + 1, committed);
                            }
                            place.reach(block.run, end_of(block), committed);
                        }
                    }
                }
            }
            assert!(
                blocks.iter().all(|it| (it.first..end_of(it)).all(|offset| had.contains(&(it.run, offset)))),
                "seed {seed}"
            );
        }
    }
}
