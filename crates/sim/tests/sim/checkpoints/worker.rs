//! A worker's process. Its threads each take their turn by chance.

use super::clerk::{Clerk, Note, Office, survey};
use super::link::{End, Link, Message};
use super::operator::Orders;
use super::scribe::Scribe;
use super::seat::{Event, Outbox, Seat};
use super::task::TASKS;
use super::world::Outside;
use pampero_runtime::checkpoint::member::Member;
use pampero_topology::status::Stage;
use std::rc::Rc;

pub struct Worker {
    pub index: usize,
    /// As far as it has heard.
    pub orders: Rc<Orders>,
    pub clerk: Clerk,
    seats: Vec<Seat>,
    scribe: Scribe,
    links: Vec<Link>,
}

impl Worker {
    pub fn new(index: usize, orders: Rc<Orders>, outside: &mut Outside) -> Self {
        let (tasks, workers) =
            ((0..TASKS).filter(|&it| outside.homes[it as usize] == index), orders.epochs.len());
        let mut seats = Vec::from_iter(tasks.map(Seat::new));
        seats.iter_mut().for_each(|seat| seat.events.push(Event::Mode(orders.mode)));
        let peers = (0..workers).filter(|&peer| peer != index);
        let member = Member::new(seats.len(), peers, outside.chaos.env.rng.u64(..));
        let office = (index == 0).then(|| Office::new(workers, orders.epochs[0], orders.wishes.clone()));
        let (clerk, links) =
            (Clerk::new(member, office, workers), (0..workers).map(|_| Link::default()).collect());
        Self { index, orders, clerk, seats, scribe: Scribe::default(), links }
    }

    /// What it reports to nimbus.
    pub fn stage(&self) -> Stage {
        match self.clerk.stage() {
            most if most < Stage::Drained => most,
            most => most.min(survey(&self.seats).0),
        }
    }

    pub fn hear(&mut self, orders: Rc<Orders>) {
        let before = std::mem::replace(&mut self.orders, orders.clone());
        if orders.mode != before.mode {
            self.clerk.notes.push(Note::Reopen);
            self.seats.iter_mut().for_each(|seat| seat.events.push(Event::Mode(orders.mode)));
        }
        if orders.wishes != before.wishes {
            self.clerk.notes.push(Note::Wishes(orders.wishes.clone()));
        }
        (0..self.links.len())
            .filter(|&it| orders.epochs[it] != before.epochs[it])
            .for_each(|it| self.close(it));
    }

    /// Each has to know the other's epoch.
    pub fn would_dial(&self, other: &Self) -> bool {
        let agree_on = |index: usize| self.orders.epochs[index] == other.orders.epochs[index];
        self.index < other.index
            && self.links[other.index].end.is_none()
            && agree_on(self.index)
            && agree_on(other.index)
    }

    pub fn attach(&mut self, worker: usize, end: End) {
        self.close(worker);
        self.links[worker].end = Some(end);
        self.clerk.notes.push(Note::Link { worker, is_up: true });
    }

    fn close(&mut self, worker: usize) {
        if self.links[worker].close() {
            self.clerk.notes.push(Note::Link { worker, is_up: false });
        }
    }

    /// False if it has crashed.
    pub fn step(&mut self, outside: &mut Outside) -> bool {
        self.exchange(outside);
        let archivist = self.clerk.office.as_mut().map(|office| &mut office.archivist);
        if let Some(archivist) = archivist.filter(|_| !outside.chaos.env.one_in(4)) {
            if archivist.crash_point().is_some_and(|crash| outside.chaos.strikes(crash, 20)) {
                return false;
            }
            self.clerk.notes.extend(archivist.step(outside).map(Note::Done));
        }
        self.run_tasks(outside);
        while !self.scribe.jobs.is_empty() && !outside.chaos.env.one_in(3) {
            self.clerk.notes.extend(self.scribe.step(outside));
        }
        if !outside.chaos.env.one_in(4) {
            self.clerk.step(outside.now(), &mut self.seats, &mut self.links);
        }
        let stage = self.stage();
        for seat in self.seats.iter().filter(|_| stage >= Stage::Drained) {
            outside.audit.claimed(stage, seat.id, seat.position().unwrap());
        }
        true
    }

    fn exchange(&mut self, outside: &mut Outside) {
        for worker in 0..self.links.len() {
            let Some(arrived) = self.links[worker].exchange(&mut outside.chaos) else {
                self.close(worker);
                continue;
            };
            arrived.into_iter().for_each(|message| self.deliver(worker, message));
        }
    }

    fn deliver(&mut self, worker: usize, message: Message) {
        match message {
            Message::Control(control) => self.clerk.notes.push(Note::Control { worker, control }),
            Message::Letter(it) => self.seats.iter_mut().find(|seat| seat.id == it.to).unwrap().deliver(it),
        }
    }

    fn run_tasks(&mut self, outside: &mut Outside) {
        let mut out = Outbox::default();
        for seat in &mut self.seats {
            if !outside.chaos.env.one_in(3) {
                seat.turn(outside, &mut out);
            }
        }
        for letter in out.letters {
            match outside.homes[letter.to as usize] {
                home if home == self.index => self.deliver(home, Message::Letter(letter)),
                home => self.links[home].outgoing.push(Message::Letter(letter)),
            }
        }
        self.scribe.jobs.extend(out.jobs.into_iter().map(|job| (job, self.clerk.committed)));
        self.clerk.notes.extend(out.notes);
    }
}
