//! The `discover` spout. Its `line` brings the source manager's candidates, `choice` picks among them, and each
//! `source` runs in an engine of its own. A `refine` bolt changes the query.

mod choice;
mod line;
mod refine;
mod source;
mod spout;

pub use refine::{Refine, RefineSettings};
pub use spout::{Discover, DiscoverSettings};

/// Adds a spout of that name, given a built-in's name and its settings in YAML.
pub type AddSource =
    fn(&mut pampero_runtime::TopologyBuilder, &str, &str, &str) -> Result<(), pampero_topology::InvalidInput>;
