//! Runs a topology, or a whole cluster, on this machine, and holds what every Pampero executable
//! has in common: its flags, logging, signals and exit status.

mod args;
mod cluster;
mod logging;
pub mod process;
mod run;
mod shelf;

pub use args::{DEFINITION_COMMAND, RunArgs, StartArgs, TopologyArgs, parse_duration};
pub use cluster::LocalCluster;
pub use logging::{LOG_FORMAT_VARIABLE, LogFormat, Logging};
pub use run::run;
