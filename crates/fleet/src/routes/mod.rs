//! The routes topology.
//!
//! ```text
//! GPS ─► positions ─┐                        ┌─► routes
//! lists ─► stops ───┼─► vehicles ────────────┼─► locations
//! reports ─► conditions ┘  ▲  └─► planning ─┐
//!                          └─── answers ────┘
//! ```
//!
//! A topology has no cycles, so the answers come back as a stream that it publishes and subscribes to.

mod intake;
mod leg;
mod lists;
mod locations;
mod plan;
mod store;
mod trip;
mod vehicles;

pub use plan::{Plan, Stop, Way, read_slowdowns};
pub use store::{Cause, Report};

use crate::atlas::Atlas;
use crate::input::Feeds;
use crate::planning::{self, Inputs};
use crate::problems;
use crate::streams::{ANSWERS, GPS, LOCATIONS, POSITIONS, REPORTS, ROUTES, SLOWDOWNS, STOPS};
use anyhow::Result;
use pampero::TopologyBuilder;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(200);

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    /// The type of a vehicle whose positions and stops name none
    #[arg(long = "type", value_name = "TYPE", default_value = "van")]
    pub kind: String,
    #[command(flatten)]
    pub feeds: Feeds,
    #[command(flatten)]
    pub planning: planning::Settings,
}

pub fn topology(atlas: &Arc<Atlas>, settings: &Settings) -> Result<TopologyBuilder> {
    let mut topology = TopologyBuilder::new("fleet-routes");
    let usual = atlas.vehicle_type(&settings.kind)?.name.clone();
    let [gps_feeds, stop_feeds] = settings.feeds.add(&mut topology)?;
    GPS.read(&mut topology, "gps")?;
    STOPS.read(&mut topology, "lists")?;
    REPORTS.read(&mut topology, "reports")?;
    ANSWERS.read(&mut topology, "answers")?;

    let bolt = topology.bolt("positions", || intake::Positions).global("gps");
    gps_feeds.iter().fold(bolt, |bolt, &feed| bolt.global(feed));
    let own = atlas.clone();
    let bolt = topology.bolt("stops", move || intake::Stops(own.clone())).global("lists");
    stop_feeds.iter().fold(bolt, |bolt, &feed| bolt.global(feed));
    let own = atlas.clone();
    topology.bolt("conditions", move || store::ConditionStore::new(&own)).tick(TICK).global("reports");

    let own = atlas.clone();
    let is_replay = settings.feeds.is_replay();
    let bolt = topology.bolt("vehicles", move || vehicles::Vehicles::new(&own, &usual, is_replay));
    let bolt = bolt.parallelism(settings.planning.parallelism).tick(TICK).all("conditions");
    ["positions", "stops", "answers"].into_iter().fold(bolt, |bolt, from| bolt.fields(from, ["vehicle"]));
    let inputs = Inputs {
        queries: ("vehicles", "queries").into(),
        types: ("vehicles", "types").into(),
        slowdowns: Some("conditions".into()),
    };
    planning::add(&mut topology, atlas, &settings.planning, 2, inputs);
    let own = atlas.clone();
    topology
        .bolt("locations", move || locations::Locations::new(&own))
        .tick(TICK)
        .global(("vehicles", "tiles"));

    let own_feeds = gps_feeds.into_iter().chain(stop_feeds).filter(|&feed| feed != "gps-file");
    problems::add(
        &mut topology,
        "routes",
        own_feeds.chain(["positions", "stops", "conditions", "vehicles"]),
    )?;

    ANSWERS.publish(&mut topology, "")?.global(planning::JOIN);
    ROUTES.publish(&mut topology, "")?.global("vehicles");
    POSITIONS.publish(&mut topology, "")?.global(("vehicles", "positions"));
    LOCATIONS.publish(&mut topology, "")?.global("locations");
    SLOWDOWNS.publish(&mut topology, "")?.global("conditions");
    Ok(topology)
}
