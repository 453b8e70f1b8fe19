//! One key's windows by count: after every `slide` tuples, the last `size`.

use super::panes::{Pane, Panes, round_down};
use super::{Closed, Fold};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(serialize = "S: Serialize", deserialize = "S: Deserialize<'de>"))]
pub struct Counted<S, R> {
    size: i64,
    slide: i64,
    /// How many tuples have come. The ends of panes are such counts too.
    seen: i64,
    /// The pane of the newest tuple, unless a window ended with that.
    filling: Option<Pane<S>>,
    full: Panes<S, R>,
    /// The last end of each pane, and the time of its first tuple.
    starts: VecDeque<(i64, i64)>,
    latest: i64,
}

impl<S, R> Counted<S, R> {
    pub fn new(size: i64, slide: i64) -> Self {
        let (full, starts) = Default::default();
        Self { size, slide, seen: 0, filling: None, full, starts, latest: i64::MIN }
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Returns the window that this tuple completes.
    pub fn add<F: Fold<Summary = S, Rolling = R>>(
        &mut self,
        fold: &F,
        time: i64,
        sample: &F::Sample,
    ) -> Option<Closed<F::Output>> {
        self.latest = self.latest.max(time);
        let last_end = round_down(self.seen + self.size, self.slide);
        if let Some(pane) = self.filling.take_if(|pane| pane.last_end != last_end) {
            self.full.push(fold, pane);
        }
        let pane = self.filling.get_or_insert_with(|| {
            self.starts.push_back((last_end, self.latest));
            Pane { last_end, summary: fold.empty() }
        });
        fold.add(&mut pane.summary, sample);
        self.seen += 1;
        if self.seen % self.slide == 0 { self.close(fold) } else { None }
    }

    /// Ends the next window, full or not, if it has a tuple that no earlier one had.
    pub fn close<F: Fold<Summary = S, Rolling = R>>(&mut self, fold: &F) -> Option<Closed<F::Output>> {
        self.full.push(fold, self.filling.take()?);
        self.seen = round_down(self.seen - 1, self.slide) + self.slide;
        let &(_, start) = self.starts.front()?;
        while self.starts.front().is_some_and(|&(last_end, _)| last_end <= self.seen) {
            self.starts.pop_front();
        }
        Some(Closed { start, end: self.latest + 1, output: self.full.close(fold, self.seen) })
    }
}
