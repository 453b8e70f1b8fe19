use crate::Result;
use anyhow::Context as _;
use serde::Serialize;
use std::collections::BTreeMap;

/// Where a spout task has got to in its source. See [`Spout::positions`](crate::Spout::positions).
#[derive(Debug, Default)]
pub struct Positions(pub(crate) BTreeMap<String, serde_json::Value>);

impl Positions {
    /// Notes where to go on from in one part of the source, such as a file or a queue.
    pub fn set(&mut self, partition: impl Into<String>, position: impl Serialize) -> Result<()> {
        self.0.insert(partition.into(), serde_json::to_value(position).context("cannot save a position")?);
        Ok(())
    }
}
