//! Gathers the spouts' positions from the reports, and stores them at a bounded rate.

use super::{Cluster, Report};
use pampero_store::{Change, Stored, topology_name};
use pampero_topology::status::{SavedPositions, position_bytes, positions_fit};

const INTERVAL_MS: u64 = 1_000;
/// A large record is stored less often, since etcd keeps every version until it is compacted.
const BYTES_A_MS: u64 = 16;

#[derive(Default)]
pub struct Heard {
    positions: SavedPositions,
    not_before_ms: u64,
}

impl Cluster {
    pub(super) fn hear_positions(&mut self, report: &Report) {
        let Some(assignment) =
            self.assignment(&report.topology_id).filter(|_| !report.progress.positions.is_empty())
        else {
            return;
        };
        // A guest that has moved on would bring its old positions back.
        let is_current = |(&index, &epoch): (&u32, &u64)| {
            assignment.shares.get(index as usize).is_some_and(|it| it.epoch == epoch)
        };
        let saved =
            || report.progress.positions.clone().into_iter().filter(|(_, position)| !position.is_empty());
        let heard = self.heard.get(&report.topology_id);
        let has_grown = |(task, position): (String, String)| {
            let last = heard.and_then(|heard| heard.positions.get(&task));
            last.is_none_or(|last| position_bytes(&task, &position) > position_bytes(&task, last))
        };
        // Each report is within the limit, but a worker could add new keys with each.
        let all_fit = || {
            let stored = self.topologies.get(topology_name(&report.topology_id));
            let mut all = stored.map(|it| self.newest_positions(it)).unwrap_or_default();
            all.extend(saved());
            positions_fit(&all)
        };
        if report.shares.iter().all(is_current) && (!saved().any(has_grown) || all_fit()) {
            self.heard.entry(report.topology_id.clone()).or_default().positions.extend(saved());
        }
    }

    pub(super) fn newest_positions(&self, stored: &Stored) -> SavedPositions {
        let mut positions = stored.positions.clone();
        positions.extend(
            self.heard.get(&stored.record.id).map(|heard| heard.positions.clone()).unwrap_or_default(),
        );
        positions
    }

    pub(super) fn positions_stored(&mut self, now_ms: u64, topology_id: &str, positions: SavedPositions) {
        self.put_positions_off(now_ms, topology_id);
        if let Some(stored) =
            self.topologies.get_mut(topology_name(topology_id)).filter(|it| it.record.id == topology_id)
        {
            stored.positions = positions;
        }
    }

    /// For after a write, whether it succeeded or not.
    pub fn put_positions_off(&mut self, now_ms: u64, topology_id: &str) {
        if let Some(heard) = self.heard.get_mut(topology_id) {
            let bytes: usize =
                heard.positions.iter().map(|(task, position)| task.len() + position.len()).sum();
            heard.not_before_ms = now_ms + INTERVAL_MS.max(bytes as u64 / BYTES_A_MS);
        }
    }

    /// The positions that have waited longest to be stored.
    pub fn positions_due(&self, now_ms: u64) -> Option<Change> {
        let due =
            self.heard.iter().filter(|(_, heard)| heard.not_before_ms <= now_ms).filter_map(|(id, heard)| {
                let stored = self.topologies.get(topology_name(id))?;
                let is_news = heard
                    .positions
                    .iter()
                    .any(|(task, position)| stored.positions.get(task) != Some(position));
                is_news.then_some((heard.not_before_ms, stored))
            });
        let (_, stored) = due.min_by_key(|(since, _)| *since)?;
        Some(Change::Positions {
            topology_id: stored.record.id.clone(),
            positions: self.newest_positions(stored),
        })
    }
}
