//! A window keeps exact counts, and builds its histogram from them as it closes.

use super::{SKIPPED, value};
use crate::window::Fold;
use anyhow::{Context as _, bail, ensure};
use pampero_histogram::{Algorithm, Counts, Grid, Histogram};
use pampero_runtime::{Result, Tuple};
use pampero_topology::{FromValue, InvalidInput, ValueRef};
use serde::{Deserialize, Serialize};

/// One bucket can stand for any number of cells, and each takes memory here.
const MOST_MERGED_CELLS: usize = 1_000_000;

pub struct Binning {
    pub field: String,
    /// A builder cannot fail, so its mistake waits for the topology's check.
    pub grid: Result<Grid, InvalidInput>,
    pub deviation: u64,
    pub algorithm: Algorithm,
}

pub enum Readings {
    None,
    One(i64),
    /// From the exact histogram of an earlier stage.
    Many(Counts),
}

pub struct Sample {
    pub readings: Readings,
    pub skipped: u64,
}

impl Sample {
    pub fn count(&self) -> u64 {
        match &self.readings {
            Readings::None => 0,
            Readings::One(_) => 1,
            Readings::Many(counts) => counts.within(..),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    counts: Counts,
    skipped: u64,
}

pub struct Built {
    pub histogram: Histogram,
    pub skipped: u64,
    /// The counts that it was built from, for the picture.
    pub exact: Vec<(i64, u64)>,
}

impl Binning {
    fn merged(&self, input: &Tuple<'_>, grid: Grid) -> Result<Sample> {
        let histogram = value::in_field(input, &self.field)?;
        let (theirs, ours) = (histogram.grid().resolution(), grid.resolution());
        ensure!(theirs == ours, "a histogram with the resolution {theirs} cannot be merged at {ours}");
        ensure!(
            histogram.deviation() == 0,
            "errors would add up; give the histograms to be merged `deviation: 0`"
        );
        let counts = histogram.exact_counts(MOST_MERGED_CELLS).with_context(|| {
            format!("a histogram to be merged needs exact counts, of {MOST_MERGED_CELLS} cells at most")
        })?;
        let skipped = input.get::<u32>(SKIPPED).unwrap_or(0).into();
        Ok(Sample { readings: Readings::Many(counts), skipped })
    }
}

impl Fold for Binning {
    type Sample = Sample;
    type Summary = Tally;
    type Rolling = Tally;
    type Output = Result<Built>;

    fn sample(&self, input: &Tuple<'_>) -> Result<Sample> {
        let (grid, value) = (self.grid.clone()?, input.get(&self.field)?);
        let number = match value {
            ValueRef::Map(_) => return self.merged(input, grid),
            ValueRef::Null => Some(f64::NAN),
            ValueRef::Str(text) if text.trim().is_empty() => Some(f64::NAN),
            ValueRef::Str(text) => text.trim().parse().ok(),
            _ => f64::from_value(value.clone()),
        };
        let Some(number) = number else { bail!("`{}` is {}, and not a number", self.field, value.kind()) };
        Ok(match grid.cell(number) {
            Some(cell) => Sample { readings: Readings::One(cell), skipped: 0 },
            None => Sample { readings: Readings::None, skipped: 1 },
        })
    }

    fn empty(&self) -> Tally {
        Tally::default()
    }

    fn add(&self, tally: &mut Tally, sample: &Sample) {
        tally.skipped += sample.skipped;
        match &sample.readings {
            Readings::None => {}
            Readings::One(cell) => tally.counts.add(*cell, 1),
            Readings::Many(counts) => tally.counts.extend(counts.iter()),
        }
    }

    fn merge(&self, tally: &mut Tally, other: Tally) {
        self.enter(tally, &other);
    }

    fn output(&self, tally: &mut Tally) -> Result<Built> {
        let histogram = Histogram::build(self.algorithm, self.deviation, self.grid.clone()?, &tally.counts)?;
        Ok(Built { histogram, skipped: tally.skipped, exact: tally.counts.iter().collect() })
    }

    fn rolling(&self) -> Tally {
        Tally::default()
    }

    fn enter(&self, total: &mut Tally, newest: &Tally) {
        total.skipped += newest.skipped;
        total.counts.extend(newest.counts.iter());
    }

    fn leave(&self, total: &mut Tally, oldest: &Tally) {
        total.skipped -= oldest.skipped;
        oldest.counts.iter().for_each(|(cell, readings)| total.counts.remove(cell, readings));
    }

    fn rolling_output(&self, total: &mut Tally) -> Result<Built> {
        self.output(total)
    }
}
