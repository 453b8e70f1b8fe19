//! Reads Storm's Flux files.

mod files;
mod filter;
mod shell;

use super::Options;
use super::draft::{self, Body, Component, Draft, Input};
use super::java::Object;
use crate::report::Mistakes;
use crate::tree::{self, Content, Node};
use files::File;
use filter::Filter;
use pampero_multilang::resources;
use pampero_topology::conf::Conf;
use pampero_topology::{DEFAULT_STREAM, Grouping, InvalidInput, Kind, Overrides, unknown};
use serde_json::{Value, json};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::Path;

const TOP_LEVEL: [&str; 9] = [
    "name",
    "config",
    "includes",
    "components",
    "spouts",
    "bolts",
    "streams",
    "workerHooks",
    "topologySource",
];
const OF_AN_OBJECT: [&str; 7] =
    ["id", "className", "constructorArgs", "properties", "configMethods", "factory", "factoryArgs"];
/// Each with the setting that it stands for.
const SIZES: [(&str, &str); 4] = [
    ("numTasks", draft::TASKS),
    ("cpuLoad", draft::CPU),
    ("onHeapMemoryLoad", draft::ON_HEAP),
    ("offHeapMemoryLoad", draft::OFF_HEAP),
];
const GROUPINGS: [&str; 8] =
    ["SHUFFLE", "FIELDS", "ALL", "GLOBAL", "NONE", "DIRECT", "LOCAL_OR_SHUFFLE", "CUSTOM"];
/// Objects can name each other in a ring.
const MOST_REFS: usize = 32;

/// Flux has lists where we have maps. Until it is filtered, a file may not be YAML at all.
pub fn is_flux(text: &str) -> bool {
    let Some(root) = tree::parse(text, &Mistakes::default()) else {
        return text.contains("className:") || text.lines().any(|line| line.starts_with("includes:"));
    };
    let is_fluxs = |item: &Node| {
        ["className", "file", "to"].iter().any(|key| item.get(key).is_some_and(|it| it.text().is_some()))
    };
    let lists =
        ["includes", "components", "streams"].iter().filter_map(|key| root.get(key)).flat_map(Node::items);
    let components = ["spouts", "bolts"].iter().filter_map(|key| root.get(key)).flat_map(Node::items);
    root.get("topologySource").is_some()
        || lists.into_iter().any(is_fluxs)
        || components.into_iter().any(|it| it.get("className").or(it.get("id")).is_some())
}

/// An object with an id, and where it is written.
struct Declared<'a> {
    id: String,
    file: &'a File,
    node: &'a Node,
}

struct Reader<'a> {
    options: &'a Options,
    objects: Vec<Declared<'a>>,
    draft: &'a mut Draft,
}

pub fn read(path: &Path, options: &Options) -> Result<Draft, InvalidInput> {
    let usual = Some(path.with_file_name("resources")).filter(|folder| folder.is_dir());
    let resources = options.resources.clone().or(usual).as_deref().map(resources::find).transpose()?;
    let mut draft = Draft { resources, ..Draft::default() };
    let files = files::read(path, draft.resources.as_deref(), &Filter::new(options)?, &mut draft.warnings)?;
    files.iter().for_each(|file| settings(file, &mut draft));
    if draft.name.is_empty() {
        draft.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    let mut reader = Reader { options, objects: declared(&files, "components", &[]), draft: &mut draft };
    let more = [&SIZES.map(|(key, _)| key)[..], &["parallelism", "config"]].concat();
    for (section, kind) in [("spouts", Kind::Spout), ("bolts", Kind::Bolt)] {
        declared(&files, section, &more).iter().for_each(|it| reader.component(it, kind));
    }
    // Or each stream of a component with a mistake would have one too.
    let ids = files.iter().flat_map(|file| ["spouts", "bolts"].map(|key| file.root.get(key))).flatten();
    let ids = BTreeSet::from_iter(ids.flat_map(Node::items).filter_map(|it| it.get("id")?.text()));
    for file in &files {
        file.list(&file.root, "streams").iter().for_each(|stream| _ = reader.stream(file, stream, &ids));
    }
    // A `${key}` with no value may be the cause.
    let unfilled =
        draft.warnings.0.iter().filter(|it| it.starts_with("${")).map(|it| format!("\n\nnote: {it}"));
    files::report(files).map_err(|why| InvalidInput::new(format!("{why}{}", String::from_iter(unfilled))))?;
    if !draft.components.iter().any(|it| matches!(it.body, Body::Shell(_))) {
        draft.resources = None;
    }
    let python = options.python.placed(&mut draft)?;
    options.python.give(&python, &mut draft);
    Ok(draft)
}

fn settings(file: &File, draft: &mut Draft) {
    let root = &file.root;
    file.has_keys(root, &TOP_LEVEL);
    if let Some(name) = file.optional(root, "name").filter(|_| file.overrides || draft.name.is_empty()) {
        draft.name = name;
    }
    for (key, value) in file.map(root, "config").iter().map(|it| setting(file, &it.key, &it.value)) {
        if file.overrides || !draft.conf.contains_key(&key) {
            draft.conf.insert(key, value);
        }
    }
    if let Some(source) = root.get("topologySource") {
        let class = source.get("className").and_then(Node::text).unwrap_or("topologySource");
        let advice = "list its spouts, bolts and streams instead";
        file.mistakes.at(
            source.id,
            format!("`{class}` builds the topology in Java, which Pampero cannot run; {advice}"),
        );
    }
    for hook in file.list(root, "workerHooks") {
        let class = hook.get("className").and_then(Node::text).unwrap_or_default();
        draft.warnings.add(format!("the worker hook `{class}` is a Java class, and is not run"));
    }
}

fn setting(file: &File, key: &str, node: &Node) -> (String, Value) {
    let value = files::json(node);
    if let Err(why) = Overrides::default().take_conf(key, &value) {
        file.mistakes.at(node.id, why);
    }
    (key.to_owned(), value)
}

fn declared<'a>(files: &'a [File], section: &str, more_keys: &[&str]) -> Vec<Declared<'a>> {
    let (keys, mut all) = ([&OF_AN_OBJECT, more_keys].concat(), Vec::<Declared<'_>>::new());
    for file in files {
        for node in file.list(&file.root, section).iter().filter(|node| file.has_keys(node, &keys)) {
            let Some(id) = file.required::<String>(node, "id") else { continue };
            match all.iter_mut().find(|it| it.id == id) {
                Some(first) if std::ptr::eq(first.file, file) => {
                    file.mistakes.at(node.id, format!("duplicate id `{id}`; rename or remove one"));
                }
                Some(first) if file.overrides => *first = Declared { id, file, node },
                Some(_) => {}
                None => all.push(Declared { id, file, node }),
            }
        }
    }
    all
}

impl Reader<'_> {
    fn object(&self, node: &Node) -> Object {
        Object::of(&self.resolved(node, &Cell::new(MOST_REFS)))
    }

    fn resolved(&self, node: &Node, refs_left: &Cell<usize>) -> Value {
        let named =
            |id: &Node| {
                refs_left.set(refs_left.get().checked_sub(1)?);
                Some(self.resolved(
                    self.objects.iter().find(|it| Some(it.id.as_str()) == id.text())?.node,
                    refs_left,
                ))
            };
        match (&node.content, node.get("ref"), node.get("reflist")) {
            (Content::Map(entries), Some(id), _) if entries.len() == 1 => json!(named(id)),
            (Content::Map(entries), _, Some(ids)) if entries.len() == 1 => {
                ids.items().iter().map(named).collect()
            }
            (Content::Map(entries), ..) => {
                entries.iter().map(|it| (it.key.clone(), self.resolved(&it.value, refs_left))).collect()
            }
            (Content::List(items), ..) => items.iter().map(|item| self.resolved(item, refs_left)).collect(),
            _ => node.json(),
        }
    }

    fn component(&mut self, Declared { id, file, node }: &Declared<'_>, kind: Kind) {
        let mut conf: Conf =
            file.map(node, "config").iter().map(|it| setting(file, &it.key, &it.value)).collect();
        for (own, key) in SIZES {
            // Flux's default for each is -1.
            conf.extend(
                file.optional::<f64>(node, own).filter(|it| *it >= 0.0).map(|it| (key.to_owned(), json!(it))),
            );
        }
        let parallelism = file.optional(node, "parallelism").unwrap_or(1);
        let Some(class_name) = file.required::<String>(node, "className") else { return };
        let at = node.get("className").unwrap_or(node).id;
        let body = match (kind, Object::storms_name(&class_name).unwrap_or_default()) {
            _ if self.draft.components.iter().any(|it| it.id == *id) => {
                Err(format!("a spout has the id `{id}` too"))
            }
            (Kind::Spout, "flux.wrappers.spouts.FluxShellSpout")
            | (Kind::Bolt, "flux.wrappers.bolts.FluxShellBolt") => {
                Ok(Body::Shell(Box::new(shell::read(file, node, &mut conf))))
            }
            (_, "flux.wrappers.spouts.FluxShellSpout" | "flux.wrappers.bolts.FluxShellBolt") => {
                Err(format!("`{class_name}` is not a {kind}"))
            }
            _ => Object { class_name, ..self.object(node) }.body(
                id,
                kind,
                self.options.purpose,
                &mut self.draft.warnings,
            ),
        };
        match body {
            Ok(body) => self.draft.components.push(Component {
                id: id.clone(),
                kind,
                parallelism,
                conf,
                body,
                inputs: Vec::new(),
            }),
            Err(why) => file.mistakes.at(at, why),
        }
    }

    fn stream(&mut self, file: &File, node: &Node, ids: &BTreeSet<&str>) -> Option<()> {
        file.has_keys(node, &["from", "to", "grouping", "name"]).then_some(())?;
        let [source, target] = ["from", "to"].map(|key| {
            let id = file.required::<String>(node, key)?;
            if !ids.contains(id.as_str()) {
                file.mistakes.at(node.get(key)?.id, unknown("component", &id, ids));
            }
            Some(id)
        });
        let Some(how) = node.get("grouping") else {
            file.mistakes.at(node.id, "the key `grouping` is missing; add it, as in {type: SHUFFLE}");
            return None;
        };
        let (grouping, source, target) = (self.grouping(file, how)?, source?, target?);
        let stream = file.optional(how, "streamId").unwrap_or_else(|| DEFAULT_STREAM.to_owned());
        let bolt = self.draft.components.iter_mut().find(|it| it.id == target)?;
        if bolt.kind == Kind::Spout {
            file.mistakes.at(node.get("to")?.id, format!("`{target}` is a spout; a stream leads to a bolt"));
        }
        // As in Storm, the later of two counts.
        bolt.inputs.retain(|it| (&it.source, &it.stream) != (&source, &stream));
        bolt.inputs.push(Input { source, stream, grouping });
        Some(())
    }

    fn grouping(&self, file: &File, node: &Node) -> Option<Grouping> {
        file.has_keys(node, &["type", "streamId", "args", "customClass"]).then_some(())?;
        let grouping = match file.required::<String>(node, "type")?.as_str() {
            "SHUFFLE" => Ok(Grouping::Shuffle),
            "LOCAL_OR_SHUFFLE" => Ok(Grouping::LocalOrShuffle),
            "ALL" => Ok(Grouping::All),
            "GLOBAL" => Ok(Grouping::Global),
            "NONE" => Ok(Grouping::None),
            "DIRECT" => Ok(Grouping::Direct),
            "FIELDS" => {
                let fields: Vec<String> = file.required(node, "args")?;
                Ok(if fields.is_empty() { Grouping::Global } else { Grouping::Fields(fields) })
            }
            "CUSTOM" => match node.get("customClass") {
                Some(class) => self.object(class).grouping(),
                None => Err("a CUSTOM grouping needs a `customClass`".to_owned()),
            },
            other => Err(unknown("grouping", other, GROUPINGS)),
        };
        grouping.map_err(|why| file.mistakes.at(node.get("type").unwrap_or(node).id, why)).ok()
    }
}
