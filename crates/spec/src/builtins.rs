//! The components that a YAML file can name.

use crate::report::Mistakes;
use crate::settings;
use crate::tree::{Node, NodeId};
use pampero_components::{
    Count, CountSettings, FileSettings, Join, JoinSettings, Log, LogSettings, Parse, ParseSettings, Pass,
    PassSettings, ReadFile, Split, SplitSettings, Window, WindowSettings, WriteFile, WriteSettings,
};
use pampero_runtime::{
    BasicBolt, BasicOutput, Bolt, BoltSetup, Declarer, Next, Result, Spout, SpoutOutput, SpoutSetup,
    TopologyBuilder, Tuple,
};
use pampero_topology::Params;
use std::path::PathBuf;

pub const SPOUTS: [&str; 1] = ["file"];
pub const BOLTS: [&str; 8] = ["count", "join", "log", "parse", "pass", "split", "window", "write"];

/// Builds components, and notes the files they use.
pub struct Builtins<'a> {
    pub params: &'a Params,
    pub mistakes: &'a Mistakes,
    pub files_read: Vec<PathBuf>,
    pub files_written: Vec<(PathBuf, NodeId)>,
}

type AddSpout = Box<dyn for<'b> FnOnce(&'b mut TopologyBuilder, &str) -> SpoutSetup<'b>>;
type AddBolt = Box<dyn for<'b> FnOnce(&'b mut TopologyBuilder, &str) -> BoltSetup<'b>>;

impl Builtins<'_> {
    /// `None` after reporting why not.
    pub fn spout(&mut self, kind: &str, node: &Node) -> Option<AddSpout> {
        match kind {
            "file" => {
                let mut file: FileSettings = settings::read(node, self.mistakes)?;
                file.path = self.path(file.path, node)?;
                self.files_read.push(file.path.clone());
                Some(Box::new(|builder, name| builder.spout(name, move || ReadFile::from(file.clone()))))
            }
            _ => None,
        }
    }

    /// `None` after reporting why not.
    pub fn bolt(&mut self, kind: &str, node: &Node) -> Option<AddBolt> {
        let mistakes = self.mistakes;
        match kind {
            "count" => settings::read::<CountSettings>(node, mistakes).map(add_bolt::<_, Count>),
            "join" => settings::read::<JoinSettings>(node, mistakes).map(add_bolt::<_, Join>),
            "log" => settings::read::<LogSettings>(node, mistakes).map(add_bolt::<_, Log>),
            "parse" => settings::read::<ParseSettings>(node, mistakes).map(add_bolt::<_, Parse>),
            "pass" => settings::read::<PassSettings>(node, mistakes).map(add_bolt::<_, Pass>),
            "split" => settings::read::<SplitSettings>(node, mistakes).map(add_bolt::<_, Split>),
            "window" => settings::read::<WindowSettings>(node, mistakes).map(add_bolt::<_, Window>),
            "write" => {
                let mut write: WriteSettings = settings::read(node, mistakes)?;
                write.path = self.path(write.path, node)?;
                self.files_written.push((write.path.clone(), node.get("path").unwrap_or(node).id));
                Some(add_bolt::<_, WriteFile>(write))
            }
            _ => None,
        }
    }

    fn path(&self, typed: PathBuf, settings: &Node) -> Option<PathBuf> {
        if typed.as_os_str().is_empty() {
            self.mistakes.at(settings.get("path").unwrap_or(settings).id, "the path is empty; name a file");
            return None;
        }
        Some(self.params.absolute(typed))
    }
}

fn add_bolt<S: Clone + Send + Sync + 'static, B: Bolt + From<S>>(settings: S) -> AddBolt {
    Box::new(|builder, name| builder.bolt(name, move || B::from(settings.clone())))
}

/// Stands in for a component with a mistake, so that the rest can be checked. It never runs.
pub struct StandIn;

impl Spout for StandIn {
    fn declare(&self, _: &mut Declarer) {}

    fn next(&mut self, _: &mut SpoutOutput) -> Result<Next> {
        Ok(Next::Done)
    }
}

impl BasicBolt for StandIn {
    fn execute(&mut self, _: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }
}
