//! The built-in spouts and bolts that talk to other systems, written on the public API.
//!
//! A source that pushes is an [`Inlet`], a sink that takes batches is an [`Outlet`], and a call for each
//! tuple is an [`AsyncBolt`]. Each task does its I/O on a thread of its own (`background`).

// Each connector uses some of what they share.
#![cfg_attr(
    not(all(
        feature = "http",
        feature = "kafka",
        feature = "mqtt",
        feature = "postgres",
        feature = "redis"
    )),
    allow(dead_code)
)]

mod asynchronous;
mod background;
#[cfg(feature = "http")]
pub mod http;
mod inlet;
#[cfg(feature = "kafka")]
pub mod kafka;
mod listen;
mod message;
#[cfg(feature = "mqtt")]
pub mod mqtt;
mod net;
mod outlet;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "redis")]
pub mod redis;
pub mod tcp;

pub use asynchronous::{Async, AsyncBolt, BadRecord, OwnedTuple};
pub use inlet::{Inlet, Source};
pub use outlet::{Outlet, Sink};

use pampero_runtime::{Context, Error};
use pampero_topology::{InvalidInput, Unavailable};

/// What went wrong in talking to a peer. It counts as an outage, unless it is the user's to put right.
fn trouble(peer: &str, error: &Error) -> Error {
    like(error, format!("{peer}: {error:#}"))
}

/// Of an error that [`trouble`] could have made.
fn copy(error: &Error) -> Error {
    like(error, format!("{error:#}"))
}

fn like(error: &Error, message: String) -> Error {
    if error.is::<InvalidInput>() {
        InvalidInput::new(message).into()
    } else {
        Unavailable::new(message).into()
    }
}

/// What a component calls itself to its peers. It is the same from one submission to the next.
fn stable_name(context: &Context) -> String {
    format!("pampero-{}-{}", context.topology(), context.component())
}

const fn number<const N: u32>() -> u32 {
    N
}
