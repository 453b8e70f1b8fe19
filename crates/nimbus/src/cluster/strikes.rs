//! Remembers where workers have kept crashing. It is not stored: a new leader soon sees it again.

use super::Report;
use pampero_store::Slot;
use pampero_topology::status::{Fault, Stage, WorkerState};
use std::collections::{BTreeMap, BTreeSet};

const FAILURES_FOR_A_STRIKE: u32 = 5;
const REMEMBERED_MS: u64 = 600_000;
/// A topology that has failed on this many slots is itself to blame, and stops moving.
const MOST_STRIKES: usize = 3;

struct Strike {
    worker: usize,
    until_ms: u64,
    fault: Option<Fault>,
    /// Whether the worker has since run well elsewhere, which puts the blame on the host.
    confirmed: bool,
}

/// By topology id, supervisor and port.
#[derive(Default)]
pub struct Strikes(BTreeMap<(String, String, u16), Strike>);

fn keeps_crashing(report: &Report) -> bool {
    report.state == WorkerState::Waiting && report.failures >= FAILURES_FOR_A_STRIKE
}

impl Strikes {
    pub fn hear(&mut self, now_ms: u64, slot: &Slot, report: &Report) {
        self.0.retain(|_, strike| strike.until_ms > now_ms);
        let is_elsewhere =
            |(id, at, _): &(String, String, u16)| *id == report.topology_id && *at != slot.supervisor;
        for (_, strike) in
            self.0.iter_mut().filter(|(key, it)| is_elsewhere(key) && it.worker == report.index)
        {
            let is_well = report.progress.stage >= Stage::Running;
            strike.confirmed = !keeps_crashing(report) && (strike.confirmed || is_well);
        }
        if keeps_crashing(report) {
            let strike = Strike {
                worker: report.index,
                until_ms: now_ms + REMEMBERED_MS,
                fault: report.fault.clone(),
                confirmed: false,
            };
            self.0.insert((report.topology_id.clone(), slot.supervisor.clone(), slot.port), strike);
        }
    }

    /// The supervisors where a topology's workers have kept crashing.
    pub fn struck(&self, topology_id: &str) -> BTreeSet<String> {
        self.0
            .keys()
            .filter(|(id, ..)| id == topology_id)
            .map(|(_, supervisor, _)| supervisor.clone())
            .collect()
    }

    pub fn ports(&self, supervisor: &str) -> BTreeSet<u16> {
        self.0.keys().filter(|(_, at, _)| at == supervisor).map(|(.., port)| *port).collect()
    }

    /// Whether to try the worker in another slot.
    pub fn should_move(&self, report: &Report) -> bool {
        keeps_crashing(report)
            && self.0.keys().filter(|(id, ..)| *id == report.topology_id).count() < MOST_STRIKES
    }

    pub fn is_avoided(&self, supervisor: &str) -> bool {
        self.0.iter().any(|((_, at, _), strike)| at == supervisor && strike.confirmed)
    }

    /// Why a worker last kept crashing, and whether it has run well since.
    pub fn last(&self, topology_id: &str, worker: usize) -> Option<(&Fault, bool)> {
        let own = self.0.iter().filter(|((id, ..), strike)| id == topology_id && strike.worker == worker);
        let (_, strike) = own.max_by_key(|(_, strike)| strike.until_ms)?;
        Some((strike.fault.as_ref()?, strike.confirmed))
    }
}
