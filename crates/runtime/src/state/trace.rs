//! Learns a type's shape by having it deserialise itself from made-up values.
//!
//! Each run tries another variant of every enum, or leaves one field out to see whether it has a
//! default, which `serde-reflection` cannot tell. What a type refuses to make up stays [`Shape::Any`].

use pampero_topology::{Member, Shape};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use std::any::type_name;

const MOST_RUNS: usize = 400;
const MOST_DEPTH: usize = 24;

pub fn shape_of<T: DeserializeOwned>() -> Shape {
    let mut root = Node::default();
    for _ in 0..MOST_RUNS {
        T::deserialize(Tracer { node: &mut root, path: &mut Vec::new(), is_repeat: false }).ok();
        if root.is_known() {
            break;
        }
    }
    root.shape()
}

#[derive(Default)]
struct Node {
    /// With its insides left empty.
    kind: Option<Shape>,
    name: &'static str,
    children: Vec<Node>,
    visits: usize,
    /// For a field: whether it may be missing, once that has been tried.
    optional: Option<bool>,
    /// Serde lists a field's other names as if they were fields.
    is_alias: bool,
}

impl Node {
    fn is_known(&self) -> bool {
        let is_struct = matches!(self.kind, Some(Shape::Struct(_)));
        let is_settled = |it: &Node| it.is_alias || (it.is_known() && (!is_struct || it.optional.is_some()));
        self.kind.is_some() && self.children.iter().all(is_settled)
    }

    fn shape(&self) -> Shape {
        let child = |at: usize| Box::new(self.children[at].shape());
        let has_aliases = self.children.iter().any(|it| it.is_alias);
        let member = |it: &Node| Member {
            name: it.name.to_owned(),
            shape: it.shape(),
            optional: has_aliases || it.optional == Some(true),
        };
        match self.kind.clone().unwrap_or(Shape::Any) {
            Shape::Option(_) => Shape::Option(child(0)),
            Shape::List(_) => Shape::List(child(0)),
            Shape::Map(..) => Shape::Map(child(0), child(1)),
            Shape::Tuple(_) => Shape::Tuple(self.children.iter().map(Node::shape).collect()),
            Shape::Struct(_) => Shape::Struct(self.children.iter().map(member).collect()),
            Shape::Enum(_) => Shape::Enum(self.children.iter().map(member).collect()),
            plain => plain,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the type refuses a made-up value")]
struct Refused {
    is_duplicate: bool,
}

impl de::Error for Refused {
    fn custom<T>(_: T) -> Self {
        Self { is_duplicate: false }
    }

    fn duplicate_field(_: &'static str) -> Self {
        Self { is_duplicate: true }
    }
}

struct Tracer<'a> {
    node: &'a mut Node,
    /// The types that this one is inside.
    path: &'a mut Vec<&'static str>,
    /// Inside a type that contains itself, the smallest value is made up and nothing is learnt.
    is_repeat: bool,
}

impl Tracer<'_> {
    fn enter<V, T>(
        self,
        kind: Shape,
        names: &[&'static str],
        visit: impl FnOnce(&mut Items<'_>) -> Result<T, Refused>,
    ) -> Result<T, Refused> {
        let is_repeat = self.is_repeat || self.path.contains(&type_name::<V>());
        if self.path.len() > MOST_DEPTH {
            return Err(Refused { is_duplicate: false });
        }
        let mut scratch = Node::default();
        self.node.kind.get_or_insert(if is_repeat { Shape::Any } else { kind });
        let node = if is_repeat { &mut scratch } else { self.node };
        if node.children.is_empty() {
            node.children.extend(names.iter().map(|&name| Node { name, ..Node::default() }));
        }
        self.path.push(type_name::<V>());
        let result = visit(&mut Items {
            nodes: &mut node.children,
            next: 0,
            omitted: None,
            path: self.path,
            is_repeat,
        });
        self.path.pop();
        result
    }
}

macro_rules! plain {
    ($($method:ident => $shape:expr, $visit:ident($($value:expr)?);)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
            self.node.kind = Some($shape);
            visitor.$visit($($value)?)
        }
    )+};
}

fn any() -> Box<Shape> {
    Box::new(Shape::Any)
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Refused;

    plain! {
        deserialize_any => Shape::Any, visit_unit();
        deserialize_ignored_any => Shape::Any, visit_unit();
        deserialize_unit => Shape::Unit, visit_unit();
        deserialize_bool => Shape::Bool, visit_bool(true);
        deserialize_i8 => Shape::Integer { signed: true, bits: 8 }, visit_u8(1);
        deserialize_i16 => Shape::Integer { signed: true, bits: 16 }, visit_u8(1);
        deserialize_i32 => Shape::Integer { signed: true, bits: 32 }, visit_u8(1);
        deserialize_i64 => Shape::Integer { signed: true, bits: 64 }, visit_u8(1);
        deserialize_u8 => Shape::Integer { signed: false, bits: 8 }, visit_u8(1);
        deserialize_u16 => Shape::Integer { signed: false, bits: 16 }, visit_u8(1);
        deserialize_u32 => Shape::Integer { signed: false, bits: 32 }, visit_u8(1);
        deserialize_u64 => Shape::Integer { signed: false, bits: 64 }, visit_u8(1);
        // MessagePack has no wider integers, so these are stored as bytes.
        deserialize_i128 => Shape::Bytes, visit_i128(1);
        deserialize_u128 => Shape::Bytes, visit_u128(1);
        deserialize_f32 => Shape::Float, visit_f32(1.0);
        deserialize_f64 => Shape::Float, visit_f64(1.0);
        deserialize_char => Shape::Text, visit_char('1');
        deserialize_str => Shape::Text, visit_str("1");
        deserialize_string => Shape::Text, visit_str("1");
        deserialize_identifier => Shape::Any, visit_str("1");
        deserialize_bytes => Shape::Bytes, visit_bytes(&[]);
        deserialize_byte_buf => Shape::Bytes, visit_bytes(&[]);
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
        self.enter::<V, _>(Shape::Option(any()), &[""], |items| match items.is_repeat {
            true => visitor.visit_none(),
            false => visitor.visit_some(items.tracer(0)),
        })
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Refused> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Refused> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
        self.enter::<V, _>(Shape::List(any()), &[""], |items| visitor.visit_seq(items.none_if_repeat()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
        self.enter::<V, _>(Shape::Map(any(), any()), &["", ""], |items| {
            visitor.visit_map(items.none_if_repeat())
        })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Refused> {
        self.enter::<V, _>(Shape::Tuple(Vec::new()), &vec![""; len], |items| visitor.visit_seq(items))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Refused> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refused> {
        self.enter::<V, _>(Shape::Struct(Vec::new()), fields, |items| {
            let are_known = items.nodes.iter().all(|it| it.is_alias || it.is_known());
            items.omitted =
                items.nodes.iter().position(|it| are_known && !it.is_alias && it.optional.is_none());
            let result = visitor.visit_map(&mut *items);
            match (&result, items.omitted) {
                (Err(Refused { is_duplicate: true }), _) => items.nodes[items.next].is_alias = true,
                (_, Some(omitted)) => items.nodes[omitted].optional = Some(result.is_ok()),
                _ => {}
            }
            result.map_err(|_| Refused { is_duplicate: false })
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refused> {
        self.enter::<V, _>(Shape::Enum(Vec::new()), variants, |items| {
            let least_known = |at: &usize| (items.nodes[*at].is_known(), items.nodes[*at].visits);
            items.next =
                (0..items.nodes.len()).min_by_key(least_known).ok_or(Refused { is_duplicate: false })?;
            visitor.visit_enum(items)
        })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The insides of a list, map, tuple, struct or enum.
struct Items<'a> {
    nodes: &'a mut [Node],
    next: usize,
    omitted: Option<usize>,
    path: &'a mut Vec<&'static str>,
    is_repeat: bool,
}

impl Items<'_> {
    fn tracer(&mut self, at: usize) -> Tracer<'_> {
        self.next = at + 1;
        self.nodes[at].visits += 1;
        Tracer { node: &mut self.nodes[at], path: self.path, is_repeat: self.is_repeat }
    }

    fn none_if_repeat(&mut self) -> &mut Self {
        self.next = if self.is_repeat { self.nodes.len() } else { 0 };
        self
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Refused;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Refused> {
        (self.next < self.nodes.len()).then(|| seed.deserialize(self.tracer(self.next))).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Items<'_> {
    type Error = Refused;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Refused> {
        let is_given = |at: &usize| Some(*at) != self.omitted && !self.nodes[*at].is_alias;
        let Some(at) = (self.next..self.nodes.len()).find(is_given) else { return Ok(None) };
        self.next = at;
        match self.nodes[at].name {
            "" => seed.deserialize(self.tracer(at)).map(Some),
            field => seed.deserialize(StrDeserializer::new(field)).map(Some),
        }
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Refused> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or(Refused { is_duplicate: false })
    }
}

impl<'de, 'a> de::EnumAccess<'de> for &'a mut Items<'_> {
    type Error = Refused;
    type Variant = Tracer<'a>;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Tracer<'a>), Refused> {
        Ok((seed.deserialize(StrDeserializer::new(self.nodes[self.next].name))?, self.tracer(self.next)))
    }
}

impl<'de> de::VariantAccess<'de> for Tracer<'_> {
    type Error = Refused;

    fn unit_variant(self) -> Result<(), Refused> {
        self.node.kind = Some(Shape::Unit);
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Refused> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Refused> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refused> {
        self.deserialize_struct("", fields, visitor)
    }
}
