//! Tests for one bolt or a whole topology, with no cluster.

mod bolt;
mod results;
mod simulation;
pub(crate) mod stubs;
mod topology;

pub use bolt::{BoltTest, Emitted, InputId, Outcome};
pub use results::{Figures, RecordedError};
pub use simulation::Simulation;
pub use topology::{TestRun, TopologyTest};
