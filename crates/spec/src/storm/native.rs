//! Prints a draft as our own YAML.

use super::draft::{self, Body, Builtin, Component, Draft, Shell, Warnings, map};
use super::{Converted, Purpose};
use crate::keys::PLACEHOLDER;
use pampero_topology::conf::{self, Conf};
use pampero_topology::{DEFAULT_STREAM, Grouping, Kind, Overrides, check_name, limits};
use serde::Serialize;
use serde_yaml::Value as Yaml;
use std::collections::{BTreeMap, BTreeSet};

/// Of a topology's settings, those that are defaults for its components.
const INHERITED: [&str; 5] = [draft::TASKS, draft::MOST_TASKS, draft::CPU, draft::ON_HEAP, draft::OFF_HEAP];

type Entries = Vec<(&'static str, Yaml)>;

struct Printer<'a> {
    components: &'a [Component],
    /// Ours, by Storm's.
    names: BTreeMap<&'a str, String>,
    inherited: Conf,
    warnings: Warnings,
    /// The `max.spout.pending` of each spout that has its own.
    pending: BTreeSet<u32>,
    spouts: Vec<(String, Yaml)>,
    bolts: Vec<(String, Yaml)>,
}

pub fn print(draft: Draft, purpose: Purpose) -> Result<Converted, String> {
    let Draft { name, mut conf, resources, mut components, mut warnings } = draft;
    leave_out_unfed(&mut components, &mut warnings);
    let inherited = INHERITED.iter().filter_map(|key| conf.remove_entry(*key)).collect();
    let mut taken = Overrides::default();
    for (key, value) in &conf {
        taken.take_conf(key, value)?.into_iter().for_each(|warning| warnings.add(warning));
    }
    let name = usable("topology", taken.name.as_deref().unwrap_or(&name), |_| false, &mut warnings);
    let mut printer = Printer::new(&components, inherited, warnings);
    for component in &components {
        printer.component(component).map_err(|why| format!("`{}`: {why}", component.id))?;
    }
    let Printer { mut warnings, pending, spouts, bolts, .. } = printer;
    if let Some(least) = pending.first().filter(|_| spouts.len() > 1) {
        warnings.add(format!("all spouts have one {} here: {least}", conf::MAX_SPOUT_PENDING));
    }
    let timeout =
        |it: Option<_>| it.map_or("off".to_owned(), |it| humantime::format_duration(it).to_string());
    let entries = [
        ("name", name.into()),
        ("workers", yaml(taken.workers)),
        ("guarantee", yaml(taken.guarantee.map(|it| it.to_string()))),
        ("timeout", yaml(taken.timeout.map(timeout))),
        ("max_pending", yaml(pending.first().copied().or(taken.max_pending))),
        ("priority", yaml(taken.priority)),
        ("resources", yaml(resources)),
        ("conf", yaml(taken.conf)),
        ("spouts", map(spouts)),
        ("bolts", map(bolts)),
    ];
    let text = serde_yaml::to_string(&escaped(given(entries))).map_err(|why| why.to_string())?;
    let comments = warnings.0.iter().filter(|_| purpose == Purpose::Edit).flat_map(|it| it.lines());
    Ok(Converted {
        text: String::from_iter(comments.map(|line| format!("# {line}\n"))) + &text,
        warnings: warnings.0,
    })
}

/// As Flux does.
fn leave_out_unfed(components: &mut Vec<Component>, warnings: &mut Warnings) {
    while let Some(at) = components.iter().position(|it| it.kind == Kind::Bolt && it.inputs.is_empty()) {
        let id = components.remove(at).id;
        components.iter_mut().for_each(|it| it.inputs.retain(|input| input.source != id));
        warnings.add(format!("no stream leads to the bolt `{id}`, so it is left out"));
    }
}

fn usable(what: &str, name: &str, is_taken: impl Fn(&str) -> bool, warnings: &mut Warnings) -> String {
    if check_name(what, name).is_ok() {
        return name.to_owned();
    }
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
    let plain = Some(plain.trim_start_matches(['-', '_'])).filter(|it| !it.is_empty()).unwrap_or(what);
    let usable = vacant(plain, is_taken);
    warnings.add(format!("the {what} `{name}` is called `{usable}` here, where names are plainer"));
    usable
}

fn vacant(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let stem = format!("{wanted:.*}", limits::NAME_CHARS - 8);
    let mut candidates = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    candidates.find(|it| !is_taken(it)).unwrap_or_default()
}

impl<'a> Printer<'a> {
    fn new(components: &'a [Component], inherited: Conf, mut warnings: Warnings) -> Self {
        let mut names = BTreeMap::<&str, String>::new();
        for Component { id, .. } in components {
            let is_taken =
                |name: &str| components.iter().any(|it| it.id == name) || names.values().any(|it| it == name);
            names.insert(id, usable("component", id, is_taken, &mut warnings));
        }
        Self {
            components,
            names,
            inherited,
            warnings,
            pending: BTreeSet::new(),
            spouts: Vec::new(),
            bolts: Vec::new(),
        }
    }

    /// For a component that Storm did not have.
    fn helper_of(&self, name: &str, role: &str) -> String {
        let helpers = self.spouts.iter().chain(&self.bolts).map(|(name, _)| name);
        vacant(&format!("{name}-{role}"), |name| {
            self.names.values().chain(helpers.clone()).any(|it| it == name)
        })
    }

    fn add(&mut self, kind: Kind, name: String, entries: Entries, size: &Entries) {
        let section = if kind == Kind::Spout { &mut self.spouts } else { &mut self.bolts };
        let is_set = |(_, value): &(&str, Yaml)| !value.is_null();
        section.push((name, map(entries.into_iter().chain(size.clone()).filter(is_set))));
    }

    fn component(&mut self, component: &Component) -> Result<(), String> {
        let (name, mut conf) = (self.names[component.id.as_str()].clone(), self.inherited.clone());
        conf.extend(component.conf.clone());
        let size = size(component.parallelism, &mut conf)?;
        if let Some(most) =
            conf.remove(conf::MAX_SPOUT_PENDING).filter(|it| component.kind == Kind::Spout && !it.is_null())
        {
            self.pending.insert(conf::count(conf::MAX_SPOUT_PENDING, &most)?);
        }
        for (key, value) in &conf {
            conf::check(key, value)?.into_iter().for_each(|warning| self.warnings.add(warning));
        }
        let mut inputs = Vec::from_iter(component.inputs.iter().map(|it| self.input(it)));
        let body = match &component.body {
            Body::Shell(shell) => ("shell", self.shell(&component.id, shell, conf)),
            Body::Builtin(Builtin { name, settings, .. }) => (*name, settings.clone()),
            Body::Unknown(class) => (PLACEHOLDER, class.as_str().into()),
            Body::Reordered(Builtin { name: builtin, settings, fields }) => {
                let source = self.helper_of(&name, "source");
                self.add(Kind::Spout, source.clone(), vec![(builtin, settings.clone())], &size);
                let from = from(vec![(source, Grouping::LocalOrShuffle)]);
                let parallelism = size.into_iter().filter(|(key, _)| *key == "parallelism").collect();
                self.add(
                    Kind::Bolt,
                    name,
                    vec![("from", from), ("map", map([("keep", yaml(fields))]))],
                    &parallelism,
                );
                return Ok(());
            }
            Body::WordCounter => {
                for (input, (source, grouping)) in component.inputs.iter().zip(&mut inputs) {
                    if let Some(field) = self.first_field(input).filter(|field| *field != "word") {
                        *source = self.rename_to_word(&name, source.clone(), field);
                        if let Grouping::Fields(key) | Grouping::PartialKey(key) = grouping {
                            key.iter_mut().filter(|it| *it == field).for_each(|it| "word".clone_into(it));
                        }
                    }
                }
                ("count", map([("by", yaml(["word"]))]))
            }
        };
        self.add(component.kind, name, vec![("from", from(inputs)), body], &size);
        Ok(())
    }

    fn rename_to_word(&mut self, counter: &str, source: String, field: &str) -> String {
        let (helper, settings) =
            (self.helper_of(counter, "words"), map([("set", map([("word", field.into())]))]));
        let entries = vec![("from", from(vec![(source, Grouping::LocalOrShuffle)])), ("map", settings)];
        self.add(Kind::Bolt, helper.clone(), entries, &Vec::new());
        helper
    }

    fn first_field(&self, input: &draft::Input) -> Option<&'a str> {
        self.components.iter().find(|it| it.id == input.source)?.body.first_field(&input.stream)
    }

    fn input(&self, input: &draft::Input) -> (String, Grouping) {
        let source = self.names.get(input.source.as_str()).unwrap_or(&input.source);
        let source = if input.stream == DEFAULT_STREAM {
            source.clone()
        } else {
            format!("{source}.{}", input.stream)
        };
        match &input.grouping {
            Grouping::PartialKey(key) if key.is_empty() => (
                source,
                Grouping::PartialKey(self.first_field(input).map(str::to_owned).into_iter().collect()),
            ),
            grouping => (source, grouping.clone()),
        }
    }

    /// Flux has no way to declare a stream direct, so its readers' groupings say.
    fn shell(&self, id: &str, shell: &Shell, conf: Conf) -> Yaml {
        let inputs = self.components.iter().flat_map(|it| &it.inputs);
        let read_directly =
            inputs.filter(|it| it.source == id && it.grouping == Grouping::Direct).map(|it| &it.stream);
        let (default, named): (Vec<_>, Vec<_>) =
            shell.streams.iter().partition(|(name, _)| name == DEFAULT_STREAM);
        given([
            ("command", yaml(&shell.command)),
            ("fields", yaml(default.last().map(|(_, fields)| fields))),
            ("streams", map(named.into_iter().map(|(name, fields)| (name.as_str(), yaml(fields))))),
            ("direct", yaml(BTreeSet::from_iter(shell.direct.iter().chain(read_directly)))),
            ("env", map(shell.env.iter().map(|(name, value)| (name.as_str(), yaml(value))))),
            (
                "secrets",
                map(shell.secrets.iter().map(|(name, secret)| (name.as_str(), secret.to_string().into()))),
            ),
            ("conf", yaml(conf)),
            ("python", given(yaml(&shell.python).as_mapping().cloned().unwrap_or_default())),
            ("in_resources", yaml(shell.keeps_folder.then_some(false))),
        ])
    }
}

/// Takes out of a component's settings those that say how large it is.
fn size(parallelism: u32, conf: &mut Conf) -> Result<Entries, String> {
    let mut take = |key| conf.remove(key).filter(|value| !value.is_null());
    let mut count = |key| take(key).map(|value| conf::count(key, &value)).transpose();
    let tasks =
        count(draft::TASKS)?.unwrap_or(parallelism).min(count(draft::MOST_TASKS)?.unwrap_or(u32::MAX));
    let mut amount = |key| {
        let read = |value| {
            conf::number(&value)
                .filter(|it| *it >= 0.0)
                .ok_or(format!("{key} has to be a number, not {value}"))
        };
        take(key).map_or(Ok(0.0), read)
    };
    let (executors, percent) = (parallelism.min(tasks), amount(draft::CPU)?);
    let mib = (amount(draft::ON_HEAP)? + amount(draft::OFF_HEAP)?).ceil();
    Ok(vec![
        ("parallelism", yaml((executors != 1).then_some(executors))),
        ("tasks", yaml((tasks != executors).then_some(tasks))),
        ("cpu", yaml((percent > 0.0).then_some(percent / 100.0))),
        ("memory", yaml((mib > 0.0).then(|| format!("{mib}MiB")))),
    ])
}

fn from(inputs: Vec<(String, Grouping)>) -> Yaml {
    let input = |(source, grouping): (String, Grouping)| {
        let grouping = match grouping {
            Grouping::Shuffle | Grouping::Custom => return source.into(),
            Grouping::LocalOrShuffle => "local-or-shuffle".into(),
            Grouping::None => "none".into(),
            Grouping::All => "all".into(),
            Grouping::Global => "global".into(),
            Grouping::Direct => "direct".into(),
            Grouping::Fields(key) => map([("fields", key.into())]),
            Grouping::PartialKey(key) => map([("partial-key", key.into())]),
        };
        map([(source, grouping)])
    };
    let mut inputs = Vec::from_iter(inputs.into_iter().map(input));
    if inputs.len() > 1 { inputs.into() } else { inputs.pop().unwrap_or_default() }
}

fn yaml(value: impl Serialize) -> Yaml {
    serde_yaml::to_value(value).unwrap_or_default()
}

/// A map of those entries that have anything in them.
fn given<K: Into<Yaml>>(entries: impl IntoIterator<Item = (K, Yaml)>) -> Yaml {
    let is_empty = |it: &Yaml| {
        it.is_null()
            || it.as_sequence().is_some_and(Vec::is_empty)
            || it.as_mapping().is_some_and(|it| it.is_empty())
    };
    map(entries.into_iter().filter(|(_, value)| !is_empty(value)))
}

/// So that nothing is taken for one of our parameters.
fn escaped(value: Yaml) -> Yaml {
    match value {
        Yaml::String(text) => text.replace("${", "$${").into(),
        Yaml::Sequence(items) => items.into_iter().map(escaped).collect(),
        Yaml::Mapping(entries) => map(entries.into_iter().map(|(key, value)| (key, escaped(value)))),
        other => other,
    }
}
