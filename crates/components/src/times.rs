//! Times and durations in the settings of windows and joins.

pub use pampero_formats::Span;
use pampero_topology::ValueRef;
use schemars::JsonSchema;
use serde::Deserialize;

/// The furthest from 1970 that a time may be, in milliseconds. Within it no arithmetic overflows.
const FURTHEST: u64 = 1_000_000_000_000_000_000;

/// Milliseconds since 1970, written as such or in RFC 3339.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Moment(pub i64);

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().ok().or_else(|| pampero_formats::millis_of(&ValueRef::Str(&text))).map(Self).ok_or_else(|| {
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
