//! Lengths of time, and a component's `watermarks`.

use pampero_topology::Watermarks;
use serde::Deserialize;
use std::time::Duration;

/// A duration with its unit.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let period = humantime::parse_duration(&text).map(Self);
        period.map_err(|_| format!("expected a time with its unit, such as `30s` or `2m`; found `{text}`"))
    }
}

/// A duration with its unit, or `off`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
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

/// See [`Watermarks`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WatermarkSettings {
    field: String,
    #[serde(default)]
    lateness: Period,
    partition: Option<String>,
    idle: Option<Timeout>,
    #[serde(default)]
    follow_clock: bool,
    max_ahead: Option<Timeout>,
}

impl From<WatermarkSettings> for Watermarks {
    fn from(settings: WatermarkSettings) -> Self {
        let WatermarkSettings { field, lateness: Period(lateness), partition, idle, follow_clock, max_ahead } =
            settings;
        let usual = Self::from_field(field);
        let (idle, max_ahead) = (idle.and_then(|it| it.0), max_ahead.map_or(usual.max_ahead, |it| it.0));
        Self { lateness, partition, idle, follow_clock, max_ahead, ..usual }
    }
}
