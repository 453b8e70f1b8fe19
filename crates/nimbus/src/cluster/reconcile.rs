//! What the leader does unasked.

use super::{Change, Cluster, GRACE_MS, Report};
use crate::scheduler::{self, Slot};
use pampero_store::{Assignment, Phase, Placed, Stored, TopologyRecord};
use pampero_topology::status::{Stage, WorkerState, WorkerStatus};

/// The oldest finished topologies beyond these are forgotten.
const FINISHED_KEPT: usize = 100;

impl Cluster {
    /// The next change that is due, and why. Store it before asking again.
    pub fn reconcile(&self, now_ms: u64) -> Option<(Change, &'static str)> {
        let step = |(name, stored): (&String, &Stored)| {
            let (stored, why) = match (&stored.record.phase, &stored.assignment) {
                (Phase::Live, Some(assignment)) => {
                    self.advance(now_ms, name, stored, assignment).map(|(next, why)| (Some(next), why))?
                }
                (Phase::Killed { drain_until_ms }, Some(assignment))
                    if now_ms >= *drain_until_ms || self.is_drained(stored, assignment) =>
                {
                    let components = self.status(now_ms, name, stored).components;
                    (
                        Some(Stored {
                            record: TopologyRecord { components, ..stored.record.clone() },
                            assignment: None,
                        }),
                        "stopping its workers",
                    )
                }
                (Phase::Killed { .. }, None) if self.has_stopped(now_ms, stored) => (None, "killed"),
                _ => return None,
            };
            Some((Change { name: name.clone(), stored }, why))
        };
        self.topologies.iter().find_map(step).or_else(|| self.forget_oldest())
    }

    fn all_reached(&self, assignment: &Assignment, stage: Stage) -> bool {
        self.reports_of(assignment).all(|report| report.is_some_and(|report| report.progress.stage >= stage))
    }

    /// A topology that never started has nothing to wait for, and one with a fault would wait in vain.
    fn is_drained(&self, stored: &Stored, assignment: &Assignment) -> bool {
        let stuck = self.reports_of(assignment).flatten().any(|report| report.fault().is_some());
        let opening =
            |report: Option<&Report>| report.is_none_or(|report| report.progress.stage == Stage::Opening);
        stuck
            || (!stored.record.started && self.reports_of(assignment).all(opening))
            || self.all_reached(assignment, Stage::Drained)
    }

    /// A new leader first waits for the supervisors to say what they still run.
    fn has_stopped(&self, now_ms: u64, stored: &Stored) -> bool {
        let heard_from_all = self.registered.keys().all(|supervisor| self.reports.contains_key(supervisor));
        (heard_from_all || now_ms >= self.leading_since_ms + GRACE_MS)
            && self.lingering(&stored.record.id).next().is_none()
    }

    fn advance(
        &self,
        now_ms: u64,
        name: &str,
        stored: &Stored,
        assignment: &Assignment,
    ) -> Option<(Stored, &'static str)> {
        if self.all_reached(assignment, Stage::Finished) {
            let last = self.status(now_ms, name, stored);
            let stopped = |worker| WorkerStatus { state: WorkerState::Stopped, ..worker };
            let phase = Phase::Finished {
                at_ms: now_ms,
                workers: last.workers.into_iter().map(stopped).collect(),
                errors: last.errors,
            };
            let mut record = stored.record.clone();
            (record.started, record.components, record.phase) = (true, last.components, phase);
            return Some((Stored { record, assignment: None }, "finished"));
        }
        let faultless = || self.reports_of(assignment).flatten().all(|report| report.fault().is_none());
        if !stored.record.started && self.all_reached(assignment, Stage::Running) && faultless() {
            let mut started = stored.clone();
            started.record.started = true;
            return Some((started, "started"));
        }
        let assignment = Some(self.move_from_lost_hosts(now_ms, assignment)?);
        Some((Stored { record: stored.record.clone(), assignment }, "moving workers off a lost host"))
    }

    /// Gives each worker of a lost supervisor a free slot and a new epoch. Nothing else moves.
    fn move_from_lost_hosts(&self, now_ms: u64, assignment: &Assignment) -> Option<Assignment> {
        let is_lost = |placed: &Placed| self.is_lost(now_ms, &placed.supervisor);
        let lost = Some(assignment.workers.iter().filter(|placed| is_lost(placed)).count())
            .filter(|&lost| lost > 0)?;
        let slot = |placed: &Placed| Slot {
            supervisor: placed.supervisor.clone(),
            host: placed.host.clone(),
            port: placed.port,
        };
        let held: Vec<Slot> = assignment.workers.iter().filter(|placed| !is_lost(placed)).map(slot).collect();
        let slots =
            Some(scheduler::choose(self.vacancies(None), &held, lost)).filter(|slots| !slots.is_empty())?;
        let mut moved = assignment.clone();
        for (placed, Slot { supervisor, host, port }) in
            moved.workers.iter_mut().filter(|placed| is_lost(placed)).zip(slots)
        {
            (placed.supervisor, placed.host, placed.port, placed.epoch) =
                (supervisor, host, port, placed.epoch + 1);
        }
        Some(moved)
    }

    fn forget_oldest(&self) -> Option<(Change, &'static str)> {
        let finished = || {
            self.topologies.iter().filter_map(|(name, stored)| match stored.record.phase {
                Phase::Finished { at_ms, .. } => Some((at_ms, name)),
                _ => None,
            })
        };
        let (_, name) = finished().min().filter(|_| finished().count() > FINISHED_KEPT)?;
        Some((Change { name: name.clone(), stored: None }, "forgetting it, as the oldest finished topology"))
    }
}
