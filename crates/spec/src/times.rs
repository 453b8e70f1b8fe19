//! Lengths of time, and a component's `watermarks`.

use pampero_formats::Span;
use pampero_topology::Watermarks;
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;

/// A duration with its unit, or `off`.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Timeout(pub Option<Duration>);

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.as_str(), humantime::parse_duration(&text)) {
            ("off", _) => Ok(Self(None)),
            (_, Ok(timeout)) => Ok(Self(Some(timeout))),
            _ => {
                Err(format!("expected a time with its unit, such as `30s` or `2m`, or `off`; found `{text}`"))
            }
        }
    }
}

/// Starts event time from a field that the component emits.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WatermarkSettings {
    /// The field with the time.
    field: String,
    /// How far a tuple may be behind the newest of its partition.
    #[serde(default)]
    lateness: Span,
    /// A field whose every value is a partition. The slowest sets the watermark.
    partition: Option<String>,
    /// A partition that has been quiet for this long no longer holds the others back.
    idle: Option<Timeout>,
    /// Whether the watermark moves on with the wall clock while all are idle.
    #[serde(default)]
    follow_clock: bool,
    /// A time this far ahead of the wall clock is taken for a wrong one.
    max_ahead: Option<Timeout>,
}

impl From<WatermarkSettings> for Watermarks {
    fn from(settings: WatermarkSettings) -> Self {
        let WatermarkSettings { field, lateness: Span(lateness), partition, idle, follow_clock, max_ahead } =
            settings;
        let usual = Self::from_field(field);
        let (idle, max_ahead) = (idle.and_then(|it| it.0), max_ahead.map_or(usual.max_ahead, |it| it.0));
        Self { lateness, partition, idle, follow_clock, max_ahead, ..usual }
    }
}
