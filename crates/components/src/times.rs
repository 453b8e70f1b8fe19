//! Times and durations in the settings of windows and joins.

use pampero_topology::limits;
use serde::Deserialize;
use std::time::Duration;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// The furthest from 1970 that a time may be, in milliseconds. Within it no arithmetic overflows.
const FURTHEST: u64 = 1_000_000_000_000_000_000;

/// A duration, written with its unit.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mistake = |_| format!("expected a time with its unit, such as `30s` or `2m`; found `{text}`");
        humantime::parse_duration(&text).map(Self).map_err(mistake)
    }
}

impl Span {
    /// `what` names it in the error.
    pub fn millis(self, what: &str) -> Result<i64, String> {
        if self.0 > limits::DURATION {
            Err(format!("{what} must be at most a year"))
        } else if !self.0.subsec_nanos().is_multiple_of(1_000_000) {
            Err(format!("{what} must be whole milliseconds"))
        } else {
            Ok(self.0.as_millis() as i64)
        }
    }

    pub fn positive_millis(self, what: &str) -> Result<i64, String> {
        match self.millis(what)? {
            0 => Err(format!("{what} must be at least 1 ms")),
            millis => Ok(millis),
        }
    }
}

/// Milliseconds since 1970, written as such or in RFC 3339.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Moment(pub i64);

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let date = || OffsetDateTime::parse(&text, &Rfc3339).ok();
        let millis = |date: OffsetDateTime| date.unix_timestamp() * 1000 + i64::from(date.millisecond());
        text.parse().ok().or_else(|| date().map(millis)).map(Self).ok_or_else(|| {
            format!(
                "expected a time such as `2026-01-31T09:00:00Z`, or milliseconds since 1970; found `{text}`"
            )
        })
    }
}

impl Moment {
    pub fn millis(self) -> Result<i64, String> {
        match self.0 {
            time if time.unsigned_abs() <= FURTHEST => Ok(time),
            time => Err(format!("the time {time} is more than 10^18 milliseconds from 1970")),
        }
    }
}
