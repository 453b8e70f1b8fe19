//! Joins statistics and accidents into each cell's price for a minute, as that minute begins.

use super::road::{Cell, MINUTE, congestion_toll};
use pampero::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Time, Timer, Tuple};
use serde::{Deserialize, Serialize};

/// An accident concerns its own segment, and the four before.
const SEGMENTS_WARNED: usize = 5;

/// What is known of a cell when a minute begins.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Conditions {
    lav: Option<i64>,
    cars: i64,
    had_accident: bool,
}

#[derive(Default)]
pub struct Tolls {
    /// Each cell's, by expressway and the minute that they price.
    conditions: KeyedState<Vec<Conditions>>,
}

impl Tolls {
    fn conditions(&mut self, xway: u16, minute: i64, out: &mut BasicOutput) -> &mut [Conditions] {
        self.conditions.get_or_insert_with((xway, minute), || {
            out.set_timer(Time::Event, [xway], minute);
            vec![Conditions::default(); Cell::COUNT]
        })
    }
}

impl BasicBolt for Tolls {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.event_time("time").keeps_state_by(["xway"]).never_blocks();
        // `accident` is the segment of the nearest one ahead.
        declarer.fields(["time", "xway", "cell", "lav", "toll", "accident"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("conditions", &mut self.conditions);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if input.source() == "accidents" {
            let (_, xway, cell, minute): (i64, _, usize, i64) = input.unpack()?;
            self.conditions(xway, minute + MINUTE, out)[cell].had_accident = true;
        } else {
            let (minute, xway, cell, lav, cars): (_, _, usize, _, _) = input.unpack()?;
            let conditions = &mut self.conditions(xway, minute, out)[cell];
            (conditions.lav, conditions.cars) = (Some(lav), cars);
        }
        Ok(())
    }

    /// The watermark has reached the minute, so both inputs have said all that they will of it.
    fn timer(&mut self, timer: Timer, out: &mut BasicOutput) -> Result<()> {
        let (xway,): (u16,) = timer.unpack()?;
        let Some(cells) = self.conditions.remove((xway, timer.at)) else { return Ok(()) };
        for cell in Cell::all() {
            let Conditions { lav, cars, .. } = cells[cell.index()];
            let accident =
                cell.onwards().take(SEGMENTS_WARNED).find(|ahead| cells[ahead.index()].had_accident);
            let toll = lav.filter(|_| accident.is_none()).map_or(0, |lav| congestion_toll(lav, cars));
            if lav.is_some() || accident.is_some() {
                out.emit((timer.at, xway, cell.0, lav, toll, accident.map(Cell::seg)))?;
            }
        }
        Ok(())
    }
}
