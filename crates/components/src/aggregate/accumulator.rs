//! The running state of one aggregate.

use super::definition::Function;
use super::extreme::Extreme;
use super::percentile::Distribution;
use super::scalar::Scalar;
use super::sum::Sum;
use super::tally::Tally;
use pampero_topology::Value;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering::{Greater, Less};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Accumulator {
    Count(i64),
    Sum(Sum),
    Min(Extreme),
    Max(Extreme),
    Tally(Tally),
    Distribution(Distribution),
}

/// How one accumulator's tuples come to or go from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Move {
    /// They come for good.
    Merge,
    /// They come, and will leave after all that came before.
    Enter,
    /// They are the oldest that entered.
    Leave,
}

impl Accumulator {
    pub(super) fn new(function: &Function) -> Self {
        match function {
            Function::Count => Self::Count(0),
            Function::Sum(_) | Function::Mean(_) => Self::Sum(Sum::default()),
            Function::Min(_) => Self::Min(Extreme::default()),
            Function::Max(_) => Self::Max(Extreme::default()),
            Function::Distinct(_) | Function::Top { .. } => Self::Tally(Tally::default()),
            Function::Percentile { .. } => Self::Distribution(Distribution::default()),
        }
    }

    pub fn add(&mut self, value: Option<&Scalar>) {
        match (self, value) {
            (Self::Count(count), _) => *count += 1,
            (Self::Sum(sum), Some(&Scalar::Number(number))) => sum.add(number),
            (Self::Min(least), Some(&Scalar::Number(number))) => least.add(number, Less),
            (Self::Max(greatest), Some(&Scalar::Number(number))) => greatest.add(number, Greater),
            (Self::Distribution(numbers), Some(&Scalar::Number(number))) => numbers.add(number),
            (Self::Tally(tally), Some(value)) => tally.change(value, 1),
            _ => {}
        }
    }

    /// `other` belongs to the same aggregate.
    pub fn combine(&mut self, other: &Self, how: Move) {
        #[cfg(test)]
        super::scalar::steps::count();
        let sign = if how == Move::Leave { -1 } else { 1 };
        let contend = |extreme: &mut Extreme, other: &Extreme, wins| match (other.best(), how) {
            (None, _) => {}
            (Some(number), Move::Merge) => extreme.add(number, wins),
            (Some(number), Move::Enter) => extreme.enter(number, wins),
            (Some(number), Move::Leave) => extreme.leave(number),
        };
        match (self, other) {
            (Self::Count(count), Self::Count(other)) => *count += sign * other,
            (Self::Sum(sum), Self::Sum(other)) => sum.combine(other, sign),
            (Self::Min(least), Self::Min(other)) => contend(least, other, Less),
            (Self::Max(greatest), Self::Max(other)) => contend(greatest, other, Greater),
            (Self::Tally(tally), Self::Tally(other)) => tally.combine(other, sign),
            (Self::Distribution(numbers), Self::Distribution(other)) => numbers.combine(other, sign),
            _ => {}
        }
    }

    pub(super) fn result(&mut self, function: &Function) -> Value {
        match (self, function) {
            (Self::Count(count), _) => Value::Int(*count),
            (Self::Sum(sum), Function::Mean(_)) => sum.mean(),
            (Self::Sum(sum), _) => sum.total(),
            (Self::Min(extreme) | Self::Max(extreme), _) => extreme.best().into(),
            (Self::Tally(tally), &Function::Top { n, .. }) => tally.top(n as usize),
            (Self::Tally(tally), _) => tally.distinct().into(),
            (Self::Distribution(numbers), &Function::Percentile { at, .. }) => numbers.percentile(at).into(),
            (Self::Distribution(_), _) => Value::Null,
        }
    }
}
