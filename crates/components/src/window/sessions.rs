//! One key's sessions: runs of tuples that are each less than a gap from the next.

use super::{Closed, Fold};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sessions<S> {
    gap: i64,
    /// By start. They never overlap.
    open: BTreeMap<i64, Session<S>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Session<S> {
    end: i64,
    summary: S,
}

impl<S> Sessions<S> {
    pub fn new(gap: i64) -> Self {
        Self { gap, open: BTreeMap::new() }
    }

    pub fn add<F: Fold<Summary = S>>(&mut self, fold: &F, time: i64, sample: &F::Sample) {
        let end = time + self.gap;
        // Sessions last at least a gap, so no more than one can start within this tuple's.
        let next_start = self.open.range(time + 1..end).next().map(|(&start, _)| start);
        let next = next_start.and_then(|start| self.open.remove(&start));
        let around = self.open.range(..=time).next_back().filter(|(_, session)| time < session.end);
        let start = around.map_or(time, |(&start, _)| start);
        let session = self.open.entry(start).or_insert_with(|| Session { end, summary: fold.empty() });
        session.end = session.end.max(end);
        fold.add(&mut session.summary, sample);
        if let Some(next) = next {
            session.end = next.end;
            fold.merge(&mut session.summary, next.summary);
        }
    }

    pub fn due(&self) -> Option<i64> {
        self.open.values().next().map(|session| session.end)
    }

    pub fn close<F: Fold<Summary = S>>(&mut self, fold: &F) -> Option<Closed<F::Output>> {
        let (start, Session { end, mut summary }) = self.open.pop_first()?;
        Some(Closed { start, end, output: fold.output(&mut summary) })
    }
}
