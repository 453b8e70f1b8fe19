//! Segment statistics. As each minute begins, this emits every cell's Cars of the last minute, and its Lav:
//! the mean of the last five minutes' average speeds.

use super::road::{Cell, MINUTE, minute_of};
use bytemuck::{Pod, Zeroable};
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, KeyedState, Result, States, Time, Timer, Tuple};
use serde::{Deserialize, Serialize};

const LAV_MINUTES: i64 = 5;

/// What one report adds to its cell's [`Traffic`]. A tuple carries many of these, as bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Speed {
    cell: Cell,
    cars: u8,
    doubled_speeds: i32,
}

impl Speed {
    /// `earlier` is the car's other speed in this cell and minute. Its first counts twice, until a second
    /// takes the place of one.
    pub fn new(cell: Cell, speed: u16, earlier: Option<u16>) -> Self {
        let speed = i32::from(speed);
        let doubled_speeds = earlier.map_or(2 * speed, |earlier| speed - i32::from(earlier));
        Self { cell, cars: earlier.is_none().into(), doubled_speeds }
    }
}

/// One cell's traffic in one minute.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Traffic {
    cars: u64,
    /// Twice the sum of the cars' mean speeds. That is whole, since each has one speed or two.
    doubled_speeds: u64,
}

#[derive(Default)]
pub struct Statistics {
    /// Each cell's, by expressway and minute.
    traffic: KeyedState<Vec<Traffic>>,
}

impl BasicBolt for Statistics {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.event_time("time").keeps_state_by(["xway"]).never_blocks();
        declarer.fields(["time", "xway", "cell", "lav", "cars"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("traffic", &mut self.traffic);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (time, xway, Bytes(speeds)): (i64, u16, _) = input.unpack()?;
        let minute = minute_of(time);
        let cells = self.traffic.get_or_insert_with((xway, minute), || {
            (1..=LAV_MINUTES).for_each(|later| out.set_timer(Time::Event, [xway], minute + later * MINUTE));
            vec![Traffic::default(); Cell::COUNT]
        });
        for &Speed { cell, cars, doubled_speeds } in bytemuck::cast_slice(speeds) {
            let traffic = &mut cells[cell.index()];
            traffic.cars += u64::from(cars);
            traffic.doubled_speeds = traffic.doubled_speeds.saturating_add_signed(doubled_speeds.into());
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer, out: &mut BasicOutput) -> Result<()> {
        let (xway,): (u16,) = timer.unpack()?;
        let minutes =
            Vec::from_iter((1..=LAV_MINUTES).map(|ago| self.traffic.get((xway, timer.at - ago * MINUTE))));
        for cell in Cell::all() {
            let traffic = minutes.iter().flatten().map(|cells| cells[cell.index()]);
            if let Some(lav) = lav(traffic.filter(|traffic| traffic.cars > 0)) {
                let cars = minutes[0].map_or(0, |cells| cells[cell.index()].cars);
                out.emit((timer.at, xway, cell.0, lav, cars))?;
            }
        }
        self.traffic.remove((xway, timer.at - LAV_MINUTES * MINUTE));
        Ok(())
    }
}

/// The mean of the minutes' average speeds, rounded down. They are added as fractions, since floats would make
/// 38.3, 39.9 and 41.8 average 39. Those fit in 128 bits up to a million cars in the cell.
fn lav(minutes: impl Iterator<Item = Traffic>) -> Option<u64> {
    let (mut sum, mut over, mut count) = (0_u128, 1_u128, 0);
    for Traffic { cars, doubled_speeds } in minutes {
        let (speeds, by) = (u128::from(doubled_speeds), 2 * u128::from(cars));
        sum = sum.saturating_mul(by).saturating_add(speeds.saturating_mul(over));
        (over, count) = (over.saturating_mul(by), count + 1);
    }
    sum.checked_div(over.saturating_mul(count)).map(|lav| lav as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lav_is_exact_where_floats_fall_short() {
        let minutes = [766, 798, 836].map(|doubled_speeds| Traffic { cars: 10, doubled_speeds });
        assert_eq!(lav(minutes.into_iter()), Some(40));
        assert_eq!(lav(std::iter::empty()), None);
    }
}
