use super::message::Barrier;
use super::message::{Letter, Message};
use crate::checkpoint::Origin;
use pampero_topology::{Mode, TaskId};
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::time::Instant;

/// What an executor thread is told.
pub enum Event {
    Letter(Letter),
    Wake(TaskId),
    Mode(Mode),
    /// Channels to and from that share start afresh.
    LinkLost(LinkLoss),
    /// Tuples may have been lost, so every pending tree fails.
    TreesLost,
    Checkpoint(Step),
    Stop,
}

/// What a share's tasks do for checkpoints.
#[derive(Clone)]
pub enum Step {
    /// The attempt is over.
    Halt,
    Restore(Arc<Origin>),
    /// For spouts to send.
    Barrier(Barrier),
    Commit(u64),
    /// Whether spouts have to wait for a commit.
    Hold(bool),
}

impl Event {
    /// The one task it is for, unless it is for all of a thread's tasks.
    pub fn recipient(&self) -> Option<TaskId> {
        match self {
            Self::Letter(letter) => letter.recipient(),
            Self::Wake(task) => Some(*task),
            _ => None,
        }
    }

    /// A copy of an event that is for all of a thread's tasks.
    pub fn copy(&self) -> Option<Self> {
        match self {
            Self::Letter(_) | Self::Wake(_) => None,
            Self::Mode(mode) => Some(Self::Mode(*mode)),
            Self::LinkLost(loss) => Some(Self::LinkLost(*loss)),
            Self::TreesLost => Some(Self::TreesLost),
            Self::Checkpoint(step) => Some(Self::Checkpoint(step.clone())),
            Self::Stop => Some(Self::Stop),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct LinkLoss {
    pub share: usize,
    /// Counts losses from 1, so that a task that hears of one twice acts once.
    pub serial: u64,
}

/// How long a thread has nothing to do.
#[derive(Debug, Clone, Copy)]
pub struct Rest {
    pub until: Option<Instant>,
    /// Credit wakes a thread only if one of its tasks is short of it.
    pub wants_credit: bool,
}

/// One thread's queue. Pushing never waits: tuples are bounded by credit, and credits and acks by
/// the tuples they answer.
#[derive(Default)]
pub struct Mailbox {
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    events: Vec<Event>,
    resting: Option<Rest>,
}

impl Mailbox {
    pub fn push(&self, event: Event) {
        let is_credit = matches!(event, Event::Letter(Message::Credit { .. }));
        let mut state = self.state.lock();
        state.events.push(event);
        if state.resting.take_if(|rest| rest.wants_credit || !is_credit).is_some() {
            drop(state);
            self.arrived.notify_one();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().events.is_empty()
    }

    /// Swaps the queued events into the empty `events`, first resting if there are none.
    /// Returns a time that no event left in the queue came before.
    pub fn take(&self, events: &mut Vec<Event>, rest: Option<Rest>) -> Instant {
        let mut state = self.state.lock();
        if let Some(rest) = rest.filter(|_| state.events.is_empty()) {
            state.resting = Some(rest);
            match rest.until {
                Some(deadline) => drop(self.arrived.wait_until(&mut state, deadline)),
                None => self.arrived.wait(&mut state),
            }
            state.resting = None;
        }
        std::mem::swap(events, &mut state.events);
        Instant::now()
    }

    /// Waits in the middle of an emit. Takes the credits for `task`, and copies any newer link
    /// loss, halt or stop, which the thread's other tasks still have to see.
    pub fn await_credit(&self, task: TaskId, last_link_loss: u64) -> Vec<Event> {
        let is_ours =
            |event: &mut Event| matches!(event, Event::Letter(Message::Credit { to, .. }) if *to == task);
        let mut state = self.state.lock();
        loop {
            let mut found: Vec<Event> = state.events.extract_if(.., is_ours).collect();
            found.extend(state.events.iter().filter_map(|event| match event {
                Event::LinkLost(loss) if loss.serial > last_link_loss => Some(Event::LinkLost(*loss)),
                Event::Stop | Event::Checkpoint(Step::Halt) => Some(Event::Stop),
                _ => None,
            }));
            if !found.is_empty() {
                return found;
            }
            state.resting = Some(Rest { until: None, wants_credit: true });
            self.arrived.wait(&mut state);
        }
    }
}
