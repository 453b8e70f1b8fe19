//! Everything the leader knows and decides, with no I/O and no clock.
//!
//! A decision is a [`Change`] to one topology's records. It takes effect when it has been stored
//! and comes back as [`Event::Stored`], so the next leader can carry on from the store alone.

mod commands;
mod describe;
mod reconcile;
#[cfg(test)]
mod tests;

pub use commands::{Command, Refusal, topology_id};

use crate::scheduler::Vacancies;
use pampero_store::{Assignment, Stored, SupervisorRecord};
use pampero_topology::UploadId;
use pampero_topology::status::{Fault, Progress, WorkerState};
use std::collections::{BTreeMap, HashSet, VecDeque};

/// A new leader has heard from nobody yet, so for this long it takes no supervisor for lost.
const GRACE_MS: u64 = 5_000;
const FORGOTTEN_KEPT: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub name: String,
    /// `None` forgets the topology.
    pub stored: Option<Stored>,
}

#[derive(Debug, Clone)]
pub enum Event {
    Stored(Box<Change>),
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
    pub progress: Progress,
    pub fault: Option<Fault>,
}

impl Report {
    fn fault(&self) -> Option<&Fault> {
        self.progress.fault.as_ref().or(self.fault.as_ref())
    }
}

pub struct Cluster {
    topologies: BTreeMap<String, Stored>,
    registered: BTreeMap<String, SupervisorRecord>,
    /// The latest from each supervisor that is connected.
    reports: BTreeMap<String, Vec<Report>>,
    /// The last few killed topologies, so that a kill can answer with their final figures.
    forgotten: VecDeque<Stored>,
    leading_since_ms: u64,
}

impl Cluster {
    pub fn new(now_ms: u64, topologies: BTreeMap<String, Stored>) -> Self {
        Self {
            topologies,
            registered: BTreeMap::new(),
            reports: BTreeMap::new(),
            forgotten: VecDeque::new(),
            leading_since_ms: now_ms,
        }
    }

    pub fn observe(&mut self, event: Event) {
        match event {
            Event::Stored(change) => match *change {
                Change { name, stored: Some(stored) } => drop(self.topologies.insert(name, stored)),
                Change { name, stored: None } => {
                    self.forgotten.truncate(FORGOTTEN_KEPT - 1);
                    self.topologies
                        .remove(&name)
                        .into_iter()
                        .for_each(|stored| self.forgotten.push_front(stored));
                }
            },
            Event::Registered(supervisors) => self.registered = supervisors,
            Event::Reported { supervisor, workers } => drop(self.reports.insert(supervisor, workers)),
            Event::Disconnected { supervisor } => drop(self.reports.remove(&supervisor)),
        }
    }

    pub fn uploads_in_use(&self) -> HashSet<UploadId> {
        self.assignments().flat_map(|(_, assignment)| assignment.uploads().cloned()).collect()
    }

    fn assignments(&self) -> impl Iterator<Item = (&String, &Assignment)> {
        self.topologies.iter().filter_map(|(name, stored)| Some((name, stored.assignment.as_ref()?)))
    }

    /// For each of an assignment's workers, the report of its present placement.
    fn reports_of<'a>(&'a self, assignment: &'a Assignment) -> impl Iterator<Item = Option<&'a Report>> {
        assignment.workers.iter().enumerate().map(|(index, placed)| {
            let is_it = |it: &&Report| {
                (&it.topology_id, it.index, it.epoch) == (&assignment.topology_id, index, placed.epoch)
            };
            self.reports.get(&placed.supervisor)?.iter().find(is_it)
        })
    }

    /// The workers of a topology that any supervisor still has.
    fn lingering<'a>(&'a self, topology_id: &'a str) -> impl Iterator<Item = &'a Report> {
        self.reports.values().flatten().filter(move |report| report.topology_id == topology_id)
    }

    fn is_lost(&self, now_ms: u64, supervisor: &str) -> bool {
        !self.registered.contains_key(supervisor)
            && !self.reports.contains_key(supervisor)
            && now_ms >= self.leading_since_ms + GRACE_MS
    }

    /// The free slots of the connected supervisors, counting those of `replacing` as free.
    /// A port is one slot even if two supervisors on a host both offer it.
    fn vacancies(&self, replacing: Option<&str>) -> Vec<Vacancies> {
        let others = self.assignments().filter(|(name, _)| Some(name.as_str()) != replacing);
        let mut taken: HashSet<(&str, u16)> = others
            .flat_map(|(_, assignment)| &assignment.workers)
            .map(|placed| (placed.host.as_str(), placed.port))
            .collect();
        let mut vacancies = Vec::new();
        for (id, record) in self.registered.iter().filter(|(id, _)| self.reports.contains_key(*id)) {
            let ports =
                record.slots.iter().copied().filter(|&port| taken.insert((&record.host, port))).collect();
            vacancies.push(Vacancies { supervisor: id.clone(), host: record.host.clone(), ports });
        }
        vacancies
    }
}
