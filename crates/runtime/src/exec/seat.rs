//! A task's place on its thread, from before it opens and through every rollback.

use super::bolt::BoltTask;
use super::executor::{Task, Wait};
use super::guard::guard;
use super::journal::Journal;
use super::retry::Retry;
use super::spout::SpoutTask;
use super::watchdog::Pulse;
use crate::api::builder::Factory;
use crate::checkpoint::Origin;
use crate::flow::mailbox::{Event, Step};
use crate::{Context, Result};
use pampero_topology::Mode;
use pampero_topology::readings::Activity;
use pampero_topology::status::Stage;
use std::sync::Arc;
use std::time::Instant;

pub struct Seat {
    pub context: Context,
    pub wait: Wait,
    task: Option<Box<dyn Task>>,
    /// A spout that has outlived its attempt.
    survivor: Option<Box<SpoutTask>>,
    /// With checkpoints, the task opens only while this is set.
    origin: Option<Arc<Origin>>,
    /// What came before the task opened, all of one attempt. Credit keeps it short.
    early_mail: Vec<Event>,
    /// Mail of earlier attempts is dropped.
    newest_attempt: u64,
    mode: Mode,
    is_held: bool,
    retry: Retry,
    has_mail: bool,
}

impl Seat {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            wait: Wait::default(),
            task: None,
            survivor: None,
            origin: None,
            early_mail: Vec::new(),
            newest_attempt: 0,
            mode: Mode::Inactive,
            is_held: false,
            retry: Retry::default(),
            has_mail: true,
        }
    }

    pub fn receive(&mut self, event: Event, pulse: &Pulse) {
        self.has_mail = true;
        pulse.enter(self.context.task);
        let is_for_later = match &event {
            Event::Letter(letter) => match letter.sender() {
                Some((_, attempt)) if !self.hear_of(attempt) => return,
                Some((_, attempt)) if attempt > self.context.attempt => return self.early_mail.push(event),
                _ => true,
            },
            Event::Checkpoint(Step::Halt) => return self.halt(),
            Event::Checkpoint(Step::Restore(origin)) => {
                self.hear_of(origin.attempt);
                (self.context.attempt, self.origin, self.is_held) =
                    (origin.attempt, Some(origin.clone()), false);
                return self.retry.succeeded();
            }
            Event::Checkpoint(Step::Hold(is_held)) => {
                self.is_held = *is_held;
                false
            }
            Event::Mode(mode) => {
                self.mode = *mode;
                false
            }
            Event::Checkpoint(_) | Event::Wake(_) => false,
            Event::LinkLost(_) | Event::TreesLost | Event::Stop => true,
        };
        match &mut self.task {
            Some(task) => task.receive(event),
            None if is_for_later => self.early_mail.push(event),
            None => {}
        }
    }

    /// False if a later attempt is known.
    fn hear_of(&mut self, attempt: u64) -> bool {
        if attempt > self.newest_attempt {
            self.newest_attempt = attempt;
            self.early_mail.clear();
        }
        attempt == self.newest_attempt
    }

    fn halt(&mut self) {
        self.hear_of(self.context.attempt + 1);
        (self.origin, self.context.restored) = (None, None);
        self.survivor = self.task.take().and_then(Task::halt).or(self.survivor.take());
        let mut journal = Journal::new(&self.context);
        journal.clear_fault();
        journal.publish(Stage::Opening, None);
    }

    fn make_task(&mut self) -> Result<Box<dyn Task>> {
        self.context.restored = self.origin.as_ref().map(|origin| origin.load()).transpose()?.flatten();
        let (context, base) = (&self.context, self.origin.as_ref().map_or(0, |origin| origin.base));
        Ok(match &context.shared.topology.code[context.component].factory {
            Factory::Bolt(make) => Box::new(BoltTask::open(context, make(), base)?),
            Factory::Spout(make) => {
                let router = super::saving::restored_router(context)?;
                let mut task = match self.survivor.take() {
                    Some(survivor) => survivor,
                    None => Box::new(SpoutTask::open(context, make())?),
                };
                task.join(context, router, base);
                task
            }
        })
    }

    fn open(&mut self) {
        match guard(|| self.make_task()) {
            Ok(task) => {
                Journal::new(&self.context).clear_fault();
                let task = self.task.insert(task);
                task.receive(Event::Mode(self.mode));
                task.receive(Event::Checkpoint(Step::Hold(self.is_held)));
                if self.newest_attempt == self.context.attempt {
                    std::mem::take(&mut self.early_mail).into_iter().for_each(|event| task.receive(event));
                }
            }
            Err(error) => {
                self.retry.failed();
                let mut journal = Journal::new(&self.context);
                journal.record_fault("start", &error);
                journal.publish(Stage::Opening, None);
            }
        }
    }

    /// `now` is when the mail was taken, so an ack that came in time beats its timeout.
    pub fn turn(&mut self, now: Instant, pulse: &Pulse) {
        if !std::mem::take(&mut self.has_mail) && self.wait.until.is_none_or(|due| due > now) {
            return;
        }
        let may_open = self.origin.is_some() || !self.context.has_checkpoints();
        if self.task.is_none() && may_open && self.retry.allows(now) {
            pulse.rest();
            self.open();
        }
        pulse.enter(self.context.task);
        self.wait = match &mut self.task {
            Some(task) => {
                self.context.account().switch(Activity::Busy, Instant::now());
                task.turn(now)
            }
            None => Wait { until: self.retry.due().filter(|_| may_open), ..Wait::default() },
        };
        self.context.account().switch(self.wait.doing, Instant::now());
    }

    pub fn close(self) {
        self.task.into_iter().chain(self.survivor.map(|spout| spout as Box<dyn Task>)).for_each(Task::close);
    }
}
