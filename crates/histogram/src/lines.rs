//! Free lines. Each cell's cumulative count, give or take half the deviation, is a gate, and a bucket lasts
//! while one line can pass all its gates. That is O'Rourke's problem ("An on-line algorithm for fitting
//! straight lines between data ranges", 1981): the steepest and the flattest such line say whether another
//! gate can be passed, and each turns on a convex hull that is walked only forward, so a gate costs O(1)
//! amortised.

use crate::cover::{Filling, Run};
use std::collections::VecDeque;

/// A cell, and twice a cumulative count.
#[derive(Debug, Clone, Copy)]
struct Point(i64, i64);

/// Positive if the point is above the line through the other two, from left to right.
fn side([from, to]: [Point; 2], point: Point) -> i128 {
    let product = |one: i64, other: i64| i128::from(one) * i128::from(other);
    product(to.0 - from.0, point.1 - from.1) - product(to.1 - from.1, point.0 - from.0)
}

/// The steepest line over the gates' lower ends and under their upper ends. The flattest is the steepest of
/// their mirror image.
struct Steepest {
    /// From a lower end to a later upper end. `None` until there are two gates.
    line: Option<[Point; 2]>,
    /// The upper hull of the lower ends, from the one that the line rests on.
    floor: VecDeque<Point>,
}

impl Steepest {
    fn reaches(&self, lower: Point) -> bool {
        self.line.is_none_or(|line| side(line, lower) <= 0)
    }

    fn push(&mut self, lower: Point, upper: Point) {
        if self.line.is_none_or(|line| side(line, upper) < 0) {
            while self.floor.len() > 1 && side([self.floor[0], upper], self.floor[1]) >= 0 {
                self.floor.pop_front();
            }
            self.line = self.floor.front().map(|&pivot| [pivot, upper]);
        }
        while let Some(before) = self.floor.len().checked_sub(2)
            && side([self.floor[before], lower], self.floor[before + 1]) <= 0
        {
            self.floor.pop_back();
        }
        self.floor.push_back(lower);
    }

    fn at(&self, cell: i64) -> Option<f64> {
        let [from, to] = self.line?;
        let rise = i128::from(to.1 - from.1) * i128::from(cell - from.0);
        Some(from.1 as f64 + rise as f64 / (to.0 - from.0) as f64)
    }
}

pub struct FreeLine {
    /// The second has every height negated.
    bounds: [Steepest; 2],
    first: Point,
    last: i64,
    deviation: i64,
}

impl FreeLine {
    fn add_gate(&mut self, Point(cell, height): Point) {
        for (bound, height) in self.bounds.iter_mut().zip([height, -height]) {
            bound.push(Point(cell, height - self.deviation), Point(cell, height + self.deviation));
        }
        self.last = cell;
    }
}

/// Over empty cells the height is that of the gate before, so a line that passes the last passes them all.
fn last_gate(run: Run) -> Point {
    Point(run.last(), 2 * run.cumulative as i64)
}

impl Filling for FreeLine {
    fn start(run: Run, deviation: u64) -> Self {
        let bounds = [(); 2].map(|()| Steepest { line: None, floor: VecDeque::new() });
        let first = Point(run.first, last_gate(run).1);
        let mut line = Self { bounds, first, last: run.first, deviation: deviation as i64 };
        line.add_gate(first);
        if run.cells > 1 {
            line.push(run);
        }
        line
    }

    fn fits(&self, run: Run) -> bool {
        let Point(cell, height) = last_gate(run);
        self.bounds
            .iter()
            .zip([height, -height])
            .all(|(it, height)| it.reaches(Point(cell, height - self.deviation)))
    }

    fn push(&mut self, run: Run) {
        self.add_gate(last_gate(run));
    }

    /// The line halfway between the steepest and the flattest passes every gate that they both do.
    fn numbers(&self) -> [f64; 2] {
        [self.first.0, self.last].map(|cell| match self.bounds.each_ref().map(|bound| bound.at(cell)) {
            [Some(steepest), Some(mirrored)] => (steepest - mirrored) / 4.0,
            _ => self.first.1 as f64 / 2.0,
        })
    }
}
