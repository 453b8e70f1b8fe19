//! Keeps the regions' tables up to date. Each task has every nth region.

use crate::atlas::Atlas;
use crate::streams::{pack, unpack};
use pampero::{BasicBolt, BasicOutput, Bytes, Context, Declarer, Result, Tuple};
use pampero_roads::{Decider, Slowdowns};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// Changes are gathered for this long. Routes do not wait for it.
pub const PERIOD: Duration = Duration::from_millis(500);
/// Every table is sent again after so many periods, for a corridor task that has restarted.
const REPEAT_AFTER: u32 = 40;

pub struct Tables {
    atlas: Arc<Atlas>,
    regions: Vec<Decider>,
    types: BTreeSet<String>,
    slowdowns: Slowdowns,
    has_changed: bool,
    ticks: u32,
}

impl Tables {
    pub fn new(atlas: &Arc<Atlas>) -> Self {
        let (regions, types, slowdowns) = Default::default();
        Self { atlas: atlas.clone(), regions, types, slowdowns, has_changed: false, ticks: 0 }
    }

    fn send(&mut self, is_for_all: bool, out: &mut BasicOutput) -> Result<()> {
        for name in &self.types {
            let kind = self.atlas.vehicle_type(name)?;
            for (table, is_new) in
                self.regions.iter_mut().filter_map(|region| region.table(kind, &self.slowdowns))
            {
                if is_new || is_for_all {
                    out.emit([Bytes(&pack(table)?)])?;
                }
            }
        }
        Ok(())
    }
}

impl BasicBolt for Tables {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["table"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let own = (context.task_index()..self.atlas.edition.regions).step_by(context.task_count());
        self.regions = own.map(|region| Decider::new(self.atlas.network.clone(), region)).collect();
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if let Ok(name) = input.get::<String>("type") {
            return if self.types.insert(name) { self.send(false, out) } else { Ok(()) };
        }
        (self.slowdowns, self.has_changed) = (unpack(input, "slowdowns")?, true);
        Ok(())
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        self.ticks = (self.ticks + 1) % REPEAT_AFTER;
        match std::mem::take(&mut self.has_changed) || self.ticks == 0 {
            true => self.send(self.ticks == 0, out),
            false => Ok(()),
        }
    }
}
