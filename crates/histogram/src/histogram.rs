use crate::cover::cover;
use crate::levels::{Midrange, Paper1, Paper2};
use crate::lines::FreeLine;
use crate::stored::Stored;
use crate::{Algorithm, Counts, Error, Grid, MOST_READINGS, Query};
use std::ops::Range;

/// Neighbouring cells, both ends included, and two numbers that stand for their counts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bucket {
    pub first: i64,
    pub last: i64,
    /// With free lines: the estimates of the readings up to the end of its first cell, and of its last. Otherwise:
    /// its readings, and the estimate for each of its cells.
    pub numbers: [f64; 2],
}

impl Bucket {
    pub(crate) fn cells(&self) -> i64 {
        self.last - self.first + 1
    }
}

/// The readings from `low` up to but not including `high` are `estimate`, give or take `bound`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    pub estimate: u64,
    pub bound: u64,
    /// The query's ends, on the edges of cells. They may be infinite.
    pub low: f64,
    pub high: f64,
}

/// Buckets that cover the cells from the least reading to the greatest.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Histogram {
    algorithm: Algorithm,
    deviation: u64,
    grid: Grid,
    readings: u64,
    buckets: Vec<Bucket>,
}

impl Histogram {
    /// `deviation` is the error that an answer may have, in readings. The time goes by the cells that have any.
    /// It is an error if there are more than [`MOST_READINGS`], or a cell is not one of the grid's.
    pub fn build(algorithm: Algorithm, deviation: u64, grid: Grid, counts: &Counts) -> Result<Self, Error> {
        let (readings, deviation) = (counts.within(..), deviation.min(MOST_READINGS));
        let ends = [counts.iter().next(), counts.iter().next_back()];
        if readings > MOST_READINGS {
            return Err(Error(format!("a histogram holds {MOST_READINGS} readings at most")));
        } else if let Some((cell, _)) = ends.iter().flatten().find(|(cell, _)| !grid.cells().contains(cell)) {
            return Err(Error(format!("the grid has no cell {cell}")));
        }
        let buckets = match algorithm {
            Algorithm::FreeLines => cover::<FreeLine>(counts, deviation),
            Algorithm::Midrange => cover::<Midrange>(counts, deviation),
            Algorithm::Paper1 => cover::<Paper1>(counts, deviation),
            Algorithm::Paper2 => cover::<Paper2>(counts, deviation),
        };
        Ok(Self { algorithm, deviation, grid, readings, buckets })
    }

    /// Makes one again from what its methods returned. Whatever this accepts is safe to ask.
    pub fn from_parts(
        algorithm: Algorithm,
        deviation: u64,
        grid: Grid,
        readings: u64,
        buckets: Vec<Bucket>,
    ) -> Result<Self, Error> {
        let is_sound = |it: &Bucket| {
            [it.first, it.last].iter().all(|cell| grid.cells().contains(cell))
                && it.first <= it.last
                && it.numbers.iter().all(|number| number.abs() <= 2.0 * MOST_READINGS as f64)
        };
        if readings.max(deviation) > MOST_READINGS {
            Err(Error(format!("a histogram's readings and deviation are {MOST_READINGS} at most")))
        } else if !buckets.iter().all(is_sound)
            || !buckets.is_sorted_by(|one, next| one.last + 1 == next.first)
        {
            Err(Error("a histogram's buckets are out of order, or out of range".to_owned()))
        } else {
            Ok(Self { algorithm, deviation, grid, readings, buckets })
        }
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn deviation(&self) -> u64 {
        self.deviation
    }

    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// Exactly how many it stands for.
    pub fn readings(&self) -> u64 {
        self.readings
    }

    pub fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    pub fn answer(&self, query: Query) -> Answer {
        let cells = match query {
            Query::Equal(value) => self.grid.cell(value).map_or(0..0, |cell| cell..cell + 1),
            Query::Range(low, high) => self.grid.cell_from(low)..self.grid.cell_from(high),
        };
        let (low, high) = (self.grid.edge(cells.start), self.grid.edge(cells.end.max(cells.start)));
        let (estimate, error) = self.estimate(cells);
        // The count is a whole number, so the nearest to the estimate is within the next whole bound.
        let estimate = (estimate.round() as u64).min(self.readings);
        Answer {
            estimate,
            bound: (error.ceil() as u64).min(estimate.max(self.readings - estimate)),
            low,
            high,
        }
    }

    /// The readings in some cells, unrounded, and the most by which that is wrong.
    pub fn estimate(&self, cells: Range<i64>) -> (f64, f64) {
        let Some((first, last)) = self.buckets.first().zip(self.buckets.last()) else { return (0.0, 0.0) };
        let cells = cells.start.max(first.first)..cells.end.min(last.last + 1);
        if cells.is_empty() {
            return (0.0, 0.0);
        } else if self.algorithm == Algorithm::FreeLines {
            let [before, through] = [cells.start - 1, cells.end - 1].map(|cell| self.cumulative(cell));
            return (through.0 - before.0, through.1 + before.1);
        }
        let touched = self.buckets[self.bucket_of(cells.start)..=self.bucket_of(cells.end - 1)].iter();
        let parts =
            touched.map(|it| self.part_of(it, cells.end.min(it.last + 1) - cells.start.max(it.first)));
        parts.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
    }

    fn bucket_of(&self, cell: i64) -> usize {
        self.buckets.partition_point(|bucket| bucket.last < cell)
    }

    /// With free lines: the readings up to the end of a cell. That is known before the first and at the last.
    pub(crate) fn cumulative(&self, cell: i64) -> (f64, f64) {
        match self.buckets.get(self.bucket_of(cell)) {
            Some(bucket) if cell < bucket.first => (0.0, 0.0),
            Some(bucket) if self.buckets.last().is_some_and(|it| cell < it.last) => {
                let ([start, end], along) = (bucket.numbers, (cell - bucket.first) as f64);
                (
                    start + (end - start) * along / (bucket.cells() - 1).max(1) as f64,
                    self.deviation as f64 / 2.0,
                )
            }
            _ => (self.readings as f64, 0.0),
        }
    }

    /// For a bucket with a total: the readings in that many of its cells.
    fn part_of(&self, bucket: &Bucket, inside: i64) -> (f64, f64) {
        let ([total, each], outside, deviation) =
            (bucket.numbers, bucket.cells() - inside, self.deviation as f64);
        // Each cell that is guessed adds its error, so the fewer are, and the rest follow from the total.
        let estimate = if inside <= outside { each * inside as f64 } else { total - each * outside as f64 };
        let error = match self.algorithm {
            Algorithm::Paper2 if outside > 0 => deviation / 2.0,
            _ => deviation * inside.min(outside) as f64,
        };
        (estimate.min(total).max(0.0), error.min(total))
    }

    /// The counts that it was built from, if its deviation is 0 and at most `most_cells` have any.
    pub fn exact_counts(&self, most_cells: usize) -> Option<Counts> {
        let (mut counts, mut room) = (Counts::default(), most_cells as u64);
        for piece in self.pieces().into_iter().filter(|piece| piece.mass >= 0.5) {
            room = room.checked_sub(piece.cells.end.abs_diff(piece.cells.start))?;
            let each = piece.density().round() as u64;
            counts.extend(piece.cells.map(|cell| (cell, each)));
        }
        (self.deviation == 0 && counts.within(..) == self.readings).then_some(counts)
    }
}
