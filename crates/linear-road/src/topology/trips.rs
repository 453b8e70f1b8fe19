//! Follows each vehicle along an expressway. From a report and its predecessor it tells the other bolts
//! that a vehicle has a speed, has crossed into a segment, or is stopped.

use super::record::Report;
use super::road::{Cell, EXIT_LANE, REPORT_PERIOD, minute_of};
use super::statistics::Speed;
use foldhash::HashMap;
use pampero::{
    BasicBolt, BasicOutput, Bytes, Declarer, KeyedState, Result, States, Time, Timer, Tuple, anyhow,
};
use serde::{Deserialize, Serialize};

/// A vehicle is stopped once it has repeated its place this often.
const REPEATS_WHEN_STOPPED: u8 = 3;

/// A vehicle's latest report. There are tens of millions, so its fields are narrow.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sighting {
    time: u16,
    speed: u16,
    lane: u8,
    cell: Cell,
    pos: u32,
    /// When it came into the cell.
    since: u16,
    repeats: u8,
}

impl Sighting {
    /// As if it began a trip.
    fn of(Report { speed, lane, cell, pos, .. }: Report, time: u16) -> Self {
        Self { time, speed, lane, cell, pos, since: time, repeats: 0 }
    }

    fn carry_on_from(&mut self, before: &Self) {
        if before.cell == self.cell {
            self.since = before.since;
        }
        if (before.lane, before.pos) == (self.lane, self.pos) {
            self.repeats = before.repeats.saturating_add(1);
        }
    }

    fn is_predecessor_of(&self, next: &Self) -> bool {
        i64::from(next.time) - i64::from(self.time) == REPORT_PERIOD
            && self.lane != EXIT_LANE
            && self.cell.dir() == next.cell.dir()
    }

    fn shares_cell_and_minute_with(&self, other: &Self) -> bool {
        self.cell == other.cell && minute_of(self.time.into()) == minute_of(other.time.into())
    }

    fn speed_after(&self, last: Option<&Self>) -> Speed {
        let earlier = last.filter(|last| last.shares_cell_and_minute_with(self));
        Speed::new(self.cell, self.speed, earlier.map(|it| it.speed))
    }
}

/// The vehicles of one expressway that report in the same second of every 30. All of a second's reports fall
/// in one cohort, which fits the processor's cache where a table of every vehicle would not.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Cohort {
    /// Its latest turn to report.
    time: i64,
    vehicles: HashMap<u32, Sighting>,
}

#[derive(Default)]
pub struct Trips {
    /// By expressway and second of the period.
    cohorts: KeyedState<Cohort>,
}

impl Trips {
    /// The cohort whose turn it is.
    fn cohort(&mut self, xway: u16, time: i64, out: &mut BasicOutput) -> &mut Cohort {
        let key = (xway, time % REPORT_PERIOD);
        let cohort = self.cohorts.get_or_insert_with(key, || Cohort { time: -1, ..Cohort::default() });
        if cohort.time != time {
            // Whoever missed the last turn has left.
            cohort.vehicles.retain(|_, seen| i64::from(seen.time) >= time - REPORT_PERIOD);
            cohort.time = time;
            out.set_timer(Time::Event, key, time + 2 * REPORT_PERIOD);
        }
        cohort
    }

    /// A vehicle that is new to a cohort may have ended a trip in the same cell and minute, in another.
    fn speeds_of_newcomers(&self, xway: u16, time: i64, newcomers: &[(u32, Sighting)]) -> Vec<Speed> {
        let seconds = (minute_of(time)..time - REPORT_PERIOD).filter(|_| !newcomers.is_empty());
        let others =
            Vec::from_iter(seconds.filter_map(|second| self.cohorts.get((xway, second % REPORT_PERIOD))));
        let speed = |(vid, now): &(u32, Sighting)| {
            let mut earlier = others.iter().filter_map(|cohort| cohort.vehicles.get(vid));
            now.speed_after(earlier.find(|it| it.shares_cell_and_minute_with(now)))
        };
        newcomers.iter().map(speed).collect()
    }
}

impl BasicBolt for Trips {
    fn declare(&self, declarer: &mut Declarer) {
        declarer
            .event_time("time")
            .keeps_state_by(["xway"])
            .fields(["time", "xway", "speeds"])
            // `left` is the cell that it had been in `since` some time, unless this starts a trip.
            .stream("crossings", ["time", "xway", "vid", "cell", "is_exiting", "left", "since"])
            .stream("stops", ["time", "xway", "dir", "lane", "pos"])
            .never_blocks();
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("cohorts", &mut self.cohorts);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (time, xway, Bytes(reports)): (u16, u16, _) = input.unpack()?;
        let reports: &[Report] = bytemuck::cast_slice(reports);
        let vehicles = &mut self.cohort(xway, time.into(), out).vehicles;
        let (mut speeds, mut newcomers) = (Vec::with_capacity(reports.len()), Vec::new());
        for &report @ Report { vid, lane, cell, pos, .. } in reports {
            let mut now = Sighting::of(report, time);
            let predecessor = match vehicles.get_mut(&vid) {
                Some(last) if last.time == time => {
                    out.report(anyhow!(
                        "vehicle {vid} reports twice in second {time}; the first report counts"
                    ));
                    continue;
                }
                Some(last) => {
                    speeds.push(now.speed_after(Some(last)));
                    let predecessor = Some(*last).filter(|last| last.is_predecessor_of(&now));
                    predecessor.inspect(|before| now.carry_on_from(before));
                    *last = now;
                    predecessor
                }
                None => {
                    vehicles.insert(vid, now);
                    newcomers.push((vid, now));
                    None
                }
            };
            if now.since == time {
                let (left, since) = predecessor.map(|before| (before.cell.0, before.since)).unzip();
                out.emit_to("crossings", (time, xway, vid, cell.0, lane == EXIT_LANE, left, since))?;
            }
            if now.repeats >= REPEATS_WHEN_STOPPED {
                out.emit_to("stops", (time, xway, cell.dir(), lane, pos))?;
            }
        }
        speeds.extend(self.speeds_of_newcomers(xway, time.into(), &newcomers));
        out.emit((time, xway, Bytes(bytemuck::cast_slice(&speeds))))
    }

    /// Drops a cohort in which nobody reports any more.
    fn timer(&mut self, timer: Timer, _: &mut BasicOutput) -> Result<()> {
        if self.cohorts.get(&timer.key).is_some_and(|cohort| cohort.time + 2 * REPORT_PERIOD <= timer.at) {
            self.cohorts.remove(&timer.key);
        }
        Ok(())
    }
}
