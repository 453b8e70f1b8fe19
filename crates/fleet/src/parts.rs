//! The topologies. They meet only in [`streams`](crate::streams), so each can be added and removed by itself.

use crate::atlas::Edition;
use crate::{conditions, console, demo, dispatch, pairs, routes};
use anyhow::Result;
use pampero::{Params, TopologyBuilder};
use serde::{Deserialize, Serialize};

/// The one parameter, which has the edition of the map and a [`Part`], in JSON.
pub const PARAMETER: &str = "fleet";

#[derive(Serialize, Deserialize)]
pub enum Part {
    Routes(routes::Settings),
    Conditions(conditions::Settings),
    Dispatch,
    Console(console::Settings),
    Simulation(demo::Settings),
    Pairs(pairs::Settings),
}

impl Part {
    pub fn on(&self, edition: &Edition) -> Result<String> {
        Ok(serde_json::to_string(&(edition, self))?)
    }
}

pub fn build(params: &Params) -> Result<TopologyBuilder> {
    let (edition, part): (Edition, Part) = serde_json::from_str(&params.require::<String>(PARAMETER)?)?;
    let atlas = edition.load()?;
    match part {
        Part::Routes(settings) => routes::topology(&atlas, &settings),
        Part::Conditions(settings) => conditions::topology(&atlas, &settings),
        Part::Dispatch => dispatch::topology(&atlas),
        Part::Console(settings) => console::topology(&atlas, &settings),
        Part::Simulation(settings) => demo::topology(&atlas, &settings),
        Part::Pairs(settings) => pairs::topology(&atlas, &settings),
    }
}
