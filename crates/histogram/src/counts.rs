use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// How many readings each cell has. An empty cell takes no room.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(BTreeMap<i64, u64>);

impl Counts {
    #[inline]
    pub fn add(&mut self, cell: i64, readings: u64) {
        if readings > 0 {
            let count = self.0.entry(cell).or_default();
            *count = count.saturating_add(readings);
        }
    }

    /// Takes away no more than the cell has.
    pub fn remove(&mut self, cell: i64, readings: u64) {
        match self.0.entry(cell) {
            Entry::Occupied(mut count) if *count.get() > readings => *count.get_mut() -= readings,
            Entry::Occupied(count) => _ = count.remove(),
            Entry::Vacant(_) => {}
        }
    }

    /// The cells that have any, in order, with their counts.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (i64, u64)> {
        self.0.iter().map(|(&cell, &count)| (cell, count))
    }

    /// The readings in those cells.
    pub fn within(&self, cells: impl std::ops::RangeBounds<i64>) -> u64 {
        self.0.range(cells).fold(0, |sum, (_, count)| count.saturating_add(sum))
    }
}

impl Extend<(i64, u64)> for Counts {
    fn extend<I: IntoIterator<Item = (i64, u64)>>(&mut self, counts: I) {
        counts.into_iter().for_each(|(cell, readings)| self.add(cell, readings));
    }
}

impl FromIterator<(i64, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (i64, u64)>>(counts: I) -> Self {
        let mut all = Self::default();
        all.extend(counts);
        all
    }
}
