//! Runs a topology, or a whole cluster, on this machine, and holds what every Pampero executable
//! has in common: its flags, logging, signals and exit status.

mod alone;
mod args;
mod cluster;
mod http;
mod logging;
pub mod process;
mod run;
mod shelf;
mod submit;

pub use alone::clearances;
pub use args::{
    DEFAULT_NIMBUS, DEFINITION_COMMAND, NIMBUS_KEYS, RunArgs, StartArgs, TopologyArgs, nimbus_in, parse_conf,
    parse_duration, parse_nimbus,
};
pub use cluster::LocalCluster;
pub use http::HttpArgs;
pub use logging::{LOG_FORMAT_VARIABLE, LogFormat, Logging};
pub use run::run;
pub use submit::{SubmitArgs, submit};
