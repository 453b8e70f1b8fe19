//! A simulated thermometer.

use super::trial::Setting;
use pampero::{Declarer, Next, Result, Spout, SpoutOutput};
use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// In hundredths of a degree.
pub type Readings = Arc<[i16]>;

/// Two slow waves round 70 degrees, and noise that is close to normal with a standard deviation of 2.
pub fn simulate(setting: Setting) -> Readings {
    let mut rng = fastrand::Rng::with_seed(1);
    let reading = |number: usize| {
        let wave = |period: f64| (TAU * number as f64 / f64::from(setting.rate) / period).sin();
        let noise = 4.0 * (rng.f64() + rng.f64() + rng.f64() - 1.5);
        (100.0 * (70.0 + 10.0 * wave(1.9) + 5.0 * wave(0.7) + noise)) as i16
    };
    (0..setting.total).map(reading).collect()
}

/// When each reading of the paced part is due. It starts once all the answers before it have come.
#[derive(Clone, Default)]
pub struct Schedule(Arc<OnceLock<Instant>>);

impl Schedule {
    pub fn start(&self) {
        self.0.get_or_init(|| Instant::now() + Duration::from_millis(100));
    }

    pub fn due(&self, setting: Setting, number: usize) -> Option<Instant> {
        Some(
            *self.0.get()?
                + Duration::from_secs(number.checked_sub(setting.paced_from)? as u64) / setting.rate,
        )
    }
}

pub struct Sensor {
    pub setting: Setting,
    pub readings: Readings,
    pub schedule: Schedule,
    pub next: usize,
}

impl Spout for Sensor {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["celsius"]).never_blocks();
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(&reading) = self.readings.get(self.next) else { return Ok(Next::Done) };
        if self.next >= self.setting.paced_from {
            let Some(due) = self.schedule.due(self.setting, self.next) else { return Ok(Next::Idle) };
            if let Some(wait) = due.checked_duration_since(Instant::now()) {
                return Ok(Next::After(wait));
            }
        }
        self.next += 1;
        out.emit([f64::from(reading) / 100.0]).map(|()| Next::More)
    }
}
