//! A bolt's `from`: a source, a map of sources to groupings, or a list of either.

use crate::report::Mistakes;
use crate::settings;
use crate::tree::{Content, Node, NodeId};
use pampero_topology::{DEFAULT_STREAM, Grouping, unknown};

const GROUPINGS: [&str; 8] =
    ["shuffle", "local-or-shuffle", "none", "all", "global", "direct", "fields", "partial-key"];

pub struct Subscription<'a> {
    pub component: &'a str,
    pub stream: &'a str,
    pub source_id: NodeId,
    pub grouping: Grouping,
    pub grouping_node: &'a Node,
}

pub fn read<'a>(from: &'a Node, mistakes: &Mistakes) -> Vec<Subscription<'a>> {
    let subscribe = |source: &'a str, source_id, grouping, grouping_node| {
        let (component, stream) = source.split_once('.').unwrap_or((source, DEFAULT_STREAM));
        Subscription { component, stream, source_id, grouping, grouping_node }
    };
    match &from.content {
        Content::Scalar(source) => vec![subscribe(source, from.id, Grouping::Shuffle, from)],
        Content::List(items) => items.iter().flat_map(|item| read(item, mistakes)).collect(),
        _ => {
            let grouped = |node| grouping(node, mistakes).unwrap_or(Grouping::Global);
            from.entries()
                .iter()
                .map(|it| subscribe(&it.key, it.key_id, grouped(&it.value), &it.value))
                .collect()
        }
    }
}

fn grouping(node: &Node, mistakes: &Mistakes) -> Option<Grouping> {
    let (name, id, key) = match &node.content {
        Content::Null => return Some(Grouping::Shuffle),
        Content::Broken => return None,
        Content::Scalar(name) => (name.as_str(), node.id, None),
        Content::Map(entries) if entries.len() == 1 => {
            (entries[0].key.as_str(), entries[0].key_id, Some(&entries[0].value))
        }
        Content::Map(_) | Content::List(_) => {
            mistakes.at(node.id, "expected one grouping, such as `shuffle` or {fields: [word]}");
            return None;
        }
    };
    let message = match (name, key) {
        ("shuffle", None) => return Some(Grouping::Shuffle),
        ("local-or-shuffle", None) => return Some(Grouping::LocalOrShuffle),
        ("none", None) => return Some(Grouping::None),
        ("all", None) => return Some(Grouping::All),
        ("global", None) => return Some(Grouping::Global),
        ("direct", None) => return Some(Grouping::Direct),
        ("fields", Some(key)) => return settings::read(key, mistakes).map(Grouping::Fields),
        ("partial-key", Some(key)) => return settings::read(key, mistakes).map(Grouping::PartialKey),
        ("fields" | "partial-key", None) => {
            format!("`{name}` needs the fields to group by: {{{name}: [word]}}")
        }
        ("custom", _) => "the custom grouping needs a component written in Rust".to_owned(),
        _ if GROUPINGS.contains(&name) => {
            format!("the {name} grouping has no settings; write `{name}` alone")
        }
        _ => unknown("grouping", name, GROUPINGS),
    };
    mistakes.at(id, message);
    None
}
