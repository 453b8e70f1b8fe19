//! Shuttle dispatch, and the public congestion feed. Both reuse what the routes topology publishes.
//!
//! ```text
//! requests ─► geocoder ─► matcher ─► stops, rides          positions ─► congestion ─► anonymous ─► the public feed
//!     routes, slowdowns ─────┘
//! ```

mod congestion;
mod geocoder;
mod insertion;
mod matcher;

use crate::atlas::Atlas;
use crate::streams::{CONGESTION, POSITIONS, PRIVACY, REQUESTS, RIDES, ROUTES, SLOWDOWNS, STOPS};
use anyhow::Result;
use pampero::{TopologyBuilder, components};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

pub fn topology(atlas: &Arc<Atlas>) -> Result<TopologyBuilder> {
    let mut topology = TopologyBuilder::new("fleet-dispatch");
    REQUESTS.read(&mut topology, "requests")?;
    ROUTES.read(&mut topology, "routes")?;
    SLOWDOWNS.read(&mut topology, "slowdowns")?;
    let own = atlas.clone();
    topology.bolt("geocoder", move || geocoder::Geocoder(own.clone())).global("requests");
    let own = atlas.clone();
    let matcher =
        topology.bolt("matcher", move || matcher::Matcher::new(&own)).tick(Duration::from_millis(200));
    matcher.global("geocoder").global("routes").global("slowdowns");
    STOPS.publish(&mut topology, "dispatch")?.global("matcher");
    RIDES.publish(&mut topology, "")?.global(("matcher", "rides")).global(("geocoder", "rides"));

    POSITIONS.read(&mut topology, "positions")?;
    topology.bolt("congestion", congestion::Congestion::default).tick(congestion::PERIOD).global("positions");
    let blur =
        json!({"remove": [PRIVACY], "coarsen": {"time": congestion::PERIOD.as_millis() as u64, "kmh": 5}});
    components::bolt(&mut topology, "anonymous", "downgrade", blur)?.global("congestion");
    CONGESTION.publish(&mut topology, "")?.global("anonymous");
    Ok(topology)
}
