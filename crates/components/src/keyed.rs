//! What windows and joins share: a tuple's key and time, timers, and emitting after state has changed.

use crate::times::Moment;
use pampero_runtime::{BasicOutput, Result, Time, Timer, Tuple};
use pampero_topology::{ValueRef, Values};
use smallvec::SmallVec;

pub type Key<'a> = SmallVec<[ValueRef<'a>; 4]>;

#[inline(always)]
pub fn key_of<'a>(input: &Tuple<'a>, fields: &[String]) -> Result<Key<'a>> {
    let mut key = Key::new();
    for field in fields {
        key.push(input.get(field)?);
    }
    Ok(key)
}

/// The time that a bolt goes by.
pub struct Clock(Time);

impl Clock {
    /// Event time if there is a field for it.
    pub fn new(field: Option<&str>) -> Self {
        Self(if field.is_some() { Time::Event } else { Time::Processing })
    }

    /// Saved with the state and compared on restore, so the wording is part of the stored format.
    pub fn describe(field: Option<&str>) -> String {
        field.map_or("processing time".to_owned(), |field| format!("the event time in {field}"))
    }

    /// The time of the tuple that is being executed.
    pub fn time_of_input(&self, out: &BasicOutput<'_>) -> Result<i64> {
        let time = match self.0 {
            Time::Event => out.event_time(),
            Time::Processing => out.now(),
        };
        Moment(time).millis().map_err(anyhow::Error::msg)
    }

    /// Keeps a timer at or before the time when a key is next due, after a tuple has changed that.
    /// A timer that is now early is left, so a session need not move its own with every tuple.
    pub fn advance(&self, out: &mut BasicOutput<'_>, key: &Key<'_>, before: Option<i64>, after: Option<i64>) {
        if let Some(due) = after.filter(|&due| before.is_none_or(|before| due < before)) {
            out.set_timer(self.0, key.as_slice(), due);
        }
    }

    /// Follows a timer that has fired with the key's next.
    pub fn follow(&self, out: &mut BasicOutput<'_>, timer: &Timer<'_>, due: Option<i64>) {
        if let Some(due) = due {
            out.set_timer(self.0, &timer.key, due);
        }
    }
}

/// Emits a result for which state has already changed. If it is over a limit, no retry could help
/// and one would change the state twice, so it is reported instead.
pub fn emit_or_report(out: &mut BasicOutput<'_>, values: impl Values) {
    if let Err(error) = out.emit(values) {
        out.report(error.context("a result was dropped"));
    }
}
