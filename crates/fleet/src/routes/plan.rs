//! What the routes topology tells the others.

use crate::atlas::Atlas;
use crate::streams::unpack;
use anyhow::{Result, ensure};
use pampero::{Tuple, Value};
use pampero_roads::{Cost, Origin, Point, Slowdowns};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    /// Unique for its vehicle.
    pub id: String,
    pub name: String,
    pub point: Point,
    /// A vehicle takes its stops in this order, whichever lists they are from.
    pub rank: f64,
}

impl Stop {
    /// As an item of a stream's `stops`.
    pub fn to_value(&self) -> Value {
        let Self { id, name, point, rank } = self.clone();
        let entries = [
            ("id", id.into()),
            ("name", name.into()),
            ("lat", point.lat.into()),
            ("lon", point.lon.into()),
            ("rank", rank.into()),
        ];
        Value::Map(Vec::from(entries.map(|(key, value)| (key.to_owned(), value))))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Way {
    Unknown,
    Roads(Vec<u32>),
    Unreachable,
}

impl Way {
    pub fn roads(&self) -> &[u32] {
        match self {
            Self::Roads(roads) => roads,
            _ => &[],
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedLeg {
    pub stop: Stop,
    /// `None` if the stop is off the map.
    pub node: Option<u32>,
    pub way: Way,
    pub cost: Option<Cost>,
}

impl PlannedLeg {
    /// It waits for no answer. A stop that is off the map never gets one.
    pub fn is_decided(&self) -> bool {
        self.way != Way::Unknown || self.node.is_none()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub map: u64,
    pub vehicle: String,
    pub kind: String,
    /// Goes up when the vehicle is given other roads, and not as it drives along them.
    pub version: u64,
    pub reason: String,
    /// Its last fix.
    pub point: Option<Point>,
    /// That fix is recent.
    pub is_live: bool,
    pub origin: Option<Origin>,
    pub legs: Vec<PlannedLeg>,
    /// The stops that it has been to, of those that are still listed.
    pub done: Vec<String>,
}

const ANOTHER_MAP: &str = "the routes topology has another map; submit them all with the same one";

impl Plan {
    pub fn read(input: &Tuple, atlas: &Atlas) -> Result<Self> {
        let plan: Self = unpack(input, "plan")?;
        ensure!(plan.map == atlas.edition.fingerprint, ANOTHER_MAP);
        Ok(plan)
    }

    pub fn cost(&self) -> Cost {
        self.legs.iter().filter_map(|leg| leg.cost).sum()
    }

    pub fn roads(&self) -> impl Iterator<Item = u32> {
        self.legs.iter().flat_map(|leg| leg.way.roads()).copied()
    }
}

pub fn read_slowdowns(input: &Tuple, atlas: &Atlas) -> Result<Slowdowns> {
    ensure!(input.get::<u64>("map")? == atlas.edition.fingerprint, ANOTHER_MAP);
    unpack(input, "slowdowns")
}
