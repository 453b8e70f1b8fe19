//! Counts how a spout's trees end.

use crate::{Context, FailCause};
use pampero_topology::readings::Cause;
use std::time::Instant;

/// Trees that have completed at one moment. Those of one turn's emits have one latency, and are counted
/// together.
pub struct Completions<'a> {
    context: &'a Context,
    now: Instant,
    /// A stream, when the timeout began, and how long before that the launch was.
    kind: (usize, Option<Instant>, u32),
    count: u64,
}

impl<'a> Completions<'a> {
    pub fn new(context: &'a Context, now: Instant) -> Self {
        Self { context, now, kind: (0, None, 0), count: 0 }
    }

    #[inline(always)]
    pub fn add(&mut self, stream: usize, since: Option<Instant>, extended_ms: u32) {
        if self.kind != (stream, since, extended_ms) {
            self.flush();
            self.kind = (stream, since, extended_ms);
        }
        self.count += 1;
    }

    #[inline(never)]
    fn flush(&mut self) {
        let ((stream, since, extended_ms), count @ 1..) = (self.kind, std::mem::take(&mut self.count)) else {
            return;
        };
        let seconds = (self.now - since.unwrap_or(self.now)).as_secs_f64() + f64::from(extended_ms) / 1000.0;
        let counts = &mut self.context.account().counts;
        counts.settle.record(seconds, count);
        counts.outputs[stream].acked += count;
        counts.outputs[stream].settle_seconds += seconds * count as f64;
    }
}

impl Drop for Completions<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

/// `by` is the component that has rejected the tree.
pub fn count_failure(context: &Context, stream: usize, cause: FailCause, by: Option<usize>) {
    let counts = &mut context.account().counts;
    counts.outputs[stream].failed += 1;
    *match cause {
        FailCause::Rejected => &mut counts.failures.rejected,
        FailCause::Unavailable => &mut counts.failures.unavailable,
        FailCause::TimedOut => &mut counts.failures.timed_out,
        FailCause::WorkerLost => &mut counts.failures.worker_lost,
    } += 1;
    if let Some(by) = by {
        *counts.rejected_by.entry(by as u32).or_default() += 1;
    }
}

impl From<FailCause> for Cause {
    fn from(cause: FailCause) -> Self {
        match cause {
            FailCause::Rejected => Self::Rejected,
            FailCause::Unavailable => Self::Unavailable,
            FailCause::TimedOut => Self::TimedOut,
            FailCause::WorkerLost => Self::WorkerLost,
        }
    }
}
