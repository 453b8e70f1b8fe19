//! A window's named aggregates, as one [`Fold`].

mod accumulator;
mod definition;
mod extreme;
mod percentile;
mod scalar;
mod sum;
mod tally;
#[cfg(test)]
mod tests;

pub use definition::{Aggregate, named};

use crate::window::Fold;
use accumulator::{Accumulator, Move};
use definition::Function;
use pampero_runtime::{Result, Tuple};
use pampero_topology::Value;
use scalar::{AnyNumber, AnyScalar, Scalar};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A hash of an aggregate's name and definition, which finds its accumulator in restored state.
type Id = u64;

#[derive(Default)]
pub struct Aggregates(Vec<(Id, Function)>);

/// The accumulators that have seen every tuple of some part of a stream. An aggregate that was
/// added after that part began has none, and its result is null.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    tuples: u64,
    accumulators: Vec<(Id, Accumulator)>,
}

impl Summary {
    fn get(&self, id: Id) -> Option<&Accumulator> {
        self.accumulators.iter().find(|(other, _)| *other == id).map(|(_, accumulator)| accumulator)
    }
}

/// One aggregate over the summaries in a sliding window.
#[derive(Clone)]
pub struct Running {
    accumulator: Accumulator,
    /// The summaries that lack this aggregate.
    gaps: usize,
}

impl Aggregates {
    pub fn push(&mut self, name: &str, aggregate: &Aggregate) {
        let id = xxhash_rust::xxh3::xxh3_64(format!("{name}\0{}", aggregate.describe()).as_bytes());
        self.0.push((id, aggregate.0.clone()));
    }

    fn roll(&self, rolling: &mut [Running], summary: &Summary, how: Move) {
        for ((id, _), running) in self.0.iter().zip(rolling) {
            match summary.get(*id) {
                Some(accumulator) => running.accumulator.combine(accumulator, how),
                None if how == Move::Leave => running.gaps -= 1,
                None => running.gaps += 1,
            }
        }
    }
}

impl Fold for Aggregates {
    type Sample = SmallVec<[Option<Scalar>; 8]>;
    type Summary = Summary;
    type Rolling = Vec<Running>;
    type Output = Vec<Value>;

    fn sample(&self, input: &Tuple<'_>) -> Result<Self::Sample> {
        let read = |(_, function): &(Id, Function)| match function {
            Function::Count => anyhow::Ok(None),
            Function::Distinct(field) | Function::Top { field, .. } => Ok(input.get::<AnyScalar>(field)?.0),
            Function::Sum(field)
            | Function::Min(field)
            | Function::Max(field)
            | Function::Mean(field)
            | Function::Percentile { field, .. } => Ok(input.get::<AnyNumber>(field)?.0.map(Scalar::Number)),
        };
        let mut sample = Self::Sample::new();
        for function in &self.0 {
            sample.push(read(function)?);
        }
        Ok(sample)
    }

    fn empty(&self) -> Summary {
        let accumulators = self.0.iter().map(|(id, function)| (*id, Accumulator::new(function)));
        Summary { tuples: 0, accumulators: accumulators.collect() }
    }

    fn add(&self, summary: &mut Summary, sample: &Self::Sample) {
        summary.tuples += 1;
        // The accumulator of a removed aggregate misses this tuple, so it must not outlive it.
        summary.accumulators.retain_mut(|(id, accumulator)| {
            let position = self.0.iter().position(|(other, _)| other == id);
            position.map(|position| accumulator.add(sample[position].as_ref())).is_some()
        });
    }

    fn merge(&self, summary: &mut Summary, mut other: Summary) {
        // The cost is that of the one that is read.
        if other.tuples > summary.tuples {
            std::mem::swap(summary, &mut other);
        }
        summary.tuples += other.tuples;
        summary.accumulators.retain_mut(|(id, accumulator)| {
            other.get(*id).map(|other| accumulator.combine(other, Move::Merge)).is_some()
        });
    }

    fn output(&self, summary: &mut Summary) -> Vec<Value> {
        let result = |(id, function): &(Id, Function)| {
            let found = summary.accumulators.iter_mut().find(|(other, _)| other == id);
            found.map_or(Value::Null, |(_, accumulator)| accumulator.result(function))
        };
        self.0.iter().map(result).collect()
    }

    fn rolling(&self) -> Vec<Running> {
        self.0
            .iter()
            .map(|(_, function)| Running { accumulator: Accumulator::new(function), gaps: 0 })
            .collect()
    }

    fn enter(&self, rolling: &mut Vec<Running>, newest: &Summary) {
        self.roll(rolling, newest, Move::Enter);
    }

    fn leave(&self, rolling: &mut Vec<Running>, oldest: &Summary) {
        self.roll(rolling, oldest, Move::Leave);
    }

    fn rolling_output(&self, rolling: &mut Vec<Running>) -> Vec<Value> {
        let result = |((_, function), running): (&(Id, Function), &mut Running)| match running.gaps {
            0 => running.accumulator.result(function),
            _ => Value::Null,
        };
        self.0.iter().zip(rolling).map(result).collect()
    }
}
