//! Reads what `encode` wrote, by borrowing.
#![allow(unsafe_code)]

use crate::encode::tag;
use crate::short::is_ascii;
use crate::{FromValue, limits};
use serde::{Serialize, Serializer};
use std::fmt;

/// A value borrowed from a tuple.
#[derive(Debug, Clone, PartialEq)]
pub enum ValueRef<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer above `i64::MAX`.
    UInt(u64),
    Float(f64),
    Str(&'a str),
    Bytes(&'a [u8]),
    List(Row<'a>),
    Map(Entries<'a>),
}

/// A sequence of borrowed values: the fields of a tuple, or the items of a list.
#[derive(Clone, PartialEq)]
pub struct Row<'a>(&'a [u8]);

/// The entries of a borrowed map, in the order they were written.
#[derive(Clone, PartialEq)]
pub struct Entries<'a>(pub(crate) Row<'a>);

/// Bytes from outside that are not what a sender writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("malformed data: {0}")]
pub struct Malformed(pub &'static str);

/// Splits the first value off: its tag, its payload and what follows it.
#[inline(always)]
fn split_value(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (&tag, rest) = bytes.split_first()?;
    if tag >= tag::SHORT_STR {
        let (text, rest) = rest.split_at_checked(usize::from(tag - tag::SHORT_STR))?;
        return Some((tag::STR, text, rest));
    }
    let (payload, rest) = match tag {
        tag::INT | tag::UINT | tag::FLOAT => rest.split_at_checked(8)?,
        tag::NULL | tag::FALSE | tag::TRUE => (&rest[..0], rest),
        _ => {
            let (size, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u32::from_le_bytes(*size) as usize)?
        }
    };
    Some((tag, payload, rest))
}

impl<'a> Row<'a> {
    /// Checks bytes from outside, and returns how many values they hold.
    #[doc(hidden)]
    #[inline(always)]
    pub fn check(mut bytes: &[u8]) -> Result<usize, Malformed> {
        let mut count = 0;
        // The commonest values are checked in line, and the rest from the first other one on.
        while let Some((tag, payload, rest)) = split_value(bytes)
            && (tag == tag::INT || (tag == tag::STR && is_ascii(payload)))
        {
            (bytes, count) = (rest, count + 1);
        }
        if bytes.is_empty() { Ok(count) } else { Ok(count + Self::check_nested(bytes, limits::NESTING)?) }
    }

    pub(crate) fn check_nested(mut bytes: &[u8], levels: usize) -> Result<usize, Malformed> {
        let mut count = 0;
        while !bytes.is_empty() {
            let (tag, payload, rest) = split_value(bytes).ok_or(Malformed("a value is cut short"))?;
            match tag {
                tag::STR if !is_ascii(payload) && std::str::from_utf8(payload).is_err() => {
                    return Err(Malformed("a string is not UTF-8"));
                }
                tag::LIST | tag::MAP => {
                    let levels = levels.checked_sub(1).ok_or(Malformed("values nest too deeply"))?;
                    let items = Self::check_nested(payload, levels)?;
                    let mut keys = Row(payload).step_by(2);
                    if tag == tag::MAP && (items % 2 == 1 || keys.any(|key| key.as_str().is_none())) {
                        return Err(Malformed("a map is not pairs of a string and a value"));
                    }
                }
                0..=tag::BYTES => {}
                _ => return Err(Malformed("a value has an unknown tag")),
            }
            bytes = rest;
            count += 1;
        }
        Ok(count)
    }

    /// # Safety
    /// `bytes` must be whole values that [`Values`](crate::Values) or [`ToValue`](crate::ToValue)
    /// wrote, or must have passed [`Row::check`].
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_trusted(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub(crate) fn encoded(&self) -> &'a [u8] {
        self.0
    }

    /// The value at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<ValueRef<'a>> {
        self.read(index)
    }

    /// Takes the first value off, if it is a `T`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn read_next<T: FromValue<'a>>(&mut self) -> Option<T> {
        if let Some(([tag::INT, number @ ..], rest)) = self.0.split_first_chunk::<9>() {
            self.0 = rest;
            return T::from_value(ValueRef::Int(i64::from_le_bytes(*number)));
        }
        T::from_value(self.next()?)
    }

    /// The value at `index`, if it is a `T`.
    #[inline(always)]
    pub fn read<T: FromValue<'a>>(&self, index: usize) -> Option<T> {
        #[inline(never)]
        fn read_any<'a, T: FromValue<'a>>(mut row: Row<'a>) -> Option<T> {
            T::from_value(row.next()?)
        }
        let mut rest = self.0;
        for _ in 0..index {
            rest = split_value(rest)?.2;
        }
        // With the commonest kinds apart, the compiler drops the one that `T` cannot be.
        match rest {
            [tag @ tag::SHORT_STR..=u8::MAX, rest @ ..] => {
                T::from_value(text(rest.get(..usize::from(tag - tag::SHORT_STR))?))
            }
            [tag::INT, rest @ ..] => T::from_value(ValueRef::Int(i64::from_le_bytes(*rest.first_chunk()?))),
            _ => read_any(Row(rest)),
        }
    }
}

/// Only for the payload of a string in a [`Row`].
#[inline(always)]
fn text(payload: &[u8]) -> ValueRef<'_> {
    // SAFETY: a row is made only from bytes that were written from a `str` or checked.
    ValueRef::Str(unsafe { std::str::from_utf8_unchecked(payload) })
}

impl<'a> Iterator for Row<'a> {
    type Item = ValueRef<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        let (tag, payload, rest) = split_value(self.0)?;
        self.0 = rest;
        Some(match tag {
            tag::STR => text(payload),
            tag::INT => ValueRef::Int(i64::from_le_bytes(*payload.first_chunk()?)),
            tag::UINT => ValueRef::UInt(u64::from_le_bytes(*payload.first_chunk()?)),
            tag::FLOAT => ValueRef::Float(f64::from_le_bytes(*payload.first_chunk()?)),
            tag::FALSE | tag::TRUE => ValueRef::Bool(tag == tag::TRUE),
            tag::BYTES => ValueRef::Bytes(payload),
            tag::LIST => ValueRef::List(Row(payload)),
            tag::MAP => ValueRef::Map(Entries(Row(payload))),
            _ => ValueRef::Null,
        })
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, ValueRef<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?.as_str()?, self.0.next()?))
    }
}

impl<'a> ValueRef<'a> {
    /// The text, if this is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&'a str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    /// What kind of value this is, for messages: "a string", "an integer".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::UInt(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Str(_) => "a string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

impl fmt::Debug for Entries<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.clone()).finish()
    }
}

impl Serialize for ValueRef<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::UInt(number) => serializer.serialize_u64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Str(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(items) => serializer.collect_seq(items.clone()),
            Self::Map(entries) => serializer.collect_map(entries.clone()),
        }
    }
}

/// A string as it is, anything else as JSON.
impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) => f.write_str(text),
            Self::Float(number) if !number.is_finite() => write!(f, "{number}"),
            other => f.write_str(&serde_json::to_string(other).map_err(|_| fmt::Error)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Value, Values};

    fn encoded(values: &impl Values) -> Vec<u8> {
        let mut bytes = Vec::new();
        values.append_to(&mut bytes, []);
        assert_eq!(bytes.len(), values.row_len());
        bytes
    }

    fn hash(values: &impl Values, field: usize) -> u64 {
        values.field_hash(field, 7)
    }

    fn is_as(values: &impl Values, encoded: &[u8]) -> bool {
        values.is_encoded_as(encoded)
    }

    fn random_value(rng: &mut fastrand::Rng, levels: usize) -> Value {
        let text = |rng: &mut fastrand::Rng| (0..rng.usize(..70)).map(|_| rng.char(..)).collect();
        match rng.u8(..if levels == 0 { 7 } else { 9 }) {
            0 => Value::Null,
            1 => Value::Bool(rng.bool()),
            2 => Value::Int(rng.i64(..)),
            3 => Value::from(rng.u64(..)),
            4 => Value::Float(rng.f64() - 0.5),
            5 => Value::Str(text(rng)),
            6 => Value::Bytes((0..rng.usize(..20)).map(|_| rng.u8(..)).collect()),
            7 => Value::List((0..rng.usize(..4)).map(|_| random_value(rng, levels - 1)).collect()),
            _ => {
                Value::Map((0..rng.usize(..4)).map(|_| (text(rng), random_value(rng, levels - 1))).collect())
            }
        }
    }

    #[test]
    fn values_come_back_and_hash_alike_owned_or_borrowed() {
        for seed in 0..500 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let values: Vec<Value> = (0..rng.usize(..6)).map(|_| random_value(rng, 3)).collect();
            let bytes = encoded(&values);
            assert_eq!(Row::check(&bytes), Ok(values.len()), "seed {seed}");
            assert_eq!(Row(&bytes).map(Value::from).collect::<Vec<_>>(), values, "seed {seed}");
            assert_eq!(encoded(&Row(&bytes).collect::<Vec<_>>()), bytes, "seed {seed}");
            let other = encoded(&Vec::from_iter((0..rng.usize(..3)).map(|_| random_value(rng, 0))));
            assert!(is_as(&values, &bytes) && is_as(&Vec::from_iter(Row(&bytes)), &bytes), "seed {seed}");
            assert_eq!(is_as(&values, &other), other == bytes, "seed {seed}");
            if let Some(at) = rng.choice(0..bytes.len()) {
                let mut changed = bytes.clone();
                changed[at] ^= 1 << rng.u8(..8);
                assert!(!is_as(&values, &changed) && !is_as(&values, &bytes[..at]), "seed {seed}");
            }
            for field in 0..values.len() {
                assert_eq!(hash(&values, field), hash(&Row(&bytes), field), "seed {seed}");
            }
        }
    }

    #[test]
    fn typed_values_are_encoded_as_dynamic_ones_are() {
        for seed in 0..500 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let text = String::from_iter((0..rng.usize(..40)).map(|_| rng.char(..)));
            let (maybe, list) = (rng.bool().then_some(&*text), vec![rng.i64(..); rng.usize(..4)]);
            let (small, large, float, flag) = (rng.i32(..), rng.u64(..), rng.f64(), rng.bool());
            let items = Vec::from_iter(list.iter().copied().map(Value::from));
            let dynamic = crate::values![&*text, maybe, items, small, large, float, flag];
            assert_eq!(
                encoded(&(&text, maybe, &list, small, large, float, flag)),
                encoded(&dynamic),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn rows_give_their_values_back_however_they_are_taken() {
        for seed in 0..500 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let values = Vec::from_iter((0..rng.usize(..12)).map(|_| random_value(rng, 2)));
            let mut pushed = crate::Rows::default();
            values.chunks(rng.usize(1..4)).for_each(|row| pushed.push(row));
            let (mut rows, mut taken) =
                (crate::Rows::checked(pushed.into_bytes(), values.len() as u64).unwrap(), vec![]);
            // It goes on past the end.
            (0..14).for_each(|_| taken.extend(rows.take(rng.usize(1..4)).map(Value::from)));
            assert_eq!(taken, values, "seed {seed}");
        }
    }

    #[test]
    fn damaged_bytes_that_pass_the_check_hold_only_valid_strings() {
        fn assert_valid(value: ValueRef<'_>) {
            match value {
                ValueRef::Str(text) => assert!(std::str::from_utf8(text.as_bytes()).is_ok()),
                ValueRef::List(items) | ValueRef::Map(Entries(items)) => items.for_each(assert_valid),
                _ => {}
            }
        }
        let mut refused = 0;
        for seed in 0..3000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut bytes = encoded(&[random_value(rng, 3), random_value(rng, 3)]);
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            match Row::check(&bytes) {
                Ok(_) => Row(&bytes).for_each(assert_valid),
                Err(_) => refused += 1,
            }
        }
        assert!((1000..3000).contains(&refused), "{refused}");
    }

    #[test]
    fn a_stray_byte_is_found_anywhere_in_a_string() {
        for len in 1..40 {
            for at in 1..=len {
                let mut bytes = encoded(&["a".repeat(len)]);
                bytes[at] = 0x80;
                assert!(Row::check(&bytes).is_err(), "byte {at} of {len}");
            }
        }
    }

    #[test]
    fn nesting_stops_at_the_limit_on_both_sides() {
        fn fits(values: &impl Values) -> bool {
            values.row_nests_within(limits::NESTING)
        }
        let nested = |levels| [(0..levels).fold(Value::Null, |inner, _| Value::List(vec![inner]))];
        assert!(fits(&nested(64)) && Row::check(&encoded(&nested(64))).is_ok());
        assert!(!fits(&nested(65)) && Row::check(&encoded(&nested(65))).is_err());
        let deepest = encoded(&nested(64));
        assert!(!fits(&[Row(&deepest).collect::<Vec<_>>()]));
    }

    #[test]
    fn equal_keys_hash_alike_whatever_their_rust_type() {
        assert_eq!(hash(&[5u8], 0), hash(&[5i64], 0));
        assert_eq!(hash(&[5u64], 0), hash(&[Value::Int(5)], 0));
        assert_eq!(hash(&[0.0], 0), hash(&[-0.0], 0));
        assert_eq!(hash(&[Some("a")], 0), hash(&[String::from("a")], 0));
        assert_ne!(hash(&[5], 0), hash(&["5"], 0));
    }
}
