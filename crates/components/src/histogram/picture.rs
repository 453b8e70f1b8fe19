//! A histogram and its exact counts, cut down to the bars that a page has room for.

use super::fold::Built;
use crate::window::Closed;
use serde_json::{Value, json};
use std::ops::Range;

const MOST_BARS: i64 = 160;
/// Readings further than this many times the width of the middle 90% from it are left out.
const REACH: i64 = 2;

/// The cells to draw. A far outlier would squeeze all the rest into one bar.
fn frame(exact: &[(i64, u64)], readings: u64) -> Option<Range<i64>> {
    let cell_at = |rank: u64| {
        let mut passed = 0;
        exact.iter().find(|(_, count)| {
            passed += count;
            passed > rank
        })
    };
    let tail = readings / 20;
    let (low, high) = (cell_at(tail)?.0, cell_at(readings - 1 - tail)?.0);
    let reach = (REACH * (high - low)).max(MOST_BARS / 2);
    let mut near =
        exact.iter().map(|&(cell, _)| cell).filter(|cell| (low - reach..=high + reach).contains(cell));
    Some(near.clone().next()?..near.next_back()? + 1)
}

pub fn picture(Closed { start, end, output: Built { histogram, skipped, exact } }: &Closed<Built>) -> Value {
    let cells = frame(exact, histogram.readings()).unwrap_or(0..0);
    let width = ((cells.end - cells.start + MOST_BARS - 1) / MOST_BARS).max(1);
    let firsts = Vec::from_iter(cells.clone().step_by(width as usize));
    let drawn = cells.start..cells.start + width * firsts.len() as i64;
    let mut counts = vec![0; firsts.len()];
    for (cell, count) in exact.iter().filter(|(cell, _)| drawn.contains(cell)) {
        counts[((cell - drawn.start) / width) as usize] += count;
    }
    let estimate =
        |&first: &i64| (histogram.estimate(first..first + width).0.max(0.0) * 100.0).round() / 100.0;
    // Buckets that begin within a quarter of a bar share a mark.
    let inside = histogram.buckets().iter().filter(|bucket| drawn.contains(&bucket.first));
    let mut marks = Vec::from_iter(inside.map(|bucket| (bucket.first - drawn.start) * 4 / width));
    marks.dedup();
    let grid = histogram.grid();
    json!({
        "start": start,
        "end": end,
        "algorithm": histogram.algorithm().name(),
        "deviation": histogram.deviation(),
        "readings": histogram.readings(),
        "skipped": skipped,
        "cells": exact.len(),
        "buckets": histogram.buckets().len(),
        "cells_a_bar": width,
        "edges": Vec::from_iter(firsts.iter().chain([&drawn.end]).map(|&cell| grid.edge(cell))),
        "outside": histogram.readings() - counts.iter().sum::<u64>(),
        "exact": counts,
        "estimates": Vec::from_iter(firsts.iter().map(estimate)),
        "marks": Vec::from_iter(marks.iter().map(|&quarters| quarters as f64 / 4.0)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_histogram::{Algorithm, Counts, Grid, Histogram};

    fn drawn(counts: &Counts) -> Value {
        let histogram = Histogram::build(Algorithm::FreeLines, 0, Grid::new(0.5).unwrap(), counts).unwrap();
        picture(&Closed {
            start: 0,
            end: 1,
            output: Built { histogram, skipped: 0, exact: counts.iter().collect() },
        })
    }

    #[test]
    fn a_far_outlier_is_left_out_and_the_rest_fill_the_bars() {
        let picture = drawn(&(100..420).map(|cell| (cell, 3)).chain([(1 << 40, 1)]).collect());
        assert_eq!(
            [&picture["outside"], &picture["cells_a_bar"], &picture["edges"][0]],
            [&json!(1), &json!(2), &json!(50.0)]
        );
        assert_eq!(
            [&picture["exact"], &picture["estimates"]],
            [&json!(vec![6; 160]), &json!(vec![6.0; 160])]
        );
        assert_eq!(drawn(&Counts::default())["exact"], json!([]));
    }
}
