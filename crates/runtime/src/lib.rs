//! Spouts and bolts, and the engine that runs a worker's share of them.
//!
//! - `api` is what users write against.
//! - `flow` moves tuples: batches, routing, credits and acks.
//! - `exec` runs tasks on threads, and keeps the ledger of tuple trees.

mod api;
mod exec;
mod flow;
pub mod testing;

pub use anyhow::{Error, Result};
pub use api::bolt::{BasicBolt, BasicOutput, Bolt, BoltOutput};
pub use api::builder::{Topology, TopologyBuilder};
pub use api::context::{Context, Waker};
pub use api::declare::{Declarer, Destination};
pub use api::positions::Positions;
pub use api::secret::{Secret, mask_secrets};
pub use api::setup::{BoltSetup, SpoutSetup, StreamRef};
pub use api::spout::{FailCause, Next, OnFail, Spout, SpoutOutput, Tracking};
pub use api::tuple::{Anchors, Field, Handle, Received, Tuple, Unanchored};
pub use exec::engine::{Engine, Placement};
pub use exec::ledger::Ledger;
#[cfg(fuzzing)]
pub use flow::fuzz::read_batch;
pub use flow::link::{Connection, Network};
pub use flow::message::{Ack, Mark, Message, Rejection};
