//! Connects an engine to the other workers of its topology: one tonic stream for each pair.

mod frames;
mod mesh;
mod roster;

pub use mesh::{Links, Mesh};
pub use roster::{Peer, Roster};
