use crate::keyed::Clock;
use pampero_runtime::{Result, StreamRef, Tuple};
use pampero_topology::{DEFAULT_STREAM, Value};
use schemars::JsonSchema;
use serde::Deserialize;

/// One of the two inputs of a join.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "side")]
pub struct JoinSide {
    /// One of the bolt's inputs: `NAME` or `NAME.STREAM`.
    #[schemars(with = "String")]
    pub(super) from: Source,
    /// The fields that must equal those of the other side, in order.
    #[serde(default)]
    pub(super) by: Vec<String>,
    /// The field with the event time; give it to both sides, or to neither for the wall clock.
    pub(super) time: Option<String>,
    /// The fields to emit. `ts as paid_at` renames one.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) fields: Vec<Selected>,
}

/// `COMPONENT` or `COMPONENT.STREAM`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Source {
    component: String,
    stream: String,
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        let (component, stream) = text.split_once('.').unwrap_or((&text, DEFAULT_STREAM));
        Self { component: component.to_owned(), stream: stream.to_owned() }
    }
}

/// `FIELD` or `FIELD as NAME`.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub struct Selected {
    pub field: String,
    pub name: String,
}

impl From<String> for Selected {
    fn from(text: String) -> Self {
        let (field, name) = text.rsplit_once(" as ").unwrap_or((&text, &text));
        Self { field: field.trim().to_owned(), name: name.trim().to_owned() }
    }
}

impl JoinSide {
    /// `COMPONENT`, or `COMPONENT.STREAM`. The bolt must subscribe to it too.
    pub fn new(from: impl Into<String>) -> Self {
        Self { from: from.into().into(), by: Vec::new(), time: None, fields: Vec::new() }
    }

    /// The fields that must equal those of the other side, in order.
    pub fn by<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.by = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Goes by the event time in this field, and not by processing time.
    pub fn time(mut self, field: impl Into<String>) -> Self {
        self.time = Some(field.into());
        self
    }

    /// The fields to put in each result. `"ts as paid_at"` renames one.
    pub fn fields<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.fields = fields.into_iter().map(|field| field.into().into()).collect();
        self
    }

    pub(super) fn stream(&self) -> StreamRef<'_> {
        (self.from.component.as_str(), self.from.stream.as_str()).into()
    }

    pub(super) fn sent(&self, input: &Tuple<'_>) -> bool {
        input.source() == self.from.component && input.stream() == self.from.stream
    }

    pub(super) fn select(&self, input: &Tuple<'_>) -> Result<Vec<Value>> {
        self.fields.iter().map(|selected| input.get(&selected.field)).collect()
    }

    /// Saved with the state and compared on restore, so the wording is part of the stored format.
    /// Held tuples do not depend on what their fields are renamed to.
    pub(super) fn describe(&self) -> String {
        let Source { component, stream } = &self.from;
        let fields: Vec<&str> = self.fields.iter().map(|selected| selected.field.as_str()).collect();
        let time = Clock::describe(self.time.as_deref());
        format!("[{}] of {component}.{stream} by [{}] and {time}", fields.join(", "), self.by.join(", "))
    }
}
