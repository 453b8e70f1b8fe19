use super::kind::{Kind, LandmarkSettings, Length, SessionSettings, SlidingSettings, SnapshotSettings};
use crate::aggregate::{self, Aggregate};
use schemars::JsonSchema;
use serde::Deserialize;

/// For each key and window, emits the key, `window_start`, `window_end`, `window_time` and the aggregates. It
/// needs one kind of window.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct WindowSettings {
    pub(super) by: Vec<String>,
    pub(super) time: Option<String>,
    pub(super) kind: Kind,
    pub(super) aggregates: Vec<(String, Aggregate)>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Written {
    /// The key's fields. With several tasks, group the input by them.
    #[serde(default)]
    by: Vec<String>,
    /// The field with the event time. Without it the wall clock counts.
    time: Option<String>,
    /// Windows of this length, such as `1m` or `100 tuples`, one after another.
    tumbling: Option<Length>,
    /// Windows that overlap: `{size: 5m, slide: 1m}`.
    sliding: Option<SlidingSettings>,
    /// Windows that end at a pause: `{gap: 30s}`.
    session: Option<SessionSettings>,
    /// A window that grows: `{from: TIME, every: 1m}`.
    landmark: Option<LandmarkSettings>,
    /// One window: `{from: TIME, until: TIME}`.
    snapshot: Option<SnapshotSettings>,
    /// Names, each with `count`, `{sum: FIELD}`, `min`, `max`, `mean`, `distinct`, `percentile` or `top`.
    #[serde(deserialize_with = "aggregate::named")]
    #[schemars(with = "pampero_formats::Named<Aggregate>")]
    aggregates: Vec<(String, Aggregate)>,
}

impl TryFrom<Written> for WindowSettings {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { by, time, tumbling, sliding, session, landmark, snapshot, aggregates } = written;
        let kinds = [
            tumbling.map(Kind::tumbling),
            sliding.map(Kind::sliding),
            session.map(Kind::session),
            landmark.map(Kind::landmark),
            snapshot.map(Kind::snapshot),
        ];
        let kind = Kind::only(kinds, "`tumbling`, `sliding`, `session`, `landmark` and `snapshot`")?;
        check_aggregates(&aggregates)?;
        Ok(Self { by, time, kind, aggregates })
    }
}

pub fn check_aggregates(aggregates: &[(String, Aggregate)]) -> Result<(), String> {
    if aggregates.is_empty() {
        return Err("the window has no aggregates; add one, such as a count".to_owned());
    }
    aggregates.iter().try_for_each(|(_, aggregate)| aggregate.check())
}
