use crate::python::{self, Python};
use pampero_formats::{Named, Span};
use pampero_runtime::{Declarer, Secret};
use pampero_topology::conf::{self, Conf};
use pampero_topology::{DEFAULT_STREAM, Guarantee, Kind, unknown};
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::Path;

/// Runs a program for each task, and talks to it in Storm's multilang protocol.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellSettings {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// The fields of the default stream.
    fields: Option<Vec<String>>,
    /// Other streams, and their fields.
    #[serde(default)]
    streams: Named<Vec<String>>,
    /// The streams on which each emit names a task.
    #[serde(default)]
    pub(crate) direct: Vec<String>,
    /// Variables to add to its environment.
    #[serde(default)]
    pub(crate) env: Named<String>,
    /// Variables whose values are read on the worker's host, each from `env:NAME` or `file:/PATH`.
    #[serde(default)]
    pub(crate) secrets: Named<Secret>,
    /// What it is given in its handshake, on top of the topology's `conf`.
    #[serde(default)]
    pub conf: Conf,
    /// The interpreter, and the packages that it needs.
    pub(crate) python: Option<Python>,
    /// How often a bolt is sent a tick tuple.
    pub(crate) tick: Option<Span>,
    /// How long it may be silent while it has something to answer. The default is 30 s.
    pub(crate) timeout: Option<Span>,
    /// How long it may take to start.
    #[serde(default = "Span::seconds::<120>")]
    pub(crate) start_timeout: Span,
    /// Whether a spout is sent a command only when it has answered the last. The default is `true` unless it is
    /// in Python.
    lockstep: Option<bool>,
    /// Whether it runs in the topology's resources, and not in the worker's own folder.
    #[serde(default = "yes")]
    pub(crate) in_resources: bool,
}

fn yes() -> bool {
    true
}

impl ShellSettings {
    /// Storm's JavaScript library begins a command as soon as it has read it, so only Python is sent several.
    pub(crate) fn is_lockstep(&self) -> bool {
        self.lockstep.unwrap_or(!python::runs(&self.command))
    }

    /// What it seems to need among the resources: scripts, and a file of requirements.
    pub fn needed_files(&self) -> impl Iterator<Item = &str> {
        let is_script = |word: &&str| {
            let ending = Path::new(word).extension().and_then(|it| it.to_str()).unwrap_or_default();
            ["py", "js", "mjs", "rb", "pl", "php", "sh"].contains(&ending) && !word.starts_with(['/', '-'])
        };
        let requirements = self
            .python
            .iter()
            .filter_map(|it| it.requirements.as_ref().filter(|it| it.is_relative())?.to_str());
        self.command
            .iter()
            .map(String::as_str)
            .filter(is_script)
            .filter(|_| self.in_resources)
            .chain(requirements)
    }

    pub(crate) fn declare(&self, kind: Kind, declarer: &mut Declarer) {
        let default = self.fields.iter().map(|fields| (DEFAULT_STREAM, fields));
        let streams =
            Vec::from_iter(default.chain(self.streams.0.iter().map(|(name, it)| (name.as_str(), it))));
        for (name, fields) in &streams {
            match self.direct.iter().any(|direct| direct == name) {
                true => declarer.direct_stream(name, *fields),
                false => declarer.stream(name, *fields),
            };
        }
        let names = Vec::from_iter(streams.iter().map(|(name, _)| *name));
        for stranger in self.direct.iter().filter(|name| !names.contains(&name.as_str())) {
            declarer.refuse(format!("`direct` has an {}", unknown("stream", stranger, &names)));
        }
        for mistake in self.mistakes(kind, !streams.is_empty()) {
            declarer.refuse(mistake);
        }
        let why = "no checkpoint holds what its process keeps in memory, and a tuple that is tried again repeats its emits";
        declarer.guarantee(Guarantee::AtLeastOnce, why);
    }

    fn mistakes(&self, kind: Kind, has_streams: bool) -> Vec<String> {
        let rules = [
            (self.command.first().is_none_or(String::is_empty), "`command` has to name a program"),
            (kind == Kind::Spout && !has_streams, "it needs `fields`, or `streams`"),
            (kind == Kind::Spout && self.tick.is_some(), "only a bolt has a `tick`"),
            (kind == Kind::Bolt && self.lockstep.is_some(), "only a spout has `lockstep`"),
        ];
        let mut mistakes =
            Vec::from_iter(rules.iter().filter(|(is_broken, _)| *is_broken).map(|(_, why)| why.to_string()));
        let times = [
            ("`tick`", self.tick),
            ("`timeout`", self.timeout),
            ("`start_timeout`", Some(self.start_timeout)),
        ];
        mistakes.extend(times.into_iter().filter_map(|(what, time)| time?.positive_millis(what).err()));
        mistakes.extend(self.conf.iter().filter_map(|(key, value)| conf::check(key, value).err()));
        let is_unusable = |name: &&str| name.is_empty() || name.contains(['=', '\0']);
        let names = self.env.names().chain(self.secrets.names());
        mistakes.extend(names.filter(is_unusable).map(|name| format!("`{name}` cannot name a variable")));
        mistakes.extend(self.python.iter().filter_map(Python::mistake));
        mistakes
    }
}
