//! What a user can ask a window to compute.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

/// Something that a [`Window`](crate::Window) computes. All but the count skip null and NaN.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Function")]
#[schemars(inline, description = "")]
pub struct Aggregate(pub(super) Function);

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[schemars(inline)]
pub(super) enum Function {
    Count,
    Sum(String),
    Min(String),
    Max(String),
    Mean(String),
    Distinct(String),
    Percentile { field: String, at: f64 },
    Top { field: String, n: u32 },
}

impl Aggregate {
    /// How many tuples there are.
    pub fn count() -> Self {
        Self(Function::Count)
    }

    /// The exact sum of a field, rounded once if it is a float.
    pub fn sum(field: impl Into<String>) -> Self {
        Self(Function::Sum(field.into()))
    }

    /// The least number in a field.
    pub fn min(field: impl Into<String>) -> Self {
        Self(Function::Min(field.into()))
    }

    /// The greatest number in a field.
    pub fn max(field: impl Into<String>) -> Self {
        Self(Function::Max(field.into()))
    }

    /// The mean of a field, as a float.
    pub fn mean(field: impl Into<String>) -> Self {
        Self(Function::Mean(field.into()))
    }

    /// Exactly how many different values a field has.
    pub fn distinct(field: impl Into<String>) -> Self {
        Self(Function::Distinct(field.into()))
    }

    /// The percentile `at`, from 0 to 100, by nearest rank and to four significant digits.
    pub fn percentile(field: impl Into<String>, at: f64) -> Self {
        Self(Function::Percentile { field: field.into(), at })
    }

    /// The `n` most frequent values of a field, as a list of maps with `value` and `count`.
    pub fn top(field: impl Into<String>, n: u32) -> Self {
        Self(Function::Top { field: field.into(), n })
    }

    pub(crate) fn field(&self) -> Option<&String> {
        match &self.0 {
            Function::Count => None,
            Function::Sum(field)
            | Function::Min(field)
            | Function::Max(field)
            | Function::Mean(field)
            | Function::Distinct(field)
            | Function::Percentile { field, .. }
            | Function::Top { field, .. } => Some(field),
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        match self.0 {
            Function::Percentile { at, .. } if !(0.0..=100.0).contains(&at) => {
                Err(format!("a percentile is from 0 to 100, not {at}"))
            }
            Function::Top { n: 0, .. } => Err("the `n` of `top` must be at least 1".to_owned()),
            _ => Ok(()),
        }
    }

    /// Saved with the state and compared on restore, so the wording is part of the stored format.
    pub(crate) fn describe(&self) -> String {
        match &self.0 {
            Function::Count => "count".to_owned(),
            Function::Sum(field) => format!("sum of {field}"),
            Function::Min(field) => format!("min of {field}"),
            Function::Max(field) => format!("max of {field}"),
            Function::Mean(field) => format!("mean of {field}"),
            Function::Distinct(field) => format!("distinct of {field}"),
            Function::Percentile { field, at } => format!("percentile {at} of {field}"),
            Function::Top { field, n } => format!("top {n} of {field}"),
        }
    }
}

impl TryFrom<Function> for Aggregate {
    type Error = String;

    fn try_from(function: Function) -> Result<Self, String> {
        let aggregate = Self(function);
        aggregate.check().map(|()| aggregate)
    }
}

/// Reads a map of names to aggregates, keeping its order.
pub fn named<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, Aggregate)>, D::Error> {
    pampero_formats::Named::deserialize(deserializer).map(|named| named.0)
}
