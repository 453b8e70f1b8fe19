//! What the leader does unasked.

use super::log_levels::without_lapsed_levels;
use super::planning::{Supposing, rehome};
use super::replace::{is_on_trial, swap_in};
use super::{Cluster, Health};
use crate::scheduler::Plan;
use pampero_store::{Assignment, Change, Phase, Stored};
use pampero_topology::status::{Stage, WorkerState, WorkerStatus};

/// The oldest finished topologies beyond these are forgotten.
const FINISHED_KEPT: usize = 100;
/// The longest that a move which nobody asked for keeps the spouts waiting.
const MOST_MOVE_WAIT_MS: u64 = 10_000;

type Step = Option<(Stored, &'static str)>;

impl Cluster {
    /// The next change that is due, and why. Store it before asking again.
    pub fn reconcile(&self, now_ms: u64) -> Option<(Change, &'static str)> {
        if let Some(change) = self.archive_due() {
            return Some((change, "noting an archive"));
        }
        let plans = self.has_heard_from_all(now_ms).then(|| self.plans(now_ms, Supposing::default()));
        let step = |(name, stored): (&String, &Stored)| {
            let Some(assignment) = &stored.assignment else {
                let is_over =
                    matches!(stored.record.phase, Phase::Killed { .. }) && self.has_stopped(now_ms, stored);
                return is_over.then(|| (Change::Topology { name: name.clone(), stored: None }, "killed"));
            };
            let health = self.health(now_ms, assignment);
            let (stored, why) = match stored.record.phase {
                Phase::Killed { .. } => self.stop_if_drained(now_ms, name, stored, assignment, health),
                _ if health.stage == Stage::Finished => {
                    Some((self.finished(now_ms, name, stored), "finished"))
                }
                Phase::Rebalancing { .. } => self.judge_trial(now_ms, name, stored, health).or_else(|| {
                    self.move_if_drained(now_ms, name, stored, health, plans.as_ref()?.get(name.as_str()))
                }),
                _ => started(stored, health)
                    .or_else(|| Some((self.note_savepoint(stored)?, "a savepoint has been dealt with")))
                    .or_else(|| begin_move(stored, health, plans.as_ref()?.get(name.as_str())?)),
            }
            .or_else(|| Some((without_lapsed_levels(now_ms, stored)?, "a log level has lapsed")))?;
            Some((self.change(name, stored), why))
        };
        let positions = || Some((self.positions_due(now_ms)?, "saving positions"));
        self.topologies.iter().find_map(step).or_else(|| self.forget_oldest()).or_else(positions)
    }

    fn is_drained(&self, now_ms: u64, name: &str, stored: &Stored, health: Health) -> bool {
        health.broken || health.stage >= Stage::Drained || self.has_waited(now_ms, name, &stored.record.phase)
    }

    fn stop_if_drained(
        &self,
        now_ms: u64,
        name: &str,
        stored: &Stored,
        assignment: &Assignment,
        health: Health,
    ) -> Step {
        let is_opening = |(worker, _, _)| {
            self.report_of(assignment, worker).is_none_or(|it| it.progress.stage == Stage::Opening)
        };
        let never_ran =
            !stored.record.started && self.has_heard_from_all(now_ms) && assignment.workers().all(is_opening);
        (never_ran || is_on_trial(stored) || self.is_drained(now_ms, name, stored, health)).then(|| {
            let mut stopping = Stored { assignment: None, ..stored.clone() };
            let last = self.status(now_ms, name, stored);
            (stopping.record.components, stopping.record.checkpoints) = (last.components, last.checkpoints);
            (stopping, "stopping its workers")
        })
    }

    /// A new leader first waits for the supervisors to say what they still run.
    fn has_stopped(&self, now_ms: u64, stored: &Stored) -> bool {
        self.has_heard_from_all(now_ms) && self.lingering(&stored.record.id).next().is_none()
    }

    fn finished(&self, now_ms: u64, name: &str, stored: &Stored) -> Stored {
        let last = self.status(now_ms, name, stored);
        let workers =
            last.workers.into_iter().map(|worker| WorkerStatus { state: WorkerState::Stopped, ..worker });
        let phase = Phase::Finished { at_ms: now_ms, workers: workers.collect(), errors: last.errors };
        let mut finished = Stored { assignment: None, ..stored.clone() };
        (finished.record.started, finished.record.components, finished.record.phase) =
            (true, last.components, phase);
        finished.record.checkpoints = last.checkpoints;
        finished
    }

    fn move_if_drained(
        &self,
        now_ms: u64,
        name: &str,
        stored: &Stored,
        health: Health,
        plan: Option<&Plan>,
    ) -> Step {
        let mut next = stored.clone();
        let Phase::Rebalancing { asked, resize, .. } = &mut next.record.phase else { return None };
        let Some(plan) = plan else {
            // Trees would fail if spouts ran before every link to a share's old home had closed.
            let has_joined = health.stage >= Stage::Running || self.is_drained(now_ms, name, stored, health);
            next.record.phase = Phase::Live;
            return (has_joined && !is_on_trial(stored)).then_some((next, "resuming"));
        };
        *asked = false;
        let mut resize = resize.take();
        if plan.waits || !self.is_drained(now_ms, name, stored, health) {
            return None;
        }
        next.record.left_pending =
            self.status(now_ms, name, stored).components.iter().map(|it| it.figures.pending).sum();
        if let Some(edition) = resize.as_mut().and_then(|resize| resize.edition.take()) {
            swap_in(*edition, stored, &mut next)?;
        }
        let assignment = next.assignment.as_mut()?;
        let shares = resize.map(|resize| {
            assignment.executors = resize.components.iter().map(|component| component.executors).collect();
            next.record.components = resize.components;
            resize.shares
        });
        rehome(assignment, shares, &plan.homes);
        Some((next, "moving executors"))
    }

    fn forget_oldest(&self) -> Option<(Change, &'static str)> {
        let finished = || {
            self.topologies.iter().filter_map(|(name, stored)| match stored.record.phase {
                Phase::Finished { at_ms, .. } => Some((at_ms, name)),
                _ => None,
            })
        };
        let (_, name) = finished().min().filter(|_| finished().count() > FINISHED_KEPT)?;
        Some((
            Change::Topology { name: name.clone(), stored: None },
            "forgetting it, as the oldest finished topology",
        ))
    }
}

fn started(stored: &Stored, health: Health) -> Step {
    (!stored.record.started && health.stage >= Stage::Running && !health.broken).then(|| {
        let mut started = stored.clone();
        started.record.started = true;
        (started, "started")
    })
}

/// A topology that can drain does so first. The reports of its last drain must not pass for this one.
fn begin_move(stored: &Stored, health: Health, plan: &Plan) -> Step {
    let mut next = stored.clone();
    if plan.waits {
        None
    } else if health.broken {
        rehome(next.assignment.as_mut()?, None, &plan.homes);
        Some((next, "moving executors that cannot run where they are"))
    } else if !health.any_drained {
        next.record.phase = Phase::Rebalancing {
            wait_ms: stored.record.drain_ms.min(MOST_MOVE_WAIT_MS),
            asked: false,
            resize: None,
        };
        Some((next, "draining, so that executors can move"))
    } else {
        None
    }
}
