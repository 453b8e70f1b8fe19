//! Puts what the leader knows to the scheduler, and its plans into assignments.

use super::Cluster;
use crate::scheduler::{self, Plan, Tenant, Vacancy, Welcome};
use pampero_store::{Assignment, Home, Phase, Share, Slot, Stored};
use pampero_topology::Resources;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

/// A supervisor has to report for this long before running shares are moved to it.
const STEADY_AFTER_MS: u64 = 3_000;

/// A change to plan for as if it had been made.
#[derive(Default, Clone, Copy)]
pub struct Supposing<'a> {
    /// A topology, in the place of any of that name.
    pub topology: Option<(&'a str, &'a Stored)>,
    pub drained: Option<&'a str>,
}

impl Cluster {
    /// A supervisor may come back with other slots or another address.
    pub(super) fn exists(&self, now_ms: u64, slot: &Slot) -> bool {
        match self.registered.get(&slot.supervisor) {
            Some(record) => record.host == slot.host && record.slots.contains(&slot.port),
            None => !self.is_lost(now_ms, &slot.supervisor),
        }
    }

    /// The shares, of which those whose slot is gone have no home.
    fn surviving(&self, now_ms: u64, assignment: &Assignment) -> Vec<Share> {
        let survive = |(index, share): (usize, &Share)| match assignment.slot_of(index) {
            Some(slot) if self.exists(now_ms, slot) => share.clone(),
            _ => Share { home: Home::Nowhere, ..share.clone() },
        };
        assignment.shares.iter().enumerate().map(survive).collect()
    }

    /// A port is one slot even if two supervisors on a host both offer it.
    pub(super) fn vacancies<'a>(
        &'a self,
        now_ms: u64,
        assignments: impl Iterator<Item = &'a Assignment>,
    ) -> Vec<Vacancy> {
        let (mut taken, mut reserved) = (HashSet::new(), HashMap::<&str, Resources>::new());
        for assignment in assignments {
            for (index, share) in assignment.shares.iter().enumerate() {
                let Some(slot) = assignment.slot_of(index).filter(|slot| self.exists(now_ms, slot)) else {
                    continue;
                };
                taken.insert((slot.host.as_str(), slot.port));
                let sum = reserved.entry(&slot.supervisor).or_default();
                *sum = *sum + share.needs;
            }
        }
        let mut vacancies = Vec::new();
        for (id, record) in &self.registered {
            let welcome = match self.lines.get(id) {
                _ if self.drained.contains(id) => Welcome::Drained,
                None => Welcome::Closed,
                Some(line) if now_ms < line.since_ms + STEADY_AFTER_MS => Welcome::Fresh,
                Some(_) => Welcome::Open,
            };
            let is_free = |&port: &u16| welcome >= Welcome::Fresh && taken.insert((&record.host, port));
            vacancies.push(Vacancy {
                supervisor: id.clone(),
                host: record.host.clone(),
                welcome,
                avoided: self.strikes.is_avoided(id),
                free_ports: record.slots.iter().copied().filter(is_free).collect(),
                suspect_ports: self.strikes.ports(id),
                capacity: record.capacity,
                reserved: reserved.get(id.as_str()).copied().unwrap_or_default(),
            });
        }
        vacancies
    }

    fn tenant(&self, now_ms: u64, stored: &Stored, assignment: &Assignment) -> Tenant {
        let crashes = |&worker: &usize| {
            self.report_of(assignment, worker).is_some_and(|it| self.strikes.should_move(it))
        };
        let mut tenant = Tenant {
            priority: stored.record.priority,
            shares: self.surviving(now_ms, assignment),
            crashing: (0..assignment.shares.len()).filter(crashes).collect(),
            struck: self.strikes.struck(&stored.record.id),
            stopping: matches!(stored.record.phase, Phase::Killed { .. }),
            ..Tenant::default()
        };
        if let Phase::Rebalancing { asked, resize, .. } = &stored.record.phase {
            (tenant.spread, tenant.resized) = (*asked, resize.as_ref().map(|resize| resize.shares.clone()));
        }
        tenant
    }

    /// The plans of the topologies that should move, by name.
    pub(super) fn plans<'a>(&'a self, now_ms: u64, supposing: Supposing<'a>) -> BTreeMap<&'a str, Plan> {
        let real = self.topologies.iter().map(|(name, stored)| (name.as_str(), stored));
        let all = real
            .filter(|(name, _)| supposing.topology.is_none_or(|(other, _)| other != *name))
            .chain(supposing.topology);
        let mut all = Vec::from_iter(
            all.filter_map(|(name, stored)| Some((name, stored, stored.assignment.as_ref()?))),
        );
        all.sort_by_key(|(_, stored, _)| (Reverse(stored.record.priority), stored.record.submitted_ms));
        let mut vacancies = self.vacancies(now_ms, all.iter().map(|(_, _, assignment)| *assignment));
        for vacancy in
            vacancies.iter_mut().filter(|vacancy| Some(vacancy.supervisor.as_str()) == supposing.drained)
        {
            vacancy.welcome = Welcome::Drained;
        }
        let tenants =
            all.iter().map(|(_, stored, assignment)| self.tenant(now_ms, stored, assignment)).collect();
        let mut plans = scheduler::plan(vacancies, tenants).into_iter();
        let plan_of = |(name, _, assignment): (&'a str, &Stored, &Assignment)| {
            // A share that has lost its slot and found no other still has to be written down as homeless.
            let homes =
                || Vec::from_iter(self.surviving(now_ms, assignment).into_iter().map(|share| share.home));
            let has_lost = assignment.workers().any(|(_, _, slot)| !self.exists(now_ms, slot));
            let plan =
                plans.next().flatten().or_else(|| has_lost.then(|| Plan { homes: homes(), waits: false }));
            Some((name, plan?))
        };
        all.into_iter().filter_map(plan_of).collect()
    }
}

/// Gives the shares their new homes. Each that moves, and each guest of a worker that moves, gets an
/// epoch above all that the topology has had.
pub fn rehome(assignment: &mut Assignment, resized: Option<Vec<Share>>, homes: &[Home]) {
    let epoch = assignment.shares.iter().map(|share| share.epoch).max().unwrap_or(0) + 1;
    let moved = Vec::from_iter(
        homes
            .iter()
            .enumerate()
            .map(|(index, home)| resized.is_some() || assignment.shares[index].home != *home),
    );
    if let Some(resized) = resized {
        assignment.shares = resized;
    }
    for (index, (share, home)) in assignment.shares.iter_mut().zip(homes).enumerate() {
        if moved[index] || home.worker(index).is_some_and(|worker| moved[worker]) {
            (share.home, share.epoch) = (home.clone(), epoch);
        }
    }
}
