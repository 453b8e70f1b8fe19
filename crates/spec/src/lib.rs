//! Topologies written in YAML.
//!
//! The text becomes a tree of numbered nodes (`tree`), parameters fill its values (`params`), and
//! the tree is read into a topology builder (`document`). Each stage carries on after a mistake,
//! so that all of them are reported at once, with line and column (`report`).

mod builtins;
mod cases;
mod document;
mod inputs;
mod keys;
mod params;
#[cfg(feature = "reference")]
pub mod reference;
mod report;
#[cfg(feature = "reference")]
mod schema;
mod settings;
pub mod single;
pub mod storm;
mod text;
mod times;
mod tree;

pub use cases::test;
pub use document::Loaded;
#[cfg(feature = "reference")]
pub use schema::json_schema;
pub use text::read_text;

use anyhow::{Result, bail};
use pampero_runtime::Topology;
use pampero_topology::{Definition, InvalidInput, Overrides, Params, Program};
use report::Mistakes;

/// Reads and checks a topology. `origin` names the text in messages.
pub fn load(
    text: &str,
    origin: &str,
    params: &Params,
    overrides: &Overrides,
) -> Result<Loaded, InvalidInput> {
    let mistakes = Mistakes::default();
    let loaded = tree::parse(text, &mistakes).and_then(|mut root| {
        params::fill(&mut root, params, &mistakes);
        document::read(&root, params, overrides, &mistakes)
    });
    loaded.filter(|_| mistakes.is_empty()).ok_or_else(|| InvalidInput::new(mistakes.render(text, origin)))
}

/// In a worker: the topology that was submitted.
pub fn rebuild(Definition { program, graph, params, .. }: &Definition) -> Result<Topology> {
    let Program::Yaml { text } = program else {
        bail!("the topology is in Rust, and its executable was not uploaded")
    };
    Ok(load(text, &graph.name, params, &Overrides::of(graph))?.topology)
}
