use crate::window::{Kind, LandmarkSettings, Length, SlidingSettings, SnapshotSettings};
use pampero_histogram::{Algorithm, Grid};
use schemars::JsonSchema;
use serde::Deserialize;

/// For each key and window, emits a histogram that answers queries within a chosen error. It needs one kind
/// of window.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct HistogramSettings {
    pub(super) field: String,
    pub(super) resolution: f64,
    pub(super) deviation: u64,
    pub(super) algorithm: Algorithm,
    pub(super) by: Vec<String>,
    pub(super) time: Option<String>,
    pub(super) kind: Kind,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Written {
    /// The field with the reading, or with an exact histogram to merge.
    field: String,
    /// The width of a cell, such as `0.1`. The readings in a cell count as equal.
    resolution: Resolution,
    /// By how many readings an answer may be wrong. With 0 it is exact.
    deviation: Deviation,
    /// `free-lines` (the default), `midrange` for equality alone, or the paper's `algorithm-1` or `algorithm-2`.
    algorithm: Option<Named>,
    /// The key's fields. With several tasks, group the input by them.
    #[serde(default)]
    by: Vec<String>,
    /// The field with the event time. Without it the wall clock counts.
    time: Option<String>,
    /// Windows of this length, such as `1m` or `100 tuples`, one after another.
    tumbling: Option<Length>,
    /// Windows that overlap: `{size: 20s, slide: 1s}`.
    sliding: Option<SlidingSettings>,
    /// A window that grows: `{from: TIME, every: 1m}`.
    landmark: Option<LandmarkSettings>,
    /// One window: `{from: TIME, until: TIME}`.
    snapshot: Option<SnapshotSettings>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, with = "f64")]
struct Resolution(f64);

impl TryFrom<f64> for Resolution {
    type Error = pampero_histogram::Error;

    fn try_from(resolution: f64) -> Result<Self, Self::Error> {
        Grid::new(resolution).map(|_| Self(resolution))
    }
}

/// Errors are whole numbers, so a fraction allows nothing more.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, with = "f64")]
struct Deviation(u64);

impl TryFrom<f64> for Deviation {
    type Error = String;

    fn try_from(deviation: f64) -> Result<Self, String> {
        match deviation >= 0.0 && deviation.is_finite() {
            true => Ok(Self(deviation as u64)),
            false => {
                Err(format!("the deviation is {deviation}, and must be a number of readings, 0 or more"))
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
struct Named(Algorithm);

impl TryFrom<String> for Named {
    type Error = pampero_histogram::Error;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse().map(Self)
    }
}

impl TryFrom<Written> for HistogramSettings {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let kinds = [
            written.tumbling.map(Kind::tumbling),
            written.sliding.map(Kind::sliding),
            written.landmark.map(Kind::landmark),
            written.snapshot.map(Kind::snapshot),
        ];
        Ok(Self {
            field: written.field,
            resolution: written.resolution.0,
            deviation: written.deviation.0,
            algorithm: written.algorithm.map(|named| named.0).unwrap_or_default(),
            by: written.by,
            time: written.time,
            kind: Kind::only(kinds, "`tumbling`, `sliding`, `landmark` and `snapshot`")?,
        })
    }
}
