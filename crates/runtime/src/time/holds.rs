//! Counts a task's unsettled handles, which barriers and watermarks have to wait for.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The most by which the handles of one era differ in age.
const ERA: Duration = Duration::from_millis(100);

/// Handles that were taken at about one time, under one watermark.
struct Era {
    watermark: i64,
    unsettled: usize,
    began: Instant,
    /// When its timeout began.
    since: Instant,
}

#[derive(Default)]
pub struct Holds {
    /// The first has an unsettled handle.
    eras: VecDeque<Era>,
    /// The number of the first.
    first: u64,
}

impl Holds {
    /// Returns the handle's era.
    #[inline]
    pub fn take(&mut self, watermark: i64, now: Instant) -> u64 {
        match self.eras.back_mut().filter(|era| era.watermark == watermark && now < era.began + ERA) {
            Some(era) => era.unsettled += 1,
            None => self.eras.push_back(Era { watermark, unsettled: 1, began: now, since: now + ERA }),
        }
        self.first + self.eras.len() as u64 - 1
    }

    fn era(&mut self, number: u64) -> Option<&mut Era> {
        self.eras.get_mut(number.checked_sub(self.first)? as usize)
    }

    #[inline]
    pub fn settle(&mut self, era: u64) {
        self.era(era).into_iter().for_each(|era| era.unsettled = era.unsettled.saturating_sub(1));
        while self.eras.front().is_some_and(|era| era.unsettled == 0) {
            self.eras.pop_front();
            self.first += 1;
        }
    }

    pub fn reset_timeout(&mut self, era: u64) {
        self.era(era).into_iter().for_each(|era| era.since = Instant::now());
    }

    /// For a task that could not have settled anything until `now`.
    pub fn reset_timeouts(&mut self, now: Instant) {
        self.eras.iter_mut().for_each(|era| era.since = era.since.max(now));
    }

    pub fn is_empty(&self) -> bool {
        self.eras.is_empty()
    }

    /// The most that may be passed on.
    pub fn watermark(&self) -> i64 {
        self.eras.front().map_or(i64::MAX, |era| era.watermark)
    }

    pub fn due(&self, timeout: Option<Duration>) -> Option<Instant> {
        Some(self.eras.front()?.since + timeout?)
    }

    /// Stops waiting for the oldest handles.
    pub fn give_up(&mut self) {
        self.eras.front_mut().into_iter().for_each(|era| era.unsettled = 0);
        self.settle(self.first);
    }
}
