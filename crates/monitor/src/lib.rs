//! What topologies are doing, with no I/O and no clock.
//!
//! Nimbus feeds workers' readings to a [`History`], and answers `Measure` from it. A client makes a
//! [`Scene`] of that answer, and from it the [`view`] and the findings of [`why`], so that the terminal and
//! the web UI say the same.

mod charts;
mod history;
mod scene;
pub mod view;
pub mod why;
pub mod words;

pub use history::History;
pub use scene::{Part, Scene, Span};
