//! Finds every mistake in a graph at once.

use crate::{
    Component, DEAD_LETTERS, DEFAULT_STREAM, Graph, Grouping, Guarantee, HangTimeout, Input, Kind, Resources,
    Stream, limits, unknown,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::time::Duration;

/// Advice costs a comparison with every name, so a huge broken graph is not read to its end.
const ENOUGH_PROBLEMS: usize = 200;

/// The part of a graph that a problem is about, so that a file's reader can point at it.
/// Numbers are positions: of the component, then of its input.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Topology,
    Name,
    Workers,
    Timeout,
    MaxPending,
    MaxTries,
    HangTimeout,
    Checkpoints,
    CheckpointInterval,
    Watermarks(usize),
    Component(usize),
    Inputs(usize),
    Executors(usize),
    Tasks(usize),
    Tick(usize),
    Reads(usize, String),
    Source(usize, usize),
    Stream(usize, usize),
    Grouping(usize, usize),
    KeyField(usize, usize, String),
}

impl Place {
    /// The component and its input, if the place is in one.
    pub fn input(&self) -> Option<(usize, usize)> {
        match *self {
            Self::Source(at, nth)
            | Self::Stream(at, nth)
            | Self::Grouping(at, nth)
            | Self::KeyField(at, nth, _) => Some((at, nth)),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    #[doc(hidden)]
    pub place: Place,
    pub message: String,
}

/// Everything that is wrong with a topology, a line each.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Problems(#[doc(hidden)] pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<&str> = self.0.iter().map(|problem| problem.message.as_str()).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// Names go into file names, etcd keys and URLs, so they are kept plain.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || name.len() > limits::NAME_CHARS || !name.chars().all(plain) {
        let most = limits::NAME_CHARS;
        Err(format!("`{name}` cannot name a {what}; use 1 to {most} ASCII letters, digits, `-` and `_`"))
    } else if name.starts_with("__") || name.starts_with('-') {
        Err(format!("`{name}` cannot name a {what}; a name may not begin with `-` or `__`"))
    } else {
        Ok(())
    }
}

impl Graph {
    pub fn validate(&self) -> Result<(), Problems> {
        let mut check = Check { graph: self, by_name: HashMap::new(), problems: Vec::new() };
        check.run();
        if check.problems.is_empty() { Ok(()) } else { Err(Problems(check.problems)) }
    }

    /// What is allowed but probably not what the user expects.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for component in &self.components {
            let name = &component.name;
            if self.guarantee == Guarantee::AtMostOnce
                && component.inputs.iter().any(|input| input.stream == DEAD_LETTERS)
            {
                warnings.push(format!(
                    "`{name}` will get no dead letters for tuples that fail, since at-most-once retries nothing"
                ));
            }
            if let Some((most, why)) = component.gives.as_ref().filter(|(most, _)| *most < self.guarantee) {
                warnings
                    .push(format!("the topology is {}, but `{name}` is only {most}: {why}", self.guarantee));
            }
            if component.is_stateful() && self.guarantee == Guarantee::AtLeastOnce && !self.has_checkpoints()
            {
                let remedy = match self.components.iter().all(|it| it.kind == Kind::Bolt || it.rewinds) {
                    true => "--guarantee exactly-once prevents both",
                    false => "--checkpoints DIR prevents the loss",
                };
                warnings.push(format!(
                    "`{name}` keeps its state in memory: it is lost if its worker dies, and a replayed \
                     tuple is applied again; {remedy}"
                ));
            }
            if component.keyed_by.is_some() && component.state.pieces.is_empty() && self.has_checkpoints() {
                warnings.push(format!(
                    "`{name}` lists nothing in `Bolt::state`, so no checkpoint holds its state"
                ));
            }
            if component.tasks == 1 || (component.keyed_by.is_none() && !component.has_keyed_state()) {
                continue;
            }
            let key = component.key();
            let first = component.inputs.first().map(|input| &input.grouping);
            let keeps_keys_together = |input: &Input| match &input.grouping {
                Grouping::Fields(fields) if input.key.as_ref() == Some(fields) => {
                    first != Some(&Grouping::Global)
                }
                Grouping::Fields(fields) => {
                    Some(&input.grouping) == first && fields.iter().all(|field| key.contains(field))
                }
                Grouping::Global => first == Some(&Grouping::Global),
                Grouping::All | Grouping::Direct | Grouping::Custom => true,
                _ => false,
            };
            if !component.inputs.iter().all(keeps_keys_together) {
                let remedy = match key {
                    [] => "use the global grouping".to_owned(),
                    fields => format!("group its inputs by the fields [{}]", fields.join(", ")),
                };
                warnings
                    .push(format!("each task of `{name}` will see only part of a key's tuples; {remedy}"));
            }
        }
        warnings
    }
}

struct Check<'a> {
    graph: &'a Graph,
    by_name: HashMap<&'a str, usize>,
    problems: Vec<Problem>,
}

impl<'a> Check<'a> {
    fn report(&mut self, place: Place, message: impl Into<String>) {
        self.problems.push(Problem { place, message: message.into() });
    }

    fn name(&mut self, place: Place, what: &str, name: &str) {
        if let Err(message) = check_name(what, name) {
            self.report(place, message);
        }
    }

    fn period(&mut self, place: Place, what: &str, period: Option<Duration>) {
        if period.is_some_and(|period| period < Duration::from_millis(1) || period > limits::DURATION) {
            self.report(place, format!("{what} must be between 1 ms and a year"));
        }
    }

    fn run(&mut self) {
        let graph = self.graph;
        self.settings();
        if graph.components.len() > limits::COMPONENTS {
            let (has, most) = (graph.components.len(), limits::COMPONENTS);
            return self
                .report(Place::Topology, format!("the topology has {has} components; the limit is {most}"));
        }
        for (at, component) in graph.components.iter().enumerate() {
            if *self.by_name.entry(&component.name).or_insert(at) != at {
                let name = &component.name;
                self.report(Place::Component(at), format!("two components are named `{name}`; rename one"));
            }
        }
        for (at, component) in graph.components.iter().enumerate() {
            self.component(at, component);
            self.streams(at, component);
            for (nth, input) in component.inputs.iter().enumerate() {
                if self.problems.len() >= ENOUGH_PROBLEMS {
                    return;
                }
                self.input(at, nth, input);
            }
        }
        self.cycles();
        self.size();
        self.problems.extend(crate::validate_state::problems(graph));
        self.problems.extend(crate::function::problems(graph));
        self.problems.extend(crate::sharing::problems(graph));
    }

    fn settings(&mut self) {
        let graph = self.graph;
        self.name(Place::Name, "topology", &graph.name);
        self.period(Place::Timeout, "the timeout", graph.timeout);
        if let HangTimeout::After(timeout) = graph.hang_timeout
            && !(Duration::from_secs(1)..=limits::DURATION).contains(&timeout)
        {
            self.report(Place::HangTimeout, "hang_timeout must be between a second and a year");
        }
        if graph.max_tries == 0 {
            self.report(Place::MaxTries, "max_tries must be at least 1");
        }
        if graph.workers == 0 {
            self.report(Place::Workers, "a topology needs at least 1 worker");
        }
        if graph.max_pending.is_some_and(|most| !(1..=limits::PENDING).contains(&most)) {
            self.report(Place::MaxPending, format!("max_pending must be between 1 and {}", limits::PENDING));
        }
        if !graph.components.iter().any(|component| component.kind == Kind::Spout) {
            self.report(Place::Topology, "the topology has no spout, so nothing would flow; add one");
        }
    }

    fn component(&mut self, at: usize, component: &Component) {
        let Component { name, executors, tasks, .. } = component;
        self.name(Place::Component(at), "component", name);
        self.period(Place::Tick(at), &format!("the tick of `{name}`"), component.tick);
        if *executors == 0 {
            self.report(Place::Executors(at), format!("the parallelism of `{name}` must be at least 1"));
        } else if tasks < executors {
            let message =
                format!("`{name}` has {tasks} tasks for {executors} executors; give it at least {executors}");
            self.report(Place::Tasks(at), message);
        }
        if !component.resources.fits_in(Resources::MOST) {
            let message = format!("an executor of `{name}` may need from nothing to {}", Resources::MOST);
            self.report(Place::Component(at), message);
        }
        match (component.kind, component.inputs.is_empty()) {
            (Kind::Bolt, true) => {
                self.report(Place::Inputs(at), format!("`{name}` has no input; say what it reads from"));
            }
            (Kind::Spout, false) => {
                self.report(Place::Component(at), format!("the spout `{name}` has an input"))
            }
            _ => {}
        }
    }

    fn streams(&mut self, at: usize, component: &Component) {
        let name = &component.name;
        if component.streams.len() > limits::STREAMS {
            self.report(Place::Component(at), format!("`{name}` has more than {} streams", limits::STREAMS));
        }
        if let Some(twice) = repeated(component.streams.iter().map(|stream| &stream.name)) {
            self.report(Place::Component(at), format!("`{name}` declares the stream `{twice}` twice"));
        }
        for stream in component.streams.iter().filter(|stream| stream.name != DEAD_LETTERS) {
            // Components that were written for Storm have these in their code.
            if check_name("stream", &stream.name.replace(['.', ':', '/', ' '], "x")).is_err() {
                self.name(Place::Component(at), "stream", &stream.name);
            }
            if let Some(twice) = repeated(&stream.fields) {
                self.report(Place::Component(at), format!("`{name}` would emit two fields named `{twice}`"));
            }
        }
    }

    fn input(&mut self, at: usize, nth: usize, input: &Input) {
        let reader = &self.graph.components[at];
        let name = &reader.name;
        let Some(stream) = self.source(at, nth, input) else { return };
        let from = describe(input);
        let same = |other: &Input| (&other.component, &other.stream) == (&input.component, &input.stream);
        if reader.inputs[..nth].iter().any(same) {
            self.report(Place::Source(at, nth), format!("`{name}` reads {from} twice"));
        }
        let own = input.reads.iter().chain(input.key.iter().flatten()).chain(&input.time);
        let needed = BTreeSet::from_iter(reader.reads.iter().chain(own));
        for field in needed.into_iter().filter(|field| !stream.fields.contains(field)) {
            let advice = unknown("field", field, &stream.fields);
            self.report(Place::Reads(at, field.clone()), format!("`{name}` reads {from}: {advice}"));
        }
        let grouping = Place::Grouping(at, nth);
        match (stream.direct, input.grouping == Grouping::Direct) {
            (true, false) => {
                self.report(grouping, format!("{from} is direct, so `{name}` needs the direct grouping"))
            }
            (false, true) => {
                self.report(grouping, format!("{from} is not direct, so `{name}` needs another grouping"))
            }
            _ => {}
        }
        let Some(key) = input.grouping.key_fields() else { return };
        if key.is_empty() {
            self.report(
                Place::Grouping(at, nth),
                format!("`{name}` groups {from} by no field; name at least one"),
            );
        }
        if reader.tasks > limits::KEY_GROUPS {
            let message =
                format!("`{name}` is grouped by key, which allows {} tasks at most", limits::KEY_GROUPS);
            self.report(Place::Tasks(at), message);
        }
        for field in key.iter().filter(|field| !stream.fields.contains(field)) {
            let advice = unknown("field", field, &stream.fields);
            self.report(Place::KeyField(at, nth, field.clone()), format!("`{name}` groups {from}: {advice}"));
        }
    }

    fn source(&mut self, at: usize, nth: usize, input: &Input) -> Option<&'a Stream> {
        let components = &self.graph.components;
        let name = &components[at].name;
        let Some(source) = self.by_name.get(input.component.as_str()).map(|&source| &components[source])
        else {
            let others = components.iter().map(|other| other.name.as_str()).filter(|other| other != name);
            let dead_letters = input.component.contains("dead").then_some(DEAD_LETTERS);
            let advice = unknown("component", &input.component, others.chain(dead_letters));
            self.report(Place::Source(at, nth), format!("`{name}` reads from an {advice}"));
            return None;
        };
        let stream = source.streams.iter().find(|stream| stream.name == input.stream);
        if stream.is_none() {
            let advice = match source.streams.as_slice() {
                [] => "it emits nothing".to_owned(),
                streams => unknown("stream", &input.stream, streams.iter().map(|stream| &stream.name)),
            };
            self.report(Place::Stream(at, nth), format!("`{name}` reads from `{}`: {advice}", source.name));
        }
        stream
    }

    /// A depth-first walk against the flow, reporting each edge that closes a loop.
    fn cycles(&mut self) {
        let components = &self.graph.components;
        let mut visited = vec![false; components.len()];
        for start in 0..components.len() {
            if std::mem::replace(&mut visited[start], true) {
                continue;
            }
            let mut path = vec![(start, 0)];
            while let Some((at, nth)) = path.pop() {
                let Some(input) = components[at].inputs.get(nth) else { continue };
                path.push((at, nth + 1));
                let Some(&source) = self.by_name.get(input.component.as_str()) else { continue };
                if let Some(from) = path.iter().position(|&(earlier, _)| earlier == source) {
                    let flow = path[from..].iter().rev().map(|&(member, _)| components[member].name.as_str());
                    let flow: Vec<&str> = [input.component.as_str()].into_iter().chain(flow).collect();
                    let message = format!(
                        "tuples would go round in a cycle: {}; remove one of these inputs",
                        flow.join(" -> ")
                    );
                    self.report(Place::Source(at, nth), message);
                } else if !std::mem::replace(&mut visited[source], true) {
                    path.push((source, 0));
                }
            }
        }
    }

    fn size(&mut self) {
        let components = &self.graph.components;
        let tasks: u64 = components.iter().map(|component| u64::from(component.tasks)).sum();
        if tasks > u64::from(limits::TASKS) {
            let message = format!("the topology has {tasks} tasks; the limit is {}", limits::TASKS);
            let largest = (0..components.len()).max_by_key(|&at| components[at].tasks).unwrap_or(0);
            return self.report(Place::Tasks(largest), message);
        }
        let senders =
            |input: &Input| self.by_name.get(input.component.as_str()).map_or(0, |&at| components[at].tasks);
        let channels_into = |reader: &Component| {
            reader.inputs.iter().map(|input| u64::from(senders(input)) * u64::from(reader.tasks)).sum::<u64>()
        };
        let channels: u64 = components.iter().map(channels_into).sum();
        let most = limits::CHANNELS_PER_WORKER;
        if channels > most * u64::from(self.graph.workers.max(1)) {
            let message = format!(
                "the topology connects {channels} pairs of tasks and the limit is {most} a worker; \
                 use fewer tasks or more workers"
            );
            self.report(Place::Workers, message);
        }
    }
}

fn describe(input: &Input) -> String {
    match input.stream.as_str() {
        DEFAULT_STREAM => format!("`{}`", input.component),
        DEAD_LETTERS => format!("`{DEAD_LETTERS}`"),
        stream => format!("the stream `{stream}` of `{}`", input.component),
    }
}

fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}
