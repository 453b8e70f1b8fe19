//! The scan that all the algorithms share: a bucket takes the next cell for as long as it can.

use crate::{Bucket, Counts};

/// Neighbouring cells with one count. Only empty cells come several at a time.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    pub first: i64,
    pub cells: i64,
    pub count: u64,
    /// The readings in all the cells up to its end.
    pub cumulative: u64,
}

impl Run {
    pub fn last(&self) -> i64 {
        self.first + self.cells - 1
    }
}

/// A bucket that is being filled.
pub trait Filling {
    /// Any one run makes a bucket.
    fn start(run: Run, deviation: u64) -> Self;
    /// If it is true of some empty cells, it is true of fewer.
    fn fits(&self, run: Run) -> bool;
    fn push(&mut self, run: Run);
    /// What [`Bucket`] has besides its cells.
    fn numbers(&self) -> [f64; 2];
}

fn runs(counts: &Counts) -> impl Iterator<Item = Run> {
    let (mut next, mut cumulative) = (None, 0);
    counts.iter().flat_map(move |(cell, count)| {
        let first = next.replace(cell + 1).filter(|&first| first < cell);
        let gap = first.map(|first| Run { first, cells: cell - first, count: 0, cumulative });
        cumulative += count;
        gap.into_iter().chain([Run { first: cell, cells: 1, count, cumulative }])
    })
}

/// How many of a run's cells a bucket can take. A gap is halved, so its length hardly matters.
fn room(bucket: &impl Filling, run: Run) -> i64 {
    let (mut fitting, mut too_many) = if bucket.fits(run) { (run.cells, run.cells) } else { (0, run.cells) };
    while too_many - fitting > 1 {
        let cells = fitting.midpoint(too_many);
        *if bucket.fits(Run { cells, ..run }) { &mut fitting } else { &mut too_many } = cells;
    }
    fitting
}

pub fn cover<F: Filling>(counts: &Counts, deviation: u64) -> Vec<Bucket> {
    let (mut runs, mut buckets) = (runs(counts), Vec::new());
    let Some(run) = runs.next() else { return buckets };
    let (mut open, mut first, mut last) = (F::start(run, deviation), run.first, run.last());
    for run in runs {
        let cells = room(&open, run);
        if cells > 0 {
            open.push(Run { cells, ..run });
        }
        if cells < run.cells {
            let rest = Run { first: run.first + cells, cells: run.cells - cells, ..run };
            buckets.push(Bucket { first, last: rest.first - 1, numbers: open.numbers() });
            (open, first) = (F::start(rest, deviation), rest.first);
        }
        last = run.last();
    }
    buckets.push(Bucket { first, last, numbers: open.numbers() });
    buckets
}
