//! Bounds what is written to a bolt's child ahead of what it has read, to about 100 ms of its work.
//!
//! A child reads in order, so the answer to a heartbeat shows that it has read all before that. An ack does
//! too, but a child that batches, or whose topology has acking off, gives none.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const WORK_AHEAD: Duration = Duration::from_millis(100);
const FIRST_SIZE: i64 = 4;
const MOST_SIZE: u32 = 1024;
const BEAT_INTERVAL: Duration = Duration::from_secs(1);
/// For a child that reads without acking, while it may have more to read.
const QUICK_BEAT_INTERVAL: Duration = Duration::from_millis(10);

struct Beat {
    /// The id of the first tuple after it, and how many were unread before it.
    before: i64,
    behind: i64,
    sent: Instant,
}

pub struct Window {
    next: i64,
    /// The id of the first tuple that it may not have read.
    read: i64,
    size: i64,
    most: i64,
    beats: VecDeque<Beat>,
    last_beat: Instant,
    /// The heartbeats that have been answered.
    answered: u64,
    /// Whether the last heartbeat found tuples read that it had not acked.
    reads_quietly: bool,
}

impl Window {
    /// For a child that has been sent one heartbeat.
    pub fn new(most: Option<u32>) -> Self {
        // JavaScript reads these ids exactly, even as numbers.
        let (first, most) = (fastrand::i64(1..1 << 52), most.unwrap_or(MOST_SIZE).into());
        let (beats, last_beat) = (VecDeque::new(), Instant::now());
        let mut window = Self {
            next: first,
            read: first,
            size: FIRST_SIZE.min(most),
            most,
            beats,
            last_beat,
            answered: 0,
            reads_quietly: false,
        };
        window.beat(last_beat);
        window
    }

    pub fn take_id(&mut self) -> i64 {
        self.next += 1;
        self.next - 1
    }

    pub fn next_id(&self) -> i64 {
        self.next
    }

    pub fn first_unread(&self) -> i64 {
        self.read
    }

    pub fn unread(&self) -> i64 {
        self.next - self.read
    }

    pub fn is_full(&self) -> bool {
        self.unread() >= self.size
    }

    /// Whether half the window has gone by since the last heartbeat.
    pub fn needs_beat(&self) -> bool {
        self.next - self.beats.back().map_or(self.read, |beat| beat.before.max(self.read))
            >= (self.size + 1) / 2
    }

    /// When the child is next asked whether it is alive, if it has answered the last time.
    pub fn beat_due(&self) -> Option<Instant> {
        let interval =
            if self.reads_quietly && self.unread() > 0 { QUICK_BEAT_INTERVAL } else { BEAT_INTERVAL };
        self.beats.is_empty().then(|| self.last_beat + interval)
    }

    /// As far as can be told. A child that only holds tuples answers heartbeats at once.
    pub fn is_working(&self) -> bool {
        !self.beats.is_empty() || (self.unread() > 0 && !self.reads_quietly)
    }

    /// Notes a heartbeat, and returns its number.
    pub fn beat(&mut self, now: Instant) -> u64 {
        self.beats.push_back(Beat { before: self.next, behind: self.unread(), sent: now });
        self.last_beat = now;
        self.answered + self.beats.len() as u64
    }

    pub fn has_answered(&self, beat: u64) -> bool {
        self.answered >= beat
    }

    pub fn hear_sync(&mut self, now: Instant) {
        let Some(Beat { before, behind, sent }) = self.beats.pop_front() else { return };
        if behind > 0 {
            self.reads_quietly = self.read < before;
        }
        (self.read, self.answered) = (self.read.max(before), self.answered + 1);
        if behind > 0 {
            let fitting = (behind as f64 * WORK_AHEAD.div_duration_f64(now - sent)) as i64;
            self.size = fitting.clamp(2, 2 * self.size).min(self.most);
        }
    }

    pub fn hear_of(&mut self, id: i64) {
        if id < self.next {
            self.read = self.read.max(id + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the most that was ever unread near the end.
    fn feed(window: &mut Window, now: &mut Instant, each: Duration) -> i64 {
        let (mut pipe, mut most) = (VecDeque::new(), 0);
        for step in 0..20_000 {
            while !window.is_full() {
                pipe.push_back(Some(window.take_id()));
                pipe.extend(window.needs_beat().then(|| window.beat(*now)).map(|_| None));
            }
            most = if step < 15_000 { 0 } else { most.max(window.unread()) };
            match pipe.pop_front().expect("the window is full with nothing in the pipe") {
                Some(_) => *now += each,
                None => window.hear_sync(*now),
            }
        }
        most
    }

    #[test]
    fn a_child_that_never_acks_is_kept_about_a_tenth_of_a_second_behind() {
        for (micros, most, expected) in
            [(30, None, 1024..=1024), (30, Some(1), 1..=1), (2_000, None, 25..=100), (3_000_000, None, 2..=2)]
        {
            let (mut window, mut now) = (Window::new(most), Instant::now());
            window.hear_sync(now);
            let ahead = feed(&mut window, &mut now, Duration::from_micros(micros));
            assert!(expected.contains(&ahead), "{ahead} at {micros} µs");
        }
    }
}
