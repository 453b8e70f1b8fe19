//! Whether the cluster takes a topology, and where it first goes.

use super::planning::{Supposing, rehome};
use super::{Cluster, Refusal};
use crate::scheduler::{Plan, Welcome};
use pampero_store::{Assignment, Home, Share, Stored, TopologyRecord};
use pampero_topology::status::{SavedPositions, Status};
use pampero_topology::{Graph, Resources, limits};

impl Cluster {
    /// A topology that has finished or has failed to start gives its name up.
    pub(super) fn check_name_is_free(&self, now_ms: u64, name: &str) -> Result<(), Refusal> {
        match self.describe(now_ms, name).map(|holder| (holder.status, holder.started)) {
            Err(_) | Ok((Status::Finished, _) | (Status::Failing, false)) => Ok(()),
            Ok((Status::Killed, _)) => Err(Refusal::BeingKilled(name.to_owned())),
            Ok(_) => Err(Refusal::AlreadyRunning(name.to_owned())),
        }
    }

    /// Nimbus's time and memory go mostly to readings, so a cluster has only so many.
    pub(super) fn tasks_read_singly(&self, graph: &Graph) -> Option<u32> {
        let single = |tasks: u32| tasks.min(limits::TASKS_READ_SINGLY);
        let has_usual =
            |stored: &&Stored| stored.assignment.as_ref().is_some_and(|it| it.tasks_read_singly.is_none());
        let others = self.topologies.values().filter(has_usual);
        let taken: u32 = others.map(|it| single(it.record.components.iter().map(|it| it.tasks).sum())).sum();
        (taken + single(graph.tasks()) > limits::TASKS_READ_SINGLY_IN_ALL)
            .then_some(limits::TASKS_READ_SINGLY_IN_A_CROWD)
    }

    /// If others have to make room for it, it has no homes until they have.
    pub(super) fn admit(
        &self,
        now_ms: u64,
        name: &str,
        record: TopologyRecord,
        mut assignment: Assignment,
    ) -> Result<Stored, Refusal> {
        let mut stored =
            Stored { record, assignment: Some(assignment.clone()), positions: SavedPositions::new() };
        let plan =
            self.plan_with_slots(now_ms, name, &stored, &assignment.shares, assignment.shares.len())?;
        if !plan.waits {
            rehome(&mut assignment, None, &plan.homes);
            stored.assignment = Some(assignment);
        }
        Ok(stored)
    }

    /// The plan for a topology if it gives every share a home, and at least `needed` a slot.
    pub(super) fn plan_with_slots(
        &self,
        now_ms: u64,
        name: &str,
        stored: &Stored,
        shares: &[Share],
        needed: usize,
    ) -> Result<Plan, Refusal> {
        let plan =
            self.plans(now_ms, Supposing { topology: Some((name, stored)), drained: None }).remove(name);
        let homes = plan.as_ref().map_or(&[][..], |plan| &plan.homes);
        let (slots, homeless) =
            (homes.iter().filter(|home| home.own().is_some()).count(), homes.contains(&Home::Nowhere));
        let unplaced = shares
            .iter()
            .enumerate()
            .find(|(index, _)| homes.get(*index).is_none_or(|home| home.own().is_none()));
        let needs = unplaced.map(|(_, share)| share.needs).unwrap_or_default();
        if let Some(plan) = plan.filter(|_| slots >= needed && !homeless) {
            return Ok(plan);
        }
        // Slots that it could take from lower priorities count as free.
        let others = self
            .topologies
            .iter()
            .filter(|(other, it)| *other != name && it.record.priority >= stored.record.priority);
        let vacancies = self.vacancies(now_ms, others.filter_map(|(_, it)| it.assignment.as_ref()));
        let vacancies =
            Vec::from_iter(vacancies.into_iter().filter(|vacancy| vacancy.welcome >= Welcome::Fresh));
        let (name, free) =
            (name.to_owned(), vacancies.iter().map(|vacancy| vacancy.free_ports.len()).sum::<usize>());
        Err(match free < needed || needs == Resources::default() {
            true => Refusal::TooFewSlots { name, needed, free, supervisors: vacancies.len() },
            false => Refusal::TooLittleRoom { name, needs },
        })
    }
}
