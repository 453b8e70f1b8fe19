//! Simulated vehicles and sensors. They meet the other topologies only as real ones would.

mod drivers;
mod sensors;

pub use sensors::catalogue;

use crate::atlas::Atlas;
use crate::streams::{GPS, ROUTES, SLOWDOWNS, STOPS};
use anyhow::Result;
use pampero::TopologyBuilder;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    /// How many vehicles to simulate
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u32).range(0..=20_000))]
    vehicles: u32,
}

pub fn topology(atlas: &Arc<Atlas>, settings: &Settings) -> Result<TopologyBuilder> {
    let mut topology = TopologyBuilder::new("fleet-simulation");
    ROUTES.read(&mut topology, "routes")?;
    SLOWDOWNS.read(&mut topology, "slowdowns")?;
    let (atlas, count) = (atlas.clone(), settings.vehicles);
    topology
        .bolt("drivers", move || drivers::Drivers::new(&atlas, count))
        .tick(drivers::TICK)
        .global("routes")
        .global("slowdowns");
    GPS.publish(&mut topology, "simulation")?.global("drivers");
    STOPS.publish(&mut topology, "simulation")?.global(("drivers", "stops"));
    Ok(topology)
}
