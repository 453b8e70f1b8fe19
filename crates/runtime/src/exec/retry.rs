use std::time::{Duration, Instant};

/// The wait after `failures` earlier ones in a row: 10 ms, doubling up to about 10 s.
pub fn back_off(failures: u32) -> Duration {
    Duration::from_millis(10 << failures.min(10))
}

/// Spaces out the attempts at something that keeps failing, by 2.6 s at most.
#[derive(Default)]
pub struct Retry {
    failures: u32,
    not_before: Option<Instant>,
}

impl Retry {
    pub fn failed(&mut self) {
        self.not_before = Some(Instant::now() + back_off(self.failures.min(8)));
        self.failures = self.failures.saturating_add(1);
    }

    #[inline]
    pub fn succeeded(&mut self) {
        *self = Self::default();
    }

    /// Stops waiting for an attempt. If the next one fails, the back-off goes on growing.
    pub fn lapse(&mut self) {
        self.not_before = None;
    }

    /// When the next attempt is due, if the last one failed.
    pub fn due(&self) -> Option<Instant> {
        self.not_before
    }

    pub fn allows(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|due| due <= now)
    }
}
