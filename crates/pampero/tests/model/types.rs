//! The types that can be emitted and read. Rustdoc's pages do not list them, so this does: one that goes is a break.

use pampero::{Bytes, FromValue, FromValues, Row, ToValue, Value, ValueRef, Values};
use std::borrow::Cow;

macro_rules! each_is {
    ($bound:path: $($type:ty),+) => {
        const _: () = {
            const fn is<T: $bound>() {}
            $(is::<$type>();)+
        };
    };
}

each_is!(ToValue: i8, i16, i32, i64, u8, u16, u32, u64, usize, f32, f64, bool, &str, String, Cow<str>, Bytes);
each_is!(ToValue: Value, ValueRef, &Value, Option<u8>, Vec<u8>, &[u8]);
each_is!(FromValue<'static>: i8, i16, i32, i64, u8, u16, u32, u64, usize, f64, bool, &str, String, Bytes);
each_is!(FromValue<'static>: Value, ValueRef, Option<u8>, Vec<u8>);
each_is!(Values: Row, &Row, [u8; 9], &[u8], Vec<Value>, (u8,), (u8, u8, u8, u8, u8, &str));
each_is!(FromValues<'static>: (u8,), (u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, &str));
