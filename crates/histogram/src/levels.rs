//! The algorithms whose buckets keep their total, and one estimate for each of their cells.

use crate::cover::{Filling, Run};

/// A bucket whose counts differ by no more than `WIDTH` deviations.
pub struct Spread<const WIDTH: u64> {
    least: u64,
    most: u64,
    total: u64,
    cells: i64,
    deviation: u64,
}

/// The mean lies between the least and the most, and so is within the spread of every count.
pub type Paper1 = Spread<1>;
/// The middle of the least and the most is within half the spread. No one estimate can serve a wider
/// bucket, and part of a valid bucket is valid, so taking all that fits makes the fewest.
pub type Midrange = Spread<2>;

impl<const WIDTH: u64> Filling for Spread<WIDTH> {
    fn start(Run { count, cells, .. }: Run, deviation: u64) -> Self {
        Self { least: count, most: count, total: count, cells, deviation }
    }

    fn fits(&self, run: Run) -> bool {
        self.most.max(run.count) - self.least.min(run.count) <= WIDTH * self.deviation
    }

    fn push(&mut self, Run { count, cells, .. }: Run) {
        (self.least, self.most) = (self.least.min(count), self.most.max(count));
        (self.total, self.cells) = (self.total + count, self.cells + cells);
    }

    fn numbers(&self) -> [f64; 2] {
        let (mean, middle) = (self.total as f64 / self.cells as f64, (self.least + self.most) as f64 / 2.0);
        [self.total as f64, if WIDTH == 1 { mean } else { middle }]
    }
}

/// Algorithm 2, which scans its bucket again for each cell.
pub struct Paper2 {
    runs: Vec<Run>,
    total: u64,
    cells: i64,
    deviation: u64,
}

impl Filling for Paper2 {
    fn start(run: Run, deviation: u64) -> Self {
        Self { runs: vec![run], total: run.count, cells: run.cells, deviation }
    }

    /// Everything is multiplied by the number of cells, so that the mean is a whole number.
    fn fits(&self, next: Run) -> bool {
        let (total, cells) = (i128::from(self.total + next.count), i128::from(self.cells + next.cells));
        let (mut over, mut under) = (0, 0);
        self.runs.iter().chain([&next]).all(|run| {
            let excess = (i128::from(run.count) * cells - total) * i128::from(run.cells);
            (over, under) = ((over + excess).max(0), (under - excess).max(0));
            2 * over.max(under) <= i128::from(self.deviation) * cells
        })
    }

    fn push(&mut self, run: Run) {
        (self.total, self.cells) = (self.total + run.count, self.cells + run.cells);
        self.runs.push(run);
    }

    fn numbers(&self) -> [f64; 2] {
        [self.total as f64, self.total as f64 / self.cells as f64]
    }
}
