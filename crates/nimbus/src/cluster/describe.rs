//! What clients are shown.

use super::{Cluster, GRACE_MS, Refusal, Report};
use pampero_store::{Assignment, Phase, Placed, Stored};
use pampero_topology::Mode;
use pampero_topology::status::{
    ComponentStatus, Fault, Stage, Status, SupervisorStatus, TopologyStatus, WorkerState, WorkerStatus,
    keep_newest,
};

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
            worker.state != WorkerState::Stopped && !self.reports.contains_key(&worker.supervisor)
        };
        ending.workers = killed.workers.iter().filter(unconfirmed).cloned().collect();
        Some(ending)
    }

    pub(super) fn status(&self, now_ms: u64, name: &str, stored: &Stored) -> TopologyStatus {
        let Stored { record, assignment } = stored;
        let mut status = TopologyStatus {
            name: name.to_owned(),
            id: record.id.clone(),
            status: Status::Killed,
            started: record.started,
            guarantee: record.guarantee,
            submitted_ms: record.submitted_ms,
            uptime_ms: now_ms.saturating_sub(record.submitted_ms),
            workers: Vec::new(),
            components: record.components.clone(),
            errors: Vec::new(),
        };
        if let Some(assignment) = assignment {
            let live = self.add_workers(now_ms, assignment, &mut status);
            if record.phase == Phase::Live {
                status.status = live;
            }
        }
        if let Phase::Finished { at_ms, workers, errors } = &record.phase {
            (status.status, status.workers, status.errors) =
                (Status::Finished, workers.clone(), errors.clone());
            status.uptime_ms = at_ms.saturating_sub(record.submitted_ms);
            for report in self.lingering(&record.id) {
                status
                    .workers
                    .get_mut(report.index)
                    .into_iter()
                    .for_each(|worker| worker.state = WorkerState::Stopping);
            }
        }
        status
    }

    /// Returns the status that the workers give a live topology.
    fn add_workers(&self, now_ms: u64, assignment: &Assignment, status: &mut TopologyStatus) -> Status {
        let mut opening = !status.started;
        for (index, (placed, report)) in
            assignment.workers.iter().zip(self.reports_of(assignment)).enumerate()
        {
            status.workers.push(self.worker(now_ms, index, placed, report));
            if let Some(Report { progress, .. }) = report {
                ComponentStatus::add(&mut status.components, progress);
                status.errors.extend_from_slice(&progress.errors);
                opening |= progress.stage == Stage::Opening;
            }
        }
        keep_newest(&mut status.errors);
        match assignment.mode {
            _ if status.workers.iter().any(|worker| worker.fault.is_some()) => Status::Failing,
            _ if opening => Status::Starting,
            Mode::Active => Status::Active,
            Mode::Inactive | Mode::Draining => Status::Inactive,
        }
    }

    fn worker(&self, now_ms: u64, index: usize, placed: &Placed, report: Option<&Report>) -> WorkerStatus {
        let Placed { supervisor, host, port, executors, .. } = placed.clone();
        let silent = !self.reports.contains_key(&supervisor) && now_ms >= self.leading_since_ms + GRACE_MS;
        let stranded = silent.then(|| {
            let message = match self.is_lost(now_ms, &supervisor) {
                true => "its supervisor is gone and no slot is free; start a supervisor",
                false => "its supervisor is not reporting, so its counts are missing; start it again",
            };
            Fault { message: message.to_owned(), invalid_input: false, log_tail: String::new() }
        });
        WorkerStatus {
            index: index as u32,
            supervisor,
            host,
            port,
            pid: report.and_then(|report| report.pid),
            state: report.map_or(WorkerState::Unknown, |report| report.state),
            restarts: report.map_or(0, |report| report.restarts),
            executors,
            fault: report.and_then(Report::fault).cloned().or(stranded),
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

    pub fn supervisors(&self) -> Vec<SupervisorStatus> {
        let blank = |(id, record): (&String, &pampero_store::SupervisorRecord)| SupervisorStatus {
            id: id.clone(),
            host: record.host.clone(),
            slots: record.slots.clone(),
            used_slots: Vec::new(),
            connected: self.reports.contains_key(id),
        };
        let mut supervisors: Vec<SupervisorStatus> = self.registered.iter().map(blank).collect();
        for placed in self.assignments().flat_map(|(_, assignment)| &assignment.workers) {
            if let Ok(at) = supervisors.binary_search_by(|supervisor| supervisor.id.cmp(&placed.supervisor)) {
                supervisors[at].used_slots.push(placed.port);
            }
        }
        supervisors
    }
}
