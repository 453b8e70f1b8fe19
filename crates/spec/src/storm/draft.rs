//! A topology as Storm sees it, whichever way it was written.

use pampero_multilang::python::Python;
use pampero_runtime::Secret;
use pampero_topology::conf::Conf;
use pampero_topology::{Grouping, Kind};
use serde_yaml::Value as Yaml;
use std::path::PathBuf;

pub const TASKS: &str = "topology.tasks";
pub const MOST_TASKS: &str = "topology.max.task.parallelism";
pub const CPU: &str = "topology.component.cpu.pcore.percent";
pub const ON_HEAP: &str = "topology.component.resources.onheap.memory.mb";
pub const OFF_HEAP: &str = "topology.component.resources.offheap.memory.mb";

#[derive(Default)]
pub struct Draft {
    pub name: String,
    pub conf: Conf,
    pub resources: Option<PathBuf>,
    pub components: Vec<Component>,
    pub warnings: Warnings,
}

/// Each is given once.
#[derive(Default)]
pub struct Warnings(pub Vec<String>);

impl Warnings {
    pub fn add(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.0.contains(&warning) {
            self.0.push(warning);
        }
    }
}

pub struct Component {
    pub id: String,
    pub kind: Kind,
    pub parallelism: u32,
    pub conf: Conf,
    pub body: Body,
    pub inputs: Vec<Input>,
}

pub enum Body {
    Shell(Box<Shell>),
    Builtin(Builtin),
    /// Counts its input's first field, whatever that is called.
    WordCounter,
    /// A spout, and a `map` that puts its fields in Storm's order.
    Reordered(Builtin),
    /// The Java class, for the user to replace.
    Unknown(String),
}

pub struct Builtin {
    pub name: &'static str,
    pub settings: Yaml,
    /// Those of its default stream.
    pub fields: Vec<String>,
}

#[derive(Default)]
pub struct Shell {
    pub command: Vec<String>,
    pub streams: Vec<(String, Vec<String>)>,
    pub direct: Vec<String>,
    pub env: Vec<(String, String)>,
    pub secrets: Vec<(String, Secret)>,
    pub python: Option<Python>,
    pub keeps_folder: bool,
}

pub struct Input {
    pub source: String,
    pub stream: String,
    /// A partial key with no fields is the first field.
    pub grouping: Grouping,
}

impl Body {
    pub fn first_field(&self, stream: &str) -> Option<&str> {
        match self {
            Self::Shell(shell) => shell.streams.iter().find(|(name, _)| name == stream)?.1.first(),
            Self::Builtin(builtin) | Self::Reordered(builtin) => builtin.fields.first(),
            Self::WordCounter => return Some("word"),
            Self::Unknown(_) => None,
        }
        .map(String::as_str)
    }
}

/// A YAML map in the order given.
pub fn map<K: Into<Yaml>>(entries: impl IntoIterator<Item = (K, Yaml)>) -> Yaml {
    Yaml::Mapping(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}
