//! The workers, the zombies among them, and what they share.

use super::audit::Audit;
use super::chaos::{Chaos, Fault, Tally};
use super::link::End;
use super::operator::{Orders, next_orders, stage_of};
use super::registry::{Answer, Call, Registry};
use super::store::Store;
use super::task::TASKS;
use super::worker::Worker;
use pampero_topology::status::Stage;
use pampero_topology::{Mode, Wishes};
use std::rc::Rc;
use std::time::{Duration, Instant};

const STEP: u64 = 10;
const FAULTS_END: u64 = 6_000;
/// Enough for the longest back-off, and then for the whole input.
const GIVE_UP: u64 = FAULTS_END + 30_000;

/// All that outlasts a worker.
pub struct Outside {
    pub chaos: Chaos,
    pub store: Store,
    pub registry: Registry,
    pub audit: Audit,
    /// Each task's worker.
    pub homes: Vec<usize>,
    pub drains_one_in: u32,
    began: Instant,
}

impl Outside {
    pub fn now(&self) -> Instant {
        self.began + Duration::from_millis(self.chaos.env.now)
    }

    pub fn call(&mut self, call: Call) -> Result<Answer, String> {
        self.registry.call(call, &mut self.chaos, &self.store, &mut self.audit)
    }
}

struct World {
    outside: Outside,
    orders: Rc<Orders>,
    /// Those that are assigned, by index, and after them the zombies, which hear no orders.
    workers: Vec<Worker>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut chaos = Chaos::new(seed);
        let rng = &mut chaos.env.rng;
        let workers = rng.usize(1..=4);
        let home = |task| if task < workers { task } else { rng.usize(..workers) };
        let mut homes = Vec::from_iter((0..TASKS as usize).map(home));
        rng.shuffle(&mut homes);
        // Some inputs end while there are faults. Each sink gets as many records as a spout has.
        let (audit, drains_one_in) = (Audit::new(2 * rng.u64(3..30)), [8, 150, 600][rng.usize(..3)]);
        let (store, registry) = (Store::default(), Registry::new(workers));
        let orders =
            Rc::new(Orders { epochs: registry.epochs(), mode: Mode::Active, wishes: Wishes::default() });
        let mut outside =
            Outside { chaos, store, registry, audit, homes, drains_one_in, began: Instant::now() };
        let workers = (0..workers).map(|index| Worker::new(index, orders.clone(), &mut outside)).collect();
        Self { outside, orders, workers }
    }

    fn assigned(&self) -> &[Worker] {
        &self.workers[..self.orders.epochs.len()]
    }

    /// Returns the process that was there.
    fn start_anew(&mut self, index: usize) -> Worker {
        let worker = Worker::new(index, self.orders.clone(), &mut self.outside);
        std::mem::replace(&mut self.workers[index], worker)
    }

    /// A worker whose epoch rises lives on as a zombie.
    fn give(&mut self, orders: Orders) {
        let before = std::mem::replace(&mut self.orders, Rc::new(orders));
        for index in 0..before.epochs.len() {
            if before.epochs[index] != self.orders.epochs[index] {
                self.outside.registry.assignment.shares[index].epoch = self.orders.epochs[index];
                let zombie = self.start_anew(index);
                self.workers.push(zombie);
            }
        }
    }

    fn suffer(&mut self) {
        let (chaos, count) = (&mut self.outside.chaos, self.orders.epochs.len());
        let victim = chaos.env.rng.usize(..count);
        let (restart, zombie) = match victim {
            0 => (Fault::CoordinatorRestarts, Fault::ZombieCoordinator),
            _ => (Fault::MemberRestarts, Fault::ZombieMember),
        };
        let replaced = if chaos.strikes(restart, 300) {
            return drop(self.start_anew(victim));
        } else if chaos.strikes(zombie, 300) {
            victim..victim + 1
        } else if chaos.strikes(Fault::ZombieSet, 300) {
            0..count
        } else {
            return;
        };
        let mut orders = Orders::clone(&self.orders);
        orders.epochs[replaced].iter_mut().for_each(|epoch| *epoch += 1);
        self.give(orders);
    }

    fn connect(&mut self) {
        let rng = &mut self.outside.chaos.env.rng;
        for caller in 0..self.workers.len() {
            let callee = rng.usize(..self.workers.len());
            if self.workers[caller].would_dial(&self.workers[callee]) {
                let ([near, far], from, to) =
                    (End::pair(), self.workers[caller].index, self.workers[callee].index);
                self.workers[caller].attach(to, near);
                self.workers[callee].attach(from, far);
            }
        }
    }

    fn step(&mut self) {
        let Outside { chaos, store, registry, audit, .. } = &mut self.outside;
        chaos.env.now += STEP;
        chaos.env.faulty = chaos.env.now < FAULTS_END;
        store.step(chaos);
        registry.step(chaos, store, audit);
        self.suffer();
        self.connect();
        let count = self.orders.epochs.len();
        for at in (0..self.workers.len()).rev() {
            let (worker, is_zombie) = (&mut self.workers[at], at >= count);
            if !is_zombie && !Rc::ptr_eq(&worker.orders, &self.orders) && self.outside.chaos.env.one_in(4) {
                worker.hear(self.orders.clone());
            }
            match (worker.step(&mut self.outside), is_zombie) {
                (false, false) => drop(self.start_anew(at)),
                (lives, true) if !lives || self.outside.chaos.env.one_in(100) => {
                    drop(self.workers.remove(at))
                }
                _ => {}
            }
        }
        if let Some(orders) = next_orders(&self.orders, &self.workers[..count], &mut self.outside) {
            self.give(orders);
        }
    }

    fn has_finished(&self) -> bool {
        self.orders.wishes == Wishes::default() && stage_of(self.assigned(), &self.orders) == Stage::Finished
    }
}

pub fn run(seed: u64) -> Tally {
    let mut world = World::new(seed);
    while !world.has_finished() {
        world.step();
        let status = || world.workers[0].clerk.office.as_ref().map(|office| office.coordinator.status());
        assert!(world.outside.chaos.env.now < GIVE_UP, "it does not finish: {:#?}", status());
    }
    world.outside.chaos.tally
}
