//! A sum that is rounded only when it is read, so that neither order nor subtraction changes it.

use super::scalar::Number;
use num_bigint::{BigInt, Sign};
use pampero_topology::Value;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Binary exponents in one bin. With a 53-bit mantissa, that leaves an `i128` room for 2^58 terms.
const BIN_BITS: i32 = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sum {
    terms: i64,
    floats: i64,
    /// How many terms are −∞ and +∞.
    infinities: [i64; 2],
    /// Each `(bin, units)` stands for `units * 2^(bin * BIN_BITS)`. Integers are in bin 0.
    bins: SmallVec<[(i8, i128); 1]>,
}

impl Sum {
    pub fn add(&mut self, number: Number) {
        self.terms += 1;
        match number {
            Number::Int(number) => self.add_units(0, number.into()),
            Number::UInt(number) => self.add_units(0, number.into()),
            Number::Float(number) => self.add_float(number),
        }
    }

    fn add_float(&mut self, number: f64) {
        self.floats += 1;
        if number.is_infinite() {
            self.infinities[usize::from(number > 0.0)] += 1;
            return;
        }
        let (mantissa, exponent, sign) = num_traits::Float::integer_decode(number);
        let exponent = i32::from(exponent);
        let units = (i128::from(mantissa) << exponent.rem_euclid(BIN_BITS)) * i128::from(sign);
        self.add_units(exponent.div_euclid(BIN_BITS) as i8, units);
    }

    fn add_units(&mut self, bin: i8, units: i128) {
        match self.bins.iter_mut().find(|(other, _)| *other == bin) {
            Some((_, total)) => *total += units,
            None if units == 0 => {}
            None => self.bins.push((bin, units)),
        }
    }

    /// Adds `other` if `sign` is 1, and takes it away if -1.
    pub fn combine(&mut self, other: &Self, sign: i64) {
        self.terms += sign * other.terms;
        self.floats += sign * other.floats;
        self.infinities[0] += sign * other.infinities[0];
        self.infinities[1] += sign * other.infinities[1];
        for &(bin, units) in &other.bins {
            self.add_units(bin, i128::from(sign) * units);
        }
        self.bins.retain(|(_, units)| *units != 0);
    }

    /// An integer if every term is one and the sum fits, or else the nearest float.
    pub fn total(&self) -> Value {
        if self.terms == 0 {
            return Value::Null;
        }
        if self.floats > 0 {
            return Value::Float(self.divided_by(1.0));
        }
        let total = self.bins.iter().find(|(bin, _)| *bin == 0).map_or(0, |(_, units)| *units);
        let integer = i64::try_from(total).map(Value::Int).or_else(|_| u64::try_from(total).map(Value::UInt));
        integer.unwrap_or(Value::Float(total as f64))
    }

    pub fn mean(&self) -> Value {
        (self.terms > 0).then(|| self.divided_by(self.terms as f64)).into()
    }

    /// Divides before it scales, so that a mean is finite even if its sum is not.
    fn divided_by(&self, divisor: f64) -> f64 {
        match self.infinities {
            [0, 0] => {}
            [_, 0] => return f64::NEG_INFINITY,
            [0, _] => return f64::INFINITY,
            _ => return f64::NAN,
        }
        let exponents = || self.bins.iter().map(|&(bin, _)| i32::from(bin) * BIN_BITS);
        let lowest = exponents().min().unwrap_or(0);
        let terms = self.bins.iter().zip(exponents());
        let exact: BigInt = terms.map(|(&(_, units), at)| BigInt::from(units) << (at - lowest)).sum();
        // The last bit kept tells whether any below it was set, so the cast rounds as the whole would.
        let dropped = exact.bits().saturating_sub(64);
        let inexact = exact.trailing_zeros().is_some_and(|zeros| zeros < dropped);
        let leading = (exact.magnitude() >> dropped).iter_u64_digits().next().unwrap_or(0);
        let size = libm::scalbn((leading | u64::from(inexact)) as f64 / divisor, lowest + dropped as i32);
        if exact.sign() == Sign::Minus { -size } else { size }
    }
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Int, UInt};
    use super::*;

    fn sum(numbers: &[Number]) -> Sum {
        let mut sum = Sum::default();
        numbers.iter().for_each(|&number| sum.add(number));
        sum
    }

    #[test]
    fn two_floats_add_as_the_hardware_rounds_them_whatever_came_and_went() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut rolling = Sum::default();
        for _ in 0..20_000 {
            let exponent = if rng.bool() { rng.u64(..2047) } else { rng.choice([0, 1, 2046]).unwrap() };
            let [a, b] = [exponent, exponent.saturating_sub(rng.u64(..70))]
                .map(|exponent| f64::from_bits(rng.u64(..2) << 63 | exponent << 52 | rng.u64(..1 << 52)));
            let pair = sum(&[Float(a), Float(b)]);
            rolling.combine(&pair, 1);
            assert_eq!(rolling.total(), Value::Float(a + b), "{a:e} + {b:e}");
            rolling.combine(&pair, -1);
        }
        assert!(rolling.bins.is_empty());
    }

    #[test]
    fn nothing_is_lost_to_cancellation_or_overflow() {
        let (max, infinity) = (Float(f64::MAX), Float(f64::INFINITY));
        assert_eq!(sum(&[Float(1e300), Float(1e-300), Float(-1e300)]).total(), Value::Float(1e-300));
        assert_eq!(sum(&[max, max, Float(-f64::MAX)]).total(), Value::Float(f64::MAX));
        assert_eq!(sum(&[max, max]).mean(), Value::Float(f64::MAX));
        assert_eq!(sum(&[Int(i64::MAX), Float(0.5), Int(-i64::MAX)]).total(), Value::Float(0.5));
        assert_eq!(sum(&[Int(i64::MAX), Int(1)]).total(), Value::UInt(1 << 63));
        assert_eq!(sum(&[UInt(u64::MAX), Int(1)]).total(), Value::Float(2f64.powi(64)));
        assert_eq!(sum(&[Int(i64::MIN), Int(i64::MIN)]).total(), Value::Float(-(2f64.powi(64))));
        assert_eq!(sum(&[infinity, Int(1)]).total(), Value::Float(f64::INFINITY));
        let opposed = sum(&[infinity, Float(f64::NEG_INFINITY)]).total();
        assert!(matches!(opposed, Value::Float(total) if total.is_nan()));
    }
}
