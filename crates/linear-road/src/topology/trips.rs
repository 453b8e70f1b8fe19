//! Follows each vehicle along an expressway. From a report and its predecessor it tells the other bolts
//! that a vehicle has a speed, has crossed into a segment, or is stopped.

use super::cohort::{Cohort, Sighting};
use super::road::{EXIT_LANE, REPORT_PERIOD, Report, minute_of};
use super::statistics::Speed;
use pampero::{
    BasicBolt, BasicOutput, Bytes, Declarer, KeyedState, Result, States, Time, Timer, Tuple, anyhow,
};

/// A cohort is dropped this long after its last turn.
const COHORT_LIFE: i64 = 2 * REPORT_PERIOD;

#[derive(Default)]
pub struct Trips {
    /// By expressway and second of the period.
    cohorts: KeyedState<Cohort>,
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
        let key = (xway, i64::from(time) % REPORT_PERIOD);
        let cohort = self.cohorts.entry(key);
        if cohort.begin_turn(time) {
            out.set_timer(Time::Event, key, i64::from(time) + COHORT_LIFE);
        }
        let (mut speeds, mut newcomers) = (Vec::with_capacity(reports.len()), Vec::new());
        for &report @ Report { vid, lane, cell, pos, .. } in reports {
            let Some((now, last)) = cohort.see(report, time) else {
                out.report(anyhow!("vehicle {vid} reports twice in second {time}; the first report counts"));
                continue;
            };
            match last {
                Some(_) => speeds.push(speed(&now, last.iter())),
                None => newcomers.push((vid, now)),
            }
            if now.has_crossed() {
                let predecessor = last.filter(|last| last.is_predecessor_of(&now));
                let (left, since) = predecessor.map(|before| (before.cell.0, before.since)).unzip();
                out.emit_to("crossings", (time, xway, vid, cell.0, lane == EXIT_LANE, left, since))?;
            }
            if now.is_stopped() {
                out.emit_to("stops", (time, xway, cell.dir(), lane, pos))?;
            }
        }
        speeds.extend(self.speeds_of_newcomers(xway, time.into(), &newcomers));
        out.emit((time, xway, Bytes(bytemuck::cast_slice(&speeds))))
    }

    fn timer(&mut self, timer: Timer, _: &mut BasicOutput) -> Result<()> {
        if self
            .cohorts
            .get(&timer.key)
            .is_some_and(|cohort| !cohort.has_had_a_turn_after(timer.at - COHORT_LIFE))
        {
            self.cohorts.remove(&timer.key);
        }
        Ok(())
    }
}

impl Trips {
    /// A vehicle that is new to a cohort may have ended a trip in this minute, in another.
    fn speeds_of_newcomers(&self, xway: u16, time: i64, newcomers: &[(u32, Sighting)]) -> Vec<Speed> {
        let seconds = (minute_of(time)..time - REPORT_PERIOD).filter(|_| !newcomers.is_empty());
        let others =
            Vec::from_iter(seconds.filter_map(|second| self.cohorts.get((xway, second % REPORT_PERIOD))));
        let earlier = |vid: u32| others.iter().filter_map(move |cohort| cohort.last_seen(vid));
        newcomers.iter().map(|(vid, now)| speed(now, earlier(*vid))).collect()
    }
}

/// A vehicle counts once in a cell and minute, so this goes with any other speed that it has had there.
#[inline(always)]
fn speed<'a>(now: &Sighting, mut earlier: impl Iterator<Item = &'a Sighting>) -> Speed {
    Speed::new(now.cell, now.speed, earlier.find(|it| it.shares_cell_and_minute_with(now)).map(|it| it.speed))
}
