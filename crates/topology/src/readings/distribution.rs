use super::tally::{Op, Tally};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A bucket is a number's exponent and this many bits of its mantissa, so an octave has eight.
const PRECISION_BITS: u32 = 3;
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - PRECISION_BITS;
const EXPONENT_BIAS: i32 = 1023;
/// What is below or above these powers of two counts in the first or last bucket.
pub const OCTAVES: RangeInclusive<i32> = -30..=50;

/// The bucket that ends at a power of two.
const fn bucket_up_to(octave: i32) -> u32 {
    (((octave + EXPONENT_BIAS) as u32) << PRECISION_BITS) - 1
}

const BUCKETS: RangeInclusive<u32> = bucket_up_to(*OCTAVES.start())..=bucket_up_to(*OCTAVES.end());

/// The number that a bucket begins just above.
fn floor_of(bucket: u32) -> f64 {
    f64::from_bits(u64::from(bucket) << SHIFT)
}

/// Numbers, counted in buckets of at most an eighth of their size. The count and the sum are exact.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Distribution {
    pub count: u64,
    pub sum: f64,
    pub buckets: BTreeMap<u32, u64>,
}

impl Distribution {
    /// A number that is not finite is left out.
    pub fn record(&mut self, value: f64, times: u64) {
        if times == 0 || !value.is_finite() {
            return;
        }
        let bucket = (value.max(f64::MIN_POSITIVE).to_bits() - 1) >> SHIFT;
        let bucket = (bucket as u32).clamp(*BUCKETS.start(), *BUCKETS.end());
        self.buckets.entry(bucket).or_default().apply(&times, Op::Add);
        self.count.apply(&times, Op::Add);
        self.sum.apply(&(value * times as f64).clamp(f64::MIN, f64::MAX), Op::Add);
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// The middle of the bucket that has the number which that share of them do not exceed.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let mut left = (share * self.count as f64).ceil().max(1.0);
        let (&bucket, _) = self.buckets.iter().find(|(_, count)| {
            left -= **count as f64;
            left <= 0.0
        })?;
        Some(if bucket == *BUCKETS.start() { 0.0 } else { floor_of(bucket).midpoint(floor_of(bucket + 1)) })
    }

    /// How many are at most two to that power.
    pub fn count_up_to(&self, octave: i32) -> u64 {
        self.buckets.range(..=bucket_up_to(octave)).fold(0, |sum, (_, count)| count.saturating_add(sum))
    }

    /// The powers of two that its least and its greatest number are just within.
    pub fn octaves(&self) -> Option<(i32, i32)> {
        let octave = |bucket: &u32| (bucket >> PRECISION_BITS) as i32 + 1 - EXPONENT_BIAS;
        self.buckets.keys().next().map(octave).zip(self.buckets.keys().next_back().map(octave))
    }

    pub(super) fn drop_strange_buckets(&mut self) {
        self.buckets.retain(|bucket, _| BUCKETS.contains(bucket));
        self.sum = if self.sum.is_finite() { self.sum } else { 0.0 };
    }
}

impl Tally for Distribution {
    fn apply(&mut self, other: &Self, op: Op) {
        self.count.apply(&other.count, op);
        self.sum.apply(&other.sum, op);
        self.buckets.apply(&other.buckets, op);
        self.buckets.retain(|_, count| *count > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_within_a_sixteenth_of_the_true_one() {
        for seed in 0..50 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut values = Vec::from_iter((0..500).map(|_| 2f64.powf(rng.f64() * 60.0 - 25.0)));
            let mut distribution = Distribution::default();
            values.iter().for_each(|value| distribution.record(*value, 1));
            values.sort_by(f64::total_cmp);
            for (share, rank) in [(0.0, 0), (0.5, 249), (0.99, 494), (1.0, 499)] {
                let error = distribution.quantile(share).unwrap() / values[rank] - 1.0;
                assert!(error.abs() <= 1.0 / 16.0, "seed {seed}: {error}");
            }
        }
    }

    #[test]
    fn a_power_of_two_ends_its_bucket_and_no_number_breaks_the_sum() {
        let mut distribution = Distribution::default();
        [4.0, 4.000_001, 0.0, -3.0, f64::NAN, f64::INFINITY]
            .into_iter()
            .for_each(|value| distribution.record(value, 1));
        assert_eq!([1, 2, 3].map(|octave| distribution.count_up_to(octave)), [2, 3, 4]);
        assert_eq!((distribution.count, distribution.octaves()), (4, Some((-30, 3))));
        assert_eq!(distribution.quantile(0.5), Some(0.0));
        distribution.record(f64::MAX, 7);
        distribution.record(f64::MAX, 7);
        assert_eq!(distribution.sum, f64::MAX);
    }
}
