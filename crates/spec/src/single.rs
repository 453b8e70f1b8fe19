//! One built-in, for a topology that is written in Rust.

use crate::builtins::{Add, Builtins};
use crate::report::Mistakes;
use crate::tree::Node;
use pampero_runtime::{BoltSetup, SpoutSetup, TopologyBuilder};
use pampero_topology::{InvalidInput, Kind, Params, Value};
use serde::Serialize;

fn read(kind: Kind, name: &str, builtin: &str, settings: impl Serialize) -> Result<Add, InvalidInput> {
    let refuse = |why: String| InvalidInput::new(format!("the settings of `{name}`: {why}"));
    let value = serde_json::to_string(&settings).and_then(|json| serde_json::from_str::<Value>(&json));
    let (node, mistakes) = (Node::of(value.map_err(|why| refuse(why.to_string()))?), Mistakes::default());
    let read = Builtins::new(&Params::default(), &mistakes).read(kind, builtin, &node);
    read.map(|(add, _)| add)
        .filter(|_| mistakes.is_empty())
        .ok_or_else(|| refuse(mistakes.messages().join("; ")))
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
