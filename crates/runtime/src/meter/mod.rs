//! Measures tasks. Tuples only bump counters of their task's own; clocks are read and locks taken once
//! a turn, when those are added to the task's [`Account`].

mod account;
pub mod intake;
pub mod outcomes;
pub mod own;
pub mod pictures;
mod preview;
pub mod tap;

pub use account::{Account, Doing, Examples, read};
pub use preview::{preview, preview_of};
