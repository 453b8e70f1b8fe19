//! The paper's Route Decider: a task for each region, which turns its virtual links into roads.

use super::{Errand, PART_FIELDS, Part};
use crate::atlas::Atlas;
use crate::streams::{pack, unpack};
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, Result, Tuple};
use pampero_roads::Decider;
use std::sync::Arc;

pub struct RouteDecider {
    atlas: Arc<Atlas>,
    region: Option<Decider>,
}

impl RouteDecider {
    pub fn new(atlas: &Arc<Atlas>) -> Self {
        Self { atlas: atlas.clone(), region: None }
    }
}

impl BasicBolt for RouteDecider {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(PART_FIELDS);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let Errand { kind, slowdowns, links } = unpack(input, "errand")?;
        let (atlas, kind) = (&self.atlas, self.atlas.vehicle_type(&kind)?);
        let pieces = links.iter().map(|(place, link)| {
            let region =
                self.region.get_or_insert_with(|| Decider::new(atlas.network.clone(), link.region.into()));
            (*place, region.unpack(kind, &slowdowns, link))
        });
        out.emit((input.get::<i64>("attempt")?, Bytes(&pack(&Part::Unpacked(pieces.collect()))?)))
    }
}
