use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::Xxh3;

pub const FREE: u16 = 100;
pub const CLOSED: u16 = u16::MAX;

/// How long each section takes, as a percentage of its free time.
///
/// It holds the sections at which the percentage changes, so that rain on a whole region is one entry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slowdowns(Vec<(u32, u16)>);

impl Slowdowns {
    pub fn new(percents: &std::collections::BTreeMap<u32, u16>) -> Self {
        let mut slowdowns = Self::default();
        for (&section, &percent) in percents {
            slowdowns.push(section, percent);
            if let Some(next) = section.checked_add(1).filter(|next| !percents.contains_key(next)) {
                slowdowns.push(next, FREE);
            }
        }
        slowdowns
    }

    pub fn of(&self, section: u32) -> u16 {
        let after = self.0.partition_point(|&(first, _)| first <= section);
        after.checked_sub(1).map_or(FREE, |run| self.0[run].1)
    }

    /// The sections that are not free.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u16)> {
        let runs = self.0.windows(2).filter(|pair| pair[0].1 != FREE);
        runs.flat_map(|pair| (pair[0].0..pair[1].0).map(|section| (section, pair[0].1)))
    }

    /// The same for these sections, which are in order, and anything for the others.
    pub(crate) fn within(&self, sections: &[u32]) -> Self {
        let mut slowdowns = Self::default();
        sections.iter().for_each(|&section| slowdowns.push(section, self.of(section)));
        slowdowns
    }

    pub(crate) fn version(&self) -> u64 {
        let mut hasher = Xxh3::new();
        self.0.hash(&mut hasher);
        hasher.finish()
    }

    fn push(&mut self, section: u32, percent: u16) {
        if self.0.last().map_or(FREE, |&(_, last)| last) != percent {
            self.0.push((section, percent));
        }
    }
}
