//! How far a task has read each of its partitions, and how far that has been acked.

use std::collections::BTreeSet;

/// A tuple's id is its partition's place in the ledger, and below that its offset.
const OFFSET_BITS: u32 = 48;
pub const MOST_PARTITIONS: usize = 1 << (u64::BITS - OFFSET_BITS);
const ABSENCES_OF_A_GONE_ONE: u8 = 5;

#[derive(Debug, Clone)]
pub struct Partition {
    pub topic: String,
    pub number: i32,
    /// The offset to read next.
    pub next: i64,
    /// The offset after its last message, when that was last seen.
    pub high: i64,
    /// Where to stop, if anywhere.
    pub end: Option<i64>,
    pub state: State,
    pub committed: Option<i64>,
    /// How many looks in a row have not found it in its topic.
    pub absences: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It is not yet known that `next` is still in the partition.
    Unchecked,
    Checked,
    Assigned,
    Ended,
}

impl Partition {
    pub fn new(topic: &str, number: i32, next: i64) -> Self {
        Self {
            topic: topic.to_owned(),
            number,
            next,
            high: next,
            end: None,
            state: State::Unchecked,
            committed: None,
            absences: 0,
        }
    }

    pub fn is_gone(&self) -> bool {
        self.absences >= ABSENCES_OF_A_GONE_ONE
    }
}

#[derive(Default)]
pub struct Ledger {
    pub partitions: Vec<Partition>,
    unacked: BTreeSet<u64>,
}

fn id(place: usize, offset: i64) -> u64 {
    (place as u64) << OFFSET_BITS | offset as u64 & (u64::MAX >> (u64::BITS - OFFSET_BITS))
}

impl Ledger {
    pub fn place(&self, topic: &str, number: i32) -> Option<usize> {
        self.partitions.iter().position(|it| it.number == number && it.topic == topic)
    }

    /// Returns the tuple's id.
    pub fn read(&mut self, place: usize, offset: i64) -> u64 {
        self.partitions[place].next = offset + 1;
        self.unacked.insert(id(place, offset));
        id(place, offset)
    }

    pub fn ack(&mut self, id: u64) {
        self.unacked.remove(&id);
    }

    /// The offset to commit: the lowest that is unacked, or else the next to read. Offsets have gaps, so
    /// none is waited for that has not been read.
    pub fn safe(&self, place: usize) -> i64 {
        let lowest = self.unacked.range(id(place, 0)..=id(place, -1)).next();
        lowest.map_or(self.partitions[place].next, |lowest| (lowest - id(place, 0)) as i64)
    }

    pub fn lag(&self) -> u64 {
        self.partitions.iter().map(|it| (it.high - it.next).max(0) as u64).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_never_passes_an_unacked_message_and_does_not_wait_for_a_gap() {
        let partitions = vec![Partition::new("t", 0, 5), Partition::new("t", 1, 0)];
        let mut ledger = Ledger { partitions, ..Ledger::default() };
        let ids = [(0, 5), (0, 9), (1, 0), (0, 10)].map(|(place, offset)| ledger.read(place, offset));
        let safe_after = |at: usize| {
            ledger.ack(ids[at]);
            (ledger.safe(0), ledger.safe(1))
        };
        assert_eq!([3, 0, 2, 1].map(safe_after), [(5, 0), (9, 0), (9, 1), (11, 1)]);
    }
}
