//! When a vehicle crosses into a segment, this quotes it the toll, warns it of any accident ahead, and charges
//! it what it was quoted for the segment that it has left.

use super::road::{Cell, minute_of};
use pampero::{BasicBolt, BasicOutput, Declarer, KeyedState, ListState, Result, States, Time, Timer, Tuple};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Price {
    lav: Option<u16>,
    toll: i64,
    accident: Option<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Crossing {
    time: i64,
    vid: u32,
    cell: Cell,
    is_exiting: bool,
    /// The cell that it has left, and when it had come into that.
    left: Option<(Cell, i64)>,
}

#[derive(Default)]
pub struct Notifications {
    /// Each cell's, by expressway and minute. Past minutes stay, in place of a quote for every vehicle.
    prices: KeyedState<Vec<Price>>,
    /// Crossings that have overtaken their minute's prices, by the same key.
    waiting: ListState<Crossing>,
}

impl Notifications {
    #[inline]
    fn price(&self, xway: u16, cell: Cell, time: i64) -> Price {
        self.prices.get((xway, minute_of(time))).map_or_else(Price::default, |cells| cells[cell.index()])
    }

    #[inline]
    fn answer(&self, xway: u16, crossing: &Crossing, out: &mut BasicOutput) -> Result<()> {
        let Crossing { time, vid, cell, is_exiting, left } = *crossing;
        if !is_exiting {
            let Price { lav, toll, accident } = self.price(xway, cell, time);
            out.emit_to("notifications", (vid, time, lav.map_or(-1, i64::from), toll))?;
            if let Some(seg) = accident {
                out.emit_to("alerts", (time, xway, seg, cell.dir(), vid))?;
            }
        }
        match left.map(|(cell, since)| self.price(xway, cell, since).toll) {
            None | Some(0) => Ok(()),
            Some(toll) => out.emit_to("charges", (time, vid, toll)),
        }
    }
}

impl BasicBolt for Notifications {
    fn declare(&self, declarer: &mut Declarer) {
        declarer
            .event_time("time")
            .keeps_state_by(["xway"])
            .stream("notifications", ["vid", "time", "lav", "toll"])
            .stream("alerts", ["time", "xway", "seg", "dir", "vid"])
            .stream("charges", ["time", "vid", "toll"])
            .never_blocks();
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("prices", &mut self.prices).keyed("waiting", &mut self.waiting);
    }

    #[inline]
    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if input.source() == "tolls" {
            let (minute, xway, cell, lav, toll, accident): (i64, u16, usize, _, _, _) = input.unpack()?;
            let cells =
                self.prices.get_or_insert_with((xway, minute), || vec![Price::default(); Cell::COUNT]);
            cells[cell] = Price { lav, toll, accident };
            return Ok(());
        }
        let (time, xway, vid, cell, is_exiting, left, since): (_, u16, _, _, _, Option<u8>, _) =
            input.unpack()?;
        let crossing = Crossing { time, vid, cell: Cell(cell), is_exiting, left: left.map(Cell).zip(since) };
        let minute = minute_of(time);
        if out.watermark() >= minute {
            return self.answer(xway, &crossing, out);
        }
        let waiting = self.waiting.get_or_insert_with((xway, minute), || {
            out.set_timer(Time::Event, [xway], minute);
            Vec::new()
        });
        waiting.push(crossing);
        Ok(())
    }

    fn timer(&mut self, timer: Timer, out: &mut BasicOutput) -> Result<()> {
        let (xway,): (u16,) = timer.unpack()?;
        let waiting = self.waiting.remove((xway, timer.at)).unwrap_or_default();
        waiting.iter().try_for_each(|crossing| self.answer(xway, crossing, out))
    }
}
