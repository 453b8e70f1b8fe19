//! Spouts and bolts, and the engine that runs a worker's share of them.
//!
//! - `api` is what users write against.
//! - `flow` moves tuples: batches, routing, credits and acks.
//! - `exec` runs tasks on threads, and keeps the ledger of tuple trees.
//! - `meter` measures them, and samples their tuples.
//! - `time` and `state` are what bolts go by and keep, and `checkpoint` saves and restores them.

mod api;
pub mod checkpoint;
#[doc(hidden)]
pub mod drpc;
mod exec;
mod flow;
mod meter;
mod state;
pub mod testing;
mod time;

pub use anyhow::{Error, Result};
pub use api::bolt::{BasicBolt, Bolt};
pub use api::bolt_output::{BasicOutput, BoltOutput};
pub use api::builder::{Topology, TopologyBuilder};
pub use api::context::{Context, Waker};
pub use api::declare::{Declarer, Destination, InputDeclarer};
pub use api::outside::{Backlog, Provisions};
pub use api::positions::Positions;
pub use api::secret::{Secret, mask_secrets};
pub use api::setup::{BoltSetup, SpoutSetup, StreamRef};
pub use api::spout::{FailCause, Next, OnFail, Spout};
pub use api::spout_output::{SpoutOutput, Tracking};
pub use api::transaction::{Staged, Transaction};
pub use api::tuple::{Anchors, Field, FromValues, Handle, Received, Tuple, Unanchored};
pub use exec::engine::{Engine, Placement};
pub use exec::ledger::Ledger;
#[cfg(fuzzing)]
pub use flow::fuzz::read_batch;
pub use flow::link::{Connection, Network};
pub use flow::message::{Ack, Barrier, Mark, Message, Rejection};
pub use meter::own::{Counter, Histogram};
pub use meter::tap::stamp as tap_stamp;
pub use state::{
    StateValue,
    keyed::{KeyedState, ListState, MapState},
    pieces::States,
};
pub use time::{
    Watermark,
    timers::{Time, Timer},
};
