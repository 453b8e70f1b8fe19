//! A limited rate.

use pampero_topology::InvalidInput;
use serde::Deserialize;
use std::time::{Duration, Instant};

/// After a pause, it catches up by this much at most.
const MOST_CATCH_UP: Duration = Duration::from_millis(100);
const SLOWEST_RATE: f64 = 1e-6;

pub fn rate<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    checked(f64::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn checked(rate: f64) -> Result<f64, InvalidInput> {
    if rate == 0.0 || (SLOWEST_RATE..f64::INFINITY).contains(&rate) {
        return Ok(rate);
    }
    Err(InvalidInput::new(format!("{rate} is not a rate; give records a second, or 0 for no limit")))
}

/// The time between records, and when the next is due.
#[derive(Default)]
pub struct Pace(Option<(Duration, Instant)>);

impl Pace {
    /// For a task that has that share of a rate, which is 0 for no limit.
    pub fn new(rate: f64, share: f64) -> Result<Self, InvalidInput> {
        let interval = (checked(rate)? > 0.0).then(|| Duration::from_secs_f64(1.0 / (rate * share)));
        Ok(Self(interval.map(|interval| (interval, Instant::now()))))
    }

    pub fn rate(&self) -> Option<f64> {
        self.0.map(|(interval, _)| 1.0 / interval.as_secs_f64())
    }

    /// Forgets the time that has gone unused.
    pub fn resume(&mut self) {
        self.0.iter_mut().for_each(|(_, due)| *due = Instant::now().max(*due));
    }

    /// Takes the next turn, or says how far off it is.
    #[inline]
    pub fn take(&mut self) -> Result<(), Duration> {
        let Some((interval, due)) = &mut self.0 else { return Ok(()) };
        let now = Instant::now();
        if *due > now {
            return Err(*due - now);
        }
        *due = now.checked_sub(MOST_CATCH_UP).map_or(*due, |earliest| earliest.max(*due)) + *interval;
        Ok(())
    }
}
