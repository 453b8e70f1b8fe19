//! A trial's answers against exact counts.

use super::sensor::Readings;
use super::trial::{QUERIES, RESOLUTION, Row, Setting};
use pampero::{Result, ensure};
use pampero_histogram::{Algorithm, Counts, Grid, Histogram, Query};

/// How many of a trial's windows are asked every query that there is.
const SEARCHED_WINDOWS: usize = 10;

/// The sizes are means, and the errors are the worst.
#[derive(Default, Clone, Copy)]
pub struct Accuracy {
    pub cells: f64,
    pub buckets: f64,
    pub equality_error: u64,
    pub range_error: u64,
}

impl Accuracy {
    fn observe(&mut self, cells: i64, error: u64) {
        self.range_error = self.range_error.max(error);
        self.equality_error = self.equality_error.max(if cells == 1 { error } else { 0 });
    }

    fn search(&mut self, histogram: &Histogram, counts: &Counts) {
        let Some(((first, _), (last, _))) = counts.iter().next().zip(counts.iter().next_back()) else {
            return;
        };
        let edges = Vec::from_iter(
            (first..=last + 1).map(|cell| (cell, histogram.grid().edge(cell), counts.within(..cell))),
        );
        for (at, low) in edges.iter().enumerate() {
            for high in &edges[at + 1..] {
                self.observe(
                    high.0 - low.0,
                    histogram.answer(Query::Range(low.1, high.1)).estimate.abs_diff(high.2 - low.2),
                );
            }
        }
    }
}

pub fn accuracy(
    setting: Setting,
    algorithm: Algorithm,
    readings: &Readings,
    rows: &[Row],
) -> Result<Accuracy> {
    let (mut accuracy, mut counts, mut held) = (
        Accuracy::default(),
        Counts::default(),
        setting.paced_from - setting.window..setting.paced_from - setting.window,
    );
    let cell = |number: usize| i64::from(readings[number]).div_euclid(10);
    for (at, row) in rows.iter().enumerate() {
        (held.end..row.seen).for_each(|number| counts.add(cell(number), 1));
        (held.start..row.seen - setting.window).for_each(|number| counts.remove(cell(number), 1));
        held = row.seen - setting.window..row.seen;

        let (query, cells) = &QUERIES[row.query];
        let error = row.estimate.abs_diff(counts.within(cells.clone()));
        ensure!(
            error <= row.bound,
            "{algorithm} answered `{query}` wrong by {error}, with a bound of {}",
            row.bound
        );
        accuracy.observe(cells.end - cells.start, error);
        accuracy.cells += counts.iter().count() as f64 / rows.len() as f64;
        accuracy.buckets += row.buckets as f64 / rows.len() as f64;
        if at % rows.len().div_ceil(SEARCHED_WINDOWS) == 0 {
            let histogram = Histogram::build(algorithm, setting.deviation, Grid::new(RESOLUTION)?, &counts)?;
            let own = (histogram.buckets().len(), histogram.answer(query.parse()?).estimate);
            ensure!(own == (row.buckets, row.estimate), "the topology's histogram is not that of its window");
            accuracy.search(&histogram, &counts);
        }
    }
    let promised = if algorithm.bounds_ranges() { accuracy.range_error } else { accuracy.equality_error };
    ensure!(promised <= setting.deviation, "{algorithm} was wrong by {promised}");
    Ok(accuracy)
}
