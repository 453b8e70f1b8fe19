//! When each second of the records is due.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub struct Clock {
    speed: f64,
    /// Earlier seconds are sent as fast as they are taken, and are never due.
    pub paced_from: i64,
    /// The first paced second, and when it was due.
    origin: OnceLock<(i64, Instant)>,
}

impl Clock {
    pub fn new(speed: f64, paced_from: i64) -> Self {
        Self { speed, paced_from, origin: OnceLock::new() }
    }

    pub fn has_started(&self) -> bool {
        self.origin.get().is_some()
    }

    pub fn start(&self, time: i64) {
        self.origin.get_or_init(|| (time, Instant::now()));
    }

    /// All of a second's records are due as it begins.
    pub fn due(&self, time: i64) -> Option<Instant> {
        let (first, start) = self.origin.get().filter(|(first, _)| time >= *first)?;
        start.checked_add(Duration::try_from_secs_f64((time - first) as f64 / self.speed).ok()?)
    }
}
