//! The size of a join on equal cells, from two histograms.
//!
//! Let `f` and `g` be the two counts of a cell, and `F` and `G` their estimates, which are not negative and
//! are wrong by at most `a` and `b`. Then `fg - FG = f(g - G) + G(f - F)`, so the size `Σfg` is within
//! `Σfb + ΣGa` of `ΣFG`. The second sum is known. The first is at most the sum, over the pieces of `f`, of the
//! readings that a piece can have times the largest `b` that it meets. The same holds with the sides
//! swapped, and the smaller bound counts.

use crate::{Algorithm, Error, Histogram};
use std::ops::Range;

/// The pairs of readings that share a cell are `estimate`, give or take `bound`. Both are whole numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct JoinSize {
    pub estimate: f64,
    pub bound: f64,
}

/// Cells that have one estimate.
pub(crate) struct Piece {
    pub cells: Range<i64>,
    /// The sum of their estimates, and the most that their counts can add up to.
    pub mass: f64,
    most: f64,
    /// For each cell.
    error: f64,
}

impl Piece {
    pub fn density(&self) -> f64 {
        self.mass / (self.cells.end - self.cells.start) as f64
    }
}

impl Histogram {
    /// A midrange bucket goes by its mean here. Its middle would give a long gap more readings than there are.
    pub(crate) fn pieces(&self) -> Vec<Piece> {
        let (deviation, mut pieces) = (self.deviation() as f64, Vec::new());
        if self.algorithm() == Algorithm::FreeLines {
            // The estimate jumps into a bucket's first cell, and the last cell of all ends at the known total.
            let mut edges = Vec::from_iter(self.buckets().iter().flat_map(|it| [it.first, it.first + 1]));
            edges.extend(
                self.buckets().last().into_iter().flat_map(|it| [it.last.max(it.first + 1), it.last + 1]),
            );
            for cells in edges.windows(2).map(|edges| edges[0]..edges[1]).filter(|cells| !cells.is_empty()) {
                let (mass, error) = self.estimate(cells.clone());
                let most = (mass + error).min(self.readings() as f64).max(0.0);
                pieces.push(Piece { cells, mass: mass.max(0.0), most, error: deviation });
            }
            return pieces;
        }
        let spread = match self.algorithm() {
            Algorithm::Midrange => 2.0 * deviation,
            Algorithm::Paper2 => deviation / 2.0,
            _ => deviation,
        };
        pieces.extend(self.buckets().iter().map(|bucket| {
            let total = bucket.numbers[0].max(0.0);
            let error = if bucket.cells() == 1 { 0.0 } else { spread.min(total) };
            Piece { cells: bucket.first..bucket.last + 1, mass: total, most: total, error }
        }));
        pieces
    }

    /// It is an error if their resolutions differ.
    pub fn join_size(&self, other: &Self) -> Result<JoinSize, Error> {
        if self.grid() != other.grid() {
            let [one, other] = [self, other].map(|it| it.grid().resolution());
            return Err(Error(format!("histograms with the resolutions {one} and {other} cannot be joined")));
        }
        let (ours, theirs) = (self.pieces(), other.pieces());
        let ((estimate, one_way), (_, other_way)) = (product(&ours, &theirs), product(&theirs, &ours));
        let (estimate, bound) = (estimate.round(), one_way.min(other_way));
        // Floats lose under a part in 10^9 over the sums of a million pieces.
        let bound = (bound + (estimate + bound) * 1e-9 * f64::from(bound > 0.0 || estimate > 1e9)).ceil();
        Ok(JoinSize { estimate, bound })
    }
}

/// `ΣFG`, and the bound on its error.
fn product(ours: &[Piece], mut theirs: &[Piece]) -> (f64, f64) {
    let (mut estimate, mut bound) = (0.0, 0.0);
    for piece in ours {
        theirs = &theirs[theirs.partition_point(|other| other.cells.end <= piece.cells.start)..];
        let mut their_error: f64 = 0.0;
        for other in theirs.iter().take_while(|other| other.cells.start < piece.cells.end) {
            let shared = piece.cells.end.min(other.cells.end) - piece.cells.start.max(other.cells.start);
            let their_mass = other.density() * shared as f64;
            estimate += piece.density() * their_mass;
            bound += piece.error * their_mass;
            their_error = their_error.max(other.error);
        }
        bound += piece.most * their_error;
    }
    (estimate, bound)
}
