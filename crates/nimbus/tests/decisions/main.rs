//! The leader's decisions, with the store and the supervisors played by hand.
#![allow(clippy::unwrap_used)]

mod functions;
mod lifecycle;
mod placement;
mod rebalance;
mod replace;
mod resume;
mod savepoint;
mod stage;
