use pampero_topology::limits;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use std::time::Duration;

/// A duration, written with its unit.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "time-span"))]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mistake = |_| format!("expected a time with its unit, such as `30s` or `2m`; found `{text}`");
        humantime::parse_duration(&text).map(Self).map_err(mistake)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl Span {
    pub const fn seconds<const N: u64>() -> Self {
        Self(Duration::from_secs(N))
    }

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
