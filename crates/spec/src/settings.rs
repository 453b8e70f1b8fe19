//! Reads a node into any type that serde can build, and places each mistake at its node.

use crate::report::Mistakes;
use crate::tree::{Content, Entry, Node, NodeId};
use pampero_topology::{closest, unknown};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use std::fmt;

/// `None` after reporting why not.
pub fn read<T: DeserializeOwned>(node: &Node, mistakes: &Mistakes) -> Option<T> {
    let report = |error: Error| {
        if let Some(message) = error.message {
            mistakes.at(error.node.unwrap_or(node.id), message);
        }
    };
    T::deserialize(Value { node, mistakes }).map_err(report).ok()
}

/// Reports each key of a map that is not `known`, and returns those that were probably meant.
pub fn refuse_unknown_keys<'a>(node: &Node, known: &[&'a str], mistakes: &Mistakes) -> Vec<&'a str> {
    let strangers = node.entries().iter().filter(|entry| !known.contains(&entry.key.as_str()));
    let report = |entry: &Entry| {
        mistakes.at(entry.key_id, unknown("key", &entry.key, known));
        closest(&entry.key, known)
    };
    strangers.filter_map(report).collect()
}

#[derive(Debug)]
struct Error {
    node: Option<NodeId>,
    /// `None` if it follows from a mistake that has been reported.
    message: Option<String>,
    missing_key: Option<&'static str>,
}

impl Error {
    fn placed(mut self, node: &Node) -> Self {
        self.node.get_or_insert(node.id);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.as_deref().unwrap_or_default())
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { node: None, message: Some(message.to_string()), missing_key: None }
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(unknown("value", variant, expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self { missing_key: Some(field), ..Self::custom(format!("the key `{field}` is missing; add it")) }
    }
}

#[derive(Clone, Copy)]
struct Value<'a> {
    node: &'a Node,
    mistakes: &'a Mistakes,
}

impl<'a> Value<'a> {
    fn mismatch(self, expected: &str) -> Error {
        let message = format!("expected {expected}, found {}", self.node.describe());
        let message = (!matches!(self.node.content, Content::Broken)).then_some(message);
        Error { node: Some(self.node.id), message, missing_key: None }
    }

    fn text(self, expected: &str) -> Result<&'a str, Error> {
        match &self.node.content {
            Content::Scalar(text) => Ok(text),
            _ => Err(self.mismatch(expected)),
        }
    }

    fn children<I: Iterator<Item = (&'a str, &'a Node)>>(self, items: I) -> Children<'a, I> {
        Children { items, value: self }
    }
}

macro_rules! parse_scalars {
    ($($method:ident => $visit:ident, $expected:literal;)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.text($expected)?.trim().parse().map_err(|_| self.mismatch($expected))?)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Value<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.content {
            Content::Null => visitor.visit_unit(),
            Content::List(_) => self.deserialize_seq(visitor),
            Content::Map(_) => self.deserialize_map(visitor),
            Content::Scalar(_) | Content::Broken => self.deserialize_str(visitor),
        }
    }

    parse_scalars! {
        deserialize_bool => visit_bool, "`true` or `false`";
        deserialize_u16 => visit_u16, "a whole number from 0 to 65535";
        deserialize_u32 => visit_u32, "a whole number from 0 to 4294967295";
        deserialize_u64 => visit_u64, "a whole number that is not negative";
        deserialize_i32 => visit_i32, "a whole number from -2147483648 to 2147483647";
        deserialize_i64 => visit_i64, "a whole number";
        deserialize_f64 => visit_f64, "a number";
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text("text")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    /// An empty parameter leaves a setting out.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_unset =
            matches!(&self.node.content, Content::Scalar(text) if text.is_empty() && !self.node.is_text);
        if is_unset || matches!(self.node.content, Content::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    /// One value does for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match &self.node.content {
            Content::List(items) => items.as_slice(),
            Content::Scalar(_) => std::slice::from_ref(self.node),
            _ => return Err(self.mismatch("a list")),
        };
        visitor.visit_seq(self.children(items.iter().map(|item| ("", item))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !matches!(self.node.content, Content::Map(_) | Content::Null) {
            return Err(self.mismatch(&(&visitor as &dyn de::Expected).to_string()));
        }
        visitor.visit_map(self.children(self.node.entries().iter().map(|it| (it.key.as_str(), &it.value))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !matches!(self.node.content, Content::Map(_) | Content::Null) {
            let example = fields.first().map_or(String::new(), |field| format!("{field}: …"));
            return Err(self.mismatch(&format!("settings, as in {{{example}}}")));
        }
        let meant = refuse_unknown_keys(self.node, fields, self.mistakes);
        let known = self.node.entries().iter().filter(|entry| fields.contains(&entry.key.as_str()));
        visitor.visit_map(self.children(known.map(|entry| (entry.key.as_str(), &entry.value)))).map_err(
            |error| {
                let misspelt = error.missing_key.is_some_and(|key| meant.contains(&key));
                Error { message: error.message.filter(|_| !misspelt), missing_key: None, ..error }
            },
        )
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let [entry] = self.node.entries() {
            return visitor.visit_enum(Variant {
                name: &entry.key,
                settings: Some(&entry.value),
                whole: self,
            });
        }
        let name = self.text(&pampero_topology::choices(variants))?;
        visitor.visit_enum(Variant { name, settings: None, whole: self })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 f32 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier ignored_any
    }
}

/// One of an enum's variants: `name`, or `{name: settings}`.
struct Variant<'a> {
    name: &'a str,
    settings: Option<&'a Node>,
    whole: Value<'a>,
}

impl<'a> Variant<'a> {
    fn read<T>(self, read: impl FnOnce(Value<'a>) -> Result<T, Error>) -> Result<T, Error> {
        let Some(node) = self.settings else {
            return Err(de::Error::custom(format!("`{0}` needs more, as in {{{0}: …}}", self.name)));
        };
        read(Value { node, ..self.whole }).map_err(|error| error.placed(node))
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        match self.settings {
            None => Ok(()),
            Some(_) => Err(de::Error::custom(format!("`{0}` has no settings; write `{0}` alone", self.name))),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        self.read(|value| seed.deserialize(value))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.read(|value| de::Deserializer::deserialize_seq(value, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.read(|value| de::Deserializer::deserialize_struct(value, "", fields, visitor))
    }
}

/// The items of a list, or the entries of a map.
struct Children<'a, I> {
    items: I,
    value: Value<'a>,
}

impl<'de, 'a, I: Iterator<Item = (&'a str, &'a Node)>> de::MapAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, node)) = self.items.next() else { return Ok(None) };
        self.value.node = node;
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.value).map_err(|error| error.placed(self.value.node))
    }
}

impl<'de, 'a, I: Iterator<Item = (&'a str, &'a Node)>> de::SeqAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some((_, node)) = self.items.next() else { return Ok(None) };
        seed.deserialize(Value { node, ..self.value }).map(Some).map_err(|error| error.placed(node))
    }
}
