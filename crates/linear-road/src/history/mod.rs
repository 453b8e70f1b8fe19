//! The two histories. They are too large for memory, so they are looked up on disk.

mod block;
mod import;
mod sort;
mod table;

pub use block::Row;
pub use import::{ImportArgs, import, open_or_import};
pub use table::{Table, TableWriter, is_compact};

use pampero::Result;
use std::fmt;
use std::ops::RangeInclusive;

pub const DAYS: i64 = 69;
pub const MINUTES_A_DAY: i64 = 1440;

/// Its number is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Rows are a [`toll_key`], XWay and Tolls.
    Tolls = 1,
    /// Rows are a [`segment_key`] and its [`Usual`].
    Segments = 2,
}

impl Kind {
    /// Those of its CSV.
    pub fn columns(self) -> &'static str {
        match self {
            Self::Tolls => "VID,Day,XWay,Tolls",
            Self::Segments => "Day,Min,XWay,Dir,Seg,Lav,Cnt,Toll",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Tolls { "toll history" } else { "segment history" })
    }
}

/// Numbers every combination of the parts' values, without gaps.
#[inline(always)]
fn key<const N: usize>(parts: [(i64, RangeInclusive<i64>); N]) -> Option<i64> {
    parts.into_iter().try_fold(0, |key, (value, range)| {
        range.contains(&value).then(|| key * (range.end() - range.start() + 1) + value - range.start())
    })
}

#[inline]
pub fn toll_key(vid: i64, day: i64) -> Option<i64> {
    key([(vid, 0..=u32::MAX.into()), (day, 1..=DAYS)])
}

/// The rows that one journey needs are close together in this order.
#[inline]
pub fn segment_key(xway: i64, dow: i64, minute: i64, dir: i64, seg: i64) -> Option<i64> {
    key([(xway, 0..=u16::MAX.into()), (dow, 1..=7), (dir, 0..=1), (minute, 1..=MINUTES_A_DAY), (seg, 0..=99)])
}

/// A segment's mean Lav and Cnt in one minute of the week.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usual {
    pub speed: i64,
    pub cars: i64,
}

impl Usual {
    /// From each week's Lav and Cnt. A week without a Lav does not count.
    #[inline]
    pub fn of(weeks: impl Iterator<Item = [i64; 2]>) -> Option<Self> {
        let (mut speeds, mut cars, mut count) = (0_i64, 0_i64, 0);
        for [lav, cnt] in weeks.filter(|[lav, _]| *lav >= 0) {
            (speeds, cars, count) = (speeds.saturating_add(lav), cars.saturating_add(cnt), count + 1);
        }
        (count > 0).then(|| Self { speed: speeds / count, cars: cars / count })
    }
}

pub struct TollHistory(pub Option<Table>);

impl TollHistory {
    pub fn paid(&mut self, vid: i64, day: i64, xway: i64) -> Result<i64> {
        let mut sum = 0_i64;
        if let Some((table, key)) = self.0.as_mut().zip(toll_key(vid, day)) {
            table.find(key, |[on, tolls]| sum = sum.saturating_add(if on == xway { tolls } else { 0 }))?;
        }
        Ok(sum)
    }
}

pub struct SegmentHistory(pub Option<Table>);

impl SegmentHistory {
    pub fn usual(&mut self, xway: i64, dow: i64, minute: i64, dir: i64, seg: i64) -> Result<Option<Usual>> {
        let mut usual = None;
        if let Some((table, key)) = self.0.as_mut().zip(segment_key(xway, dow, minute, dir, seg)) {
            table.find(key, |[speed, cars]| usual = Some(Usual { speed, cars }))?;
        }
        Ok(usual)
    }
}
