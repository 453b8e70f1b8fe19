//! Everything the leader knows and decides, with no I/O and no clock.
//!
//! A decision is a [`Change`] to the store. It takes effect when it has been stored and comes back
//! as [`Event::Stored`], so the next leader can carry on from the store alone.

mod admission;
mod checkpoints;
mod clearances;
mod commands;
mod dealings;
mod describe;
mod draining;
mod functions;
mod log_levels;
mod planning;
mod positions;
mod rebalance;
mod reconcile;
mod replace;
mod streams;
mod strikes;

pub use checkpoints::{DefaultStore, Starting};
pub use clearances::Grant;
pub use commands::{Command, Refusal};
pub use log_levels::SetLogLevels;
pub use rebalance::Rebalance;
pub use replace::Replace;

use pampero_store::{
    ArchiveRecord, Assignment, Change, Clearance, Phase, Slot, Stored, SupervisorRecord, topology_name,
};
use pampero_topology::UploadId;
use pampero_topology::status::{Fault, Progress, Stage, WorkerState};
use positions::Heard;
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::time::Duration;
use strikes::Strikes;

/// A new leader has heard from nobody yet, and after an outage of etcd the supervisors have to
/// register again. So for this long it takes no supervisor for lost.
const GRACE_MS: u64 = 10_000;
const FORGOTTEN_KEPT: usize = 64;

#[derive(Debug, Clone)]
pub enum Event {
    Stored(Change),
    /// The supervisors that hold a lease.
    Registered(BTreeMap<String, SupervisorRecord>),
    Reported {
        supervisor: String,
        workers: Vec<Report>,
    },
    Disconnected {
        supervisor: String,
    },
}

/// What a supervisor says of one worker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub topology_id: String,
    pub index: usize,
    pub epoch: u64,
    pub state: WorkerState,
    pub pid: Option<u32>,
    pub restarts: u32,
    /// How many of its processes in a row have died young.
    pub failures: u32,
    pub progress: Progress,
    /// The shares that `progress` covers, and their epochs.
    pub shares: BTreeMap<u32, u64>,
    pub fault: Option<Fault>,
    pub last_crash: Option<Fault>,
}

impl Report {
    fn fault(&self) -> Option<&Fault> {
        self.progress.fault.as_ref().or(self.fault.as_ref())
    }
}

/// A supervisor that is reporting.
struct Line {
    since_ms: u64,
    reports: Vec<Report>,
}

/// How a topology's workers are doing, all together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Health {
    /// That of the least advanced. One that has not reported on all its shares is opening.
    stage: Stage,
    /// Whether any says that it has drained.
    any_drained: bool,
    /// Whether any is dead, stuck, homeless or out of reach, so that a drain would wait in vain.
    broken: bool,
}

/// Its times are those of a clock that never steps.
pub struct Cluster {
    topologies: BTreeMap<String, Stored>,
    drained: BTreeSet<String>,
    archives: BTreeMap<String, ArchiveRecord>,
    clearances: BTreeMap<String, Clearance>,
    registered: BTreeMap<String, SupervisorRecord>,
    lines: BTreeMap<String, Line>,
    /// When each topology's phase began, if that was under this leader.
    phase_since_ms: BTreeMap<String, u64>,
    /// Positions that are newer than the stored ones, by topology id.
    heard: BTreeMap<String, Heard>,
    strikes: Strikes,
    /// The last few killed topologies, so that a kill can answer with their final figures.
    forgotten: VecDeque<Stored>,
    leading_since_ms: u64,
}

impl Cluster {
    pub fn new(now_ms: u64, topologies: BTreeMap<String, Stored>, drained: BTreeSet<String>) -> Self {
        Self {
            topologies,
            drained,
            archives: BTreeMap::new(),
            clearances: BTreeMap::new(),
            registered: BTreeMap::new(),
            lines: BTreeMap::new(),
            phase_since_ms: BTreeMap::new(),
            heard: BTreeMap::new(),
            strikes: Strikes::default(),
            forgotten: VecDeque::new(),
            leading_since_ms: now_ms,
        }
    }

    /// Adds the other records that the store had.
    pub fn with_sharing(
        self,
        archives: BTreeMap<String, ArchiveRecord>,
        clearances: BTreeMap<String, Clearance>,
    ) -> Self {
        Self { archives, clearances, ..self }
    }

    pub fn observe(&mut self, now_ms: u64, event: Event) {
        match event {
            Event::Stored(Change::Topology { name, stored }) => {
                self.stored(now_ms, name, stored.map(|it| *it))
            }
            Event::Stored(Change::Positions { topology_id, positions }) => {
                self.positions_stored(now_ms, &topology_id, positions)
            }
            Event::Stored(Change::Drained { supervisor, drained: true }) => self.drained.extend([supervisor]),
            Event::Stored(Change::Drained { supervisor, drained: false }) => {
                self.drained.retain(|id| *id != supervisor)
            }
            Event::Stored(Change::Archive { stream, record }) => set(&mut self.archives, stream, record),
            Event::Stored(Change::Clearance { user, clearance }) => {
                set(&mut self.clearances, user, clearance)
            }
            Event::Registered(supervisors) => self.registered = supervisors,
            Event::Reported { supervisor, workers } => {
                for report in &workers {
                    if let Some(slot) = self.current_slot(&supervisor, report) {
                        self.strikes.hear(now_ms, &slot, report);
                        self.hear_positions(report);
                    }
                }
                self.lines
                    .entry(supervisor)
                    .or_insert(Line { since_ms: now_ms, reports: Vec::new() })
                    .reports = workers;
            }
            Event::Disconnected { supervisor } => drop(self.lines.remove(&supervisor)),
        }
    }

    fn stored(&mut self, now_ms: u64, name: String, stored: Option<Stored>) {
        let before = self.topologies.remove(&name);
        let stays =
            |id: &str| stored.as_ref().is_some_and(|it| it.record.id == id && it.assignment.is_some());
        before
            .iter()
            .filter(|it| !stays(&it.record.id))
            .for_each(|it| drop(self.heard.remove(&it.record.id)));
        let Some(stored) = stored else {
            self.phase_since_ms.remove(&name);
            self.forgotten.truncate(FORGOTTEN_KEPT - 1);
            return before.into_iter().for_each(|before| self.forgotten.push_front(before));
        };
        if before.is_none_or(|before| before.record.phase != stored.record.phase) {
            self.phase_since_ms.insert(name.clone(), now_ms);
        }
        self.topologies.insert(name, stored);
    }

    /// Every change to a topology takes its newest positions along, so that a share never moves
    /// without them.
    fn change(&self, name: &str, mut stored: Stored) -> Change {
        if let Some(assignment) = &mut stored.assignment {
            (assignment.mode, assignment.reserve) = (stored.record.mode(), stored.record.reserve());
        }
        stored.positions = match stored.assignment {
            Some(_) => self.newest_positions(&stored),
            None => Default::default(),
        };
        Change::Topology { name: name.to_owned(), stored: Some(Box::new(stored)) }
    }

    pub fn uploads_in_use(&self) -> HashSet<UploadId> {
        self.assignments().flat_map(Assignment::uploads).cloned().collect()
    }

    fn assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.topologies.values().filter_map(|stored| stored.assignment.as_ref())
    }

    fn assignment(&self, topology_id: &str) -> Option<&Assignment> {
        self.topologies
            .get(topology_name(topology_id))?
            .assignment
            .as_ref()
            .filter(|it| it.topology_id == topology_id)
    }

    /// Whether a worker has been replaced, or its topology has ended.
    pub fn is_outdated(&self, topology_id: &str, index: usize, epoch: u64) -> bool {
        self.assignment(topology_id)
            .and_then(|it| it.shares.get(index))
            .is_none_or(|share| share.epoch > epoch)
    }

    /// The slot of the worker that a report is about, unless it has been placed anew.
    fn current_slot(&self, supervisor: &str, report: &Report) -> Option<Slot> {
        let share = self.assignment(&report.topology_id)?.shares.get(report.index)?;
        share.home.own().filter(|slot| share.epoch == report.epoch && slot.supervisor == supervisor).cloned()
    }

    /// The report of a worker's present placement.
    fn report_of(&self, assignment: &Assignment, worker: usize) -> Option<&Report> {
        let share = assignment.shares.get(worker)?;
        let is_it = |it: &&Report| {
            (&it.topology_id, it.index, it.epoch) == (&assignment.topology_id, worker, share.epoch)
        };
        self.lines.get(&share.home.own()?.supervisor)?.reports.iter().find(is_it)
    }

    fn health(&self, now_ms: u64, assignment: &Assignment) -> Health {
        let homeless = (0..assignment.shares.len()).any(|share| assignment.slot_of(share).is_none());
        let stage = if homeless { Stage::Opening } else { Stage::Finished };
        let mut health = Health { stage, any_drained: false, broken: homeless };
        for (worker, shares) in assignment.households() {
            let report = self.report_of(assignment, worker);
            let stage =
                report.filter(|it| it.shares == shares).map_or(Stage::Opening, |it| it.progress.stage);
            health.stage = health.stage.min(stage);
            health.any_drained |= stage == Stage::Drained;
            health.broken |= report.is_some_and(|report| report.fault().is_some())
                || assignment.slot_of(worker).is_some_and(|slot| {
                    !self.exists(now_ms, slot) || self.is_silent(now_ms, &slot.supervisor)
                });
        }
        health
    }

    /// The workers of a topology that any supervisor still has.
    fn lingering<'a>(&'a self, topology_id: &'a str) -> impl Iterator<Item = &'a Report> {
        self.lines
            .values()
            .flat_map(|line| &line.reports)
            .filter(move |report| report.topology_id == topology_id)
    }

    fn is_past_grace(&self, now_ms: u64) -> bool {
        now_ms >= self.leading_since_ms + GRACE_MS
    }

    fn has_heard_from_all(&self, now_ms: u64) -> bool {
        self.is_past_grace(now_ms)
            || self.registered.keys().all(|supervisor| self.lines.contains_key(supervisor))
    }

    fn is_silent(&self, now_ms: u64, supervisor: &str) -> bool {
        !self.lines.contains_key(supervisor) && self.is_past_grace(now_ms)
    }

    fn is_lost(&self, now_ms: u64, supervisor: &str) -> bool {
        !self.registered.contains_key(supervisor) && self.is_silent(now_ms, supervisor)
    }

    /// Whether the wait of a topology that is draining is over.
    fn has_waited(&self, now_ms: u64, name: &str, phase: &Phase) -> bool {
        let (Phase::Killed { wait_ms } | Phase::Rebalancing { wait_ms, .. }) = phase else { return false };
        self.time_in_phase(now_ms, name) >= Duration::from_millis(*wait_ms)
    }

    fn time_in_phase(&self, now_ms: u64, name: &str) -> Duration {
        Duration::from_millis(
            now_ms.saturating_sub(*self.phase_since_ms.get(name).unwrap_or(&self.leading_since_ms)),
        )
    }
}

fn set<T>(records: &mut BTreeMap<String, T>, name: String, record: Option<T>) {
    match record {
        Some(record) => records.insert(name, record),
        None => records.remove(&name),
    };
}
