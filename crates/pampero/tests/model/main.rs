//! The programming model, through the public API and on the real engine.
#![allow(clippy::unwrap_used)]

mod acking;
mod building;
mod errors;
mod flow;
mod groupings;
mod lifecycle;
mod parts;
