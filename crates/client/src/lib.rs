//! A client of nimbus, and what a terminal shows of its answers.

mod calls;
mod follow;
mod leader;
mod sharing;
mod submission;
pub mod terminal;

pub use calls::{Rebalanced, Replaced};
pub use follow::{Ending, Follower, LogCursor, Show};
pub use leader::{Client, NoSuchTopology};
pub use submission::Submission;
