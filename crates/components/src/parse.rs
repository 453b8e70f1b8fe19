use anyhow::{Context as _, bail};
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use pampero_topology::Value;
use serde::Deserialize;
use serde_json::Value as Json;

/// The settings of `parse`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ParseSettings {
    /// The string field to parse.
    field: String,
    #[serde(default)]
    format: Syntax,
    /// The members to emit, each as a field of the same name.
    #[serde(deserialize_with = "at_least_one")]
    into: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Syntax {
    #[default]
    Json,
}

fn at_least_one<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Vec::deserialize(deserializer)? {
        fields if fields.is_empty() => Err(serde::de::Error::custom("name at least one field to emit")),
        fields => Ok(fields),
    }
}

/// The `parse` bolt: reads a record from a string field, and emits some of its members as fields.
pub struct Parse(ParseSettings);

impl Parse {
    /// Reads a JSON object. A member that it lacks is null, and a blank string emits nothing.
    pub fn json<S: Into<String>>(field: impl Into<String>, into: impl IntoIterator<Item = S>) -> Self {
        let into = into.into_iter().map(Into::into).collect();
        Self(ParseSettings { field: field.into(), format: Syntax::Json, into })
    }
}

impl From<ParseSettings> for Parse {
    fn from(settings: ParseSettings) -> Self {
        Self(settings)
    }
}

impl BasicBolt for Parse {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads([&self.0.field]).fields(&self.0.into).never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let ParseSettings { field, format: Syntax::Json, into } = &self.0;
        let text: &str = input.get(field)?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let json = serde_json::from_str(text).with_context(|| format!("the field `{field}` is not JSON"))?;
        let Json::Object(mut members) = json else { bail!("the field `{field}` is JSON, but not an object") };
        out.emit(into.iter().map(|name| members.remove(name).map_or(Value::Null, value)).collect::<Vec<_>>())
    }
}

fn value(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => {
            let integer = number.as_i64().map(Value::Int).or(number.as_u64().map(Value::UInt));
            integer.unwrap_or_else(|| number.as_f64().into())
        }
        Json::String(text) => Value::Str(text),
        Json::Array(items) => Value::List(items.into_iter().map(value).collect()),
        Json::Object(members) => {
            Value::Map(members.into_iter().map(|(name, json)| (name, value(json))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_runtime::testing::{BoltTest, Outcome};
    use pampero_topology::values;

    #[test]
    fn the_listed_members_become_typed_fields() {
        let mut parse = BoltTest::open(Parse::json("line", ["b", "a", "c"]), ["line"]).unwrap();
        parse.send([r#"{"a": -1, "b": "x", "other": 2}"#]);
        parse.send([" "]);
        parse.send([r#"{"a": 18446744073709551615, "b": 2.0, "c": [true, {"k": null}]}"#]);
        let nested = values![true, Value::Map(vec![("k".to_owned(), Value::Null)])];
        assert_eq!(parse.values(), [values!["x", -1, Value::Null], values![2.0, u64::MAX, nested]]);
    }

    #[test]
    fn what_is_not_an_object_fails_its_tuple() {
        let deep = format!(r#"{{"a": {}"#, "[".repeat(100_000));
        let cases = [
            ("{\"a\": 1", "the field `line` is not JSON: EOF while parsing an object at line 1 column 7"),
            ("[1]", "the field `line` is JSON, but not an object"),
            (&deep, "the field `line` is not JSON: recursion limit exceeded"),
        ];
        for (text, error) in cases {
            let mut parse = BoltTest::open(Parse::json("line", ["a"]), ["line"]).unwrap();
            let input = parse.send([text]);
            assert_eq!(parse.outcome(input), Outcome::Failed);
            assert!(parse.errors()[0].starts_with(error), "{:?}", parse.errors());
        }
    }
}
