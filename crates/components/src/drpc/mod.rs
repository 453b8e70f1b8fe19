//! DRPC: the spout that takes calls and gathers their results, and the bolt that returns those to it.

mod bolt;
mod gather;
mod spout;

pub use bolt::{Return, ReturnSettings};
pub use spout::{Drpc, DrpcSettings};

use pampero_topology::TaskId;
use serde::{Deserialize, Serialize};

/// Storm's name for the field.
pub const RETURN_INFO: &str = "return-info";

/// As JSON, this is the field's value.
#[derive(Serialize, Deserialize)]
struct ReturnInfo {
    id: u64,
    task: TaskId,
}
