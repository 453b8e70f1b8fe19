//! The values that an expression works with.

use crate::times::instant;
use crate::{Error, Result};
use jiff::{SignedDuration, Timestamp};
use pampero_topology::{Value, ValueRef};
use std::borrow::Cow;
use std::cmp::Ordering;

#[derive(Debug, Clone)]
pub enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(f64),
    Str(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    List(Vec<Val<'a>>),
    Map(Vec<(Val<'a>, Val<'a>)>),
    Time(Timestamp),
    Duration(SignedDuration),
}

impl<'a> From<ValueRef<'a>> for Val<'a> {
    #[inline(always)]
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Bool(flag) => Self::Bool(flag),
            ValueRef::Int(number) => Self::Int(number),
            ValueRef::UInt(number) => Self::UInt(number),
            ValueRef::Float(number) => Self::Float(number),
            ValueRef::Str(text) => Self::Str(text.into()),
            ValueRef::Bytes(bytes) => Self::Bytes(bytes.into()),
            ValueRef::List(items) => Self::list(items),
            ValueRef::Map(entries) => Self::map(entries),
        }
    }
}

impl From<String> for Val<'_> {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl<'a> Val<'a> {
    #[inline(never)]
    fn list(items: pampero_topology::Row<'a>) -> Self {
        Self::List(items.map(Self::from).collect())
    }

    #[inline(never)]
    fn map(entries: pampero_topology::Entries<'a>) -> Self {
        Self::Map(entries.map(|(key, value)| (Self::Str(key.into()), value.into())).collect())
    }

    /// A copy that shares its text.
    #[inline(always)]
    pub fn view(&self) -> Val<'_> {
        match self {
            Self::Int(number) => Val::Int(*number),
            Self::Float(number) => Val::Float(*number),
            Self::Str(text) => Val::Str(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    pub fn into_owned(self) -> Val<'static> {
        match self {
            Self::Null => Val::Null,
            Self::Bool(flag) => Val::Bool(flag),
            Self::Int(number) => Val::Int(number),
            Self::UInt(number) => Val::UInt(number),
            Self::Float(number) => Val::Float(number),
            Self::Str(text) => text.into_owned().into(),
            Self::Bytes(bytes) => Val::Bytes(bytes.into_owned().into()),
            Self::List(items) => Val::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Map(entries) => Val::Map(
                entries.into_iter().map(|(key, value)| (key.into_owned(), value.into_owned())).collect(),
            ),
            Self::Time(time) => Val::Time(time),
            Self::Duration(duration) => Val::Duration(duration),
        }
    }

    /// Tuples have no times or durations, and their maps have text for keys.
    #[inline]
    pub fn into_value(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(flag),
            Self::Int(number) => Value::Int(number),
            Self::UInt(number) => number.into(),
            Self::Float(number) => Value::Float(number),
            Self::Str(text) => Value::Str(text.into_owned()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned()),
            Self::List(items) => Value::List(items.into_iter().map(Self::into_value).collect()),
            Self::Map(entries) => Value::Map(
                entries
                    .into_iter()
                    .map(|(key, it)| (key.text().unwrap_or_default(), it.into_value()))
                    .collect(),
            ),
            Self::Time(_) | Self::Duration(_) => Value::Str(self.text().unwrap_or_default()),
        }
    }

    /// What `string()` makes of it.
    pub fn text(&self) -> Result<String> {
        Ok(match self {
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::UInt(number) => number.to_string(),
            Self::Float(number) => number.to_string(),
            Self::Str(text) => text.to_string(),
            Self::Bytes(bytes) => {
                std::str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8")?.to_owned()
            }
            Self::Time(time) => time.to_string(),
            Self::Duration(duration) => format!("{}s", duration.as_secs_f64()),
            other => return Err(other.is_not("something that `string` takes")),
        })
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::UInt(_) => "uint",
            Self::Float(_) => "double",
            Self::Str(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Time(_) => "timestamp",
            Self::Duration(_) => "duration",
        }
    }

    /// For messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Bytes(_) => "bytes".to_owned(),
            Self::List(_) | Self::Map(_) => format!("a {}", self.type_name()),
            _ => format!("the {} `{:.40}`", self.type_name(), self.text().unwrap_or_default()),
        }
    }

    #[cold]
    pub fn is_not(&self, expected: &str) -> Error {
        format!("{} is not {expected}", self.describe()).into()
    }

    #[inline]
    pub fn integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::UInt(number) => Some(number.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Float(number) => Some(number),
            Self::Int(number) => Some(number as f64),
            Self::UInt(number) => Some(number as f64),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Result<&str> {
        match self {
            Self::Str(text) => Ok(text),
            other => Err(other.is_not("a string")),
        }
    }

    pub fn as_int(&self) -> Result<i64> {
        self.integer().and_then(|number| number.try_into().ok()).ok_or_else(|| self.is_not("an int"))
    }

    /// The outer `None` is for kinds that have no order between them, and the inner for NaN.
    #[inline(always)]
    pub fn compare(&self, other: &Val<'_>) -> Option<Option<Ordering>> {
        Some(match (self, other) {
            (Val::Int(left), Val::Int(right)) => Some(left.cmp(right)),
            (Val::Float(left), Val::Float(right)) => left.partial_cmp(right),
            (Val::Str(left), Val::Str(right)) => Some(left.as_ref().cmp(right.as_ref())),
            (Val::Bool(left), Val::Bool(right)) => Some(left.cmp(right)),
            (Val::Bytes(left), Val::Bytes(right)) => Some(left.as_ref().cmp(right.as_ref())),
            (Val::Time(_), _) | (_, Val::Time(_)) => Some(instant(self).ok()?.cmp(&instant(other).ok()?)),
            (Val::Duration(left), Val::Duration(right)) => Some(left.cmp(right)),
            _ => match self.integer().zip(other.integer()) {
                Some((left, right)) => Some(left.cmp(&right)),
                None => self.number()?.partial_cmp(&other.number()?),
            },
        })
    }

    #[inline]
    pub fn equals(&self, other: &Val<'_>) -> bool {
        match (self, other) {
            (Val::Str(left), Val::Str(right)) => left == right,
            (Val::Null, Val::Null) => true,
            (Val::List(left), Val::List(right)) => {
                left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left.equals(right))
            }
            (Val::Map(left), Val::Map(right)) => {
                let has =
                    |(key, value): &(Val, Val)| right.iter().any(|it| it.0.equals(key) && it.1.equals(value));
                left.len() == right.len() && left.iter().all(has)
            }
            _ => self.compare(other) == Some(Some(Ordering::Equal)),
        }
    }
}
