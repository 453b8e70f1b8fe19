//! Remembers where workers have kept crashing. It is not stored: a new leader soon sees it again.

use super::Report;
use pampero_topology::status::{Fault, Stage, WorkerState};
use std::collections::{BTreeMap, BTreeSet};

const FAILURES_FOR_A_STRIKE: u32 = 5;
const REMEMBERED_MS: u64 = 600_000;
/// A topology that has failed on this many supervisors is itself to blame, and stops moving.
const MOST_STRIKES: usize = 3;

struct Strike {
    worker: usize,
    until_ms: u64,
    fault: Option<Fault>,
    /// Whether the worker has since run well elsewhere, which puts the blame on the host.
    confirmed: bool,
}

/// By topology id and supervisor.
#[derive(Default)]
pub struct Strikes(BTreeMap<(String, String), Strike>);

fn keeps_crashing(report: &Report) -> bool {
    report.state == WorkerState::Waiting && report.failures >= FAILURES_FOR_A_STRIKE
}

impl Strikes {
    pub fn hear(&mut self, now_ms: u64, supervisor: &str, report: &Report) {
        self.0.retain(|_, strike| strike.until_ms > now_ms);
        let is_elsewhere = |(id, at): &(String, String)| *id == report.topology_id && at != supervisor;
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
            self.0.insert((report.topology_id.clone(), supervisor.to_owned()), strike);
        }
    }

    /// The supervisors where a topology's workers have kept crashing.
    pub fn struck(&self, topology_id: &str) -> BTreeSet<String> {
        self.0.keys().filter(|(id, _)| id == topology_id).map(|(_, supervisor)| supervisor.clone()).collect()
    }

    /// Whether to try the worker on another supervisor.
    pub fn should_move(&self, report: &Report) -> bool {
        keeps_crashing(report) && self.struck(&report.topology_id).len() < MOST_STRIKES
    }

    pub fn is_avoided(&self, supervisor: &str) -> bool {
        self.0.iter().any(|((_, at), strike)| at == supervisor && strike.confirmed)
    }

    /// Why a worker last kept crashing, and whether it has run well since.
    pub fn last(&self, topology_id: &str, worker: usize) -> Option<(&Fault, bool)> {
        let own = self.0.iter().filter(|((id, _), strike)| id == topology_id && strike.worker == worker);
        let (_, strike) = own.max_by_key(|(_, strike)| strike.until_ms)?;
        Some((strike.fault.as_ref()?, strike.confirmed))
    }
}
