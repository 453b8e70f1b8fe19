//! Runs a worker's member and coordinator as the engine's clerk does: only on a note or a deadline.

use super::archivist::Archivist;
use super::link::{Link, Message};
use super::seat::{Event, Seat};
use pampero_runtime::checkpoint::coordinator::{Chore, Coordinator, Outcome};
use pampero_runtime::checkpoint::member::{Member, Order};
use pampero_runtime::checkpoint::protocol::{Control, Readiness, TaskReport};
use pampero_topology::Wishes;
use pampero_topology::status::Stage;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(300);
const FIRST: usize = 0;

pub enum Note {
    Poke,
    Link { worker: usize, is_up: bool },
    Control { worker: usize, control: Control },
    Broken { attempt: u64 },
    Saved { attempt: u64, number: u64, report: Result<TaskReport, String> },
    Done(Outcome),
    Wishes(Wishes),
    Reopen,
}

/// What the first worker has besides.
pub struct Office {
    pub coordinator: Coordinator,
    pub archivist: Archivist,
    wishes: Wishes,
    /// The attempt and the newest barrier when the savepoint was asked for.
    asked_at: (u64, u64),
}

impl Office {
    pub fn new(workers: usize, epoch: u64, wishes: Wishes) -> Self {
        let coordinator = Coordinator::new(workers, INTERVAL, wishes.clone());
        Self { coordinator, archivist: Archivist::new(epoch), wishes, asked_at: (0, 0) }
    }

    fn wish(&mut self, wishes: Wishes) {
        if let Some(now) =
            self.coordinator.directive(FIRST).filter(|_| wishes.savepoint != self.wishes.savepoint)
        {
            self.asked_at = (now.attempt, now.barrier.checkpoint);
        }
        self.coordinator.wish(wishes.clone());
        self.wishes = wishes;
    }

    fn hand_out_chore(&mut self, now: Instant) {
        let Some(chore) = self.coordinator.next_chore(now) else { return };
        match (&chore, self.coordinator.directive(FIRST)) {
            (Chore::Commit { .. }, _) => assert!(!self.wishes.on_trial, "a version on trial commits"),
            (Chore::Savepoint(_), Some(it)) if !self.wishes.on_trial => {
                let is_fresh = it.committed > it.base && (it.attempt, it.committed) > self.asked_at;
                assert!(is_fresh, "a savepoint is older than the request for it");
            }
            _ => {}
        }
        self.archivist.take_on(chore);
    }
}

pub struct Clerk {
    pub notes: Vec<Note>,
    pub office: Option<Office>,
    /// The last checkpoint that its tasks have been told is committed.
    pub committed: u64,
    member: Member,
    sent: Vec<Option<Control>>,
    deadline: Option<Instant>,
    stage: Stage,
}

impl Clerk {
    pub fn new(member: Member, office: Option<Office>, workers: usize) -> Self {
        let (notes, sent) = (vec![Note::Poke], vec![None; workers]);
        Self { notes, office, committed: 0, member, sent, deadline: None, stage: Stage::Opening }
    }

    /// The most that the worker may report.
    pub fn stage(&self) -> Stage {
        let is_reopening = || self.notes.iter().any(|note| matches!(note, Note::Reopen));
        if self.stage == Stage::Drained && is_reopening() { Stage::Running } else { self.stage }
    }

    pub fn step(&mut self, now: Instant, seats: &mut [Seat], links: &mut [Link]) {
        if self.notes.is_empty() && self.deadline.is_none_or(|due| due > now) {
            return;
        }
        for note in std::mem::take(&mut self.notes) {
            let orders = self.take(now, note);
            self.carry_out(orders, seats);
        }
        self.review(now, seats, links);
    }

    fn take(&mut self, now: Instant, note: Note) -> Vec<Order> {
        match (note, &mut self.office) {
            (Note::Link { worker, is_up }, office) => {
                self.sent[worker] = None;
                office.iter_mut().for_each(|office| office.coordinator.hear(now, worker, None));
                return Vec::from_iter(self.member.link(worker, is_up));
            }
            (Note::Control { control: Control::Directive(directive), .. }, _) => {
                return self.member.follow(directive);
            }
            (Note::Broken { attempt }, _) => {
                return Vec::from_iter(self.member.broken(attempt, "a panic".to_owned()));
            }
            (Note::Saved { attempt, number, report }, _) => self.member.saved(attempt, number, report),
            (Note::Reopen, _) => self.member.reopen(),
            (Note::Control { worker, control: Control::Standing(standing) }, Some(office)) => {
                office.coordinator.hear(now, worker, Some(standing))
            }
            (Note::Done(outcome), Some(office)) => office.coordinator.done(now, outcome),
            (Note::Wishes(wishes), Some(office)) => office.wish(wishes),
            _ => {}
        }
        Vec::new()
    }

    fn carry_out(&mut self, orders: Vec<Order>, seats: &mut [Seat]) {
        for order in orders {
            if let Order::Restore { base: number, .. } | Order::Commit(number) = order {
                self.committed = number;
            }
            seats.iter_mut().for_each(|seat| seat.events.push(Event::Order(order.clone())));
        }
    }

    fn review(&mut self, now: Instant, seats: &mut [Seat], links: &mut [Link]) {
        let (stage, readiness) = survey(seats);
        let standing = self.member.standing(stage, readiness);
        match &mut self.office {
            None => self.send(FIRST, Control::Standing(standing), links),
            Some(office) => {
                office.coordinator.hear(now, FIRST, Some(standing));
                office.hand_out_chore(now);
                self.deadline = office.coordinator.deadline(now);
                let directives = (0..links.len()).map_while(|worker| office.coordinator.directive(worker));
                for (worker, directive) in Vec::from_iter(directives).into_iter().enumerate() {
                    if worker == FIRST {
                        let orders = self.member.follow(directive);
                        self.carry_out(orders, seats);
                    } else {
                        self.send(worker, Control::Directive(directive), links);
                    }
                }
            }
        }
        self.stage = self.member.stage(readiness);
    }

    fn send(&mut self, worker: usize, control: Control, links: &mut [Link]) {
        if self.member.is_linked_to(worker) && self.sent[worker].as_ref() != Some(&control) {
            links[worker].outgoing.push(Message::Control(control.clone()));
            self.sent[worker] = Some(control);
        }
    }
}

/// The stage and readiness of all the tasks together.
pub fn survey(seats: &[Seat]) -> (Stage, Option<Readiness>) {
    let both = |a: Option<Readiness>, b: Option<Readiness>| {
        let (a, b) = a.zip(b).filter(|(a, b)| a.attempt == b.attempt)?;
        Some(Readiness { published: a.published.min(b.published), pressure: a.pressure.max(b.pressure), ..a })
    };
    (
        seats.iter().map(|seat| seat.stage).min().unwrap(),
        seats.iter().map(|seat| seat.readiness).reduce(both).flatten(),
    )
}
