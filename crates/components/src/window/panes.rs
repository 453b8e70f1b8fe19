//! The contents of a sliding window, as a queue of panes with a running total. A pane is the
//! tuples that belong to the same windows, so each tuple is added once and each pane enters and
//! leaves once, however long the window is.

use super::Fold;

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pane<S> {
    /// The end of the last window that holds it.
    pub last_end: i64,
    pub summary: S,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Panes<S, R> {
    queue: VecDeque<Pane<S>>,
    #[serde(skip, default = "Option::default")]
    total: Option<R>,
}

impl<S, R> Default for Panes<S, R> {
    fn default() -> Self {
        Self { queue: VecDeque::new(), total: None }
    }
}

impl<S, R> Panes<S, R> {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn push(&mut self, fold: &impl Fold<Summary = S, Rolling = R>, pane: Pane<S>) {
        if let Some(total) = &mut self.total {
            fold.enter(total, &pane.summary);
        }
        self.queue.push_back(pane);
    }

    /// The result of the window that ends at `end`. Panes that no later one holds are dropped.
    pub fn close<F: Fold<Summary = S, Rolling = R>>(&mut self, fold: &F, end: i64) -> F::Output {
        let total = self.total.get_or_insert_with(|| {
            let mut total = fold.rolling();
            self.queue.iter().for_each(|pane| fold.enter(&mut total, &pane.summary));
            total
        });
        let output = fold.rolling_output(total);
        while let Some(pane) = self.queue.front().filter(|pane| pane.last_end <= end) {
            fold.leave(total, &pane.summary);
            self.queue.pop_front();
        }
        output
    }
}

/// The greatest multiple of `step` that is not above `number`.
pub fn round_down(number: i64, step: i64) -> i64 {
    number - number.rem_euclid(step)
}
