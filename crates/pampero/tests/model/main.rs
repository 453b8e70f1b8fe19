//! The programming model, through the public API and on the real engine.
#![allow(clippy::unwrap_used)]

mod acking;
mod asynchronous;
mod building;
mod checkpoints;
mod dead_letters;
mod errors;
mod flow;
mod groupings;
mod lifecycle;
mod outages;
mod parts;
mod state;
mod time;
mod types;
