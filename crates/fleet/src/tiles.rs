//! A grid over the map. Corridors are told to the agents as the tiles that they touch.

use pampero_roads::{Map, Point};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// More would make the agents' queries long.
const ACROSS: f64 = 96.0;
const SMALLEST: f64 = 40.0;
/// A sensor may stand this far from its road.
const VERGE: f64 = 15.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub south: f64,
    pub west: f64,
    /// Of a tile, in degrees.
    pub height: f64,
    pub width: f64,
    pub columns: u32,
}

impl Grid {
    pub fn over(map: &Map) -> Self {
        let [south_west, north_east] =
            map.bounds().map(|it| [it.south_west, it.north_east]).unwrap_or_default();
        let (corner, far) = (south_west.moved([-SMALLEST; 2]), north_east.moved([SMALLEST; 2]));
        let [east, north] = far.offset_from(corner);
        let side = (east.max(north) / ACROSS).max(SMALLEST);
        let next = corner.moved([side; 2]);
        let (height, width) = (next.lat - corner.lat, next.lon - corner.lon);
        Self { south: corner.lat, west: corner.lon, height, width, columns: (east / side) as u32 + 2 }
    }

    fn tile(&self, point: Point) -> u32 {
        ((point.lat - self.south) / self.height) as u32 * self.columns
            + ((point.lon - self.west) / self.width) as u32
    }

    pub fn cover(&self, map: &Map, roads: &[u32], tiles: &mut BTreeSet<u32>) {
        let mut last = [u32::MAX; 2];
        for [start, end] in roads.iter().map(|&road| map.line(road)) {
            let across =
                ((end.lat - start.lat) / self.height).abs().max(((end.lon - start.lon) / self.width).abs());
            let steps = (across * 4.0) as u32 + 1;
            for point in (0..=steps).map(|step| start.towards(end, f64::from(step) / f64::from(steps))) {
                let corners @ [low, high] = [-VERGE, VERGE].map(|by| self.tile(point.moved([by; 2])));
                if std::mem::replace(&mut last, corners) != corners {
                    let wide = (high % self.columns).saturating_sub(low % self.columns);
                    tiles.extend([low, low + wide, high - wide, high]);
                }
            }
        }
    }
}
