//! A client of nimbus, and what a terminal shows of its answers.

mod calls;
mod follow;
mod sharing;
pub mod terminal;

pub use calls::{Client, NoSuchTopology, Rebalanced, Replaced, Submission};
pub use follow::{Ending, Follower, LogCursor, Show};
