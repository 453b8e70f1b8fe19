//! Reads the tree into a topology builder, and traces the builder's complaints back to nodes.

use crate::builtins::{self, Add, Builtins, StandIn};
use crate::cases::Double;
use crate::inputs::{self, Subscription};
use crate::keys::{OF_EVERY_COMPONENT, PLACEHOLDER, TOP_LEVEL};
use crate::report::Mistakes;
use crate::settings::{self, refuse_unknown_keys};
use crate::times::{Timeout, WatermarkSettings};
use crate::tree::{Content, Entry, Node, NodeId};
use pampero_components::FileSettings;
use pampero_formats::Span;
use pampero_multilang::{ShellSettings, resources};
use pampero_runtime::{BoltSetup, SpoutSetup, Topology, TopologyBuilder};
use pampero_topology::{
    Guarantee, InvalidInput, Kind, Overrides, Params, Place, Problem, Resources, Watermarks, choices,
};
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Loaded {
    pub topology: Topology,
    /// What its spouts read, on whichever host they run.
    pub files_read: Vec<FileSettings>,
    /// For each component, what stands in for it in a test.
    pub(crate) doubles: Vec<Double>,
    resources: Option<PathBuf>,
    shells: Vec<ShellSettings>,
}

impl Loaded {
    /// The folder that its shell components run in, given the file that it was read from.
    pub fn resources(&self, file: &Path) -> Result<Option<PathBuf>, InvalidInput> {
        let beside = |folder: &Path| file.parent().unwrap_or(file).join(folder);
        let usual =
            || Some(beside(Path::new("resources"))).filter(|it| !self.shells.is_empty() && it.is_dir());
        self.resources.as_deref().map(beside).or_else(usual).as_deref().map(resources::find).transpose()
    }

    /// The files that its shell components seem to need, and that are not among these resources.
    pub fn missing_files(&self, resources: Option<&Path>) -> BTreeSet<&str> {
        let scripts = self.shells.iter().flat_map(ShellSettings::needed_files);
        scripts.filter(|script| resources.is_none_or(|folder| !folder.join(script).exists())).collect()
    }
}

/// Where a component came from.
struct Source<'a> {
    entry: &'a Entry,
    settings: Option<&'a Node>,
    inputs: Vec<Subscription<'a>>,
    /// Whether a mistake in it has been reported, so that others may only follow from that one.
    broken: bool,
    double: Double,
}

struct Reader<'a> {
    root: &'a Node,
    overrides: &'a Overrides,
    mistakes: &'a Mistakes,
    builtins: Builtins<'a>,
    sources: Vec<Source<'a>>,
}

pub fn read(root: &Node, params: &Params, overrides: &Overrides, mistakes: &Mistakes) -> Option<Loaded> {
    if root.entries().is_empty() {
        mistakes.at(
            root.id,
            format!("expected a topology, with `name`, `spouts` and `bolts`; found {}", root.describe()),
        );
        return None;
    }
    let meant = refuse_unknown_keys(root, &TOP_LEVEL.map(|(key, ..)| key), mistakes);
    let builtins = Builtins::new(params, mistakes);
    let mut reader = Reader { root, overrides, mistakes, builtins, sources: Vec::new() };
    if root.get("name").is_none() && overrides.name.is_none() && !meant.contains(&"name") {
        mistakes.at(root.id, "the topology has no `name`; add one");
    }
    let mut builder = reader.settings();
    let mut whole = !meant.contains(&"spouts");
    for (section, kind) in [("spouts", Kind::Spout), ("bolts", Kind::Bolt)] {
        let Some(node) = root.get(section) else { continue };
        whole &= reader.is_map(node, &format!("a map of names to {section}"));
        node.entries().iter().for_each(|entry| reader.component(&mut builder, entry, kind));
    }
    reader.refuse_feedback();
    let resources = reader.value(root, "resources");
    match builder.build() {
        Ok(topology)
            if topology.graph().guarantee == Guarantee::ExactlyOnce && reader.refuse_shared_files() => {}
        Ok(topology) => {
            let doubles = reader.sources.into_iter().map(|source| source.double).collect();
            let Builtins { files_read, shells, .. } = reader.builtins;
            return Some(Loaded { topology, files_read, doubles, resources, shells });
        }
        // With a whole section unread, every name in it would be reported as unknown.
        Err(problems) if whole => reader.report_all(problems.0),
        Err(_) => {}
    }
    None
}

impl<'a> Reader<'a> {
    fn value<T: DeserializeOwned>(&self, parent: &Node, key: &str) -> Option<T> {
        settings::read(parent.get(key)?, self.mistakes)
    }

    fn amount(&self, parent: &Node, key: &str, parse: fn(&str) -> Result<u64, String>) -> u64 {
        let Some((node, text)) = parent.get(key).zip(self.value::<String>(parent, key)) else { return 0 };
        parse(&text).map_err(|why| self.mistakes.at(node.id, why)).unwrap_or(0)
    }

    fn is_map(&self, node: &Node, expected: &str) -> bool {
        if matches!(node.content, Content::Scalar(_) | Content::List(_)) {
            self.mistakes.at(node.id, format!("expected {expected}, found {}", node.describe()));
        }
        matches!(node.content, Content::Map(_) | Content::Null)
    }

    /// Our own keys beat these.
    fn conf(&self) -> Overrides {
        let mut taken = Overrides::default();
        let conf = self.root.get("conf").filter(|node| self.is_map(node, "a map of keys to values"));
        for Entry { key, value, .. } in conf.map_or(&[][..], Node::entries) {
            if let Err(why) = taken.take_conf(key, &value.json()) {
                self.mistakes.at(value.id, why);
            }
        }
        Overrides { name: None, ..taken }
    }

    fn settings(&self) -> TopologyBuilder {
        let root = self.root;
        let mut builder =
            TopologyBuilder::new(self.value(root, "name").unwrap_or_else(|| "unnamed".to_owned()));
        builder.override_with(&self.conf());
        if let Some(workers) = self.value(root, "workers") {
            builder.workers(workers);
        }
        if let Some(guarantee) = self.value(root, "guarantee") {
            builder.guarantee(guarantee);
        }
        if let Some(Timeout(timeout)) = self.value(root, "timeout") {
            builder.timeout(timeout);
        }
        if let Some(trees) = self.value(root, "max_pending") {
            builder.max_pending(trees);
        }
        if let Some(tries) = self.value(root, "max_tries") {
            builder.max_tries(tries);
        }
        if let Some(Timeout(timeout)) = self.value(root, "hang_timeout") {
            builder.hang_timeout(timeout);
        }
        if let Some(priority) = self.value(root, "priority") {
            builder.priority(priority);
        }
        if let Some(location) = self.value::<String>(root, "checkpoints").filter(|it| it != "off") {
            builder.checkpoints(self.builtins.params.location(&location));
        }
        if let Some(Span(interval)) = self.value(root, "checkpoint_interval") {
            builder.checkpoint_interval(interval);
        }
        builder.override_with(self.overrides);
        builder
    }

    fn component(&mut self, builder: &mut TopologyBuilder, entry: &'a Entry, kind: Kind) {
        let (name, node) = (entry.key.as_str(), &entry.value);
        let (builtin, misread) = self.builtin(entry, kind);
        let executors = self.value(node, "parallelism").unwrap_or(1);
        let tasks = self.value(node, "tasks").unwrap_or(executors);
        let cores = self.amount(node, "cpu", Resources::parse_cpu) as f64 / 1000.0;
        let mib = self.amount(node, "memory", Resources::parse_memory);
        let inputs = node
            .get("from")
            .filter(|_| kind == Kind::Bolt)
            .map_or(Vec::new(), |from| inputs::read(from, self.mistakes));
        let watermarks = self.value::<WatermarkSettings>(node, "watermarks").map(Watermarks::from);
        let labels: Vec<String> = self.value(node, "labels").unwrap_or_default();
        let (add, double) = builtin.and_then(|it| self.builtins.read(kind, &it.key, &it.value)).unzip();
        if kind == Kind::Spout {
            let setup = if let Some(Add::Spout(add)) = add {
                add(builder, name)
            } else {
                builder.spout(name, || StandIn)
            };
            watermarks
                .into_iter()
                .fold(setup, SpoutSetup::watermarks)
                .labels(labels)
                .parallelism(executors)
                .tasks(tasks)
                .cpu(cores)
                .memory_mib(mib);
        } else {
            let setup = if let Some(Add::Bolt(add)) = add {
                add(builder, name)
            } else {
                builder.bolt(name, || StandIn)
            };
            let setup = watermarks.into_iter().fold(setup, BoltSetup::watermarks).labels(labels);
            inputs.iter().fold(
                setup.parallelism(executors).tasks(tasks).cpu(cores).memory_mib(mib),
                |setup, input| setup.input((input.component, input.stream), input.grouping.clone()),
            );
        }
        self.sources.push(Source {
            entry,
            settings: builtin.map(|builtin| &builtin.value),
            inputs,
            broken: misread || double.is_none(),
            double: double.unwrap_or(Double::Itself),
        });
    }

    /// The key that says what the component is, and whether any of its keys is wrong.
    fn builtin(&self, entry: &'a Entry, kind: Kind) -> (Option<&'a Entry>, bool) {
        let (name, node) = (&entry.key, &entry.value);
        let (mut others, section, inputs) = match kind {
            Kind::Spout => (builtins::names(Kind::Bolt), "bolts", None),
            Kind::Bolt => (builtins::names(Kind::Spout), "spouts", Some("from")),
        };
        let own = &builtins::names(kind)[..];
        let common = Vec::from_iter(
            inputs.into_iter().chain(OF_EVERY_COMPONENT.map(|(key, ..)| key)).chain(["watermarks"]),
        );
        others.retain(|name| !own.contains(name));
        if !self.is_map(node, &format!("the settings of the {kind} `{name}`")) {
            return (None, true);
        }
        let among = |keys: &[&str]| {
            node.entries().iter().filter(|it| keys.contains(&it.key.as_str())).collect::<Vec<_>>()
        };
        if let Some(misplaced) = among(&others).first() {
            let twin = match misplaced.key.as_str() {
                "file" => ", or use `write`",
                "write" => ", or use `file`",
                _ => "",
            };
            self.mistakes.at(
                misplaced.key_id,
                format!("`{}` is not a {kind}; move `{name}` under `{section}`{twin}", misplaced.key),
            );
            return (None, true);
        }
        if let Some(class) = node.get(PLACEHOLDER) {
            let advice = "put a built-in in place of this line; `pampero components` lists them";
            self.mistakes.at(class.id, format!("`{name}` was a Java class; {advice}"));
            return (None, true);
        }
        let known = [own, &common].concat();
        refuse_unknown_keys(node, &known, self.mistakes);
        let misread = among(&known).len() < node.entries().len();
        match among(own).as_slice() {
            [only] => return (Some(only), misread),
            [] if misread => {}
            [] => self
                .mistakes
                .at(entry.key_id, format!("`{name}` does not say what it does; add {}", choices(own))),
            [first, second, ..] => {
                let message =
                    format!("`{name}` is both `{}` and `{}`; make it two components", first.key, second.key);
                self.mistakes.at(second.key_id, message);
            }
        }
        (None, true)
    }

    fn refuse_feedback(&self) {
        let is_read = |path: &Path| self.builtins.files_read.iter().any(|read| read.takes_in(path));
        for (path, node) in self.builtins.files_written.iter().filter(|(path, _)| is_read(path)) {
            self.mistakes.at(
                *node,
                format!(
                    "{} is also an input, and would grow for ever; write to another file",
                    path.display()
                ),
            );
        }
    }

    /// Whether two sinks write to one file, where each would count on its own offsets.
    fn refuse_shared_files(&self) -> bool {
        let mut seen = std::collections::HashSet::new();
        let mut files = self.builtins.files_written.iter().filter(|(path, _)| path != Path::new("-"));
        let Some((path, node)) = files.find(|(path, _)| !seen.insert(path)) else { return false };
        let advice = "give them two files, or have one `write` read both inputs";
        self.mistakes.at(
            *node,
            format!("under exactly-once two bolts cannot both write {}; {advice}", path.display()),
        );
        true
    }

    fn report_all(&self, problems: Vec<Problem>) {
        let refusing = |it: &Problem| {
            if let Place::Component(at) = it.place { Some(self.sources[at].entry.key.as_str()) } else { None }
        };
        let refusing = Vec::from_iter(problems.iter().filter_map(refusing));
        problems.into_iter().for_each(|problem| self.report(problem, &refusing));
    }

    fn report(&self, Problem { place, message }: Problem, refusing: &[&str]) {
        let is_broken =
            |name: &str| self.sources.iter().any(|source| source.broken && source.entry.key == name);
        let follows_from_another = match place {
            // A component that refuses its settings may declare no fields.
            Place::Stream(at, nth) => {
                refusing.contains(&self.sources[at].inputs[nth].component)
                    || is_broken(self.sources[at].inputs[nth].component)
            }
            Place::Inputs(at) | Place::Watermarks(at) => self.sources[at].broken,
            _ => false,
        };
        match self.node_of(&place) {
            _ if follows_from_another => {}
            Some(node) => self.mistakes.at(node, message),
            None => self.mistakes.anywhere(message),
        }
    }

    fn node_of(&self, place: &Place) -> Option<NodeId> {
        let setting =
            |key: &str, overridden: bool| self.root.get(key).filter(|_| !overridden).map(|node| node.id);
        let name = |at: usize| self.sources[at].entry.key_id;
        let key = |at: usize, key: &str| self.sources[at].entry.value.get(key).map(|node| node.id);
        let input = |at: usize, nth: usize| &self.sources[at].inputs[nth];
        match *place {
            Place::Topology => None,
            Place::Name => setting("name", self.overrides.name.is_some()),
            Place::Workers => setting("workers", self.overrides.workers.is_some()),
            Place::Timeout => setting("timeout", false),
            Place::MaxPending => setting("max_pending", false),
            Place::MaxTries => setting("max_tries", false),
            Place::HangTimeout => setting("hang_timeout", false),
            Place::Checkpoints => setting("checkpoints", self.overrides.checkpoints.is_some()),
            Place::CheckpointInterval => setting("checkpoint_interval", false),
            Place::Watermarks(at) => key(at, "watermarks"),
            Place::Component(at) | Place::Inputs(at) | Place::Tick(at) => Some(name(at)),
            Place::Executors(at) => key(at, "parallelism"),
            Place::Tasks(at) => key(at, "tasks").or(key(at, "parallelism")),
            Place::Reads(at, ref field) => self.sources[at].settings?.find(field),
            Place::Source(at, nth) | Place::Stream(at, nth) => Some(input(at, nth).source_id),
            Place::Grouping(at, nth) => Some(input(at, nth).grouping_node.id),
            Place::KeyField(at, nth, ref field) => input(at, nth).grouping_node.find(field),
        }
    }
}
