//! A bolt task's time: how far its input has come, and what that makes due.

use super::holds::Holds;
use super::ordered::Ordered;
use super::timers::{Time, Timers};
use super::{Watermark, millis};
use crate::Context;
use crate::exec::in_place::Kept;
use crate::flow::feeds::InputTime;
use crate::state::key::Key;
use pampero_topology::limits;
use std::time::Instant;

pub enum Due {
    Timer(Time, i64, Key),
    Tuple(Kept),
}

pub struct Timing {
    /// Tuples before this are late. It never goes back.
    pub watermark: i64,
    input: InputTime,
    /// The watermark as the bolt is shown it, and the time of the tuple that it is executing.
    pub shown: i64,
    pub current: i64,
    /// The last watermark for which all that was due has been done.
    pub passed: i64,
    delay: i64,
    pub now_ms: i64,
    pub turn_began: Instant,
    pub event_timers: Timers,
    pub processing_timers: Timers,
    pub ordered: Ordered,
    pub holds: Holds,
}

impl Timing {
    pub fn new(context: &Context) -> Self {
        Self {
            watermark: i64::MIN,
            input: InputTime::default(),
            shown: i64::MIN,
            current: i64::MIN,
            passed: i64::MIN,
            delay: millis(context.declared().watermark_delay),
            now_ms: context.shared.now_ms(),
            turn_began: Instant::now(),
            event_timers: Timers::default(),
            processing_timers: Timers::default(),
            ordered: Ordered::default(),
            holds: Holds::default(),
        }
    }

    #[inline]
    pub fn timers(&mut self, time: Time) -> &mut Timers {
        match time {
            Time::Event => &mut self.event_timers,
            Time::Processing => &mut self.processing_timers,
        }
    }

    pub fn hear(&mut self, input: InputTime) {
        (self.input, self.watermark) = (input, self.watermark.max(input.watermark.time));
    }

    fn target(&self) -> i64 {
        if self.input.ended { i64::MAX } else { self.watermark }
    }

    fn is_overfull(&self) -> bool {
        self.ordered.bytes() > limits::ORDERED_BYTES
    }

    /// Whether the next thing due is an event timer, a tuple or a processing timer.
    fn next_due(&self) -> Option<Option<Time>> {
        let (target, waiting) = (self.target(), self.ordered.next());
        let tuple = waiting.filter(|&time| time < target || self.input.ended || self.is_overfull());
        if self.event_timers.next().is_some_and(|at| at <= tuple.unwrap_or(target)) {
            Some(Some(Time::Event))
        } else if tuple.is_some() {
            Some(None)
        } else {
            self.processing_timers.next().filter(|&at| at <= self.now_ms).map(|_| Some(Time::Processing))
        }
    }

    pub fn has_due(&self) -> bool {
        self.next_due().is_some()
    }

    /// What the end of the input or a full buffer brings forward takes the watermark with it, so
    /// that a later tuple cannot open a window again.
    pub fn take_due(&mut self) -> Option<Due> {
        let Some(next) = self.next_due() else {
            (self.shown, self.passed) = (self.watermark, self.watermark);
            return None;
        };
        self.shown = self.target().min(self.ordered.next().unwrap_or(i64::MAX));
        Some(match next {
            Some(time) => {
                let (at, key) = self.timers(time).pop()?;
                self.watermark = if time == Time::Event { self.watermark.max(at) } else { self.watermark };
                Due::Timer(time, at, key)
            }
            None => Due::Tuple(
                self.ordered.pop().inspect(|tuple| self.watermark = self.watermark.max(tuple.time))?,
            ),
        })
    }

    pub fn outgoing(&self) -> Watermark {
        let time = self.passed.min(self.holds.watermark()).saturating_sub(self.delay);
        Watermark { time, idle: (self.input.watermark.idle || self.input.ended) && self.holds.is_empty() }
    }
}
