//! Finds homes for shares, one topology at a time and the highest priority first.
//!
//! A share stays where it is unless it has to move or is a guest. One that needs a home takes a
//! free slot, or else the slot of a worker with a lower priority, or else becomes a guest. Of the
//! free slots it takes one on a host that is not avoided, then on the host and the supervisor that
//! have the least of its topology, then on the emptiest.
//!
//! What a topology is leaving is offered to no other until it has left. So a plan waits only for
//! topologies of a lower priority, and no two wait for each other.

use super::vacancies::{Vacancies, Vacancy, Welcome};
use foldhash::HashMap;
use pampero_store::{Home, Share, Slot, slot_of};
use pampero_topology::Resources;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// One topology, as the scheduler sees it.
#[derive(Debug, Clone, Default)]
pub struct Tenant {
    pub priority: i32,
    /// Those whose slot no longer exists have no home.
    pub shares: Vec<Share>,
    /// The shares that are to replace them, if it is new or resized.
    pub resized: Option<Vec<Share>>,
    /// The workers that keep crashing.
    pub crashing: Vec<usize>,
    /// The supervisors where its workers have done so.
    pub struck: BTreeSet<String>,
    /// Whether to move workers merely to spread them over more hosts.
    pub spread: bool,
    /// Whether it is stopping, and so is left alone.
    pub stopping: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    pub homes: Vec<Home>,
    /// Whether other topologies have to make room first.
    pub waits: bool,
}

/// A worker that has to make room: its tenant and its index.
type Victim = (usize, usize);

/// A worker that could be evicted.
struct Candidate {
    /// Its priority, and whether it is its topology's last worker.
    cost: (i32, bool),
    victim: Victim,
    port: u16,
    holds: Resources,
}

/// A worker's guests, and then its own share.
fn household(shares: &[Share], worker: usize) -> Vec<usize> {
    (0..shares.len()).filter(|&index| shares[index].home == Home::With(worker)).chain([worker]).collect()
}

/// `vacancies` are in the order of their ids, and count what `tenants` have reserved. `tenants` are in
/// the order in which they are served. Those with nothing to change have no plan.
pub fn plan(vacancies: Vec<Vacancy>, mut tenants: Vec<Tenant>) -> Vec<Option<Plan>> {
    let (mut vacancies, mut plans, mut evicted) = (Vacancies(vacancies), Vec::new(), BTreeSet::new());
    for at in 0..tenants.len() {
        let tenant = &tenants[at];
        let is_drained =
            |slot| vacancies.position(slot).is_some_and(|at| vacancies.0[at].welcome == Welcome::Drained);
        let settled =
            tenant.shares.iter().all(|share| share.home.own().is_some_and(|slot| !is_drained(slot)));
        if tenant.stopping
            || (settled && tenant.resized.is_none() && tenant.crashing.is_empty() && !tenant.spread)
        {
            plans.push(None);
            continue;
        }
        // Nobody is evicted, and no drain is obeyed, for a topology that would still not run whole.
        let attempt =
            |evict, leave_drained| Search::begin(vacancies.clone(), &tenants, at, evict).run(leave_drained);
        let is_whole = |search: &Search| search.shares.iter().all(|share| share.home != Home::Nowhere);
        let whole =
            [true, false].into_iter().map(|leave_drained| attempt(true, leave_drained)).find(is_whole);
        let Search { vacancies: after, shares, victims, .. } = whole.unwrap_or_else(|| attempt(false, false));
        let homes = Vec::from_iter(shares.into_iter().map(|share| share.home));
        let same = tenant.resized.is_none() && tenant.shares.iter().map(|share| &share.home).eq(&homes);
        plans.push((!same || evicted.contains(&at)).then_some(Plan { homes, waits: !victims.is_empty() }));
        vacancies.narrow_to(&after);
        for (victim, worker) in victims {
            evicted.insert(victim);
            let shares = &mut tenants[victim].shares;
            household(shares, worker).into_iter().for_each(|index| shares[index].home = Home::Nowhere);
        }
    }
    plans
}

/// One attempt at one topology's plan.
struct Search<'a> {
    vacancies: Vacancies,
    tenant: &'a Tenant,
    /// Those after it, with their places among all the tenants.
    later: Vec<(usize, &'a Tenant)>,
    may_evict: bool,
    shares: Vec<Share>,
    victims: BTreeSet<Victim>,
    /// How many of the topology's workers each has.
    by_host: HashMap<String, usize>,
    by_supervisor: HashMap<String, usize>,
}

impl<'a> Search<'a> {
    fn begin(mut vacancies: Vacancies, tenants: &'a [Tenant], at: usize, may_evict: bool) -> Self {
        let (tenant, old) = (&tenants[at], &tenants[at].shares);
        (0..old.len()).for_each(|index| {
            slot_of(old, index).into_iter().for_each(|slot| vacancies.release(&old[index], slot))
        });
        let mut search = Self {
            vacancies,
            tenant,
            later: tenants.iter().enumerate().skip(at + 1).collect(),
            may_evict,
            shares: tenant.resized.clone().unwrap_or_else(|| old.clone()),
            victims: BTreeSet::new(),
            by_host: HashMap::default(),
            by_supervisor: HashMap::default(),
        };
        for (index, old) in old.iter().enumerate().take(search.shares.len()) {
            let fits = |slot| {
                search
                    .vacancy(slot)
                    .is_some_and(|it| it.welcome >= Welcome::Fresh && it.has_room(search.shares[index].needs))
            };
            if tenant.resized.is_none() || old.home.own().is_some_and(fits) {
                search.settle(index, old.home.clone());
            }
        }
        search
    }

    fn vacancy(&self, slot: &Slot) -> Option<&Vacancy> {
        self.vacancies.position(slot).map(|at| &self.vacancies.0[at])
    }

    fn settle(&mut self, index: usize, home: Home) {
        if let Some(slot) = home.own() {
            *self.by_host.entry(slot.host.clone()).or_default() += 1;
            *self.by_supervisor.entry(slot.supervisor.clone()).or_default() += 1;
        }
        self.shares[index].home = home;
        slot_of(&self.shares, index)
            .into_iter()
            .for_each(|slot| self.vacancies.reserve(&self.shares[index], slot));
    }

    /// Returns the home that the share had.
    fn unsettle(&mut self, index: usize) -> Home {
        slot_of(&self.shares, index)
            .into_iter()
            .for_each(|slot| self.vacancies.release(&self.shares[index], slot));
        let home = std::mem::replace(&mut self.shares[index].home, Home::Nowhere);
        if let Some(slot) = home.own() {
            self.by_host.entry(slot.host.clone()).and_modify(|workers| *workers -= 1);
            self.by_supervisor.entry(slot.supervisor.clone()).and_modify(|workers| *workers -= 1);
        }
        home
    }

    fn indexes(&self, wanted: impl Fn(&Home) -> bool) -> Vec<usize> {
        let mut indexes =
            Vec::from_iter((0..self.shares.len()).filter(|&index| wanted(&self.shares[index].home)));
        // The largest are the hardest to fit.
        indexes.sort_by_key(|&index| {
            Reverse((self.shares[index].needs.millicores, self.shares[index].needs.memory_mib))
        });
        indexes
    }

    fn run(mut self, leave_drained: bool) -> Self {
        let is_drained = |home: &Home| {
            home.own().and_then(|slot| self.vacancy(slot)).is_some_and(|it| it.welcome == Welcome::Drained)
        };
        for worker in self.indexes(|home| leave_drained && is_drained(home)) {
            household(&self.shares, worker).into_iter().for_each(|index| drop(self.unsettle(index)));
        }
        let guests = self.indexes(|home| matches!(home, Home::With(_)));
        for index in self.indexes(|home| *home == Home::Nowhere) {
            let home = self.find_slot(index, Welcome::Fresh).unwrap_or(Home::Nowhere);
            self.settle(index, home);
        }
        for index in self.indexes(|home| *home == Home::Nowhere) {
            let home = self.find_worker(index).map_or(Home::Nowhere, Home::With);
            self.settle(index, home);
        }
        for index in guests {
            let before = self.unsettle(index);
            let home = self.find_slot(index, Welcome::Open).unwrap_or(before);
            self.settle(index, home);
        }
        for &worker in self.tenant.crashing.iter().filter(|_| self.tenant.resized.is_none()) {
            self.move_if(worker, |search, _, to| !search.is_hopeless(to));
        }
        for worker in (0..self.shares.len()).rev().filter(|_| self.tenant.spread) {
            self.move_if(worker, |search, from, to| search.crowding(to) < search.crowding(from));
        }
        self
    }

    /// Whether the topology has kept crashing there, and no other port is left to try.
    fn is_hopeless(&self, vacancy: &Vacancy) -> bool {
        self.tenant.struck.contains(&vacancy.supervisor) && vacancy.sound_port().is_none()
    }

    /// Lower is better.
    fn crowding(&self, vacancy: &Vacancy) -> (bool, bool, usize, usize) {
        let count = |counts: &HashMap<String, usize>, key| counts.get(key).copied().unwrap_or(0);
        let struck = self.tenant.struck.contains(&vacancy.supervisor);
        (
            struck,
            vacancy.avoided,
            count(&self.by_host, &vacancy.host),
            count(&self.by_supervisor, &vacancy.supervisor),
        )
    }

    fn free(&self, needs: Resources, welcome: Welcome) -> impl Iterator<Item = &Vacancy> {
        self.vacancies.0.iter().filter(move |vacancy| vacancy.welcome >= welcome && vacancy.has_slot(needs))
    }

    fn best_free(&self, needs: Resources, welcome: Welcome) -> Option<&Vacancy> {
        self.free(needs, welcome).min_by_key(|vacancy| {
            (
                self.is_hopeless(vacancy),
                self.crowding(vacancy),
                Reverse(vacancy.free_ports.len()),
                vacancy.reserved.millicores,
            )
        })
    }

    fn find_slot(&mut self, index: usize, welcome: Welcome) -> Option<Home> {
        let needs = self.shares[index].needs;
        // A slot that will soon be welcome is worth waiting for.
        if self.may_evict && self.free(needs, Welcome::Fresh).next().is_none() {
            self.evict(needs, welcome);
        }
        self.best_free(needs, welcome).and_then(first_slot)
    }

    /// The worker with the fewest executors, of those whose hosts have room for the share.
    fn find_worker(&self, index: usize) -> Option<usize> {
        let mut sizes = BTreeMap::<usize, usize>::new();
        for (at, share) in self.shares.iter().enumerate() {
            share
                .home
                .worker(at)
                .into_iter()
                .for_each(|worker| *sizes.entry(worker).or_default() += share.executors.len());
        }
        let rank = |(worker, size): (usize, usize)| {
            let vacancy = self.vacancy(self.shares[worker].home.own()?)?;
            let usable = vacancy.welcome != Welcome::Closed && vacancy.has_room(self.shares[index].needs);
            usable.then_some((vacancy.welcome == Welcome::Drained, size, worker))
        };
        sizes.into_iter().filter_map(rank).min().map(|(_, _, worker)| worker)
    }

    /// Moves a worker and its guests to the best free slot, if that is `better` than where it is.
    fn move_if(&mut self, worker: usize, better: impl Fn(&Self, &Vacancy, &Vacancy) -> bool) {
        let Some(slot) = self.shares[worker].home.own().cloned() else { return };
        let members = household(&self.shares, worker);
        let needs = members.iter().map(|&index| self.shares[index].needs).sum();
        members.iter().for_each(|&index| drop(self.unsettle(index)));
        let to = self
            .best_free(needs, Welcome::Fresh)
            .filter(|to| self.vacancy(&slot).is_some_and(|from| better(self, from, to)));
        self.settle(worker, to.and_then(first_slot).unwrap_or(Home::Own(slot)));
        members
            .iter()
            .filter(|&&index| index != worker)
            .for_each(|&guest| self.settle(guest, Home::With(worker)));
    }

    /// Frees a slot and `needs` on one supervisor, at the least cost to the lowest priorities.
    fn evict(&mut self, needs: Resources, welcome: Welcome) {
        let mut candidates = BTreeMap::<usize, Vec<Candidate>>::new();
        for &(at, other) in
            self.later.iter().filter(|(_, other)| other.priority < self.tenant.priority && !other.stopping)
        {
            let mut held = BTreeMap::<usize, Resources>::new();
            for (index, share) in other.shares.iter().enumerate() {
                if let Some(worker) =
                    share.home.worker(index).filter(|&worker| !self.victims.contains(&(at, worker)))
                {
                    let sum = held.entry(worker).or_default();
                    *sum = *sum + share.needs;
                }
            }
            for (&worker, &needs) in held.iter().rev() {
                let Some((slot, vacancy)) =
                    other.shares[worker].home.own().and_then(|it| Some((it, self.vacancies.position(it)?)))
                else {
                    continue;
                };
                candidates.entry(vacancy).or_default().push(Candidate {
                    cost: (other.priority, held.len() == 1),
                    victim: (at, worker),
                    port: slot.port,
                    holds: needs,
                });
            }
        }
        let clear = |(at, mut workers): (usize, Vec<Candidate>)| {
            let (mut vacancy, mut victims, mut cost) = (self.vacancies.0[at].clone(), Vec::new(), None);
            workers.sort_by_key(|worker| Reverse(worker.cost));
            while !vacancy.has_slot(needs) {
                let Candidate { cost: dearest, victim, port, holds } = workers.pop()?;
                vacancy.free_ports.insert(port);
                (vacancy.reserved, cost) = (vacancy.reserved - holds, Some(dearest));
                victims.push(victim);
            }
            (vacancy.welcome >= welcome)
                .then(|| ((cost, victims.len(), self.crowding(&vacancy)), at, vacancy, victims))
        };
        if let Some((_, at, vacancy, victims)) =
            candidates.into_iter().filter_map(clear).min_by_key(|(cost, ..)| *cost)
        {
            self.vacancies.0[at] = vacancy;
            self.victims.extend(victims);
        }
    }
}

fn first_slot(vacancy: &Vacancy) -> Option<Home> {
    let port = vacancy.sound_port().or(vacancy.free_ports.first().copied())?;
    Some(Home::Own(Slot { supervisor: vacancy.supervisor.clone(), host: vacancy.host.clone(), port }))
}
