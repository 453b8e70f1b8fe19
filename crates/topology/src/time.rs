//! Where a topology's event time comes from.

use crate::{Component, DEAD_LETTERS, Graph};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The stream on which a bolt that reads event time emits the tuples that came too late for it. Its
/// fields are `source`, `reason`, `time`, `watermark` and `tuple`.
pub const LATE_STREAM: &str = "late";

/// How a component's watermark follows the times that it emits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watermarks {
    #[doc(hidden)]
    pub field: String,
    #[doc(hidden)]
    pub partition: Option<String>,
    #[doc(hidden)]
    pub lateness: Duration,
    #[doc(hidden)]
    pub idle: Option<Duration>,
    #[doc(hidden)]
    pub follow_clock: bool,
    #[doc(hidden)]
    pub max_ahead: Option<Duration>,
}

impl Watermarks {
    /// The field holds milliseconds since 1970, or an RFC 3339 time.
    pub fn from_field(field: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            partition: None,
            lateness: Duration::ZERO,
            idle: None,
            follow_clock: false,
            max_ahead: Some(Duration::from_secs(60)),
        }
    }

    /// How far a tuple may be behind the newest of its partition. The default is not at all.
    pub fn lateness(self, lateness: Duration) -> Self {
        Self { lateness, ..self }
    }

    /// Each value of this field is a partition, and the slowest sets the watermark. Without it a
    /// spout's task is one partition, and a bolt has one for each task that sends to it.
    pub fn partition(self, field: impl Into<String>) -> Self {
        Self { partition: Some(field.into()), ..self }
    }

    /// A partition that has been quiet for this long no longer holds the others back.
    pub fn idle(self, quiet: Duration) -> Self {
        Self { idle: Some(quiet), ..self }
    }

    /// While every partition is [idle](Self::idle), the watermark moves on with the wall clock.
    pub fn follow_clock(self) -> Self {
        Self { follow_clock: true, ..self }
    }

    /// A time this far ahead of the wall clock is taken for a wrong one, and a nearer one moves the
    /// watermark only up to the clock. The default is a minute; `None` trusts every time.
    pub fn max_ahead(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { max_ahead: limit.into(), ..self }
    }
}

/// What makes a component's watermarks. Without one, a bolt passes on those of its inputs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    /// Its own code.
    Own,
    Field(Watermarks),
}

impl Component {
    pub fn reads_event_time(&self) -> bool {
        self.inputs.iter().any(|input| input.time.is_some())
    }
}

impl Graph {
    /// For each component, whether watermarks leave it.
    pub fn timed(&self) -> Vec<bool> {
        let clocks = self.components.iter().map(|component| component.clock.is_some()).collect();
        self.spread_downstream(clocks, |input| input.stream != DEAD_LETTERS)
    }
}
