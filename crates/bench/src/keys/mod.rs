//! A topology that takes one large keyed state through a list of steps, and tells of them on stderr.

mod driver;
mod holder;

use driver::Driver;
use holder::Holder;
use pampero::{Params, Result, TopologyBuilder};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The keys in a short step. They are enough to reach every task.
pub const FEW: u64 = 100;
/// The length of the runs of tuples that are timed.
pub const STRETCH: u64 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Updates every key once.
    Load,
    /// Has the next checkpoint write every key.
    MarkAll,
    ChangeFew,
    /// Updates all the keys in turn, for a while.
    Flow,
    /// Compares every key's value with what the updates so far add up to.
    Check,
    Report,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// All that came before the step is committed. `None` follows the last.
    Began {
        step: Option<Step>,
        updates: u64,
    },
    Report(Report),
}

/// What one task of the bolt has seen.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub keys: u64,
    pub matched: u64,
    pub longest_gap: Duration,
    pub slowest_stretch: Duration,
}

impl News {
    /// In one write to the log's own stream, which keeps the two in order.
    fn tell(&self) -> Result<()> {
        let line = serde_json::to_string(self)? + "\n";
        eprint!("{line}");
        Ok(())
    }
}

pub fn topology(params: &Params) -> Result<TopologyBuilder> {
    let steps: Vec<Step> = serde_json::from_str(&params.require::<String>("steps")?)?;
    let (keys, flow) = (params.require("keys")?, Duration::from_millis(params.require("flow_ms")?));
    let mut topology = TopologyBuilder::new("keys");
    topology.checkpoint_interval(Duration::from_millis(params.require("interval_ms")?));
    let same_steps = steps.clone();
    topology.spout("driver", move || Driver::new(steps.clone(), keys, flow));
    topology
        .bolt("holder", move || Holder::new(same_steps.clone()))
        .parallelism(params.require("tasks")?)
        .fields("driver", ["key"]);
    Ok(topology)
}
