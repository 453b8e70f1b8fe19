/// Hands out small numbers, going round in order. Trees that were launched together then lie
/// together, and the processor can fetch ahead; a stack of free slots soon gets shuffled.
#[derive(Default)]
pub struct Slots {
    /// A bit for each slot, set while it is free.
    free: Vec<u64>,
    /// The word of `free` that is being handed out.
    cursor: usize,
    claimed: usize,
}

const WORD: usize = u64::BITS as usize;

impl Slots {
    #[inline]
    pub fn claimed(&self) -> usize {
        self.claimed
    }

    /// A free slot below `limit`, which is a multiple of 64.
    #[inline]
    pub fn claim(&mut self, limit: usize) -> Option<usize> {
        if self.free.get(self.cursor).is_none_or(|&word| word == 0) {
            self.advance(limit)?;
        }
        let word = &mut self.free[self.cursor];
        let slot = self.cursor * WORD + word.trailing_zeros() as usize;
        *word &= *word - 1;
        self.claimed += 1;
        Some(slot)
    }

    /// Moves to a word with a free slot. An eighth are kept free, so that the search is short.
    fn advance(&mut self, limit: usize) -> Option<()> {
        let (words, slots) = (self.free.len(), self.free.len() * WORD);
        if self.claimed >= slots - slots / 8 && slots < limit {
            self.cursor = words;
            self.free.push(u64::MAX);
        } else {
            // Going round no more words than are needed now keeps a past burst out of the cache.
            let needed = (self.claimed + self.claimed / 4) / WORD + 1;
            let from = if self.cursor < needed { self.cursor } else { 0 };
            self.cursor = (from..words).chain(0..from).find(|&at| self.free[at] != 0)?;
        }
        Some(())
    }

    #[inline]
    pub fn release(&mut self, slot: usize) {
        self.free[slot / WORD] |= 1 << (slot % WORD);
        self.claimed -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_given_once_until_it_is_released_and_all_can_be_had() {
        let (mut slots, mut held, mut rng) = (Slots::default(), Vec::new(), fastrand::Rng::with_seed(1));
        for _ in 0..20_000 {
            if held.is_empty() || rng.u8(..100) < 55 {
                let slot = slots.claim(256);
                assert_eq!(slot.is_none(), held.len() == 256);
                assert!(slot.is_none_or(|slot| slot < 256 && !held.contains(&slot)));
                held.extend(slot);
            } else {
                slots.release(held.swap_remove(rng.usize(..held.len())));
            }
            assert_eq!(slots.claimed(), held.len());
        }
    }
}
