//! The kinds of window: as a user gives one, and once it is checked.

use crate::times::{Moment, Span};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;

/// How long a window is, or how far it slides: `5m` or `100 tuples`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub enum Length {
    Time(Span),
    Tuples(u32),
}

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let length = match text.strip_suffix("tuples").or(text.strip_suffix("tuple")) {
            Some(count) => count.trim().parse().ok().map(Self::Tuples),
            None => Span::try_from(text.clone()).ok().map(Self::Time),
        };
        length.ok_or_else(|| {
            format!("expected a length with its unit, such as `30s` or `100 tuples`; found `{text}`")
        })
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct SlidingSettings {
    pub size: Length,
    pub slide: Length,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct SessionSettings {
    pub gap: Span,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct LandmarkSettings {
    pub from: Moment,
    pub every: Span,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct SnapshotSettings {
    pub from: Moment,
    pub until: Moment,
}

/// Times are in milliseconds. A tumbling window is one that slides by its size.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Time { size: i64, slide: i64 },
    Count { size: i64, slide: i64 },
    Session { gap: i64 },
    Landmark { from: i64, every: i64 },
    Snapshot { from: i64, until: i64 },
}

impl Kind {
    pub fn tumbling(size: Length) -> Result<Self, String> {
        Self::sliding(SlidingSettings { size, slide: size })
    }

    pub fn sliding(SlidingSettings { size, slide }: SlidingSettings) -> Result<Self, String> {
        let kind = match (size, slide) {
            (Length::Time(size), Length::Time(slide)) => Self::Time {
                size: size.positive_millis("a window's size")?,
                slide: slide.positive_millis("a window's slide")?,
            },
            (Length::Tuples(0), _) => return Err("a window's size must be at least 1 tuple".to_owned()),
            (_, Length::Tuples(0)) => return Err("a window's slide must be at least 1 tuple".to_owned()),
            (Length::Tuples(size), Length::Tuples(slide)) => {
                Self::Count { size: size.into(), slide: slide.into() }
            }
            _ => return Err("a window's size and slide must both be times, or both be tuples".to_owned()),
        };
        match kind {
            Self::Time { size, slide } | Self::Count { size, slide } if slide > size => {
                Err("a window's slide is longer than its size, so some tuples would be in no window"
                    .to_owned())
            }
            _ => Ok(kind),
        }
    }

    pub fn by_time(size: Duration, slide: Duration) -> Result<Self, String> {
        let [size, slide] = [size, slide].map(|length| Length::Time(Span(length)));
        Self::sliding(SlidingSettings { size, slide })
    }

    pub fn by_count(size: u32, slide: u32) -> Result<Self, String> {
        Self::sliding(SlidingSettings { size: Length::Tuples(size), slide: Length::Tuples(slide) })
    }

    /// The one that a bolt's settings give, of those that `names` lists.
    pub fn only(
        kinds: impl IntoIterator<Item = Option<Result<Self, String>>>,
        names: &str,
    ) -> Result<Self, String> {
        let mut given = kinds.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(kind), None) => kind,
            _ => Err(format!("a window needs exactly one of {names}")),
        }
    }

    pub fn session(SessionSettings { gap }: SessionSettings) -> Result<Self, String> {
        Ok(Self::Session { gap: gap.positive_millis("a session's gap")? })
    }

    pub fn landmark(LandmarkSettings { from, every }: LandmarkSettings) -> Result<Self, String> {
        Ok(Self::Landmark {
            from: from.millis()?,
            every: every.positive_millis("a landmark window's `every`")?,
        })
    }

    pub fn snapshot(SnapshotSettings { from, until }: SnapshotSettings) -> Result<Self, String> {
        match (from.millis()?, until.millis()?) {
            (from, until) if from < until => Ok(Self::Snapshot { from, until }),
            _ => Err("a snapshot window's `until` must be after its `from`".to_owned()),
        }
    }

    /// Whether any window holds this time.
    pub fn covers(self, time: i64) -> bool {
        match self {
            Self::Landmark { from, .. } => from <= time,
            Self::Snapshot { from, until } => (from..until).contains(&time),
            _ => true,
        }
    }

    /// Whether each window has all the times from `start` up to `end`, or none.
    pub fn keeps_whole(self, start: i64, end: i64) -> bool {
        let is_uncut = |origin: i64, step: i64| {
            let nth = |time: i64| (i128::from(time) - i128::from(origin)).div_euclid(step.into());
            nth(start) == nth(end.saturating_sub(1))
        };
        match self {
            Self::Time { size, slide } => is_uncut(0, slide) && is_uncut(size, slide),
            Self::Landmark { from, every } => is_uncut(from, every),
            Self::Snapshot { from, until } => [from, until].iter().all(|&edge| edge <= start || end <= edge),
            Self::Count { .. } | Self::Session { .. } => false,
        }
    }

    /// Saved with the state and compared on restore, so the wording is part of the stored format.
    pub fn describe(self) -> String {
        match self {
            Self::Time { size, slide } => format!("{size} ms, every {slide} ms"),
            Self::Count { size, slide } => format!("{size} tuples, every {slide} tuples"),
            Self::Session { gap } => format!("sessions with a gap of {gap} ms"),
            Self::Landmark { from, every } => format!("landmark from {from}, every {every} ms"),
            Self::Snapshot { from, until } => format!("snapshot from {from} until {until}"),
        }
    }
}
