//! Tests for one bolt or a whole topology, with no cluster.

mod bolt;
pub(crate) mod stubs;
mod topology;

pub use bolt::{BoltTest, Emitted, InputId, Outcome};
pub use topology::{TestRun, TopologyTest};
