use crate::{Bytes, Value, ValueRef};

/// A Rust type that a tuple's field can be read as.
pub trait FromValue<'a>: Sized {
    /// What the field has to be, for messages: "a string".
    const EXPECTED: &'static str;

    /// `None` when the value is of another kind or out of range.
    fn from_value(value: ValueRef<'a>) -> Option<Self>;
}

macro_rules! from_value {
    ($type:ty, $expected:expr, $($pattern:pat => $converted:expr),+) => {
        impl<'a> FromValue<'a> for $type {
            const EXPECTED: &'static str = $expected;

            #[inline(always)]
            fn from_value(value: ValueRef<'a>) -> Option<Self> {
                #[allow(unreachable_patterns)]
                match value {
                    $($pattern => $converted,)+
                    _ => None,
                }
            }
        }
    };
}

macro_rules! from_integer {
    ($($type:ty),*) => {$(
        from_value!($type, concat!("an integer that fits ", stringify!($type)),
            ValueRef::Int(number) => number.try_into().ok(),
            ValueRef::UInt(number) => number.try_into().ok());
    )*};
}

from_integer!(i8, i16, i32, i64, u8, u16, u32, u64, usize);
from_value!(f64, "a number",
    ValueRef::Float(number) => Some(number),
    ValueRef::Int(number) => Some(number as f64),
    ValueRef::UInt(number) => Some(number as f64));
from_value!(bool, "a boolean", ValueRef::Bool(flag) => Some(flag));
from_value!(&'a str, "a string", ValueRef::Str(text) => Some(text));
from_value!(String, "a string", ValueRef::Str(text) => Some(text.to_owned()));
from_value!(Bytes<'a>, "bytes", ValueRef::Bytes(bytes) => Some(Bytes(bytes)));
from_value!(ValueRef<'a>, "any value", value => Some(value));
from_value!(Value, "any value", value => Some(value.into()));

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        match value {
            ValueRef::Null => Some(None),
            other => T::from_value(other).map(Some),
        }
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    const EXPECTED: &'static str = "a list of the type asked for";

    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        match value {
            ValueRef::List(items) => items.map(T::from_value).collect(),
            _ => None,
        }
    }
}
