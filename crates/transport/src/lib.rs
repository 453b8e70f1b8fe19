//! Connects an engine to those of its topology's other shares: one tonic stream for each pair.

mod frames;
mod mesh;
mod roster;
mod switchboard;

pub use mesh::{Links, Mesh};
pub use roster::{Peer, Refusal, Roster};
pub use switchboard::Switchboard;
