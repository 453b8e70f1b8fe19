use std::time::{Duration, Instant};

const FIRST_LIMIT: usize = 1024;
const MOST_BY_DEFAULT: usize = 16_384;

/// How many trees a spout task may have in flight. It grows while trees are quick and halves when
/// they come near the timeout, so that queueing alone does not make them fail.
///
/// Credits already keep the engine's own queues short. This covers bolts that hold tuples.
pub struct PendingLimit {
    limit: usize,
    most: usize,
    /// Trees quicker than the first grow the limit, and those slower than the second cut it.
    thresholds: Option<(Duration, Duration)>,
    last_cut: Option<Instant>,
    /// While nothing completes, the cause is not the queue, and a lower limit would not help.
    completed_since_cut: bool,
}

impl PendingLimit {
    pub fn new(max_pending: Option<u32>, timeout: Option<Duration>) -> Self {
        let most = max_pending.map(|most| most as usize);
        Self {
            limit: most.unwrap_or(FIRST_LIMIT),
            most: most.unwrap_or(MOST_BY_DEFAULT),
            thresholds: timeout.map(|timeout| (timeout / 4, timeout * 2 / 3)),
            last_cut: None,
            completed_since_cut: false,
        }
    }

    #[inline]
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The ceiling, which trees waiting to be replayed count against too.
    #[inline]
    pub fn most(&self) -> usize {
        self.most
    }

    /// The launch times after which a tree completing `now` is quick, and before which it is slow.
    pub fn judge(&self, now: Instant) -> Verdict {
        let before = |age| now.checked_sub(age);
        let (quick_after, slow_before) =
            self.thresholds.map_or((None, None), |(quick, slow)| (before(quick), before(slow)));
        Verdict { now, quick_after, slow_before }
    }

    #[inline]
    pub fn completed(&mut self, launched: Instant, verdict: &Verdict) {
        self.completed_since_cut = true;
        if verdict.quick_after.is_none_or(|quick_after| launched > quick_after) {
            self.limit = self.most.min(self.limit + 1);
        } else if verdict.slow_before.is_some_and(|slow_before| launched < slow_before) {
            self.cut(launched, verdict.now);
        }
    }

    /// Only a tree launched after the last cut says anything about the present limit.
    pub fn cut(&mut self, launched: Instant, now: Instant) {
        if self.completed_since_cut && self.last_cut.is_none_or(|last_cut| launched >= last_cut) {
            self.limit = self.limit.div_ceil(2);
            self.last_cut = Some(now);
            self.completed_since_cut = false;
        }
    }
}

/// See [`PendingLimit::judge`].
pub struct Verdict {
    now: Instant,
    quick_after: Option<Instant>,
    slow_before: Option<Instant>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::VecDeque;

    /// The longest latency in the second half of a run against a bolt with a queue of its own.
    fn settled_latency(service: Duration, timeout: Duration) -> (Duration, usize) {
        let mut limit = PendingLimit::new(None, Some(timeout));
        let (mut now, mut queue, mut worst) = (Instant::now(), VecDeque::new(), Duration::ZERO);
        for step in 0..60_000 {
            queue.resize(queue.len().max(limit.limit()), now);
            now += service;
            let launched = queue.pop_front().unwrap();
            limit.completed(launched, &limit.judge(now));
            worst = if step < 30_000 { worst } else { worst.max(now - launched) };
        }
        (worst, limit.limit())
    }

    #[test]
    fn the_limit_settles_where_queueing_stays_under_the_timeout() {
        let timeout = Duration::from_secs(30);
        for service_ms in [5, 20, 100, 1000, 5000] {
            let (worst, _) = settled_latency(Duration::from_millis(service_ms), timeout);
            assert!(worst < timeout, "{worst:?} at {service_ms} ms a tuple");
        }
        assert_eq!(settled_latency(Duration::from_micros(10), timeout).1, MOST_BY_DEFAULT);
    }

    #[test]
    fn timeouts_with_nothing_completing_leave_the_limit_alone() {
        let now = Instant::now();
        let mut limit = PendingLimit::new(Some(5000), Some(Duration::from_secs(1)));
        limit.cut(now, now);
        assert_eq!(limit.limit(), 5000);
    }
}
