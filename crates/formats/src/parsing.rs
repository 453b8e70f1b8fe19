//! What a user says about records.

use crate::Named;
use crate::time::Zone;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::borrow::Cow;
use std::fmt;

/// The step has the settings of a source's `parse` and more. Flattening one struct into the other would
/// lose the place of each mistake.
macro_rules! with_parsing {
    ($($(#[$common_meta:meta])* $common:ident: $common_type:ty,)+ ; $($step:tt)+) => {
        /// How records are read into fields.
        #[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(rename = "parse")]
        pub struct Parsing {
            $($(#[$common_meta])* pub(crate) $common: $common_type,)+
        }

        /// Reads a record from a field, and emits its values as fields. A record that cannot be read is set
        /// aside, and a blank one emits nothing.
        #[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct ParseSettings {
            $($step)+
            $($(#[$common_meta])* $common: $common_type,)+
        }

        impl ParseSettings {
            pub fn parsing(&self) -> Parsing {
                Parsing { $($common: self.$common.clone(),)+ }
            }
        }
    };
}

with_parsing! {
    /// `auto` is JSON, or in a file also a table with a header. `clf` is the Common or Combined Log Format.
    /// With `text` the whole text is one value.
    #[serde(default)]
    format: Syntax,
    /// The values to emit: names, or names and their types. Without it `clf`, `regex` and `columns` give
    /// their own, and otherwise one field, `record`, is a map of them all.
    fields: Option<Fields>,
    /// A regular expression whose named groups are the values.
    pattern: Option<String>,
    /// The names of a table's columns, if it has no header.
    columns: Option<Vec<String>>,
    /// The number of the line that has a file's header. It is found by itself as a rule.
    header: Option<u32>,
    /// What separates a table's values: one character, or `tab`. In a file it is found by itself.
    delimiter: Option<Delimiter>,
    /// The decimal mark in a number such as 1,234 or 1.234.
    decimal: Option<Decimal>,
    /// The order in a date such as 01/02/2026.
    dates: Option<DateOrder>,
    /// The zone of times that name none, such as `Europe/Paris` or `+01:00`. The default is UTC.
    zone: Option<Zone>,
    /// Texts that stand for no value, in any letter case. They become null, as an empty cell does.
    #[serde(default)]
    missing: Vec<String>,
    ;
    /// The field that has the record.
    pub field: String,
    /// Whether the input's other fields are passed on too.
    #[serde(default)]
    pub keep_all: bool,
}

impl ParseSettings {
    pub fn json(field: String, members: Vec<String>) -> Self {
        Self { field, format: Syntax::Json, fields: Some(Fields::named(members)), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    #[default]
    Auto,
    Json,
    Csv,
    Tsv,
    Regex,
    Clf,
    Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Delimiter(pub u8);

impl TryFrom<String> for Delimiter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err(format!("expected one ASCII character such as \";\", or `tab`; found `{text}`")),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    #[default]
    Auto,
    String,
    Int,
    Float,
    Bool,
    Time,
}

/// A field's type, and where it comes from.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "field")]
pub struct Field {
    /// A `time` becomes milliseconds since 1970.
    #[serde(default, rename = "type")]
    pub kind: Type,
    /// The column, group or member, if it has another name. `a.b` is a member's member. Several are
    /// joined with spaces, as a date and a time need.
    #[serde(default)]
    pub from: Vec<String>,
    /// For a time that is not in a usual spelling: `seconds`, `millis`, `micros` or `nanos` since 1970,
    /// `excel`, or a strftime pattern.
    pub format: Option<String>,
}

/// Written as a list of names, or as a map of names to a type or a [`Field`].
#[derive(Debug, Clone)]
pub struct Fields(pub Vec<(String, Field)>);

impl Fields {
    pub fn named(names: impl IntoIterator<Item = String>) -> Self {
        Self(names.into_iter().map(|name| (name, Field::default())).collect())
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = Some(deserializer.deserialize_any(ListOrMap)?).filter(|fields| !fields.0.is_empty());
        fields.ok_or_else(|| de::Error::custom("name at least one field to emit"))
    }
}

struct ListOrMap;

impl<'de> Visitor<'de> for ListOrMap {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("names, or a map of names to types")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Fields, E> {
        Ok(Fields::named([name.to_owned()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Fields, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(names)).map(Fields::named)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Fields, A::Error> {
        let Named(fields) = Named::<TypeOrField>::deserialize(MapAccessDeserializer::new(entries))?;
        Ok(Fields(fields.into_iter().map(|(name, TypeOrField(field))| (name, field)).collect()))
    }
}

#[derive(Default)]
struct TypeOrField(Field);

impl<'de> Deserialize<'de> for TypeOrField {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for TypeOrField {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a type, or settings as in {type: …, from: …}")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self, E> {
        Type::deserialize(name.into_deserializer()).map(|kind| Self(Field { kind, ..self.0 }))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self, A::Error> {
        Field::deserialize(MapAccessDeserializer::new(entries)).map(Self)
    }
}

impl JsonSchema for Fields {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let each = [generator.subschema_for::<Type>(), generator.subschema_for::<Field>()];
        schemars::json_schema!({"anyOf": [
            generator.subschema_for::<Vec<String>>(),
            {"type": "object", "additionalProperties": {"anyOf": each}},
        ]})
    }
}
