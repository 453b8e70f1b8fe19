//! `submit --replace`: drain, try the new version with its spouts stopped, and keep it or go back.
//!
//! The new version commits nothing while it is on trial, so the old one's last checkpoint stays.

use super::commands::wait_or_default;
use super::{Cluster, Health, Refusal};
use crate::scheduler::partition;
use pampero_store::{Assignment, Edition, Home, Phase, Replacement, Replacing, Resize, Share, Stored};
use pampero_topology::status::{ComponentStatus, Fault, Stage};
use pampero_topology::{Checkpointing, Component, Graph, Kind, Outline, UploadId, Wishes, check_name};
use std::time::Duration;

/// A version has twice its timeout to start, and at least this.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct Replace {
    pub request_id: u64,
    /// The running version's definition, and its graph.
    pub running: (UploadId, Graph),
    pub graph: Graph,
    pub definition: UploadId,
    pub attachments: Vec<UploadId>,
    pub discard: Vec<String>,
    pub savepoint_label: String,
    pub force: bool,
}

impl Replace {
    /// What becomes of each component's state.
    pub fn notes(&self) -> Result<Vec<String>, Refusal> {
        let (old, new, name) = (&self.running.1, &self.graph, &self.graph.name);
        if old.has_checkpoints() != new.has_checkpoints() {
            let (is, flags) = match old.has_checkpoints() {
                true => (
                    "takes checkpoints and the new version does not",
                    "the same --guarantee and --checkpoints",
                ),
                false => (
                    "takes no checkpoints and the new version does",
                    "the same --guarantee and no --checkpoints",
                ),
            };
            return Err(Refusal::Invalid(format!(
                "`{name}` {is}; give it {flags}, or kill it and submit again"
            )));
        } else if new.has_checkpoints() {
            // Only the workers know the labels that each version inherits, so they compare those.
            let old = Vec::from_iter(
                old.outlines().into_iter().map(|it| Outline { labels: Default::default(), ..it }),
            );
            return new.take_over(&old, &self.discard).map_err(|why| Refusal::Invalid(why.to_string()));
        }
        let note = |old: &Component| {
            let (name, tasks) = (&old.name, old.tasks);
            match (old.kind, new.position(name).map(|at| &new.components[at]), self.discard.contains(name)) {
                (Kind::Bolt, ..) => Ok(format!("`{name}` loses its state, which is in memory")),
                (_, Some(new), false) if new.tasks == tasks => Ok(format!("`{name}` keeps its positions")),
                (_, None, true) => Ok(format!("`{name}` discards its positions")),
                (_, None, false) => Err(format!(
                    "`{name}` is gone, and its positions would be lost; add --discard-state {name}"
                )),
                _ => Err(format!(
                    "without checkpoints, `{name}` has to keep its positions and its {tasks} tasks; or give it another name"
                )),
            }
        };
        let keepers = old.components.iter().filter(|it| it.kind == Kind::Spout || it.is_stateful());
        keepers.map(note).collect::<Result<_, _>>().map_err(Refusal::Invalid)
    }

    fn checkpointing(&self, running: &Checkpointing) -> Checkpointing {
        let moved = self
            .graph
            .checkpoints
            .as_ref()
            .map(|store| Checkpointing::new(store, &self.graph.name, self.request_id));
        let folder =
            moved.filter(|moved| moved.savepoint("") != running.savepoint("")).map(|moved| moved.folder);
        Checkpointing {
            folder: folder.unwrap_or(running.folder.clone()),
            version: self.request_id,
            discard: self.discard.clone(),
        }
    }
}

impl Cluster {
    /// A running topology that is not being replaced.
    pub(super) fn find_unchanging(&self, name: &str) -> Result<(&Stored, &Assignment), Refusal> {
        let (stored, assignment) = self.find_running(name)?;
        let is_changing = match (&stored.record.phase, stored.record.replacement.as_ref().map(|it| &it.step))
        {
            (Phase::Rebalancing { resize: Some(resize), .. }, _) => resize.edition.is_some(),
            (_, step) => matches!(step, Some(Replacing::Trial(_))),
        };
        match is_changing {
            true => Err(Refusal::Invalid(format!("`{name}` is being replaced; wait until that has ended"))),
            false => Ok((stored, assignment)),
        }
    }

    pub fn replacement(&self, name: &str, request_id: u64) -> Option<&Replacement> {
        self.topologies.get(name)?.record.replacement.as_ref().filter(|it| it.request_id == request_id)
    }

    pub(super) fn replace(&self, now_ms: u64, request: &Replace) -> Result<Stored, Refusal> {
        let (graph, name) = (&request.graph, &request.graph.name);
        if self.replacement(name, request.request_id).is_some() {
            return self.find(name).cloned();
        }
        let (before, assignment) = self.find_unchanging(name)?;
        if assignment.definition != request.running.0 {
            return Err(Refusal::Invalid(format!("`{name}` has been replaced meanwhile")));
        } else if matches!(before.record.phase, Phase::Rebalancing { resize: Some(_), .. }) {
            // The way back would have the old shape and the rebalance's number of workers.
            return Err(Refusal::Invalid(format!("`{name}` is being rebalanced; wait until that has ended")));
        }
        request.notes()?;
        self.check_functions_are_free(graph)?;
        check_name("savepoint", &request.savepoint_label).map_err(Refusal::Invalid)?;
        let checkpoints = assignment.checkpoints.as_ref().map(|running| request.checkpointing(&running.plan));
        let savepoint = checkpoints.as_ref().map(|plan| plan.savepoint(&request.savepoint_label));
        let dealings =
            self.admit_dealings(now_ms, graph, before.record.owner.as_deref(), checkpoints.as_ref())?;
        if !request.force {
            self.check_readers(assignment, Some(&dealings))?;
        }
        let labels = &before.record.labels | &dealings.labels;
        let edition = Edition {
            definition: request.definition.clone(),
            attachments: request.attachments.clone(),
            guarantee: graph.guarantee,
            priority: graph.priority,
            drain_ms: graph.drain_time().as_millis() as u64,
            workers: graph.workers,
            functions: graph.functions().cloned().collect(),
            dealings,
            checkpoints,
        };
        let (shares, mut stored) = (partition(graph, &[]), before.clone());
        stored.record.labels = labels;
        let resize = Resize {
            components: ComponentStatus::all_of(graph),
            shares: shares.clone(),
            edition: Some(Box::new(edition)),
        };
        stored.record.phase = Phase::Rebalancing {
            wait_ms: wait_or_default(&stored.record, None),
            asked: true,
            resize: Some(resize),
        };
        stored.record.replacement =
            Some(Replacement { request_id: request.request_id, savepoint, step: Replacing::Draining });
        let needed = if shares.len() > assignment.shares.len() { shares.len() } else { 1 };
        self.plan_with_slots(now_ms, name, &stored, &shares, needed)?;
        Ok(stored)
    }

    /// The end of a trial, if it has come.
    pub(super) fn judge_trial(
        &self,
        now_ms: u64,
        name: &str,
        stored: &Stored,
        health: Health,
    ) -> Option<(Stored, &'static str)> {
        let (assignment, mut next) = (stored.assignment.as_ref()?, stored.clone());
        let replacement = next.record.replacement.as_mut()?;
        let Replacing::Trial(way_back) = replacement.step.clone() else { return None };
        let reports = || assignment.workers().filter_map(|(worker, ..)| self.report_of(assignment, worker));
        let mut fault =
            reports().filter_map(|report| report.fault()).max_by_key(|it| it.invalid_input).cloned();
        let savepoint = self.savepoint_dealt_with(assignment);
        match savepoint {
            Some(status) if status.number == 0 => replacement.savepoint = None,
            Some(status) if !status.savepoint_error.is_empty() => {
                fault = Some(Fault::new(format!("cannot write the savepoint: {}", status.savepoint_error)));
            }
            _ => {}
        }
        // Waiting for a slot could last for ever, and the old version may need less or rank higher.
        let is_homeless = assignment.shares.iter().any(|share| share.home == Home::Nowhere);
        let homeless = || Fault::new("the new version has nowhere to run; see `pampero cluster`");
        let patience = Duration::from_millis(stored.record.drain_ms.saturating_mul(2)).max(LEAST_PATIENCE);
        let is_overdue = health.stage < Stage::Running && self.time_in_phase(now_ms, name) >= patience;
        let overdue = || {
            Fault::new(format!(
                "its tasks did not open within {patience:?}; if they need longer, raise `timeout`"
            ))
        };
        if let Some(fault) = fault.or_else(|| is_homeless.then(homeless)).or_else(|| is_overdue.then(overdue))
        {
            replacement.step = Replacing::Undone(fault);
            next.record.phase = Phase::Rebalancing { wait_ms: 0, asked: false, resize: Some(way_back) };
            return Some((next, "the new version does not start, so the old one comes back"));
        } else if health.stage < Stage::Running || (savepoint.is_none() && assignment.checkpoints.is_some()) {
            return None;
        }
        (replacement.step, next.record.phase) = (Replacing::Done, Phase::Live);
        next.assignment.as_mut()?.checkpoints.iter_mut().for_each(|orders| orders.wishes = Wishes::default());
        Some((next, "replaced"))
    }
}

pub fn is_on_trial(stored: &Stored) -> bool {
    stored.record.replacement.as_ref().is_some_and(|it| matches!(it.step, Replacing::Trial(_)))
}

/// Puts another version in the place of `before`'s. Unless that is the way back, it is on trial.
pub fn swap_in(edition: Edition, before: &Stored, next: &mut Stored) -> Option<()> {
    let (old, Stored { record, assignment: Some(assignment), .. }) = (before.assignment.as_ref()?, next)
    else {
        return None;
    };
    let replacement = record.replacement.as_mut()?;
    let on_trial = replacement.step == Replacing::Draining;
    if on_trial {
        let way_back = Edition {
            definition: old.definition.clone(),
            attachments: old.attachments.clone(),
            guarantee: record.guarantee,
            priority: record.priority,
            drain_ms: record.drain_ms,
            workers: record.workers,
            functions: old.functions.clone(),
            dealings: old.dealings.clone(),
            checkpoints: old.checkpoints.as_ref().map(|orders| orders.plan.clone()),
        };
        let shares = old.shares.iter().map(|share| Share { home: Home::Nowhere, ..share.clone() }).collect();
        let components = before.record.components.clone();
        replacement.step = Replacing::Trial(Resize { components, shares, edition: Some(Box::new(way_back)) });
    }
    if let Some((orders, plan)) = assignment.checkpoints.as_mut().zip(edition.checkpoints) {
        let savepoint = replacement.savepoint.clone().filter(|_| on_trial);
        (orders.plan, orders.wishes) = (plan, Wishes { savepoint, on_trial });
    }
    (assignment.definition, assignment.attachments) = (edition.definition, edition.attachments);
    (assignment.functions, assignment.dealings) = (edition.functions, edition.dealings);
    (record.guarantee, record.priority) = (edition.guarantee, edition.priority);
    (record.drain_ms, record.workers) = (edition.drain_ms, edition.workers);
    Some(())
}
