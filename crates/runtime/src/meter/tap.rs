//! Catches a few of the tuples that a component emits. A stream's emits take the router's slow path only
//! while a sample is due, so a closed tap costs a tuple nothing.

use super::preview;
use crate::Context;
use crate::flow::kept::KeptRow;
use pampero_topology::limits;
use pampero_topology::readings::Sample;
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// A tap closes by itself, since whoever opened it may be gone.
const LEASE: Duration = Duration::from_secs(3);
const SAMPLES_KEPT: usize = 256;
/// A tuple is copied and searched for secrets, so a large one counts as a sample for each of these.
const BYTES_A_SAMPLE: f64 = 65_536.0;
const MOST_PASSED_OVER: u64 = 64;

static LAST_STAMP: AtomicU64 = AtomicU64::new(0);

/// The time in microseconds, later than any that this process has been given.
pub fn stamp() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64);
    let next = |last: u64| now.max(last + 1);
    LAST_STAMP.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |last| Some(next(last))).map_or(now, next)
}

struct Lease {
    until: Instant,
    /// The highest that a reader has asked for, and until when that holds.
    rate: f64,
    rate_until: Instant,
    caught: VecDeque<Sample>,
}

/// One component's, in one worker.
#[derive(Default)]
pub struct Tap {
    is_open: AtomicBool,
    /// By stream.
    leases: Mutex<BTreeMap<usize, Lease>>,
}

impl Tap {
    /// Keeps a stream tapped, and returns the samples with a [`stamp`] in that range.
    pub fn draw(&self, stream: usize, rate: f64, stamps: std::ops::Range<u64>) -> Vec<Sample> {
        let rate = if (0.0..=limits::TAP_RATE).contains(&rate) { rate } else { 0.0 };
        let (mut leases, now) = (self.leases.lock(), Instant::now());
        leases.retain(|_, lease| lease.until > now);
        let lease = leases.entry(stream).or_insert(Lease {
            until: now,
            rate,
            rate_until: now,
            caught: VecDeque::new(),
        });
        lease.until = now + LEASE;
        if rate >= lease.rate || lease.rate_until <= now {
            (lease.rate, lease.rate_until) = (rate, lease.until);
        }
        self.is_open.store(true, Ordering::Relaxed);
        // Another reader may have asked for more.
        let is_wanted =
            |sample: &&Sample| stamps.contains(&sample.at_us) && fastrand::f64() * lease.rate <= rate;
        lease.caught.iter().filter(is_wanted).cloned().collect()
    }
}

struct Allowance {
    samples: f64,
    /// Emits to let by first. Otherwise a fast stream would only ever show the first tuple of a turn.
    passing: u64,
    /// The task's count of emits when the samples ran out.
    spent_at: Option<u64>,
}

/// A task's part in its component's tap.
#[derive(Default)]
pub struct Catcher {
    /// By stream.
    allowances: BTreeMap<usize, Allowance>,
    refilled: Option<Instant>,
}

impl Catcher {
    /// For the start of a turn. False if no tap is or was open, so that nothing has changed.
    #[inline]
    pub fn refill(&mut self, context: &Context, emitted: u64, now: Instant) -> bool {
        let tap = &context.shared.taps[context.component];
        let is_concerned = tap.is_open.load(Ordering::Relaxed) || !self.allowances.is_empty();
        if is_concerned {
            self.follow(tap, emitted, now);
        }
        is_concerned
    }

    #[cold]
    fn follow(&mut self, tap: &Tap, emitted: u64, now: Instant) {
        let mut leases = tap.leases.lock();
        leases.retain(|_, lease| lease.until > now);
        tap.is_open.store(!leases.is_empty(), Ordering::Relaxed);
        self.allowances.retain(|stream, _| leases.contains_key(stream));
        let passed = self.refilled.replace(now).map_or(0.0, |last| (now - last).as_secs_f64());
        for (&stream, Lease { rate, .. }) in &*leases {
            let fresh = || Allowance { samples: rate + fastrand::f64(), passing: 0, spent_at: None };
            let allowance = self.allowances.entry(stream).or_insert_with(fresh);
            allowance.samples = (allowance.samples + rate * passed).min(rate + 1.0);
            if let Some(spent_at) = allowance.spent_at.take_if(|_| allowance.samples >= 1.0) {
                allowance.passing = fastrand::u64(..=MOST_PASSED_OVER.min((emitted - spent_at) / 4));
            }
        }
    }

    #[inline]
    pub fn wants(&self, stream: usize) -> bool {
        !self.allowances.is_empty() && self.allowances.get(&stream).is_some_and(|it| it.samples >= 1.0)
    }

    /// For a tuple of a stream that it [`wants`](Self::wants): whether to let it by.
    pub fn passes_over(&mut self, stream: usize) -> bool {
        let passing = self.allowances.get_mut(&stream).filter(|it| it.passing > 0);
        passing.map(|allowance| allowance.passing -= 1).is_some()
    }

    #[cold]
    pub fn catch(&mut self, context: &Context, stream: usize, row: &KeptRow, emitted: u64) {
        if let Some(allowance) = self.allowances.get_mut(&stream) {
            allowance.samples -= (row.len() as f64 / BYTES_A_SAMPLE).max(1.0);
            allowance.spent_at = (allowance.samples < 1.0).then_some(emitted);
        }
        let declared = &context.declared().streams[stream];
        let tuple = preview(&declared.fields, row.row());
        if let Some(Lease { caught, .. }) =
            context.shared.taps[context.component].leases.lock().get_mut(&stream)
        {
            if caught.len() == SAMPLES_KEPT {
                caught.pop_front();
            }
            // Stamped under the lock, so that no reader's cursor passes a sample that it has not seen.
            let (component, stream) = (context.component().to_owned(), declared.name.clone());
            caught.push_back(Sample { at_us: stamp(), component, stream, task: context.task, tuple });
        }
    }
}
