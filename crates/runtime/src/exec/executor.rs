//! One thread's loop: take the mail, give each task with work a turn, rest.

use super::seat::Seat;
use super::shared::Shared;
use super::spout::SpoutTask;
use crate::flow::mailbox::{Event, Rest};
use crate::flow::message::Mark;
use crate::meter::Doing;
use pampero_topology::status::Stage;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// While a shared thread is busy, what it sends to other shares leaves this often.
const GATHER_TIME: Duration = Duration::from_millis(2);

/// An open spout or bolt task.
pub trait Task {
    fn receive(&mut self, event: Event);
    /// Does a bounded amount of work, and sends all that came of it.
    fn turn(&mut self, now: Instant) -> Wait;
    fn close(self: Box<Self>);

    /// Ends its part in an attempt. A spout that cannot rewind lives on, to be given the next.
    fn halt(self: Box<Self>) -> Option<Box<SpoutTask>> {
        self.close();
        None
    }
}

/// When a task needs its next turn, if no mail comes first.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wait {
    pub until: Option<Instant>,
    pub for_credit: bool,
    /// Whether something outside is working on its input, and will wake it.
    pub for_backlog: bool,
    /// What it is doing meanwhile.
    pub doing: Doing,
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
        let mut wait = Wait::default();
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
    seats.into_iter().for_each(Seat::close);
}
