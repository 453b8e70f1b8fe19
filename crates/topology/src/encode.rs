//! Writes values flat: a tag byte, then the payload, little-endian.
//!
//! | Tag | Payload |
//! |---|---|
//! | null, false, true | none |
//! | int, uint, float | 8 bytes |
//! | string, bytes, list, map | a `u32` size in bytes, then the content |
//! | `0x80 + n` | a string of `n` < 128 bytes |
//!
//! A list holds values; a map holds a string and a value in turn. A value has one encoding only,
//! because fields grouping hashes it.
#![allow(unsafe_code)]

use crate::keys::{hash_encoded, hash_text};
use crate::writer::Writer;
use crate::{Row, Value, ValueRef, same_bytes};
use sealed::{EncodeRow, EncodeValue};

pub(crate) mod tag {
    pub const NULL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INT: u8 = 3;
    pub const UINT: u8 = 4;
    pub const FLOAT: u8 = 5;
    pub const STR: u8 = 6;
    pub const BYTES: u8 = 7;
    pub const LIST: u8 = 8;
    pub const MAP: u8 = 9;
    pub const SHORT_STR: u8 = 0x80;
}

const SIZED_HEADER: usize = 5;

/// One field of a tuple: a number, `bool`, string, [`Bytes`], [`Value`], [`ValueRef`], or an
/// `Option` or `Vec` of those.
pub trait ToValue: EncodeValue {}
impl<T: EncodeValue + ?Sized> ToValue for T {}

/// The fields of a tuple: `("the", 3)`, `[word]`, a `Vec<Value>`, or another tuple's [`Row`].
pub trait Values: EncodeRow {}
impl<T: EncodeRow + ?Sized> Values for T {}

/// Marks a slice as a bytes value: `out.emit([Bytes(&payload)])`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bytes<'a>(pub &'a [u8]);

/// A value of the input's or a new one, so that a tuple can mix them without copying.
#[doc(hidden)]
pub enum MaybeOwned<'a> {
    Borrowed(ValueRef<'a>),
    Owned(&'a Value),
}

/// Readers skip the UTF-8 check, so only this crate may say how a value is written.
mod sealed {
    use super::Writer;

    pub trait EncodeValue {
        /// Exactly what `encode` puts. Memory safety rests on it.
        fn encoded_len(&self) -> usize;
        fn encode(&self, out: &mut Writer);

        #[inline]
        fn nests_within(&self, _levels: usize) -> bool {
            true
        }

        fn key_hashes<const S: usize>(&self, seeds: [u64; S]) -> [u64; S] {
            super::hash_encoded(&super::encoding_of(self), seeds)
        }

        #[inline(always)]
        fn as_int(&self) -> Option<i64> {
            None
        }

        /// What follows this value, if `encoded` begins with it.
        fn strip_from<'a>(&self, encoded: &'a [u8]) -> Option<&'a [u8]> {
            encoded.strip_prefix(super::encoding_of(self).as_slice())
        }
    }

    pub trait EncodeRow {
        fn arity(&self) -> usize;
        /// Exactly what `write_row` puts. Memory safety rests on it.
        fn row_len(&self) -> usize;
        fn row_nests_within(&self, levels: usize) -> bool;
        fn write_row(&self, out: &mut Writer);
        /// One for each seed, from one reading of the value.
        fn field_hashes<const S: usize>(&self, field: usize, seeds: [u64; S]) -> [u64; S];
        fn is_encoded_as(&self, encoded: &[u8]) -> bool;
        /// A field's value, if it is a signed integer.
        fn field_int(&self, field: usize) -> Option<i64>;

        #[inline(always)]
        fn field_hash(&self, field: usize, seed: u64) -> u64 {
            self.field_hashes(field, [seed])[0]
        }

        /// Appends `front`, and then the values.
        #[inline(always)]
        fn append_to<const N: usize>(&self, out: &mut Vec<u8>, front: [u8; N]) {
            // SAFETY: `row_len` is what `write_row` puts.
            unsafe {
                Writer::append(
                    out,
                    N + self.row_len(),
                    #[inline(always)]
                    |out| {
                        out.put(front);
                        self.write_row(out);
                    },
                );
            }
        }
    }
}

fn encoding_of(value: &(impl EncodeValue + ?Sized)) -> Vec<u8> {
    let mut encoded = Vec::new();
    [value].append_to(&mut encoded, []);
    encoded
}

#[inline(always)]
fn fixed(tag: u8, payload: [u8; 8]) -> [u8; 9] {
    let mut encoded = [tag; 9];
    encoded[1..].copy_from_slice(&payload);
    encoded
}

/// The hash reads overlapping words. From one integer it can take them in registers; from a tag and a
/// payload they would go through memory, and stall.
#[inline(always)]
fn hash_fixed<const N: usize, const S: usize>(encoded: [u8; N], seeds: [u64; S]) -> [u64; S] {
    let payload = encoded[1..].first_chunk().map_or(0, |payload| u64::from_le_bytes(*payload));
    hash_encoded(&(u128::from(payload) << 8 | u128::from(encoded[0])).to_le_bytes()[..N], seeds)
}

#[inline(always)]
fn strip_fixed<const N: usize>(own: [u8; N], encoded: &[u8]) -> Option<&[u8]> {
    let (front, rest) = encoded.split_first_chunk::<N>()?;
    (front[0] == own[0] && front[1..] == own[1..]).then_some(rest)
}

#[inline(always)]
fn unsigned(number: u64) -> [u8; 9] {
    fixed(if i64::try_from(number).is_ok() { tag::INT } else { tag::UINT }, number.to_le_bytes())
}

#[inline(always)]
fn signed(number: impl Into<i64>) -> [u8; 9] {
    fixed(tag::INT, number.into().to_le_bytes())
}

#[inline(always)]
fn float(number: impl Into<f64>) -> [u8; 9] {
    fixed(tag::FLOAT, number.into().to_le_bytes())
}

/// Zero and NaN have several bit patterns each, which would send equal keys to different tasks.
#[inline(always)]
fn float_key(number: impl Into<f64>) -> [u8; 9] {
    let number = number.into();
    float(if number.is_nan() { f64::NAN } else { number + 0.0 })
}

/// Writes the tag and size of a value that is `encoded_len` bytes in all.
#[inline(always)]
fn put_header(out: &mut Writer, tag: u8, encoded_len: usize) {
    out.put([tag]);
    out.put(((encoded_len - SIZED_HEADER) as u32).to_le_bytes());
}

macro_rules! encode_fixed {
    ($($type:ty),* => |$value:ident| $encoded:expr $(, key $key:expr)?) => {
        encode_fixed!(@each [$($type),*] $value, $encoded, encode_fixed!(@or $($key,)? $encoded));
    };
    (@or $first:expr $(, $rest:expr)?) => { $first };
    (@each [$($type:ty),*] $value:ident, $encoded:expr, $key:expr) => {$(
        impl EncodeValue for $type {
            #[inline(always)]
            fn encoded_len(&self) -> usize {
                let $value = *self;
                $encoded.len()
            }

            #[inline(always)]
            fn encode(&self, out: &mut Writer) {
                let $value = *self;
                out.put($encoded);
            }

            #[inline(always)]
            fn key_hashes<const S: usize>(&self, seeds: [u64; S]) -> [u64; S] {
                let $value = *self;
                hash_fixed($key, seeds)
            }

            #[inline(always)]
            fn strip_from<'a>(&self, encoded: &'a [u8]) -> Option<&'a [u8]> {
                let $value = *self;
                strip_fixed($encoded, encoded)
            }

            #[inline(always)]
            fn as_int(&self) -> Option<i64> {
                let $value = *self;
                let encoded = $encoded;
                encoded.strip_prefix(&[tag::INT])?.first_chunk().map(|number| i64::from_le_bytes(*number))
            }
        }
    )*};
}

encode_fixed!(i8, i16, i32, i64, u8, u16, u32 => |n| signed(n));
encode_fixed!(u64 => |n| unsigned(n));
encode_fixed!(usize => |n| unsigned(n as u64));
encode_fixed!(bool => |flag| [if flag { tag::TRUE } else { tag::FALSE }]);
encode_fixed!(f32, f64 => |n| float(n), key float_key(n));

#[derive(Clone, Copy)]
struct Null;
encode_fixed!(Null => |_null| [tag::NULL]);

/// With the hint the compiler branches once for a tuple, where it would select for each use.
#[inline(always)]
fn is_short(text: &str) -> bool {
    #[cold]
    #[inline(always)]
    fn rarely() {}
    let is_short = text.len() < usize::from(tag::SHORT_STR);
    if !is_short {
        rarely();
    }
    is_short
}

impl EncodeValue for str {
    #[inline(always)]
    fn encoded_len(&self) -> usize {
        if is_short(self) { 1 + self.len() } else { SIZED_HEADER + self.len() }
    }

    #[inline(always)]
    fn encode(&self, out: &mut Writer) {
        if is_short(self) {
            out.put([tag::SHORT_STR | self.len() as u8]);
        } else {
            put_header(out, tag::STR, self.encoded_len());
        }
        out.put_slice(self.as_bytes());
    }

    #[inline(always)]
    fn key_hashes<const S: usize>(&self, seeds: [u64; S]) -> [u64; S] {
        hash_text(self, seeds)
    }

    #[inline(always)]
    fn strip_from<'a>(&self, encoded: &'a [u8]) -> Option<&'a [u8]> {
        let rest = match is_short(self) {
            true => encoded.strip_prefix(&[tag::SHORT_STR | self.len() as u8])?,
            false => encoded.strip_prefix(&[tag::STR])?.strip_prefix(&(self.len() as u32).to_le_bytes())?,
        };
        let (text, rest) = rest.split_at_checked(self.len())?;
        same_bytes(self.as_bytes(), text).then_some(rest)
    }
}

/// Content that is already laid out, behind a tag and its size.
struct Tagged<'a>(u8, &'a [u8]);

impl EncodeValue for Tagged<'_> {
    fn encoded_len(&self) -> usize {
        SIZED_HEADER + self.1.len()
    }

    fn encode(&self, out: &mut Writer) {
        put_header(out, self.0, self.encoded_len());
        out.put_slice(self.1);
    }

    fn nests_within(&self, levels: usize) -> bool {
        self.0 == tag::BYTES || (levels > 0 && Row::check_nested(self.1, levels - 1).is_ok())
    }
}

impl<T: EncodeValue> EncodeValue for [T] {
    fn encoded_len(&self) -> usize {
        SIZED_HEADER + self.row_len()
    }

    fn encode(&self, out: &mut Writer) {
        put_header(out, tag::LIST, self.encoded_len());
        self.write_row(out);
    }

    fn nests_within(&self, levels: usize) -> bool {
        levels > 0 && self.row_nests_within(levels - 1)
    }
}

struct Map<'a>(&'a [(String, Value)]);

impl EncodeValue for Map<'_> {
    fn encoded_len(&self) -> usize {
        SIZED_HEADER + self.0.iter().map(EncodeRow::row_len).sum::<usize>()
    }

    fn encode(&self, out: &mut Writer) {
        put_header(out, tag::MAP, self.encoded_len());
        self.0.iter().for_each(|entry| entry.write_row(out));
    }

    fn nests_within(&self, levels: usize) -> bool {
        levels > 0 && self.0.iter().all(|(_, value)| value.nests_within(levels - 1))
    }
}

/// Implements each method by handing it to the value that a match arm names.
macro_rules! encode_as {
    ([$($generics:tt)*] $type:ty { $($pattern:pat => $inner:expr),+ $(,)? }) => {
        impl<$($generics)*> EncodeValue for $type {
            #[inline(always)]
            fn encoded_len(&self) -> usize {
                match self { $($pattern => $inner.encoded_len()),+ }
            }

            #[inline(always)]
            fn encode(&self, out: &mut Writer) {
                match self { $($pattern => $inner.encode(out)),+ }
            }

            #[inline(always)]
            fn nests_within(&self, levels: usize) -> bool {
                match self { $($pattern => $inner.nests_within(levels)),+ }
            }

            #[inline(always)]
            fn key_hashes<const S: usize>(&self, seeds: [u64; S]) -> [u64; S] {
                match self { $($pattern => $inner.key_hashes(seeds)),+ }
            }

            #[inline(always)]
            fn strip_from<'a>(&self, encoded: &'a [u8]) -> Option<&'a [u8]> {
                match self { $($pattern => $inner.strip_from(encoded)),+ }
            }

            #[inline(always)]
            fn as_int(&self) -> Option<i64> {
                match self { $($pattern => $inner.as_int()),+ }
            }
        }
    };
}

encode_as!([T: EncodeValue + ?Sized] &T { inner => (**inner) });
encode_as!([] String { text => text.as_str() });
encode_as!([] std::borrow::Cow<'_, str> { text => (**text) });
encode_as!([] Bytes<'_> { Bytes(bytes) => Tagged(tag::BYTES, bytes) });
encode_as!([T: EncodeValue] Vec<T> { items => items.as_slice() });
encode_as!([T: EncodeValue] Option<T> { Some(value) => value, None => Null });
encode_as!([] MaybeOwned<'_> { MaybeOwned::Borrowed(value) => value, MaybeOwned::Owned(value) => value });
encode_as!([] Value {
    Value::Null => Null,
    Value::Bool(flag) => flag,
    Value::Int(number) => number,
    Value::UInt(number) => number,
    Value::Float(number) => number,
    Value::Str(text) => text,
    Value::Bytes(bytes) => Bytes(bytes),
    Value::List(items) => items,
    Value::Map(entries) => Map(entries),
});
encode_as!([] ValueRef<'_> {
    ValueRef::Null => Null,
    ValueRef::Bool(flag) => flag,
    ValueRef::Int(number) => number,
    ValueRef::UInt(number) => number,
    ValueRef::Float(number) => number,
    ValueRef::Str(text) => text,
    ValueRef::Bytes(bytes) => Bytes(bytes),
    ValueRef::List(items) => Tagged(tag::LIST, items.encoded()),
    ValueRef::Map(entries) => Tagged(tag::MAP, entries.0.encoded()),
});

impl<T: EncodeValue> EncodeRow for [T] {
    #[inline(always)]
    fn arity(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn row_len(&self) -> usize {
        self.iter().map(T::encoded_len).sum()
    }

    #[inline(always)]
    fn row_nests_within(&self, levels: usize) -> bool {
        self.iter().all(|value| value.nests_within(levels))
    }

    #[inline(always)]
    fn write_row(&self, out: &mut Writer) {
        for value in self {
            value.encode(out);
        }
    }

    #[inline(always)]
    fn field_hashes<const S: usize>(&self, field: usize, seeds: [u64; S]) -> [u64; S] {
        match self.get(field) {
            Some(value) => value.key_hashes(seeds),
            None => seeds,
        }
    }

    #[inline(always)]
    fn is_encoded_as(&self, mut encoded: &[u8]) -> bool {
        for value in self {
            let Some(rest) = value.strip_from(encoded) else { return false };
            encoded = rest;
        }
        encoded.is_empty()
    }

    #[inline(always)]
    fn field_int(&self, field: usize) -> Option<i64> {
        self.get(field)?.as_int()
    }
}

impl EncodeRow for Row<'_> {
    #[inline]
    fn arity(&self) -> usize {
        self.clone().count()
    }

    #[inline]
    fn row_len(&self) -> usize {
        self.encoded().len()
    }

    /// A row was checked when it was written or received.
    #[inline]
    fn row_nests_within(&self, _levels: usize) -> bool {
        true
    }

    #[inline]
    fn write_row(&self, out: &mut Writer) {
        out.put_slice(self.encoded());
    }

    #[inline]
    fn field_hashes<const S: usize>(&self, field: usize, seeds: [u64; S]) -> [u64; S] {
        match self.get(field) {
            Some(value) => value.key_hashes(seeds),
            None => seeds,
        }
    }

    #[inline]
    fn is_encoded_as(&self, encoded: &[u8]) -> bool {
        self.encoded() == encoded
    }

    #[inline]
    fn field_int(&self, field: usize) -> Option<i64> {
        self.get(field)?.as_int()
    }
}

macro_rules! encode_row_as {
    ([$($generics:tt)*] $type:ty, |$row:ident| $inner:expr) => {
        impl<$($generics)*> EncodeRow for $type {
            #[inline(always)]
            fn arity(&self) -> usize {
                let $row = self;
                $inner.arity()
            }

            #[inline(always)]
            fn row_len(&self) -> usize {
                let $row = self;
                $inner.row_len()
            }

            #[inline(always)]
            fn row_nests_within(&self, levels: usize) -> bool {
                let $row = self;
                $inner.row_nests_within(levels)
            }

            #[inline(always)]
            fn write_row(&self, out: &mut Writer) {
                let $row = self;
                $inner.write_row(out)
            }

            #[inline(always)]
            fn field_hashes<const S: usize>(&self, field: usize, seeds: [u64; S]) -> [u64; S] {
                let $row = self;
                $inner.field_hashes(field, seeds)
            }

            #[inline(always)]
            fn is_encoded_as(&self, encoded: &[u8]) -> bool {
                let $row = self;
                $inner.is_encoded_as(encoded)
            }

            #[inline(always)]
            fn field_int(&self, field: usize) -> Option<i64> {
                let $row = self;
                $inner.field_int(field)
            }
        }
    };
}

encode_row_as!([V: EncodeRow + ?Sized] &V, |row| (**row));
encode_row_as!([T: EncodeValue] Vec<T>, |row| row.as_slice());
encode_row_as!([T: EncodeValue, const N: usize] [T; N], |row| row.as_slice());

macro_rules! encode_tuples {
    ($(($($type:ident $index:tt),+))+) => {$(
        impl<$($type: EncodeValue),+> EncodeRow for ($($type,)+) {
            #[inline(always)]
            fn arity(&self) -> usize {
                [$($index),+].len()
            }

            #[inline(always)]
            fn row_len(&self) -> usize {
                0 $(+ self.$index.encoded_len())+
            }

            #[inline(always)]
            fn row_nests_within(&self, levels: usize) -> bool {
                $(self.$index.nests_within(levels))&&+
            }

            #[inline(always)]
            fn write_row(&self, out: &mut Writer) {
                $(self.$index.encode(out);)+
            }

            #[inline(always)]
            fn field_hashes<const S: usize>(&self, field: usize, seeds: [u64; S]) -> [u64; S] {
                match field {
                    $($index => self.$index.key_hashes(seeds),)+
                    _ => seeds,
                }
            }

            #[inline(always)]
            fn is_encoded_as(&self, encoded: &[u8]) -> bool {
                $(let Some(encoded) = self.$index.strip_from(encoded) else { return false };)+
                encoded.is_empty()
            }

            #[inline(always)]
            fn field_int(&self, field: usize) -> Option<i64> {
                match field {
                    $($index => self.$index.as_int(),)+
                    _ => None,
                }
            }
        }
    )+};
}

encode_tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}
