//! How often each value occurs, for distinct counts and the most frequent values.

use super::scalar::Scalar;
use pampero_topology::Value;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    counts: foldhash::HashMap<Scalar, i64>,
    /// Built when first asked for and kept up from then on, so that asking again scans nothing.
    #[serde(skip)]
    ranking: Option<BTreeSet<(Reverse<i64>, Scalar)>>,
}

impl Tally {
    pub fn change(&mut self, value: &Scalar, by: i64) {
        let before = match self.counts.entry(value.clone()) {
            Entry::Occupied(count) if count.get() + by == 0 => count.remove(),
            count => {
                let count = count.or_default();
                std::mem::replace(count, *count + by)
            }
        };
        if let Some(ranking) = &mut self.ranking {
            ranking.remove(&(Reverse(before), value.clone()));
            if before + by > 0 {
                ranking.insert((Reverse(before + by), value.clone()));
            }
        }
    }

    /// Adds `other` if `sign` is 1, and takes it away if -1.
    pub fn combine(&mut self, other: &Self, sign: i64) {
        other.counts.iter().for_each(|(value, count)| self.change(value, sign * count));
    }

    pub fn distinct(&self) -> usize {
        self.counts.len()
    }

    /// The most frequent first, and of equally frequent values the least.
    pub fn top(&mut self, most: usize) -> Value {
        let ranked = || self.counts.iter().map(|(value, &count)| (Reverse(count), value.clone())).collect();
        let entry = |(Reverse(count), value): &(Reverse<i64>, Scalar)| {
            Value::Map(vec![("value".to_owned(), value.into()), ("count".to_owned(), Value::Int(*count))])
        };
        Value::List(self.ranking.get_or_insert_with(ranked).iter().take(most).map(entry).collect())
    }
}
