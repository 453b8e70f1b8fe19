//! The paper's Locations of Interest: the tiles that any vehicle's corridors touch.

use crate::atlas::Atlas;
use crate::streams::{LOCATIONS, REPEAT, pack, unpack};
use crate::tiles::Grid;
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, Result, Tuple};
use std::collections::HashMap;

/// A vehicle's tiles come with each repeat of its plan, so it has gone if they do not.
const KEPT_FOR: i64 = 30_000;

pub struct Locations {
    grid: Grid,
    vehicles: HashMap<String, (i64, Vec<u32>)>,
    sent: (i64, Vec<u32>),
}

impl Locations {
    pub fn new(atlas: &Atlas) -> Self {
        Self { grid: Grid::over(atlas.map()), vehicles: HashMap::new(), sent: (0, Vec::new()) }
    }
}

impl BasicBolt for Locations {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(LOCATIONS.fields());
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        self.vehicles.insert(input.get("vehicle")?, (out.now(), unpack(input, "tiles")?));
        Ok(())
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        let now = out.now();
        self.vehicles.retain(|_, (heard, _)| now - *heard < KEPT_FOR);
        let mut is_used = Vec::new();
        for &tile in self.vehicles.values().flat_map(|(_, tiles)| tiles) {
            is_used.resize(is_used.len().max(tile as usize + 1), false);
            is_used[tile as usize] = true;
        }
        let tiles = Vec::from_iter((0..).zip(is_used).filter_map(|(tile, is_used)| is_used.then_some(tile)));
        if tiles != self.sent.1 || now - self.sent.0 >= REPEAT {
            out.emit((Bytes(&pack(&self.grid)?), Bytes(&pack(&tiles)?)))?;
            self.sent = (now, tiles);
        }
        Ok(())
    }
}
