//! Road maps, and exact routes through tables of their regions. It knows nothing of the engine.
//!
//! A [`Map`] is what a file says. A [`Network`] is the graph that is searched, cut into regions. A [`Decider`]
//! knows one region: it makes the [`Table`] of costs across it, and turns a [`Link`] into roads. A [`Router`]
//! searches the tables for [`Corridor`]s of links. This is one level of Delling et al.'s customizable route planning.

mod addresses;
mod coarse;
mod decider;
mod generate;
mod geo;
mod map;
mod network;
mod partition;
mod reach;
mod read;
mod router;
mod search;
mod slowdowns;
mod snap;
mod turns;
mod vehicle;

pub use addresses::Geocoder;
pub use decider::{Decider, Table};
pub use geo::{Bounds, Point};
pub use map::{Class, Map, Road};
pub use network::{MOST_REGIONS, Network, Origin};
pub use reach::{Reach, Surveyor};
pub use read::MapError;
pub use router::{Corridor, Link, Method, Piece, Router, Step};
pub use slowdowns::{CLOSED, FREE, Slowdowns};
pub use snap::{Near, Snapper};
pub use vehicle::VehicleType;

/// Milliseconds, or the unit of a map that gives its own weights.
pub type Cost = u64;

const NEVER: Cost = Cost::MAX;
