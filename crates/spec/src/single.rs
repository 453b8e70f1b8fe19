//! One built-in, for a topology that is written in Rust or a source that is catalogued.

use crate::builtins::{Add, Builtins};
use crate::report::Mistakes;
use crate::tree::Node;
use pampero_runtime::{BoltSetup, SpoutSetup, TopologyBuilder};
use pampero_topology::{InvalidInput, Kind, Params, Value};
use serde::Serialize;

fn read(kind: Kind, name: &str, builtin: &str, settings: impl Serialize) -> Result<Add, InvalidInput> {
    let value = serde_json::to_string(&settings).and_then(|json| serde_json::from_str::<Value>(&json));
    let node = Node::of(value.map_err(|why| refusal(name, why))?);
    read_node(kind, name, builtin, Some(node), &Mistakes::default())
}

fn refusal(name: &str, why: impl std::fmt::Display) -> InvalidInput {
    InvalidInput::new(format!("the settings of `{name}`: {why}"))
}

fn read_node(
    kind: Kind,
    name: &str,
    builtin: &str,
    node: Option<Node>,
    mistakes: &Mistakes,
) -> Result<Add, InvalidInput> {
    let read = node.and_then(|node| Builtins::new(&Params::default(), mistakes).read(kind, builtin, &node));
    read.map(|(add, _)| add)
        .filter(|_| mistakes.is_empty())
        .ok_or_else(|| refusal(name, mistakes.messages().join("; ")))
}

/// Adds a spout called `name`, with the settings that `builtin` has in YAML.
pub fn spout<'a>(
    topology: &'a mut TopologyBuilder,
    name: &str,
    builtin: &str,
    settings: impl Serialize,
) -> Result<SpoutSetup<'a>, InvalidInput> {
    match read(Kind::Spout, name, builtin, settings)? {
        Add::Spout(add) => Ok(add(topology, name)),
        Add::Bolt(_) => Err(InvalidInput::new(format!("`{builtin}` is not a spout"))),
    }
}

/// Adds a bolt called `name`, with the settings that `builtin` has in YAML.
pub fn bolt<'a>(
    topology: &'a mut TopologyBuilder,
    name: &str,
    builtin: &str,
    settings: impl Serialize,
) -> Result<BoltSetup<'a>, InvalidInput> {
    match read(Kind::Bolt, name, builtin, settings)? {
        Add::Bolt(add) => Ok(add(topology, name)),
        Add::Spout(_) => Err(InvalidInput::new(format!("`{builtin}` is not a bolt"))),
    }
}

/// Adds a spout whose settings are text in YAML.
pub fn source(
    topology: &mut TopologyBuilder,
    name: &str,
    builtin: &str,
    settings: &str,
) -> Result<(), InvalidInput> {
    let mistakes = Mistakes::default();
    if let Add::Spout(add) =
        read_node(Kind::Spout, name, builtin, crate::tree::parse(settings, &mistakes), &mistakes)?
    {
        add(topology, name);
    }
    Ok(())
}

/// It is an error if a source with these settings could not be started anywhere.
pub fn check_source(builtin: &str, settings: &str) -> Result<(), InvalidInput> {
    let mut topology = TopologyBuilder::new("source");
    source(&mut topology, builtin, builtin, settings)?;
    let mistakes = Mistakes::default();
    let path = crate::tree::parse(settings, &mistakes)
        .and_then(|node| crate::settings::read::<String>(node.get("path")?, &mistakes));
    if let Some(path) = path.filter(|path| builtin == "file" && !path.starts_with('/')) {
        return Err(InvalidInput::new(format!("the path `{path}` has to be given in full")));
    }
    topology.build().map(drop).map_err(InvalidInput::new)
}
