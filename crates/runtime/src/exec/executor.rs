//! One thread's loop: take the mail, give each task with work a turn, rest.

use super::bolt::BoltTask;
use super::guard::guard;
use super::journal::Journal;
use super::retry::Retry;
use super::shared::Shared;
use super::spout::SpoutTask;
use super::watchdog::Pulse;
use crate::api::builder::Factory;
use crate::flow::mailbox::{Event, Rest};
use crate::flow::message::Mark;
use crate::{Context, Result};
use pampero_topology::status::Stage;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// While a shared thread is busy, what it sends to other workers leaves this often.
const GATHER_TIME: Duration = Duration::from_millis(2);

/// An open spout or bolt task.
pub trait Task {
    fn receive(&mut self, event: Event);
    /// Does a bounded amount of work, and sends all that came of it.
    fn turn(&mut self, now: Instant) -> Wait;
    fn close(self: Box<Self>);
}

/// When a task needs its next turn, if no mail comes first.
#[derive(Debug, Clone, Copy)]
pub struct Wait {
    pub until: Option<Instant>,
    pub for_credit: bool,
}

impl Wait {
    pub fn at_most_until(&mut self, deadline: Option<Instant>) {
        self.until = self.until.into_iter().chain(deadline).min();
    }
}

pub fn stage_of(mark: Mark) -> Stage {
    match mark {
        Mark { ended: true, drained: true } => Stage::Finished,
        Mark { drained: true, .. } => Stage::Drained,
        Mark { .. } => Stage::Running,
    }
}

/// A task's place on its thread, from before it opens.
struct Seat {
    context: Context,
    task: Option<Box<dyn Task>>,
    /// What came before the task opened. Credit keeps it short.
    early_mail: Vec<Event>,
    retry: Retry,
    wait: Wait,
    has_mail: bool,
}

impl Seat {
    fn new(context: Context) -> Self {
        let wait = Wait { until: None, for_credit: false };
        Self { context, task: None, early_mail: Vec::new(), retry: Retry::default(), wait, has_mail: true }
    }

    fn receive(&mut self, event: Event, pulse: &Pulse) {
        self.has_mail = true;
        pulse.enter(self.context.task);
        match &mut self.task {
            Some(task) => task.receive(event),
            None => self.early_mail.push(event),
        }
    }

    fn open(&mut self) {
        let mut journal = Journal::new(&self.context);
        match guard(|| open(&self.context)) {
            Ok(task) => {
                journal.clear_fault();
                let task = self.task.insert(task);
                std::mem::take(&mut self.early_mail).into_iter().for_each(|event| task.receive(event));
            }
            Err(error) => {
                self.retry.failed();
                journal.record_fault("start", &error);
                journal.publish(Stage::Opening);
            }
        }
    }

    /// `now` is when the mail was taken, so an ack that came in time beats its timeout.
    fn turn(&mut self, now: Instant, pulse: &Pulse) {
        if !std::mem::take(&mut self.has_mail) && self.wait.until.is_none_or(|due| due > now) {
            return;
        }
        if self.task.is_none() && self.retry.allows(now) {
            pulse.rest();
            self.open();
        }
        pulse.enter(self.context.task);
        self.wait = match &mut self.task {
            Some(task) => task.turn(now),
            None => Wait { until: self.retry.due(), for_credit: false },
        };
    }
}

fn open(context: &Context) -> Result<Box<dyn Task>> {
    Ok(match &context.shared.topology.code[context.component].factory {
        Factory::Spout(make) => {
            let mut spout = make();
            spout.open(context)?;
            Box::new(SpoutTask::new(context, spout))
        }
        Factory::Bolt(make) => {
            let mut bolt = make();
            bolt.open(context)?;
            Box::new(BoltTask::new(context, bolt))
        }
    })
}

/// Runs the tasks of one thread until it is told to stop, then closes them.
pub fn run(shared: &Arc<Shared>, thread: usize) {
    let ids = &shared.threads[thread];
    let mut seats: Vec<Seat> = ids.iter().map(|&task| Seat::new(shared.context(task))).collect();
    let (mailbox, pulse) = (&shared.post.mailboxes[thread], &shared.pulses[thread]);
    // A task that may block could keep what was gathered waiting for any length of time.
    if seats.iter().all(|seat| !seat.context.declared().blocking) {
        shared.post.gather_on_this_thread();
    }
    let mut dispatched = Instant::now();
    let mut events = Vec::new();
    let mut rest = None;
    let mut stopping = false;
    while !stopping {
        pulse.rest();
        let now = mailbox.take(&mut events, rest);
        for event in events.drain(..) {
            stopping |= matches!(event, Event::Stop);
            match event.recipient().map(|task| ids.binary_search(&task)) {
                Some(Ok(seat)) => seats[seat].receive(event, pulse),
                Some(Err(_)) => {}
                None => seats
                    .iter_mut()
                    .for_each(|seat| event.copy().into_iter().for_each(|copy| seat.receive(copy, pulse))),
            }
        }
        let mut wait = Wait { until: None, for_credit: false };
        for seat in seats.iter_mut().filter(|_| !stopping) {
            seat.turn(now, pulse);
            wait.at_most_until(seat.wait.until);
            wait.for_credit |= seat.wait.for_credit;
        }
        rest = wait
            .until
            .is_none_or(|due| due > now)
            .then_some(Rest { until: wait.until, wants_credit: wait.for_credit });
        if (rest.is_some() && mailbox.is_empty()) || now - dispatched >= GATHER_TIME {
            shared.post.dispatch();
            dispatched = now;
        }
    }
    seats.into_iter().filter_map(|seat| seat.task).for_each(Task::close);
}
