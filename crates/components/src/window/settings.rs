use super::kind::{Kind, LandmarkSettings, Length, SessionSettings, SlidingSettings, SnapshotSettings};
use crate::aggregate::{self, Aggregate};
use serde::Deserialize;

/// The settings of `window`, checked.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct WindowSettings {
    pub(super) by: Vec<String>,
    pub(super) time: Option<String>,
    pub(super) kind: Kind,
    pub(super) aggregates: Vec<(String, Aggregate)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    /// The key's fields; with none, all tuples share their windows.
    #[serde(default)]
    by: Vec<String>,
    /// The field with the event time; without it, processing time.
    time: Option<String>,
    tumbling: Option<Length>,
    sliding: Option<SlidingSettings>,
    session: Option<SessionSettings>,
    landmark: Option<LandmarkSettings>,
    snapshot: Option<SnapshotSettings>,
    /// By the name of the result's field.
    #[serde(deserialize_with = "aggregate::named")]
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
        let mut given = kinds.into_iter().flatten();
        let (Some(kind), None) = (given.next(), given.next()) else {
            return Err(
                "a window needs exactly one of `tumbling`, `sliding`, `session`, `landmark` and `snapshot`"
                    .to_owned(),
            );
        };
        check_aggregates(&aggregates)?;
        Ok(Self { by, time, kind: kind?, aggregates })
    }
}

pub fn check_aggregates(aggregates: &[(String, Aggregate)]) -> Result<(), String> {
    if aggregates.is_empty() {
        return Err("the window has no aggregates; add one, such as a count".to_owned());
    }
    aggregates.iter().try_for_each(|(_, aggregate)| aggregate.check())
}
