//! From a query to its routes: corridor generation, the regions' tables and deciders, and the join of routes.
//!
//! ```text
//! slowdowns ─► tables ─► corridors ─► deciders ─► join
//!                 queries ─┘   └───────────────────┘
//! ```

mod corridors;
mod deciders;
mod join;
mod tables;

use crate::atlas::Atlas;
use pampero::{StreamRef, TopologyBuilder};
use pampero_roads::{Corridor, Link, MOST_REGIONS, Origin, Piece, Slowdowns};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// The bolt that emits [`ANSWERS`](crate::streams::ANSWERS).
pub const JOIN: &str = "join";
pub const QUERY_FIELDS: [&str; 2] = ["vehicle", "query"];
const PART_FIELDS: [&str; 2] = ["attempt", "part"];

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[group(skip)]
pub struct Settings {
    /// How many regions to cut the map into [default: 40 for 10,000 nodes, and 256 at most]
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=MOST_REGIONS as u64))]
    pub regions: Option<usize>,
    /// How to find routes
    #[arg(long, value_enum, default_value_t = Method::Exact)]
    pub method: Method,
    /// How many corridors to find for each route; the cheapest is taken, and sensors watch them all
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u8).range(1..=16))]
    pub corridors: Option<u8>,
    /// How many executors search at once [default: this machine's cores]
    #[arg(long, value_name = "N", default_value_t = cores(), hide_default_value = true, value_parser = clap::value_parser!(u32).range(1..=256))]
    pub parallelism: u32,
}

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(256) as u32)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Method {
    /// The shortest, through the regions' tables
    Exact,
    /// The paper's, through a summary map that knows no costs
    Coarse,
    /// The shortest, by Dijkstra's algorithm on the whole map
    Central,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Query {
    pub ticket: u64,
    pub kind: String,
    pub from: Origin,
    pub to: u32,
    /// Only the best corridor is wanted.
    pub is_urgent: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub query: Query,
    /// The cheapest first.
    pub routes: Vec<Piece>,
    /// The coarse method had corridors, but none that could be driven.
    pub has_given_up: bool,
}

/// What a decider is asked, for one query.
#[derive(Serialize, Deserialize)]
struct Errand {
    kind: String,
    slowdowns: Slowdowns,
    /// Each with its place among all the query's links.
    links: Vec<(usize, Link)>,
}

#[derive(Serialize, Deserialize)]
enum Part {
    Outline { vehicle: String, query: Query, corridors: Vec<Corridor> },
    Unpacked(Vec<(usize, Option<Piece>)>),
}

pub struct Inputs<'a> {
    pub queries: StreamRef<'a>,
    /// Names, in the field `type`, the types of vehicle that need tables. It is acked once they have them.
    pub types: StreamRef<'a>,
    pub slowdowns: Option<StreamRef<'a>>,
}

/// Unless the settings say otherwise, each query gets `corridors`; the coarse method needs 3 to choose from.
pub fn add(
    topology: &mut TopologyBuilder,
    atlas: &Arc<Atlas>,
    settings: &Settings,
    corridors: u8,
    inputs: Inputs,
) {
    let (method, executors, regions) = (settings.method, settings.parallelism, atlas.edition.regions as u32);
    let count = settings.corridors.unwrap_or(if method == Method::Coarse { 3 } else { corridors });
    // A large map's tables take long.
    topology.hang_timeout(Duration::from_secs(600));

    let own = atlas.clone();
    let mut bolt = topology.bolt("corridors", move || corridors::Corridors::new(&own, method, count.into()));
    bolt = bolt.parallelism(executors).shuffle(inputs.queries);
    bolt = inputs.slowdowns.into_iter().fold(bolt, |bolt, slowdowns| bolt.all(slowdowns));
    if method == Method::Exact {
        bolt.all("tables");
        let own = atlas.clone();
        let bolt =
            topology.bolt("tables", move || tables::Tables::new(&own)).parallelism(executors.min(regions));
        inputs
            .slowdowns
            .into_iter()
            .fold(bolt.tick(tables::PERIOD).all(inputs.types), |bolt, it| bolt.all(it));
    }

    let join = topology
        .bolt(JOIN, join::Join::default)
        .tick(Duration::from_secs(10))
        .fields("corridors", ["attempt"]);
    if method != Method::Central {
        join.fields("deciders", ["attempt"]);
        let own = atlas.clone();
        let bolt = topology.bolt("deciders", move || deciders::RouteDecider::new(&own));
        bolt.parallelism(executors.min(regions)).tasks(regions).direct(("corridors", "errands"));
    }
}
