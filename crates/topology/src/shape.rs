use serde::{Deserialize, Serialize};
use std::fmt;

/// The form of a state's values, as far as serde shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// It cannot be told without a value.
    Any,
    Unit,
    Bool,
    Integer {
        signed: bool,
        bits: u8,
    },
    Float,
    Text,
    Bytes,
    Option(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Tuple(Vec<Shape>),
    Struct(Vec<Member>),
    Enum(Vec<Member>),
}

/// A struct's field, or an enum's variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub shape: Shape,
    /// Whether a field may be missing.
    pub optional: bool,
}

impl Shape {
    /// Why values that were stored in this shape cannot be read as `new`.
    pub fn mismatch(&self, new: &Self) -> Option<String> {
        let find = |members: &[Member], name: &str| members.iter().position(|it| it.name == name);
        let within = |old: &Member, new: &Member| {
            old.shape.mismatch(&new.shape).map(|why| format!("in `{}`, {why}", old.name))
        };
        match (self, new) {
            (Self::Any, _) | (_, Self::Any) | (Self::Integer { .. }, Self::Float) => None,
            (Self::Integer { signed: was_signed, bits: were }, Self::Integer { signed, bits })
                if *signed >= *was_signed && *bits > *were =>
            {
                None
            }
            (Self::Option(old), Self::Option(new)) | (Self::List(old), Self::List(new)) => old.mismatch(new),
            (old, Self::Option(new)) => old.mismatch(new),
            (Self::Map(old_key, old), Self::Map(new_key, new)) => {
                old_key.mismatch(new_key).or_else(|| old.mismatch(new))
            }
            (Self::Tuple(old), Self::Tuple(new)) if old.len() == new.len() => {
                old.iter().zip(new).find_map(|(old, new)| old.mismatch(new))
            }
            (Self::Struct(old), Self::Struct(new)) => {
                new.iter().find_map(|field| match find(old, &field.name) {
                    Some(at) => within(&old[at], field),
                    None if field.optional => None,
                    None => Some(format!("the field `{}` is new; give it #[serde(default)]", field.name)),
                })
            }
            (Self::Enum(old), Self::Enum(new)) => {
                old.iter().find_map(|variant| match find(new, &variant.name) {
                    Some(at) => within(variant, &new[at]),
                    None => Some(format!("the variant `{}` is gone", variant.name)),
                })
            }
            (old, new) => (old != new).then(|| format!("{old} has become {new}")),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Integer { signed, bits } => return write!(f, "{}{bits}", if *signed { 'i' } else { 'u' }),
            Self::Tuple(items) => return write!(f, "a tuple of {}", items.len()),
            Self::Any => "any value",
            Self::Unit => "no value",
            Self::Bool => "a boolean",
            Self::Float => "a float",
            Self::Text => "a string",
            Self::Bytes => "bytes",
            Self::Option(_) => "an option",
            Self::List(_) => "a list",
            Self::Map(..) => "a map",
            Self::Struct(_) => "a struct",
            Self::Enum(_) => "an enum",
        })
    }
}
