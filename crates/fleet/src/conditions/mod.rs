//! A topology for one kind of sensor.
//!
//! ```text
//! locations ─► agent ─► interest ┄► sensors ─► places ─► analytics ─► updates ─► reports
//! ```

mod agent;
mod analytics;
mod updates;

use crate::atlas::Atlas;
use crate::streams::{LOCATIONS, PRIVACY, REPEAT, REPORTS};
use anyhow::Result;
use pampero::{TopologyBuilder, components};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

pub const ONTOLOGY: &str = include_str!("../../assets/ontology.ttl");

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    /// The kind of sensor
    #[arg(value_enum)]
    pub kind: Kind,
    /// How long a reading holds [default: 2m for traffic, 30m for weather, 1h for incidents]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub lifetime: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Kind {
    Loops,
    Cameras,
    Microphones,
    Weather,
    Incidents,
}

struct Modality {
    name: &'static str,
    class: &'static str,
    /// What its sources give, after `time`, `lat` and `lon`.
    fields: &'static [&'static str],
    minutes: u64,
}

impl Kind {
    fn modality(self) -> Modality {
        let (name, class, fields, minutes): (_, _, &[_], _) = match self {
            Self::Loops => ("loops", "InductionLoop", &["speed", "free"], 2),
            Self::Cameras => ("cameras", "Camera", &["level"], 2),
            Self::Microphones => ("microphones", "Microphone", &["level"], 2),
            Self::Weather => ("weather", "WeatherStation", &["radius", "rain", "snow", "visibility"], 30),
            Self::Incidents => ("incidents", "IncidentFeed", &["id", "closed", "slowdown", "until"], 60),
        };
        Modality { name, class, fields, minutes }
    }

    /// Its sources speak of an area, and not of the road beside them.
    fn is_wide(self) -> bool {
        matches!(self, Self::Weather | Self::Incidents)
    }
}

pub fn topology(atlas: &Arc<Atlas>, settings: &Settings) -> Result<TopologyBuilder> {
    let (kind, modality) = (settings.kind, settings.kind.modality());
    let lifetime = settings.lifetime.unwrap_or(Duration::from_secs(modality.minutes * 60));
    let lifetime = lifetime.as_millis().min(1 << 40) as i64;
    let mut topology = TopologyBuilder::new(format!("fleet-{}", modality.name));
    LOCATIONS.read(&mut topology, "locations")?;
    topology.bolt("agent", move || agent::Agent::new(kind)).global("locations");
    components::bolt(&mut topology, "interest", "refine", json!({"spout": "sensors", "field": "query"}))?
        .global("agent");

    let fields = [&["time", "lat", "lon"], modality.fields].concat();
    components::spout(
        &mut topology,
        "sensors",
        "discover",
        json!({"query": agent::NOTHING, "fields": fields}),
    )?
    .labels([PRIVACY]);
    let own = atlas.clone();
    topology.bolt("places", move || analytics::Places(own.clone())).shuffle("sensors");
    topology.bolt("analytics", move || analytics::Analytics { kind, lifetime }).shuffle("places");
    topology
        .bolt("updates", updates::Updates::default)
        .tick(Duration::from_millis(REPEAT as u64))
        .global("analytics");
    crate::problems::add(&mut topology, modality.name, std::iter::empty())?;
    REPORTS.publish(&mut topology, modality.name)?.global("updates");
    Ok(topology)
}
