//! YAML as a tree whose nodes can be traced back to a line and column.
//!
//! The parser gives positions only with errors. So nodes are numbered as they are read, and
//! [`locate`] reads the text again and raises an error at the wanted number.

use crate::report::{Mistakes, Position};
use pampero_topology::{Value, limits};
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

/// The parser's time grows with the square of the depth of brackets.
const MOST_OPEN_BRACKETS: usize = 256;

pub type NodeId = usize;

#[derive(Debug, Clone)]
pub struct Node {
    pub id: NodeId,
    pub content: Content,
    /// Whether a scalar is text to YAML, and not a number or a boolean.
    pub is_text: bool,
    /// Whether it is text with no quotes around it.
    pub is_bare: bool,
}

#[derive(Debug, Clone)]
pub enum Content {
    Null,
    /// Text, a number or a boolean. What it means depends on the setting it is given to.
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
    /// A value whose mistake has been reported.
    Broken,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub key_id: NodeId,
    pub value: Node,
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(text) => Some(text),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The first scalar with this text, here or below, or failing that with it as a word.
    pub fn find(&self, text: &str) -> Option<NodeId> {
        let has_word =
            |own: &str| own.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == text);
        self.find_by(&|own| own == text)
            .or_else(|| self.find_by(&has_word))
            .or_else(|| self.find_by(&|own| own.contains(text)))
    }

    fn find_by(&self, is_it: &dyn Fn(&str) -> bool) -> Option<NodeId> {
        match &self.content {
            Content::Scalar(own) => is_it(own).then_some(self.id),
            Content::List(items) => items.iter().find_map(|item| item.find_by(is_it)),
            _ => self.entries().iter().find_map(|entry| entry.value.find_by(is_it)),
        }
    }

    /// A tree that has no text behind it.
    pub fn of(value: Value) -> Self {
        let (is_text, entry) =
            (matches!(value, Value::Str(_)), |(key, value)| Entry { key, key_id: 0, value: Self::of(value) });
        let content = match value {
            Value::Null => Content::Null,
            Value::Str(text) => Content::Scalar(text),
            Value::List(items) => Content::List(items.into_iter().map(Self::of).collect()),
            Value::Map(entries) => Content::Map(entries.into_iter().map(entry).collect()),
            other => Content::Scalar(serde_json::to_string(&other).unwrap_or_default()),
        };
        Self { id: 0, content, is_text, is_bare: false }
    }

    /// With the kinds that YAML gives its scalars.
    pub fn value(&self) -> Value {
        match &self.content {
            Content::Null | Content::Broken => Value::Null,
            Content::Scalar(text) if self.is_text => text.as_str().into(),
            Content::Scalar(text) => serde_json::from_str(text).unwrap_or_else(|_| {
                // A parameter may have put any text here.
                text.parse::<f64>().map_or_else(|_| text.as_str().into(), Value::from)
            }),
            Content::List(items) => Value::List(items.iter().map(Self::value).collect()),
            Content::Map(entries) => {
                Value::Map(entries.iter().map(|it| (it.key.clone(), it.value.value())).collect())
            }
        }
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::to_value(self.value()).unwrap_or_default()
    }

    /// For messages: "a list", "`many`".
    pub fn describe(&self) -> String {
        match &self.content {
            Content::Null | Content::Broken => "nothing".to_owned(),
            Content::Scalar(text) => format!("`{text:.60}`"),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a map".to_owned(),
        }
    }
}

pub fn parse(text: &str, mistakes: &Mistakes) -> Option<Node> {
    let mut depth = 0usize;
    let too_deep = text.bytes().any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MOST_OPEN_BRACKETS
    });
    if too_deep {
        mistakes.anywhere(format!("values nest deeper than the limit of {}", limits::NESTING));
        return None;
    }
    let report = |error: serde_yaml::Error| mistakes.at_position(position(&error), explain(&error, text));
    read(text, None, mistakes).map_err(report).ok()
}

pub fn locate(text: &str, node: NodeId) -> Option<Position> {
    position(&read(text, Some(node), &Mistakes::default()).err()?)
}

fn position(error: &serde_yaml::Error) -> Option<Position> {
    error.location().map(|at| Position { line: at.line(), column: at.column() })
}

/// The parser's message without its own positions, and the likely cause.
fn explain(error: &serde_yaml::Error, text: &str) -> String {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let line = position(error).and_then(|at| text.lines().nth(at.line - 1)).unwrap_or_default();
    let advice = match message.rsplit_once(", while parsing a flow ") {
        _ if line.trim_start_matches(' ').starts_with('\t') => "; indent with spaces, not tabs".to_owned(),
        _ if line.contains(" ${") => "; put quotes around a parameter: \"${name}\"".to_owned(),
        Some((_, opened)) => format!("; check the brackets of the {opened}"),
        None if cause.contains("more than one document") => {
            return "a file holds one topology; remove the second `---`".to_owned();
        }
        None if cause.contains("not allowed") || cause.contains("expected") => {
            "; check the indentation, colons and quotes here".to_owned()
        }
        None => String::new(),
    };
    format!("{cause}{advice}")
}

fn read(text: &str, stop_at: Option<NodeId>, mistakes: &Mistakes) -> Result<Node, serde_yaml::Error> {
    let state = State { text, next_id: Cell::new(0), expanded_bytes: Cell::new(0), stop_at, mistakes };
    Reader { state: &state, depth: 0 }.deserialize(serde_yaml::Deserializer::from_str(text))
}

struct State<'a> {
    text: &'a str,
    next_id: Cell<NodeId>,
    expanded_bytes: Cell<usize>,
    stop_at: Option<NodeId>,
    mistakes: &'a Mistakes,
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    state: &'a State<'a>,
    depth: usize,
}

impl Reader<'_> {
    fn number<E: de::Error>(self, bytes: usize) -> Result<NodeId, E> {
        let State { next_id, expanded_bytes, stop_at, .. } = self.state;
        let id = next_id.replace(next_id.get() + 1);
        expanded_bytes.set(expanded_bytes.get() + bytes + 1);
        if *stop_at == Some(id) {
            Err(E::custom("found"))
        } else if expanded_bytes.get() > limits::TOPOLOGY_FILE_BYTES {
            Err(E::custom(format!(
                "aliases expand the file beyond the limit of {} MiB",
                limits::TOPOLOGY_FILE_BYTES >> 20
            )))
        } else if self.depth > limits::NESTING {
            Err(E::custom(format!("values nest deeper than the limit of {}", limits::NESTING)))
        } else {
            Ok(id)
        }
    }

    fn scalar<E: de::Error>(self, value: impl ToString) -> Result<Node, E> {
        let text = value.to_string();
        Ok(Node {
            id: self.number(text.len())?,
            content: Content::Scalar(text),
            is_text: false,
            is_bare: false,
        })
    }

    fn inner(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Node, E> {
            self.scalar(value)
        }
    )+};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        self.scalar(value).map(|node| Node { is_text: true, ..node })
    }

    /// Only where the parser borrows its value from tells of quotes.
    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<Node, E> {
        let text = self.state.text;
        let before = text.get(..value.as_ptr().addr().wrapping_sub(text.as_ptr().addr()));
        let is_bare = before.is_some_and(|before| !before.ends_with(['"', '\'']));
        self.visit_str(value).map(|node| Node { is_bare, ..node })
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        self.scalar(format!("{value:?}"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node { id: self.number(0)?, content: Content::Null, is_text: false, is_bare: false })
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(de::Error::custom("tags are not supported; put quotes around text that begins with `!`"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        let (id, mut items) = (self.number(0)?, Vec::new());
        while let Some(item) = seq.next_element_seed(self.inner())? {
            items.push(item);
        }
        Ok(Node { id, content: Content::List(items), is_text: false, is_bare: false })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (id, mut entries, mut merged, mut seen) =
            (self.number(0)?, Vec::new(), Vec::new(), HashSet::new());
        while let Some((key, value)) = map.next_entry_seed(self.inner(), self.inner())? {
            let Content::Scalar(name) = &key.content else {
                self.state.mistakes.at(key.id, format!("a key has to be a name, not {}", key.describe()));
                continue;
            };
            match &value.content {
                Content::Map(defaults) if name == "<<" => merged.extend_from_slice(defaults),
                Content::List(maps) if name == "<<" => {
                    merged.extend(maps.iter().flat_map(Node::entries).cloned())
                }
                _ if seen.insert(name.clone()) => {
                    entries.push(Entry { key: name.clone(), key_id: key.id, value })
                }
                _ => self.state.mistakes.at(key.id, format!("duplicate name `{name}`; rename or remove one")),
            }
        }
        entries.extend(merged.into_iter().filter(|entry: &Entry| seen.insert(entry.key.clone())));
        Ok(Node { id, content: Content::Map(entries), is_text: false, is_bare: false })
    }
}
