//! The road's geometry and clock, a report from it, and the price of a segment.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

pub const SEGMENTS: u8 = 100;
pub const SEGMENT_FEET: u32 = 5280;
pub const EXIT_LANE: u8 = 4;
/// Seconds from one of a vehicle's reports to the next.
pub const REPORT_PERIOD: i64 = 30;
pub const MINUTE: i64 = 60;

/// The first second of the minute that `time` is in, which is how the bolts name a minute.
pub fn minute_of(time: i64) -> i64 {
    time - time % MINUTE
}

/// One segment of an expressway, in one direction. In a tuple it is its number, below [`Cell::COUNT`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(transparent)]
pub struct Cell(pub u8);

impl Cell {
    pub const COUNT: usize = 2 * SEGMENTS as usize;

    /// `dir` is 0 for east, where segments rise, and 1 for west.
    pub fn new(dir: u8, seg: u8) -> Self {
        Self(dir * SEGMENTS + seg)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub fn dir(self) -> u8 {
        self.0 / SEGMENTS
    }

    pub fn seg(self) -> u8 {
        self.0 % SEGMENTS
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// This cell and those after it, in the order of travel.
    pub fn onwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |cell| match (cell.dir(), cell.seg()) {
            (0, seg) => (seg + 1 < SEGMENTS).then(|| Self::new(0, seg + 1)),
            (_, seg) => seg.checked_sub(1).map(|seg| Self::new(1, seg)),
        })
    }
}

/// Where a vehicle is. A tuple carries many of these, as bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Report {
    pub vid: u32,
    pub pos: u32,
    pub speed: u16,
    pub lane: u8,
    pub cell: Cell,
}

/// What a segment costs at this average speed and number of cars.
pub fn congestion_toll(speed: i64, cars: i64) -> i64 {
    if speed < 40 && cars > 50 { (cars - 50).saturating_pow(2).saturating_mul(2) } else { 0 }
}
