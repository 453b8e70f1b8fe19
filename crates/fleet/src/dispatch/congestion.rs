//! The fleet's mean speed in each square that enough vehicles have been in for none to stand out.

use crate::streams::CONGESTION;
use pampero::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub const PERIOD: Duration = Duration::from_secs(10);
/// About 500 m.
const SQUARES_A_DEGREE: f64 = 200.0;
const FEWEST: usize = 3;

/// Each vehicle's latest speed in each square.
#[derive(Default)]
pub struct Congestion(BTreeMap<[i32; 2], HashMap<String, f64>>);

impl BasicBolt for Congestion {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(CONGESTION.fields());
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        if let Some(kmh) = input.get("kmh")? {
            let square = [input.get::<f64>("lat")?, input.get("lon")?]
                .map(|it| (it * SQUARES_A_DEGREE).floor() as i32);
            self.0.entry(square).or_default().insert(input.get("vehicle")?, kmh);
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        for (square, speeds) in
            std::mem::take(&mut self.0).into_iter().filter(|(_, speeds)| speeds.len() >= FEWEST)
        {
            let [lat, lon] = square.map(|it| (f64::from(it) + 0.5) / SQUARES_A_DEGREE);
            out.emit((
                out.now(),
                lat,
                lon,
                speeds.values().sum::<f64>() / speeds.len() as f64,
                speeds.len(),
            ))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero::testing::BoltTest;
    use pampero::values;

    #[test]
    fn a_square_is_told_of_only_with_three_vehicles() {
        let mut bolt = BoltTest::open(Congestion::default(), ["vehicle", "lat", "lon", "kmh"]).unwrap();
        for (vehicle, lat, kmh) in [
            ("a", 1.001, 10.0),
            ("b", 1.002, 20.0),
            ("c", 1.003, 60.0),
            ("d", 2.0, 5.0),
            ("d", 2.0, 5.0),
            ("e", 2.0, 5.0),
        ] {
            bolt.send((vehicle, lat, 7.001, kmh));
        }
        bolt.set_clock(5);
        bolt.tick();
        assert_eq!(bolt.values(), [values![5, 1.0025, 7.0025, 30.0, 3]]);
    }
}
