//! How a file's lines are dealt among a spout's tasks.
//!
//! Line `n`, from 0, is in stripe `n % count`, and each stripe is a partition with a position. The
//! count is that of the tasks that first read the file, so that positions hold at any parallelism.

use super::bookmark::Bookmark;
use super::lines::Place;
use super::records::Records;
use pampero_runtime::Positions;
use pampero_topology::limits;
use std::collections::BTreeMap;
use std::fs::File;

pub struct Stripes {
    /// For each stripe of this task's, where it resumed.
    own: Vec<Option<Place>>,
    owned: usize,
}

impl Stripes {
    /// Also returns whether there were positions, in a file with other content.
    pub fn new(
        file: Option<&File>,
        saved: &BTreeMap<String, Bookmark>,
        task: usize,
        tasks: usize,
    ) -> (Self, bool) {
        let is_replaced = !saved.values().all(|bookmark| file.is_some_and(|file| bookmark.belongs_in(file)));
        let count = saved_count(saved).filter(|_| !is_replaced).unwrap_or(tasks);
        let resumed = |stripe| {
            saved.get(&name(stripe, count)).filter(|_| !is_replaced).map(|it| it.place).unwrap_or_default()
        };
        let own = Vec::from_iter((0..count).map(|stripe| (stripe % tasks == task).then(|| resumed(stripe))));
        (Self { owned: own.iter().flatten().count(), own }, is_replaced)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.owned == 0
    }

    /// Where to start reading.
    pub fn start(&self) -> Option<Place> {
        self.own.iter().flatten().copied().min_by_key(|place| place.offset)
    }

    /// The task's part of all the lines.
    pub fn share(&self) -> f64 {
        self.owned.max(1) as f64 / self.own.len() as f64
    }

    /// Whether the line with that number, from 1, is for this task to emit.
    #[inline]
    pub fn owes(&self, line: u64) -> bool {
        let stripe = if self.own.len() == 1 { 0 } else { (line - 1) % self.own.len() as u64 };
        self.own[stripe as usize].is_some_and(|resumed| line > resumed.lines)
    }

    pub fn save(
        &self,
        file: &File,
        records: &Records,
        positions: &mut Positions,
    ) -> pampero_runtime::Result<()> {
        let place = records.place();
        for (stripe, resumed) in self.own.iter().enumerate().filter_map(|(at, own)| Some((at, (*own)?))) {
            let furthest = if resumed.lines > place.lines { resumed } else { place };
            positions.set(name(stripe, self.own.len()), Bookmark::new(file, furthest, records.is_plain)?)?;
        }
        Ok(())
    }
}

/// The number of stripes, which ends the name of each.
pub fn saved_count<T>(saved: &BTreeMap<String, T>) -> Option<usize> {
    let count = saved.keys().next()?.rsplit_once('/')?.1.parse().ok();
    count.filter(|count| (1..=limits::TASKS as usize).contains(count))
}

fn name(stripe: usize, count: usize) -> String {
    format!("{stripe}/{count}")
}
