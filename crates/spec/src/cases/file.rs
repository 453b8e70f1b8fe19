//! Reads a file of cases.

use crate::report::Mistakes;
use crate::settings::{self, refuse_unknown_keys};
use crate::tree::{self, Content, Entry, Node, NodeId};
use pampero_formats::{Named, Span, millis_of};
use pampero_topology::{InvalidInput, Value, ValueRef, unknown};
use std::path::{Path, PathBuf};
use std::time::Duration;

const CASE_KEYS: [&str; 8] = ["params", "start", "given", "lookups", "end", "expect", "set_aside", "late"];
/// The start of 2100, so that no time in a case is ahead of the clock by mistake.
const USUAL_START: i64 = 4_102_444_800_000;

pub struct Suite {
    pub topology: PathBuf,
    pub cases: Vec<Case>,
    pub mistakes: Mistakes,
    text: String,
    origin: String,
}

pub struct Case {
    pub name: String,
    pub params: Vec<(String, String)>,
    pub start: i64,
    pub given: Vec<Step>,
    pub lookups: Vec<Tuples>,
    pub end: bool,
    pub expect: Vec<Tuples>,
    pub set_aside: u64,
    pub late: u64,
}

pub enum Step {
    Send(Tuples),
    Wait(Duration),
}

/// A component's name, and tuples for it or from it.
pub struct Tuples {
    pub name: String,
    pub node: NodeId,
    pub tuples: Vec<Written>,
}

/// A map of fields, or a record's text.
pub struct Written {
    pub value: Value,
    keys: Vec<(String, NodeId)>,
}

impl Written {
    pub fn fields(&self) -> &[(String, Value)] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    pub fn refuse_unknown(&self, known: &[String], mistakes: &Mistakes) {
        let strangers = self.keys.iter().filter(|(name, _)| !known.contains(name));
        strangers.for_each(|(name, node)| mistakes.at(*node, unknown("field", name, known)));
    }
}

impl Suite {
    pub fn report(self) -> Result<(), InvalidInput> {
        if self.mistakes.is_empty() {
            Ok(())
        } else {
            Err(InvalidInput::new(self.mistakes.render(&self.text, &self.origin)))
        }
    }
}

pub fn read(path: &Path) -> Result<Suite, InvalidInput> {
    let (text, mistakes) = (crate::read_text(path)?, Mistakes::default());
    let (root, beside) = (tree::parse(&text, &mistakes), path.with_extension("test.yaml"));
    let mut suite = Suite {
        topology: PathBuf::new(),
        cases: Vec::new(),
        mistakes,
        text,
        origin: path.display().to_string(),
    };
    match root {
        Some(root) if root.get("spouts").is_some() && beside.is_file() => return read(&beside),
        Some(root) if root.get("spouts").is_some() => {
            return Err(InvalidInput::new(format!(
                "{} is a topology; write its cases in {}",
                path.display(),
                beside.display()
            )));
        }
        Some(root) => (suite.topology, suite.cases) = Reader(&suite.mistakes).suite(&root, path),
        None => {}
    }
    if suite.mistakes.is_empty() {
        Ok(suite)
    } else {
        Err(InvalidInput::new(suite.mistakes.render(&suite.text, &suite.origin)))
    }
}

struct Reader<'a>(&'a Mistakes);

impl Reader<'_> {
    fn value<T: serde::de::DeserializeOwned>(&self, parent: &Node, key: &str) -> Option<T> {
        settings::read(parent.get(key)?, self.0)
    }

    fn entries<'a>(&self, node: Option<&'a Node>, expected: &str) -> &'a [Entry] {
        if let Some(node) = node.filter(|node| matches!(node.content, Content::Scalar(_) | Content::List(_)))
        {
            self.0.at(node.id, format!("expected {expected}, found {}", node.describe()));
        }
        node.map_or(&[], Node::entries)
    }

    fn suite(&self, root: &Node, path: &Path) -> (PathBuf, Vec<Case>) {
        refuse_unknown_keys(root, &["topology", "params", "cases"], self.0);
        let (topology, cases) =
            (self.value::<PathBuf>(root, "topology"), self.entries(root.get("cases"), "cases by name"));
        let beside = path
            .file_name()
            .and_then(|name| Some(format!("{}.yaml", name.to_str()?.strip_suffix(".test.yaml")?).into()));
        let topology = topology.or(beside);
        if topology.is_none() || cases.is_empty() {
            self.0.at(root.id, "expected the path of a `topology`, and its `cases` by name");
        }
        let params = self.value::<Named<String>>(root, "params").unwrap_or_default().0;
        let topology = path.parent().unwrap_or(path).join(topology.unwrap_or_default());
        (topology, cases.iter().map(|case| self.case(case, &params)).collect())
    }

    fn case(&self, Entry { key: name, key_id, value: node }: &Entry, shared: &[(String, String)]) -> Case {
        let meant = refuse_unknown_keys(node, &CASE_KEYS, self.0);
        let by_component = |key| {
            Vec::from_iter(
                self.entries(node.get(key), "components, each with its tuples")
                    .iter()
                    .map(|it| self.tuples(it, false)),
            )
        };
        let (lookups, expect) = (by_component("lookups"), by_component("expect"));
        if expect.is_empty() && !meant.contains(&"expect") {
            self.0.at(
                *key_id,
                format!("`{name}` expects nothing; add `expect`, with a component and its tuples"),
            );
        }
        let steps = node.get("given").map_or(&[][..], items).iter();
        let steps = steps.flat_map(|step| self.entries(Some(step), "a spout with its records, or a `wait`"));
        let start = self.value::<String>(node, "start").zip(node.get("start")).and_then(|(text, node)| {
            let start = text
                .parse()
                .ok()
                .or(millis_of(&ValueRef::Str(&text)))
                .filter(|ms| (0..=2 * USUAL_START).contains(ms));
            start.or_else(|| {
                self.0.at(node.id, "expected a time such as `2026-01-31T09:00:00Z`, from 1970 to 2200");
                None
            })
        });
        Case {
            name: name.clone(),
            params: [shared, &self.value::<Named<String>>(node, "params").unwrap_or_default().0].concat(),
            start: start.unwrap_or(USUAL_START),
            given: steps.map(|step| self.step(step)).collect(),
            lookups,
            end: self.value(node, "end").unwrap_or(true),
            expect,
            set_aside: self.value(node, "set_aside").unwrap_or(0),
            late: self.value(node, "late").unwrap_or(0),
        }
    }

    fn step(&self, step: &Entry) -> Step {
        if step.key != "wait" {
            return Step::Send(self.tuples(step, true));
        }
        let millis = settings::read::<Span>(&step.value, self.0).unwrap_or_default().millis("a wait");
        Step::Wait(Duration::from_millis(
            millis.map_err(|why| self.0.at(step.value.id, why)).unwrap_or(0) as u64
        ))
    }

    fn tuples(&self, entry: &Entry, takes_text: bool) -> Tuples {
        let written = |node: &Node| {
            let keys = Vec::from_iter(node.entries().iter().map(|entry| (entry.key.clone(), entry.key_id)));
            let value = match &node.content {
                Content::Scalar(text) if takes_text => text.as_str().into(),
                Content::Map(_) => node.value(),
                _ => {
                    self.0.at(
                        node.id,
                        format!("expected a tuple, as in {{field: value}}, found {}", node.describe()),
                    );
                    Value::Null
                }
            };
            Written { value, keys }
        };
        Tuples {
            name: entry.key.clone(),
            node: entry.key_id,
            tuples: items(&entry.value).iter().map(written).collect(),
        }
    }
}

/// One value does for a list of one.
fn items(node: &Node) -> &[Node] {
    if let Content::List(items) = &node.content { items } else { std::slice::from_ref(node) }
}
