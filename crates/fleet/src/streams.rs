//! The streams between the topologies; `docs/fleet.md` says what their fields mean.
//!
//! Whatever must not be missed is said again every few seconds, so no topology has to start before another.

use anyhow::Result;
use pampero::{BoltSetup, Bytes, TopologyBuilder, Tuple, components};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub const PRIVACY: &str = "privacy";
/// How often a state is said again, in milliseconds.
pub const REPEAT: i64 = 2000;

pub struct Stream {
    name: &'static str,
    pub fields: &'static [&'static str],
}

// Anyone may add a stream to these three families: its name goes on after the hyphen.
pub const GPS: Stream = Stream { name: "fleet-gps-", fields: &["vehicle", "type", "time", "lat", "lon"] };
pub const STOPS: Stream = Stream { name: "fleet-stops-", fields: &["vehicle", "type", "time", "stops"] };
pub const REPORTS: Stream = Stream {
    name: "fleet-conditions-",
    fields: &["id", "kind", "cause", "lat", "lon", "radius", "slowdown", "weight", "heard", "expires"],
};

pub const ANSWERS: Stream = Stream { name: "fleet-answers", fields: &["vehicle", "answer"] };
pub const ROUTES: Stream =
    Stream { name: "fleet-routes", fields: &["vehicle", "type", "version", "cost", "plan"] };
pub const POSITIONS: Stream =
    Stream { name: "fleet-positions", fields: &["vehicle", "time", "lat", "lon", "kmh"] };
pub const LOCATIONS: Stream = Stream { name: "fleet-locations", fields: &["grid", "tiles"] };
pub const SLOWDOWNS: Stream = Stream { name: "fleet-slowdowns", fields: &["map", "slowdowns"] };
pub const PROBLEMS: Stream =
    Stream { name: "fleet-problems-", fields: &["time", "subject", "problem", "detail"] };
pub const REQUESTS: Stream =
    Stream { name: "fleet-requests", fields: &["id", "pickup", "dropoff", "riders"] };
pub const RIDES: Stream = Stream { name: "fleet-rides", fields: &["id", "state", "vehicle", "detail"] };
pub const CONGESTION: Stream =
    Stream { name: "fleet-congestion", fields: &["time", "lat", "lon", "kmh", "vehicles"] };

impl Stream {
    pub fn fields(&self) -> impl Iterator<Item = &'static str> {
        self.fields.iter().copied()
    }

    /// Adds a bolt that publishes it; or, with a `member`, one of its family.
    pub fn publish<'a>(&self, topology: &'a mut TopologyBuilder, member: &str) -> Result<BoltSetup<'a>> {
        let bolt = format!("publish{}", self.name.trim_start_matches("fleet").trim_end_matches('-'));
        Ok(components::bolt(topology, &bolt, "publish", json!({"stream": format!("{}{member}", self.name)}))?)
    }

    /// Adds a spout that reads it, or its whole family.
    pub fn read(&self, topology: &mut TopologyBuilder, spout: &str) -> Result<()> {
        let Self { name, fields } = self;
        let added = if name.ends_with('-') {
            let query =
                format!("SELECT ?source {{ ?source pampero:name ?name FILTER(STRSTARTS(?name, '{name}')) }}");
            components::spout(topology, spout, "discover", json!({"query": query, "fields": fields}))?
        } else {
            components::spout(
                topology,
                spout,
                "subscribe",
                json!({"stream": name, "fields": fields, "follow": true}),
            )?
        };
        added.labels([PRIVACY]);
        Ok(())
    }
}

/// A field that only this program reads is in MessagePack.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(rmp_serde::to_vec(value)?)
}

pub fn unpack<T: DeserializeOwned>(input: &Tuple, field: &str) -> Result<T> {
    Ok(rmp_serde::from_slice(input.get::<Bytes>(field)?.0)?)
}

/// Milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
