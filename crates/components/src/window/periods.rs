//! One key's windows over periods that follow each other: tumbling, snapshot and landmark.

use super::panes::round_down;
use super::{Closed, Fold};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Serialize, Deserialize)]
pub struct Periods<S> {
    /// Where one of the periods starts.
    origin: i64,
    length: i64,
    /// By end.
    open: BTreeMap<i64, S>,
}

impl<S> Periods<S> {
    pub fn new(origin: i64, length: i64) -> Self {
        Self { origin, length, open: BTreeMap::new() }
    }

    pub fn add<F: Fold<Summary = S>>(&mut self, fold: &F, time: i64, sample: &F::Sample) {
        let end = self.origin + round_down(time - self.origin, self.length) + self.length;
        fold.add(self.open.entry(end).or_insert_with(|| fold.empty()), sample);
    }

    pub fn due(&self) -> Option<i64> {
        self.open.keys().next().copied()
    }

    pub fn close<F: Fold<Summary = S>>(&mut self, fold: &F) -> Option<Closed<F::Output>> {
        let (end, mut summary) = self.open.pop_first()?;
        Some(Closed { start: end - self.length, end, output: fold.output(&mut summary) })
    }
}

/// Everything since the origin, reported after each period that added to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Landmark<S> {
    pub periods: Periods<S>,
    so_far: Option<S>,
}

impl<S> Landmark<S> {
    pub fn new(from: i64, every: i64) -> Self {
        Self { periods: Periods::new(from, every), so_far: None }
    }

    pub fn close<F: Fold<Summary = S>>(&mut self, fold: &F) -> Option<Closed<F::Output>> {
        let (end, period) = self.periods.open.pop_first()?;
        let so_far = self.so_far.get_or_insert_with(|| fold.empty());
        fold.merge(so_far, period);
        Some(Closed { start: self.periods.origin, end, output: fold.output(so_far) })
    }
}
