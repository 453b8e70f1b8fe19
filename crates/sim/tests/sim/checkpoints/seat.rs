//! A task's place through every rollback: it follows the member's orders and aligns barriers.

use super::chaos::{Fault, Feat};
use super::clerk::Note;
use super::scribe::Job;
use super::task::{Item, SPOUTS, Snapshot, Task, receivers};
use super::world::Outside;
use pampero_runtime::Barrier;
use pampero_runtime::checkpoint::member::Order;
use pampero_runtime::checkpoint::protocol::Readiness;
use pampero_topology::status::Stage;
use pampero_topology::{Mode, TaskId};
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub struct Letter {
    pub from: TaskId,
    pub to: TaskId,
    pub attempt: u64,
    pub item: Item,
}

pub enum Event {
    Order(Order),
    Mode(Mode),
}

/// What a turn has produced.
#[derive(Default)]
pub struct Outbox {
    pub letters: Vec<Letter>,
    pub jobs: Vec<Job>,
    pub notes: Vec<Note>,
}

/// A task that is open in an attempt.
struct Running {
    task: Task,
    stage: Stage,
    /// For each sender, its last mark and the barrier that blocks it.
    inputs: [(Stage, Option<Barrier>); 2],
    committed: u64,
    published: Option<u64>,
    has_panicked: bool,
}

#[derive(Default)]
pub struct Seat {
    pub id: TaskId,
    pub events: Vec<Event>,
    mail: [VecDeque<Letter>; 2],
    attempt: u64,
    /// The number and location of the checkpoint to open from.
    origin: Option<(u64, Option<String>)>,
    running: Option<Running>,
    /// One that a spout has yet to send.
    barrier: Option<Barrier>,
    is_active: bool,
    is_held: bool,
    /// As the clerk sees them.
    pub stage: Stage,
    pub readiness: Option<Readiness>,
}

impl Seat {
    pub fn new(id: TaskId) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn position(&self) -> Option<u64> {
        self.running.as_ref().map(|running| running.task.position)
    }

    pub fn deliver(&mut self, letter: Letter) {
        self.mail[letter.from as usize % 2].push_back(letter);
    }

    pub fn turn(&mut self, outside: &mut Outside, out: &mut Outbox) {
        std::mem::take(&mut self.events).into_iter().for_each(|event| self.receive(event));
        let mut running = self.running.take().or_else(|| self.open(outside));
        if let Some(running) = running.as_mut().filter(|it| !it.has_panicked) {
            self.work(running, outside, out);
        }
        let readiness = running.as_ref().and_then(|it| {
            Some(Readiness { attempt: self.attempt, published: it.published?, pressure: it.task.pressure() })
        });
        let stage = running.as_ref().map_or(Stage::Opening, |it| it.stage);
        if stage != self.stage || readiness != self.readiness {
            out.notes.push(Note::Poke);
        }
        (self.running, self.stage, self.readiness) = (running, stage, readiness);
    }

    fn receive(&mut self, event: Event) {
        match event {
            Event::Mode(mode) => self.is_active = mode == Mode::Active,
            Event::Order(Order::Halt) => (self.running, self.origin, self.barrier) = (None, None, None),
            Event::Order(Order::Restore { attempt, base, location }) => {
                assert!(self.origin.is_none() && attempt > self.attempt, "a restore is out of turn");
                (self.attempt, self.origin, self.is_held) = (attempt, Some((base, location)), false);
            }
            Event::Order(Order::Hold(is_held)) => self.is_held = is_held,
            // As in the engine, these are lost on a task that is not open.
            Event::Order(Order::Barrier(barrier)) => self.barrier = self.running.as_ref().map(|_| barrier),
            Event::Order(Order::Commit(number)) => {
                self.running.iter_mut().for_each(|it| it.committed = number)
            }
        }
    }

    fn open(&self, Outside { store, registry, .. }: &Outside) -> Option<Running> {
        let (base, location) = self.origin.as_ref()?;
        store.reach().ok()?;
        let snapshot = location.as_ref().map_or(Some(Snapshot::default()), |it| store.snapshot(it, self.id));
        assert!(snapshot.is_some() || self.attempt < registry.record.attempt, "{location:?} lacks a file");
        Some(Running {
            task: Task::restore(self.id, snapshot?),
            stage: Stage::Running,
            inputs: [(Stage::Running, None); 2],
            committed: *base,
            published: None,
            has_panicked: false,
        })
    }

    fn work(&mut self, running: &mut Running, Outside { chaos, audit, .. }: &mut Outside, out: &mut Outbox) {
        let (from, attempt) = (self.id, self.attempt);
        if chaos.strikes(Fault::TaskPanics, 1_000) {
            running.has_panicked = true;
            return out.notes.push(Note::Broken { attempt });
        }
        // Publishing takes a while, and a barrier waits for it.
        if running.published != Some(running.committed) {
            if chaos.env.rng.bool() {
                return;
            }
            running.task.publish(running.committed, audit, chaos);
            running.published = Some(running.committed);
        }
        let mut send = |to, item| out.letters.push(Letter { from, to, attempt, item });
        let (stage, barrier) = if SPOUTS.contains(&from) {
            let has_more = running.task.position < audit.input_length;
            if has_more && self.is_active && self.is_held {
                chaos.note(Feat::SpoutHeld);
            } else if has_more && self.is_active && running.stage == Stage::Running && chaos.env.one_in(3) {
                let (to, record) = running.task.emit();
                send(to, Item::Record(record));
            }
            let stage = if self.is_active { Stage::Running } else { Stage::Drained };
            (if has_more { stage } else { Stage::Finished }, self.barrier.take())
        } else {
            self.read_mail(running, &mut send);
            let [(first, barrier), (second, other)] = running.inputs;
            let aligned = barrier.zip(other).inspect(|(a, b)| assert_eq!(a, b, "two barriers are in flight"));
            (first.min(second), aligned.map(|(barrier, _)| barrier))
        };
        if std::mem::replace(&mut running.stage, stage) != stage {
            receivers(from).iter().for_each(|&to| send(to, Item::Mark(stage)));
        }
        if let Some(barrier) = barrier {
            receivers(from).iter().for_each(|&to| send(to, Item::Barrier(barrier)));
            running.inputs.iter_mut().for_each(|(_, blocked_by)| *blocked_by = None);
            audit.snapshot_taken(attempt, barrier.checkpoint);
            let snapshot = running.task.snapshot(barrier.checkpoint);
            out.jobs.push(Job { task: from, attempt, barrier, stage, snapshot });
        }
    }

    /// Mail of earlier attempts is dropped, and that of later ones waits.
    fn read_mail(&mut self, running: &mut Running, send: &mut impl FnMut(TaskId, Item)) {
        for side in 0..self.mail.len() {
            let (mail, (mark, blocked_by)) = (&mut self.mail[side], &mut running.inputs[side]);
            while blocked_by.is_none() && mail.front().is_some_and(|letter| letter.attempt <= self.attempt) {
                match mail.pop_front().filter(|letter| letter.attempt == self.attempt).map(|it| it.item) {
                    Some(Item::Record(record)) => {
                        let counted = running.task.execute(record);
                        counted.into_iter().for_each(|(to, record)| send(to, Item::Record(record)));
                    }
                    Some(Item::Mark(stage)) => *mark = stage,
                    Some(Item::Barrier(barrier)) => *blocked_by = Some(barrier),
                    None => {}
                }
            }
        }
    }
}
