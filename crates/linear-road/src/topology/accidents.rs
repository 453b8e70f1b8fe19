//! An accident is two vehicles stopped at one place in a travel lane. This emits its cell for each minute in
//! which it holds.

use super::road::{Cell, EXIT_LANE, REPORT_PERIOD, SEGMENT_FEET, minute_of};
use pampero::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Time, Timer, Tuple};

#[derive(Default)]
pub struct Accidents {
    /// By place: the last second for which a vehicle is known to be stopped there.
    stopped_until: KeyedState<i64>,
}

impl BasicBolt for Accidents {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.event_time("time").keeps_state_by(["xway"]).never_blocks();
        declarer.fields(["time", "xway", "cell", "minute"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("stopped_until", &mut self.stopped_until);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (time, xway, dir, lane, pos): (i64, u16, u8, u8, u32) = input.unpack()?;
        if !(1..EXIT_LANE).contains(&lane) {
            return Ok(());
        }
        // A stop lasts until the vehicle's next report, so one that overlaps it is another vehicle's.
        let (place, until) = ((xway, dir, lane, pos), time + REPORT_PERIOD - 1);
        out.set_timer(Time::Event, place, until + 1);
        if let Some(other_until) = self.stopped_until.insert(place, until).filter(|&it| it >= time) {
            let cell = Cell::new(dir, (pos / SEGMENT_FEET) as u8);
            out.emit((time, xway, cell.0, minute_of(time)))?;
            if minute_of(other_until) != minute_of(time) {
                out.emit((time, xway, cell.0, minute_of(other_until)))?;
            }
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer, _: &mut BasicOutput) -> Result<()> {
        if self.stopped_until.get(&timer.key).is_some_and(|&until| until < timer.at) {
            self.stopped_until.remove(&timer.key);
        }
        Ok(())
    }
}
