//! The two histories. Each row is a function of its key, so nothing is held in memory.

use super::expressway::{ARRIVALS_A_SECOND, VIDS_EACH};
use super::{Neighbourhood, Scenario, noise};
use crate::history::{Kind, MINUTES_A_DAY, Row, TableWriter, Usual, segment_key, toll_key};
use crate::text::{Sink, cannot_write};
use itertools::iproduct;
use pampero::{Result, anyhow};
use std::path::Path;

/// The most that an expressway's compact histories take.
pub const COMPACT_BYTES_EACH: u64 = 17 << 20;

#[derive(Clone, Copy)]
pub struct Past {
    expressways: i64,
    scenario: Scenario,
    /// How many of an expressway's vehicles can appear in the scenario's time.
    vehicles_each: i64,
}

impl Past {
    pub fn new(expressways: i64, scenario: Scenario) -> Self {
        Self {
            expressways,
            scenario,
            vehicles_each: VIDS_EACH.min(ARRIVALS_A_SECOND.end() * scenario.seconds),
        }
    }

    pub fn compact_bytes(&self) -> u64 {
        self.expressways as u64 * COMPACT_BYTES_EACH
    }

    /// A day that the history has.
    pub fn within_reach(&self, day: i64) -> i64 {
        (day - 1) % self.scenario.days + 1
    }

    /// The XWay and Tolls of a vehicle's row for a day.
    #[inline]
    pub fn toll(&self, vid: i64, day: i64) -> Option<[i64; 2]> {
        let dice = noise(self.scenario.seed, toll_key(vid, day).filter(|_| day <= self.scenario.days)?);
        let Neighbourhood(xways) = Neighbourhood::of(vid / VIDS_EACH, self.expressways);
        let below = |limit: i64, dice: u32| (i64::from(dice) * limit) >> 32;
        Some([xways.start + below(xways.end - xways.start, dice as u32), below(100, (dice >> 32) as u32)])
    }

    /// The Day, Lav and Cnt of a segment's rows for one minute of the week.
    #[inline]
    pub fn weeks(
        &self,
        xway: i64,
        dow: i64,
        minute: i64,
        dir: i64,
        seg: i64,
    ) -> impl Iterator<Item = [i64; 3]> + use<> {
        let dice = noise(!self.scenario.seed, segment_key(xway, dow, minute, dir, seg).unwrap_or(0));
        // Traffic peaks at 8:00 and 17:30, in the middle of the road and on working days.
        let rush = (180 - (minute - 480).abs().min((minute - 1050).abs())).max(0);
        let daytime = if (300..1320).contains(&minute) { 30 } else { 2 };
        let usual = (daytime + if dow <= 5 { rush } else { rush / 4 }) * (100 - (seg - 50).abs()) / 100;
        let weeks = (self.scenario.days + 7 - dow) / 7;
        (0..weeks).map(move |week| {
            let cars = (usual * (96 + (dice >> (6 * week) & 63) as i64)) >> 7;
            [dow + 7 * week, if cars == 0 { -1 } else { (70 - cars / 2).max(8) }, cars]
        })
    }

    fn vids(&self, xway: i64) -> std::ops::Range<i64> {
        xway * VIDS_EACH..xway * VIDS_EACH + self.vehicles_each
    }

    /// DOW, Dir and Min, in the order of their keys.
    fn minutes() -> impl Iterator<Item = (i64, i64, i64)> {
        iproduct!(1..=7, 0..=1, 1..=MINUTES_A_DAY)
    }

    /// Writes the toll history and the segment history, at once. `progress` hears of each expressway of each.
    pub fn write_compact(
        &self,
        paths: [Option<&Path>; 2],
        progress: &(dyn Fn(i64) -> Result<()> + Sync),
    ) -> Result<()> {
        let write = |kind, path: Option<&Path>| {
            let Some(path) = path else { return Ok(()) };
            let mut table = TableWriter::create(kind, path)?;
            for xway in 0..self.expressways {
                match kind {
                    Kind::Tolls => self.push_tolls(xway, &mut table)?,
                    Kind::Segments => self.push_segments(xway, &mut table)?,
                }
                progress(xway)?;
            }
            Ok(table.finish()?)
        };
        std::thread::scope(|scope| {
            let tolls = scope.spawn(|| write(Kind::Tolls, paths[0]));
            write(Kind::Segments, paths[1]).and(tolls.join().map_err(|_| anyhow!("the toll history failed"))?)
        })
    }

    fn push_tolls(&self, xway: i64, table: &mut TableWriter) -> Result<()> {
        for vid in self.vids(xway) {
            for day in 1..self.scenario.days + 1 {
                if let Some((key, values)) = toll_key(vid, day).zip(self.toll(vid, day)) {
                    table.push(Row { key, values })?;
                }
            }
        }
        Ok(())
    }

    fn push_segments(&self, xway: i64, table: &mut TableWriter) -> Result<()> {
        for (dow, dir, minute) in Self::minutes() {
            for seg in 0..100 {
                let usual =
                    Usual::of(self.weeks(xway, dow, minute, dir, seg).map(|[_, lav, cars]| [lav, cars]));
                if let Some((key, Usual { speed, cars })) =
                    segment_key(xway, dow, minute, dir, seg).zip(usual)
                {
                    table.push(Row { key, values: [speed, cars] })?;
                }
            }
        }
        Ok(())
    }

    pub fn write_csv(&self, [tolls, segments]: [Option<&Path>; 2]) -> Result<()> {
        let vehicle_days =
            iproduct!((0..self.expressways).flat_map(|xway| self.vids(xway)), 1..=self.scenario.days);
        write_rows(
            tolls,
            vehicle_days
                .filter_map(|(vid, day)| self.toll(vid, day).map(|[xway, paid]| [vid, day, xway, paid])),
        )?;
        let cells = (0..self.expressways).flat_map(|xway| Self::minutes().map(move |minute| (xway, minute)));
        let rows = iproduct!(cells, 0..100).flat_map(|((xway, (dow, dir, minute)), seg)| {
            self.weeks(xway, dow, minute, dir, seg).map(move |[day, lav, cars]| {
                let toll = if (0..40).contains(&lav) { 2 * (cars - 50).max(0).pow(2) } else { 0 };
                [day, minute, xway, dir, seg, lav, cars, toll]
            })
        });
        write_rows(segments, rows)
    }
}

fn write_rows<const N: usize>(path: Option<&Path>, mut rows: impl Iterator<Item = [i64; N]>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let mut sink = Sink::create(path)?;
    Ok(rows
        .try_for_each(|row| sink.write_row(&row))
        .and_then(|()| sink.finish())
        .map_err(|why| cannot_write(path, why))?)
}
