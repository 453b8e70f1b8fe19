//! Arithmetic, comparison and indexing.
//!
//! CEL refuses to mix kinds of number in arithmetic. Fields have no declared kind, and a sensor that
//! sends `21.5` also sends `22`, so here an integer beside a double counts as a double.

use crate::value::Val;
use crate::{Error, Result, times};
use pampero_topology::ValueRef;
use std::cmp::Ordering;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

#[derive(Clone, Copy)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl From<Number> for ValueRef<'_> {
    #[inline(always)]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(number) => Self::Int(number),
            Number::Float(number) => Self::Float(number),
        }
    }
}

impl Arithmetic {
    /// `None` leaves it to [`apply`](Self::apply), which says what is wrong.
    #[inline(always)]
    pub fn numbers(self, left: Number, right: Number) -> Option<Number> {
        let (Number::Int(one), Number::Int(other)) = (left, right) else {
            let float = |number| match number {
                Number::Int(number) => number as f64,
                Number::Float(number) => number,
            };
            return self.floats(float(left), float(right)).map(Number::Float);
        };
        let exact = match self {
            Self::Add => one.checked_add(other),
            Self::Subtract => one.checked_sub(other),
            Self::Multiply => one.checked_mul(other),
            Self::Divide => one.checked_div(other),
            Self::Remainder => one.checked_rem(other),
        };
        exact.map(Number::Int)
    }

    #[inline(always)]
    pub fn apply<'a>(self, left: Val<'a>, right: Val<'a>) -> Result<Val<'a>> {
        let (one, other) = match (&left, &right) {
            (&Val::Float(one), &Val::Float(other)) => (one, other),
            (&Val::Float(one), &Val::Int(other)) => (one, other as f64),
            (&Val::Int(one), &Val::Float(other)) => (one as f64, other),
            _ => return self.apply_slowly(left, right),
        };
        self.floats(one, other).map(Val::Float).ok_or_else(|| self.misfit(&left, &right))
    }

    #[inline(always)]
    fn floats(self, left: f64, right: f64) -> Option<f64> {
        match self {
            Self::Add => Some(left + right),
            Self::Subtract => Some(left - right),
            Self::Multiply => Some(left * right),
            Self::Divide => Some(left / right),
            Self::Remainder => None,
        }
    }

    fn apply_slowly<'a>(self, left: Val<'a>, right: Val<'a>) -> Result<Val<'a>> {
        if let Some((one, other)) = left.integer().zip(right.integer()) {
            let exact = match self {
                Self::Divide | Self::Remainder if other == 0 => return Err("division by zero".into()),
                Self::Add => one.checked_add(other),
                Self::Subtract => one.checked_sub(other),
                Self::Multiply => one.checked_mul(other),
                Self::Divide => one.checked_div(other),
                Self::Remainder => one.checked_rem(other),
            };
            let signed = || i64::try_from(exact?).ok().map(Val::Int);
            let unsigned = || u64::try_from(exact?).ok().map(Val::UInt);
            let result = match (&left, &right) {
                (Val::Int(_), Val::Int(_)) => signed(),
                (Val::UInt(_), Val::UInt(_)) => unsigned(),
                _ => signed().or_else(unsigned),
            };
            return result.ok_or_else(|| "an integer overflows".into());
        }
        if let Some(result) =
            left.number().zip(right.number()).and_then(|(one, other)| self.floats(one, other))
        {
            return Ok(Val::Float(result));
        }
        let is_of_time = |value: &Val<'_>| matches!(value, Val::Time(_) | Val::Duration(_));
        let as_time = |value| times::instant(&value).map_or(value, Val::Time);
        let (left, right) = if is_of_time(&left) || is_of_time(&right) {
            (as_time(left), as_time(right))
        } else {
            (left, right)
        };
        let result = match (self, left, right) {
            (Self::Add, Val::Str(left), Val::Str(right)) => Some(Val::Str(left + right)),
            (Self::Add, Val::Bytes(left), Val::Bytes(right)) => {
                Some(Val::Bytes([left, right].concat().into()))
            }
            (Self::Add, Val::List(left), Val::List(right)) => Some(Val::List([left, right].concat())),
            (Self::Add, Val::Time(time), Val::Duration(by))
            | (Self::Add, Val::Duration(by), Val::Time(time)) => time.checked_add(by).ok().map(Val::Time),
            (Self::Subtract, Val::Time(time), Val::Duration(by)) => time.checked_sub(by).ok().map(Val::Time),
            (Self::Subtract, Val::Time(end), Val::Time(start)) => {
                Some(Val::Duration(end.duration_since(start)))
            }
            (Self::Add, Val::Duration(left), Val::Duration(right)) => {
                left.checked_add(right).map(Val::Duration)
            }
            (Self::Subtract, Val::Duration(left), Val::Duration(right)) => {
                left.checked_sub(right).map(Val::Duration)
            }
            (_, left, right) => return Err(self.misfit(&left, &right)),
        };
        result.ok_or_else(|| "a time is out of range".into())
    }

    #[cold]
    fn misfit(self, left: &Val<'_>, right: &Val<'_>) -> Error {
        let sign = ["+", "-", "*", "/", "%"][self as usize];
        format!("`{sign}` does not take {} and {}", left.describe(), right.describe()).into()
    }
}

impl Comparison {
    /// `None` leaves it to [`apply`](Self::apply).
    #[inline(always)]
    pub fn quickly(self, left: ValueRef<'_>, right: &Val<'_>) -> Option<bool> {
        let order = match (left, right) {
            (ValueRef::Float(left), Val::Float(right)) => left.partial_cmp(right)?,
            (ValueRef::Float(left), Val::Int(right)) => left.partial_cmp(&(*right as f64))?,
            (ValueRef::Int(left), Val::Int(right)) => left.cmp(right),
            (ValueRef::Str(left), Val::Str(right)) if matches!(self, Self::Equal | Self::Unequal) => {
                return Some((left == right) == (self == Self::Equal));
            }
            _ => return None,
        };
        Some(match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            Self::In => return None,
        })
    }

    #[inline(always)]
    pub fn apply(self, left: &Val<'_>, right: &Val<'_>) -> Result<bool> {
        let is_wanted = match self {
            Self::Equal => return Ok(left.equals(right)),
            Self::Unequal => return Ok(!left.equals(right)),
            Self::In => return contains(right, left),
            Self::Less => Ordering::is_lt,
            Self::AtMost => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::AtLeast => Ordering::is_ge,
        };
        left.compare(right).map(|order| order.is_some_and(is_wanted)).ok_or_else(|| unordered(left, right))
    }
}

#[cold]
pub fn unordered(left: &Val<'_>, right: &Val<'_>) -> Error {
    format!("{} cannot be compared with {}", left.describe(), right.describe()).into()
}

fn contains(collection: &Val<'_>, wanted: &Val<'_>) -> Result<bool> {
    match collection {
        Val::List(items) => Ok(items.iter().any(|item| item.equals(wanted))),
        Val::Map(entries) => Ok(entries.iter().any(|(key, _)| key.equals(wanted))),
        other => Err(other.is_not("a list or a map")),
    }
}

pub fn index<'a>(collection: Val<'a>, key: &Val<'_>) -> Result<Val<'a>> {
    match collection {
        Val::List(mut items) => match usize::try_from(key.as_int()?).ok().filter(|&at| at < items.len()) {
            Some(at) => Ok(items.swap_remove(at)),
            None => Err(format!("a list of {} has no item {}", items.len(), key.as_int()?).into()),
        },
        Val::Map(entries) => entries
            .into_iter()
            .find_map(|(own, value)| own.equals(key).then_some(value))
            .ok_or_else(|| no_such_key(&key.text().unwrap_or_default())),
        other => Err(other.is_not("a list or a map")),
    }
}

pub fn no_such_key(key: &str) -> Error {
    format!("the map has no key `{key:.40}`; test for it with `has` or `in`").into()
}

pub fn negate(value: Val<'_>) -> Result<Val<'_>> {
    match value {
        Val::Int(number) => number.checked_neg().map(Val::Int).ok_or_else(|| "an integer overflows".into()),
        Val::Float(number) => Ok(Val::Float(-number)),
        other => Err(other.is_not("an int or a double")),
    }
}
