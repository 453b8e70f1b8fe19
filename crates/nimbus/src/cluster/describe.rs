//! What clients are shown.

use super::{Cluster, Refusal, Report};
use crate::scheduler::Vacancy;
use pampero_store::{Assignment, Phase, Slot, Stored, SupervisorRecord};

use pampero_topology::status::{
    ComponentStatus, Fault, Stage, Status, SupervisorStatus, TopologyStatus, WorkerState, WorkerStatus,
    keep_newest,
};
use std::collections::BTreeMap;

impl Cluster {
    pub fn describe(&self, now_ms: u64, name: &str) -> Result<TopologyStatus, Refusal> {
        Ok(self.status(now_ms, name, self.find(name)?))
    }

    /// How a killed submission ended, once it has. Its workers are those not known to have stopped.
    pub fn ending(&self, now_ms: u64, killed: &TopologyStatus) -> Option<TopologyStatus> {
        if self.topologies.get(&killed.name).is_some_and(|stored| stored.record.id == killed.id) {
            return None;
        }
        let last = self.forgotten.iter().find(|stored| stored.record.id == killed.id);
        let mut ending =
            last.map_or_else(|| killed.clone(), |stored| self.status(now_ms, &killed.name, stored));
        let unconfirmed = |worker: &&WorkerStatus| {
            worker.state != WorkerState::Stopped && !self.lines.contains_key(&worker.supervisor)
        };
        ending.workers = killed.workers.iter().filter(unconfirmed).cloned().collect();
        Some(ending)
    }

    pub(super) fn status(&self, now_ms: u64, name: &str, stored: &Stored) -> TopologyStatus {
        let Stored { record, assignment, .. } = stored;
        let mut status = TopologyStatus {
            name: name.to_owned(),
            id: record.id.clone(),
            owner: record.owner.clone(),
            status: Status::Killed,
            started: record.started,
            guarantee: record.guarantee,
            submitted_ms: record.submitted_ms,
            uptime_ms: now_ms.saturating_sub(record.submitted_ms),
            priority: record.priority,
            wanted_workers: record.workers.min(record.components.iter().map(|it| it.executors).sum()),
            workers: Vec::new(),
            components: record.components.clone(),
            errors: Vec::new(),
            checkpoints: assignment
                .as_ref()
                .and_then(|it| self.checkpoint_status(it))
                .or(record.checkpoints.as_ref())
                .cloned(),
        };
        if let Some(assignment) = assignment {
            self.add_workers(now_ms, assignment, &mut status);
            status.status = match record.phase {
                Phase::Killed { .. } => Status::Killed,
                Phase::Rebalancing { .. } => Status::Rebalancing,
                _ if (0..assignment.shares.len()).any(|share| assignment.slot_of(share).is_none()) => {
                    Status::Waiting
                }
                _ if status.workers.iter().any(|worker| worker.fault.is_some()) => Status::Failing,
                _ if !record.started || self.health(now_ms, assignment).stage == Stage::Opening => {
                    Status::Starting
                }
                _ if record.active => Status::Active,
                _ => Status::Inactive,
            };
        }
        if let Phase::Finished { at_ms, workers, errors } = &record.phase {
            (status.status, status.workers, status.errors) =
                (Status::Finished, workers.clone(), errors.clone());
            status.uptime_ms = at_ms.saturating_sub(record.submitted_ms);
            for report in self.lingering(&record.id) {
                let is_it = |worker: &&mut WorkerStatus| worker.index as usize == report.index;
                status
                    .workers
                    .iter_mut()
                    .filter(is_it)
                    .for_each(|worker| worker.state = WorkerState::Stopping);
            }
        }
        status
    }

    fn add_workers(&self, now_ms: u64, assignment: &Assignment, status: &mut TopologyStatus) {
        let households = assignment.households();
        for (index, _, slot) in assignment.workers() {
            let (report, mut worker) =
                (self.report_of(assignment, index), self.worker(now_ms, assignment, index, slot));
            let shares = households.get(&index).into_iter().flat_map(|shares| shares.keys());
            worker.executors.extend(shares.flat_map(|&share| &assignment.shares[share as usize].executors));
            worker.executors.sort_by_key(|executor| executor.first);
            status.workers.push(worker);
            if let Some(Report { progress, .. }) = report {
                ComponentStatus::add(&mut status.components, progress);
                status.errors.extend_from_slice(&progress.errors);
            }
        }
        keep_newest(&mut status.errors);
    }

    fn worker(&self, now_ms: u64, assignment: &Assignment, index: usize, slot: &Slot) -> WorkerStatus {
        let (Slot { supervisor, host, port }, report) = (slot.clone(), self.report_of(assignment, index));
        let silence = "its supervisor is not reporting, so its counts are missing; start it again";
        let silence = self.is_silent(now_ms, &supervisor).then(|| Fault::new(silence));
        // A worker that was moved for crashing counts as failing until it has run.
        let strike = self.strikes.last(&assignment.topology_id, index);
        let is_opening = report.is_none_or(|report| report.progress.stage == Stage::Opening);
        let unproven = strike.filter(|(_, ran_well)| !ran_well && is_opening).map(|(fault, _)| fault);
        WorkerStatus {
            index: index as u32,
            supervisor,
            host,
            port,
            pid: report.and_then(|report| report.pid),
            state: report.map_or(WorkerState::Unknown, |report| report.state),
            restarts: report.map_or(0, |report| report.restarts),
            executors: Vec::new(),
            fault: report.and_then(Report::fault).cloned().or(silence).or(unproven.cloned()),
            last_crash: report
                .and_then(|it| it.last_crash.as_ref())
                .or(strike.map(|(fault, _)| fault))
                .cloned(),
        }
    }

    pub fn list(&self, now_ms: u64) -> Vec<TopologyStatus> {
        let brief = |mut status: TopologyStatus| {
            status.errors.clear();
            status.workers.iter_mut().for_each(|worker| worker.executors = Vec::new());
            status
        };
        self.topologies.keys().filter_map(|name| self.describe(now_ms, name).ok()).map(brief).collect()
    }

    /// That of a worker which is where it should be.
    pub fn assignment_of(&self, topology_id: &str, worker: usize, epoch: u64) -> Option<&Assignment> {
        self.assignment(topology_id).filter(|_| !self.is_outdated(topology_id, worker, epoch))
    }

    pub fn registered(&self) -> &BTreeMap<String, SupervisorRecord> {
        &self.registered
    }

    pub fn supervisors(&self, now_ms: u64) -> Vec<SupervisorStatus> {
        let status = |(vacancy, record): (Vacancy, &SupervisorRecord)| SupervisorStatus {
            slots: record.slots.clone(),
            used_slots: Vec::new(),
            connected: self.lines.contains_key(&vacancy.supervisor),
            drained: self.drained.contains(&vacancy.supervisor),
            avoided: vacancy.avoided,
            capacity: vacancy.capacity,
            reserved: vacancy.reserved,
            uptime_ms: now_ms.saturating_sub(record.started_ms),
            id: vacancy.supervisor,
            host: vacancy.host,
        };
        let vacancies = self.vacancies(now_ms, self.assignments()).into_iter();
        let mut supervisors = Vec::from_iter(vacancies.zip(self.registered.values()).map(status));
        for (_, _, placed) in self.assignments().flat_map(Assignment::workers) {
            if let Ok(at) = supervisors.binary_search_by(|supervisor| supervisor.id.cmp(&placed.supervisor)) {
                supervisors[at].used_slots.push(placed.port);
            }
        }
        supervisors
    }
}
