//! A Flux file, and those that it includes.

use super::filter::Filter;
use crate::read_text;
use crate::report::Mistakes;
use crate::settings::{self, refuse_unknown_keys};
use crate::storm::draft::Warnings;
use crate::tree::{self, Content, Node};
use pampero_topology::InvalidInput;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::{Path, PathBuf};

const MOST_INCLUDES: usize = 100;

pub struct File {
    origin: String,
    text: String,
    pub root: Node,
    pub mistakes: Mistakes,
    /// Whether what it has takes the place of what is there under the same name.
    pub overrides: bool,
}

/// The file itself comes first.
pub fn read(
    path: &Path,
    resources: Option<&Path>,
    filter: &Filter,
    warnings: &mut Warnings,
) -> Result<Vec<File>, InvalidInput> {
    let (main, mut files) = (File::read(path, filter, warnings)?, Vec::new());
    let beside = path.parent().unwrap_or(path);
    let includes = main.list(&main.root, "includes");
    if includes.len() > MOST_INCLUDES {
        return Err(InvalidInput::new(format!("{} has more than {MOST_INCLUDES} includes", path.display())));
    }
    for include in includes.iter().filter(|it| main.has_keys(it, &["file", "resource", "override"])) {
        let Some(name) = main.required::<String>(include, "file") else { continue };
        // A resource is in the jar, whose root has the folder of resources in it.
        let mut places: Vec<PathBuf> = match main.flag(include.get("resource")) == Some(true) {
            true => {
                let folders =
                    resources.into_iter().chain([beside]).flat_map(|it| [it.to_owned(), it.join("..")]);
                folders.map(|folder| folder.join(name.trim_start_matches('/'))).collect()
            }
            false => vec![name.clone().into(), beside.join(&name)],
        };
        places.dedup();
        let Some(found) = places.iter().find(|place| place.exists()) else {
            let places = Vec::from_iter(places.iter().map(|it| it.display().to_string())).join(", ");
            main.mistakes.at(include.id, format!("cannot find `{name}`; it is not at {places}"));
            continue;
        };
        let file = File::read(found, filter, warnings)?;
        if file.root.get("includes").is_some() {
            warnings.add(format!("as in Flux, the includes of the included {} are ignored", file.origin));
        }
        files.push(File { overrides: main.flag(include.get("override")) == Some(true), ..file });
    }
    files.insert(0, main);
    Ok(files)
}

pub fn report(files: Vec<File>) -> Result<(), InvalidInput> {
    let faulty = files.into_iter().filter(|file| !file.mistakes.is_empty());
    let reports = Vec::from_iter(faulty.map(|file| file.mistakes.render(&file.text, &file.origin)));
    if reports.is_empty() { Ok(()) } else { Err(InvalidInput::new(reports.join("\n\n"))) }
}

/// SnakeYAML reads YAML 1.1, which has more words for these.
fn truth(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// With the kinds that YAML 1.1 gives its scalars.
pub fn json(node: &Node) -> Value {
    let number = |text: &str| {
        let digits = text
            .trim_start_matches(['-', '+'])
            .starts_with(|it: char| it.is_ascii_digit())
            .then(|| text.replace('_', ""))?;
        match digits.trim_start_matches(['-', '+']).starts_with('0') && !digits.contains('.') {
            true => i64::from_str_radix(&digits, 8).ok().map(Value::from),
            false => digits.parse().ok().map(Value::Number),
        }
    };
    match &node.content {
        Content::Scalar(text) if node.is_bare => {
            truth(text).map(Value::Bool).or_else(|| number(text)).unwrap_or_else(|| node.json())
        }
        Content::List(items) => items.iter().map(json).collect(),
        Content::Map(entries) => entries.iter().map(|it| (it.key.clone(), json(&it.value))).collect(),
        _ => node.json(),
    }
}

impl File {
    fn read(path: &Path, filter: &Filter, warnings: &mut Warnings) -> Result<Self, InvalidInput> {
        let (origin, mistakes) = (path.display().to_string(), Mistakes::default());
        let text = filter
            .apply(&read_text(path)?, warnings)
            .map_err(|why| InvalidInput::new(format!("{origin}: {why}")))?;
        match tree::parse(&text, &mistakes) {
            Some(root) => Ok(Self { origin, text, root, mistakes, overrides: false }),
            None => Err(InvalidInput::new(mistakes.render(&text, &origin))),
        }
    }

    fn expected(&self, what: &str, node: &Node) {
        self.mistakes.at(node.id, format!("expected {what}, found {}", node.describe()));
    }

    /// Whether it is a map. Any key but these is a mistake.
    pub fn has_keys(&self, node: &Node, keys: &[&str]) -> bool {
        let is_a_map = matches!(node.content, Content::Map(_));
        if !is_a_map {
            self.expected(&format!("a map, with `{}`", keys[0]), node);
        }
        refuse_unknown_keys(node, keys, &self.mistakes).is_empty() && is_a_map
    }

    pub fn list<'a>(&self, parent: &'a Node, key: &str) -> &'a [Node] {
        let Some(node) = parent.get(key) else { return &[] };
        if matches!(node.content, Content::Map(_) | Content::Scalar(_)) {
            self.expected(&format!("a list of {key}"), node);
        }
        node.items()
    }

    pub fn map<'a>(&self, parent: &'a Node, key: &str) -> &'a [tree::Entry] {
        let Some(node) = parent.get(key) else { return &[] };
        if matches!(node.content, Content::List(_) | Content::Scalar(_)) {
            self.expected("a map of keys to values", node);
        }
        node.entries()
    }

    pub fn value<T: DeserializeOwned>(&self, node: &Node) -> Option<T> {
        settings::read(node, &self.mistakes)
    }

    pub fn optional<T: DeserializeOwned>(&self, parent: &Node, key: &str) -> Option<T> {
        self.value::<Option<T>>(parent.get(key)?)?
    }

    pub fn required<T: DeserializeOwned>(&self, parent: &Node, key: &str) -> Option<T> {
        if parent.get(key).is_none() {
            self.mistakes.at(parent.id, format!("the key `{key}` is missing; add it"));
        }
        self.value(parent.get(key)?)
    }

    pub fn flag(&self, node: Option<&Node>) -> Option<bool> {
        let flag = node?.text().and_then(truth);
        node.filter(|_| flag.is_none()).inspect(|node| self.expected("`true` or `false`", node));
        flag
    }
}
