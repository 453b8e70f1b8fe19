//! Event time and the wall clock. Every time is in milliseconds.

pub mod clock;
pub mod holds;
pub mod ordered;
pub mod timers;
pub mod timing;

use ::time::OffsetDateTime;
use ::time::format_description::well_known::Rfc3339;
use pampero_topology::ValueRef;
use std::time::Duration;

/// What a task says of all that it will still send.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Watermark {
    /// No tuple before this is to come.
    pub time: i64,
    /// Its sources are quiet, so receivers need not wait for it.
    pub idle: bool,
}

impl Default for Watermark {
    fn default() -> Self {
        Self { time: i64::MIN, idle: false }
    }
}

/// `None` for the time that stands for none.
pub fn known(time: i64) -> Option<i64> {
    (time > i64::MIN).then_some(time)
}

pub fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

#[inline]
pub fn read_time(value: &ValueRef<'_>) -> Option<i64> {
    match value {
        ValueRef::Int(time) => Some(*time),
        ValueRef::Str(text) => {
            Some(OffsetDateTime::parse(text, &Rfc3339).ok()?.unix_timestamp_nanos().div_euclid(1_000_000)
                as i64)
        }
        _ => None,
    }
}
