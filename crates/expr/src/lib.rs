//! CEL expressions over tuples.
//!
//! The `cel` crate parses. Its interpreter wants every variable copied into a map, so the tree is
//! compiled here (`compile`) into nodes that read a tuple's values where they lie (`eval`).

mod compile;
mod eval;
mod functions;
mod operators;
mod times;
mod value;

use eval::{Node, Scope};
use pampero_topology::{Row, Value, ValueRef};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;
use value::Val;

/// Boxed, so that a result is no larger than its value.
type Error = Box<str>;
type Result<T> = std::result::Result<T, Error>;

/// A CEL expression.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "expression"))]
pub struct Expression {
    source: Arc<str>,
    root: Arc<Node>,
    fields: Vec<String>,
    /// Where those fields are in the tuples of the last stream, and that stream's fields by their address.
    positions: Vec<usize>,
    bound_to: usize,
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> std::result::Result<Self, String> {
        let (root, fields) = compile::compile(&source)?;
        Ok(Self { source: source.into(), root: Arc::new(root), fields, positions: Vec::new(), bound_to: 0 })
    }
}

impl Expression {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The fields that it reads.
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// The value for a tuple. `fields` has to stay in place for as long as it names a stream's fields, as
    /// those of a running topology do.
    #[inline]
    pub fn evaluate(&mut self, fields: &[String], row: Row<'_>) -> std::result::Result<Value, String> {
        self.bind(fields)?;
        let value = self.root.eval(&Scope::new(row, &self.positions));
        value.map(Val::into_value).map_err(|why| self.failure(&why))
    }

    /// Like [`evaluate`](Self::evaluate), for values that are in no tuple.
    pub fn evaluate_with(
        &mut self,
        fields: &[String],
        values: &[ValueRef<'_>],
    ) -> std::result::Result<Value, String> {
        self.bind(fields)?;
        let value = self.root.eval(&Scope::of_values(values, &self.positions));
        value.map(Val::into_value).map_err(|why| self.failure(&why))
    }

    /// Like [`evaluate`](Self::evaluate), for a condition.
    #[inline(always)]
    pub fn holds(&mut self, fields: &[String], row: Row<'_>) -> std::result::Result<bool, String> {
        self.bind(fields)?;
        self.root.test(&Scope::new(row, &self.positions)).map_err(|why| self.failure(&why))
    }

    #[inline(always)]
    fn bind(&mut self, fields: &[String]) -> std::result::Result<(), String> {
        if self.bound_to == fields.as_ptr().addr() { Ok(()) } else { self.bind_anew(fields) }
    }

    #[cold]
    fn bind_anew(&mut self, fields: &[String]) -> std::result::Result<(), String> {
        let position = |name: &String| {
            let found = fields.iter().position(|field| field == name);
            found.ok_or_else(|| pampero_topology::unknown("field", name, fields))
        };
        self.positions = self.fields.iter().map(position).collect::<std::result::Result<_, _>>()?;
        self.bound_to = fields.as_ptr().addr();
        Ok(())
    }

    #[cold]
    fn failure(&self, why: &str) -> String {
        format!("`{:.200}`: {why}", self.source)
    }
}

/// A CEL expression that is true or false.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "condition"))]
pub struct Condition(pub Expression);

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> std::result::Result<Self, String> {
        let expression = Expression::try_from(source)?;
        match expression.root.may_be_boolean() {
            true => Ok(Self(expression)),
            false => Err(expression.failure("this is never true or false; compare it with something")),
        }
    }
}
