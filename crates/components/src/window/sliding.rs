//! One key's sliding windows by time. They start at the multiples of the slide.

use super::panes::{Pane, Panes, round_down};
use super::{Closed, Fold};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(serialize = "S: Serialize", deserialize = "S: Deserialize<'de>"))]
pub struct Sliding<S, R> {
    size: i64,
    slide: i64,
    /// Panes that can still get tuples, by the ends of their first and last windows.
    filling: BTreeMap<(i64, i64), S>,
    full: Panes<S, R>,
    last_closed: i64,
}

impl<S, R> Sliding<S, R> {
    pub fn new(size: i64, slide: i64) -> Self {
        Self { size, slide, filling: BTreeMap::new(), full: Panes::default(), last_closed: i64::MIN }
    }

    pub fn add<F: Fold<Summary = S>>(&mut self, fold: &F, time: i64, sample: &F::Sample) {
        // A host's clock can be behind that of the host the state came from.
        let time = time.max(self.last_closed);
        let first_end = round_down(time - self.size, self.slide) + self.slide + self.size;
        let last_end = round_down(time, self.slide) + self.size;
        fold.add(self.filling.entry((first_end, last_end)).or_insert_with(|| fold.empty()), sample);
    }

    pub fn due(&self) -> Option<i64> {
        if self.full.is_empty() {
            self.filling.keys().next().map(|&(first_end, _)| first_end)
        } else {
            Some(self.last_closed + self.slide)
        }
    }

    pub fn close<F: Fold<Summary = S, Rolling = R>>(&mut self, fold: &F) -> Option<Closed<F::Output>> {
        let end = self.due()?;
        while let Some(pane) = self.filling.first_entry().filter(|pane| pane.key().0 <= end) {
            let ((_, last_end), summary) = pane.remove_entry();
            self.full.push(fold, Pane { last_end, summary });
        }
        self.last_closed = end;
        Some(Closed { start: end - self.size, end, output: self.full.close(fold, end) })
    }
}
