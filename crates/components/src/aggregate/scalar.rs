//! Single values with a total order, so that no result depends on which of two came first.

use pampero_topology::{FromValue, Value, ValueRef};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Never NaN or negative zero. Ordered by value, and an integer before the float that equals it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    UInt(u64),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::UInt(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    /// Tells apart the numbers that round to one float.
    fn tie_break(self) -> (i128, bool) {
        match self {
            Self::Int(number) => (number.into(), false),
            Self::UInt(number) => (number.into(), false),
            Self::Float(number) => (number as i128, true),
        }
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        #[cfg(test)]
        steps::count();
        self.to_f64().total_cmp(&other.to_f64()).then_with(|| self.tie_break().cmp(&other.tie_break()))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        #[cfg(test)]
        steps::count();
        hasher.write_u64(match *self {
            Self::Int(number) => number as u64,
            Self::UInt(number) => number,
            Self::Float(number) => number.to_bits(),
        });
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(number) => Self::Int(number),
            Number::UInt(number) => Self::UInt(number),
            Number::Float(number) => Self::Float(number),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Bool(bool),
    Number(Number),
    Str(Arc<str>),
    Bytes(Arc<[u8]>),
}

impl From<&Scalar> for Value {
    fn from(scalar: &Scalar) -> Self {
        match scalar {
            Scalar::Bool(flag) => Self::Bool(*flag),
            Scalar::Number(number) => (*number).into(),
            Scalar::Str(text) => Self::Str(text.to_string()),
            Scalar::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
        }
    }
}

/// A field read as a number. Null and NaN are `None`.
pub struct AnyNumber(pub Option<Number>);

impl FromValue<'_> for AnyNumber {
    const EXPECTED: &'static str = "a number";

    fn from_value(value: ValueRef<'_>) -> Option<Self> {
        Some(Self(match value {
            ValueRef::Null => None,
            ValueRef::Int(number) => Some(Number::Int(number)),
            ValueRef::UInt(number) => Some(Number::UInt(number)),
            ValueRef::Float(number) => (!number.is_nan()).then_some(Number::Float(number + 0.0)),
            _ => return None,
        }))
    }
}

/// A field read as a scalar. Null and NaN are `None`.
pub struct AnyScalar(pub Option<Scalar>);

impl FromValue<'_> for AnyScalar {
    const EXPECTED: &'static str = "a boolean, number, string or bytes";

    fn from_value(value: ValueRef<'_>) -> Option<Self> {
        Some(Self(match value {
            ValueRef::Bool(flag) => Some(Scalar::Bool(flag)),
            ValueRef::Str(text) => Some(Scalar::Str(text.into())),
            ValueRef::Bytes(bytes) => Some(Scalar::Bytes(bytes.into())),
            other => AnyNumber::from_value(other)?.0.map(Scalar::Number),
        }))
    }
}

/// Lets tests measure work without a clock.
#[cfg(test)]
pub mod steps {
    use std::cell::Cell;

    thread_local!(static STEPS: Cell<u64> = const { Cell::new(0) });

    pub fn count() {
        STEPS.set(STEPS.get() + 1);
    }

    /// The steps since the last call.
    pub fn take() -> u64 {
        STEPS.take()
    }
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Int, UInt};

    #[test]
    fn numbers_are_ordered_exactly_across_kinds() {
        let big = 1 << 53;
        let ascending = [
            Float(f64::NEG_INFINITY),
            Int(i64::MIN),
            Float(-0.5),
            Int(0),
            Float(0.0),
            Int(big),
            Float(big as f64),
            Int(big + 1),
            Int(i64::MAX),
            Float(i64::MAX as f64),
            UInt(u64::MAX),
            Float(u64::MAX as f64),
        ];
        assert!(ascending.is_sorted_by(|a, b| a < b));
    }
}
