//! Percentiles of numbers rounded to four significant digits. Rounding bounds the memory, and
//! unlike a sketch's compaction it does not depend on order and can be undone.

use super::scalar::Number;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

const DIGITS: i32 = 4;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Distribution {
    counts: BTreeMap<Number, i64>,
    total: i64,
    /// The last answer. The next is near it, so the search starts there.
    #[serde(skip)]
    cursor: Option<Cursor>,
}

#[derive(Debug, Clone, Copy)]
struct Cursor {
    at: Number,
    /// How many numbers are less than `at`.
    below: i64,
}

impl Distribution {
    pub fn add(&mut self, number: Number) {
        self.change(Number::Float(rounded(number.to_f64())), 1);
    }

    fn change(&mut self, number: Number, by: i64) {
        self.total += by;
        match self.counts.entry(number) {
            Entry::Occupied(count) if count.get() + by == 0 => drop(count.remove()),
            count => *count.or_default() += by,
        }
        if let Some(cursor) = self.cursor.as_mut().filter(|cursor| number < cursor.at) {
            cursor.below += by;
        }
    }

    /// Adds `other` if `sign` is 1, and takes it away if -1.
    pub fn combine(&mut self, other: &Self, sign: i64) {
        other.counts.iter().for_each(|(&number, count)| self.change(number, sign * count));
    }

    /// The least number that at least `percent` of all do not exceed.
    pub fn percentile(&mut self, percent: f64) -> Option<Number> {
        // In integers, because 99.9% of 1,000 is just over 999 in floats.
        let millionths = (percent * 1e6).round() as u128;
        let rank = ((self.total as u128 * millionths).div_ceil(100_000_000) as i64).max(1);
        let least = *self.counts.keys().next()?;
        self.cursor = self.seek(self.cursor.unwrap_or(Cursor { at: least, below: 0 }), rank);
        self.cursor.map(|cursor| cursor.at)
    }

    fn seek(&self, Cursor { at, mut below }: Cursor, rank: i64) -> Option<Cursor> {
        if rank <= below {
            return self.counts.range(..at).rev().find_map(|(&at, count)| {
                #[cfg(test)]
                super::scalar::steps::count();
                below -= count;
                (below < rank).then_some(Cursor { at, below })
            });
        }
        self.counts.range(at..).find_map(|(&at, count)| {
            #[cfg(test)]
            super::scalar::steps::count();
            below += count;
            (rank <= below).then_some(Cursor { at, below: below - count })
        })
    }
}

fn rounded(number: f64) -> f64 {
    if number == 0.0 {
        return 0.0;
    }
    // Far from 1, powers of ten are not exact floats, and only the slow way gives round numbers.
    if !(1e-15..1e15).contains(&number.abs()) {
        let text = format!("{number:.*e}", DIGITS as usize - 1);
        return text.parse().ok().filter(|near: &f64| near.is_finite()).unwrap_or(number);
    }
    let places = DIGITS - 1 - libm::log10(number.abs()).floor() as i32;
    let scale = 10u64.pow(places.unsigned_abs()) as f64;
    if places >= 0 { (number * scale).round() / scale } else { (number / scale).round() * scale }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_stays_within_the_documented_bound() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let exponent = if rng.bool() { rng.i32(-300..308) } else { rng.i32(-17..17) };
            let number = (rng.f64() - 0.5) * 10f64.powi(exponent);
            assert!((rounded(number) - number).abs() <= number.abs() * 0.0005, "{number:e}");
        }
        let kept = [0.0, 9999.0, -12.34, 0.001, 1e-15, 5e-324, f64::MAX, f64::NEG_INFINITY];
        assert_eq!(kept.map(rounded), kept);
        assert_eq!([123_456.0, 0.999_96].map(rounded), [123_500.0, 1.0]);
    }

    #[test]
    fn a_percentile_is_the_nearest_rank() {
        let mut numbers = Distribution::default();
        (1..=1000).for_each(|number| numbers.add(Number::Int(number)));
        let found = [99.9, 0.0, 100.0, 50.0, 50.01].map(|percent| numbers.percentile(percent).unwrap());
        assert_eq!(found.map(Number::to_f64), [999.0, 1.0, 1000.0, 500.0, 501.0]);
    }
}
