use super::setup::{BoltSetup, SpoutSetup};
use super::side_streams;
use crate::exec::drive::DriveBolt;
use crate::{Bolt, Declarer, Provisions, Spout};
use pampero_topology::conf::Conf;
use pampero_topology::{
    Clock, Component, DEFAULT_STREAM, Graph, Guarantee, HangTimeout, Input, Kind, Labels, Overrides, Place,
    Problem, Problems, Resources, Row, TaskId, Watermarks,
};
use std::sync::Arc;
use std::time::Duration;

pub(crate) type Make<T> = Arc<dyn Fn() -> Box<T> + Send + Sync>;
pub(crate) type Chooser = dyn FnMut(Row<'_>, &[TaskId], &mut Vec<TaskId>);

#[derive(Clone)]
pub(crate) enum Factory {
    Spout(Make<dyn Spout>),
    Bolt(Make<dyn DriveBolt>),
}

/// The parts of a component that are code, and so are not in the graph.
#[derive(Clone)]
pub(crate) struct Code {
    pub factory: Factory,
    /// For each input, its custom grouping if it has one.
    pub choosers: Vec<Option<Make<Chooser>>>,
    pub sets_aside: bool,
}

/// A checked topology, ready to run.
#[derive(Clone)]
pub struct Topology {
    pub(crate) graph: Graph,
    pub(crate) code: Vec<Code>,
    pub(crate) provisions: Provisions,
}

impl Topology {
    #[doc(hidden)]
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// See [`Graph::inherit`].
    #[doc(hidden)]
    pub fn inherit(&mut self, spout: &str, labels: &[String]) {
        self.graph.inherit(spout, labels.iter().cloned());
    }

    /// Applies a rebalance.
    #[doc(hidden)]
    pub fn resize(&mut self, executors: &[u32]) -> Result<(), Problems> {
        self.graph.resize(executors);
        self.graph.validate()
    }
}

/// Wires spouts and bolts into a topology.
///
/// A component is given as a function that makes one instance. It is called once to ask for the
/// declarations, and then for each task on that task's thread, so leave real work to `open`.
pub struct TopologyBuilder {
    settings: Graph,
    parts: Vec<Part>,
}

pub(super) struct Part {
    name: String,
    pub executors: Option<u32>,
    pub tasks: Option<u32>,
    pub tick: Option<Duration>,
    pub resources: Resources,
    pub labels: Labels,
    pub watermarks: Option<Watermarks>,
    pub inputs: Vec<Input>,
    pub declared: Declarer,
    pub code: Code,
}

impl TopologyBuilder {
    /// An empty topology with the default settings.
    pub fn new(name: impl Into<String>) -> Self {
        Self { settings: Graph::new(name), parts: Vec::new() }
    }

    /// How many worker processes it takes on a cluster. The default is 1.
    pub fn workers(&mut self, workers: u32) -> &mut Self {
        self.settings.workers = workers;
        self
    }

    /// The default is [`Guarantee::AtLeastOnce`].
    pub fn guarantee(&mut self, guarantee: Guarantee) -> &mut Self {
        self.settings.guarantee = guarantee;
        self
    }

    /// Turns checkpoints on, and keeps them in a folder, by its absolute path, or at `s3://BUCKET/PREFIX`.
    /// Under [`Guarantee::ExactlyOnce`] they are on anyway, in the cluster's store.
    pub fn checkpoints(&mut self, location: impl Into<String>) -> &mut Self {
        self.settings.checkpoints = Some(location.into());
        self
    }

    /// The time from one checkpoint to the next. The default is a second.
    pub fn checkpoint_interval(&mut self, interval: Duration) -> &mut Self {
        self.settings.checkpoint_interval = interval;
        self
    }

    /// How long a tuple tree may take before it fails; `None` for no limit. The default is 30 s.
    pub fn timeout(&mut self, timeout: impl Into<Option<Duration>>) -> &mut Self {
        self.settings.timeout = timeout.into();
        self
    }

    /// The most trees that one spout task may have pending. Without it the limit starts at 1,024
    /// and grows to 16,384. Either way it shrinks while trees come close to the timeout.
    pub fn max_pending(&mut self, trees: u32) -> &mut Self {
        self.settings.max_pending = Some(trees);
        self
    }

    /// How often a tuple may be rejected before it goes to the bolts that read
    /// [`DEAD_LETTERS`](pampero_topology::DEAD_LETTERS). With none it is retried for ever. The default is 10.
    pub fn max_tries(&mut self, tries: u32) -> &mut Self {
        self.settings.max_tries = tries;
        self
    }

    /// How long one call may take before its worker is restarted as hung; `None` for no limit.
    /// The default is 10 s in a component that never blocks. In others it is twice the
    /// [`timeout`](Self::timeout), and at least a minute.
    pub fn hang_timeout(&mut self, timeout: impl Into<Option<Duration>>) -> &mut Self {
        self.settings.hang_timeout = timeout.into().map_or(HangTimeout::Off, HangTimeout::After);
        self
    }

    /// When a cluster is short of slots or resources, a topology takes them from those with a lower
    /// priority. The default is 0.
    pub fn priority(&mut self, priority: i32) -> &mut Self {
        self.settings.priority = priority;
        self
    }

    /// Adds a spout. `make` is called for each task, and to learn what it declares.
    pub fn spout<S: Spout>(
        &mut self,
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> SpoutSetup<'_> {
        let mut declared = Declarer::default();
        make().declare(&mut declared);
        SpoutSetup(self.add(name, declared, Factory::Spout(Arc::new(move || Box::new(make())))))
    }

    /// Adds a bolt. `make` is called for each task, and to learn what it declares.
    pub fn bolt<B: Bolt>(
        &mut self,
        name: &str,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BoltSetup<'_> {
        self.declared_bolt(name, Declarer::of_bolt(&mut make()), make)
    }

    pub(crate) fn declared_bolt<B: Bolt>(
        &mut self,
        name: &str,
        declared: Declarer,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BoltSetup<'_> {
        BoltSetup(self.add(name, declared, Factory::Bolt(Arc::new(move || Box::new(make())))))
    }

    fn add(&mut self, name: &str, declared: Declarer, factory: Factory) -> &mut Part {
        let code = Code { factory, choosers: Vec::new(), sets_aside: declared.sets_aside };
        let at = self.parts.len();
        let name = name.to_owned();
        self.parts.push(Part {
            name,
            executors: None,
            tasks: None,
            tick: None,
            resources: Resources::default(),
            labels: Labels::new(),
            watermarks: None,
            inputs: Vec::new(),
            declared,
            code,
        });
        &mut self.parts[at]
    }

    /// Applies what the command line said.
    #[doc(hidden)]
    pub fn override_with(&mut self, overrides: &Overrides) -> &mut Self {
        let settings = &mut self.settings;
        settings.name = overrides.name.clone().unwrap_or(std::mem::take(&mut settings.name));
        settings.workers = overrides.workers.unwrap_or(settings.workers);
        settings.guarantee = overrides.guarantee.unwrap_or(settings.guarantee);
        settings.checkpoints = overrides.checkpoints.clone().or(settings.checkpoints.take());
        settings.timeout = overrides.timeout.unwrap_or(settings.timeout);
        settings.max_pending = overrides.max_pending.or(settings.max_pending);
        settings.priority = overrides.priority.unwrap_or(settings.priority);
        self.conf(overrides.conf.clone())
    }

    /// Adds to what shell components are given in their handshake.
    #[doc(hidden)]
    pub fn conf(&mut self, conf: Conf) -> &mut Self {
        self.settings.conf.extend(conf);
        self
    }

    /// Puts code that rewinds behind a spout's name and streams. False if there is no such spout.
    pub(crate) fn replace_spout<S: Spout>(
        &mut self,
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> bool {
        let is_it = |part: &&mut Part| part.name == name && matches!(part.code.factory, Factory::Spout(_));
        let factory = Factory::Spout(Arc::new(move || Box::new(make())));
        self.parts
            .iter_mut()
            .find(is_it)
            .map(|part| (part.code.factory, part.declared.rewinds) = (factory, true))
            .is_some()
    }

    /// Checks the topology, and reports all its mistakes at once.
    pub fn build(mut self) -> Result<Topology, Problems> {
        let mut graph = self.settings;
        graph.components = self.parts.iter().map(Part::component).collect();
        // Whether a source rewinds may depend on the host, and without checkpoints that must not matter.
        let has_checkpoints = graph.has_checkpoints();
        let call_timeout = graph.timeout.map(|it| it.min(pampero_topology::limits::CALL_TIME));
        for (component, part) in graph.components.iter_mut().zip(&self.parts) {
            component.rewinds &= has_checkpoints;
            if let Some(function) = &mut component.function {
                function.timeout = function.timeout.or(call_timeout);
            }
            if let Some(why) = part.declared.needs_checkpoints.as_ref().filter(|_| !has_checkpoints) {
                component.gives = Some((Guarantee::AtMostOnce, format!("{why}; add --checkpoints")));
            }
        }
        side_streams::add_late_streams(&mut graph);
        side_streams::connect_dead_letters(&mut graph, &mut self.parts);
        let (mut problems, unresolved) = resolve_forwarders(&mut graph, &self.parts);
        for (at, part) in self.parts.iter().enumerate() {
            let place = Place::Component(at);
            problems.extend(
                part.mistakes()
                    .map(|why| Problem { place: place.clone(), message: format!("`{}`: {why}", part.name) }),
            );
        }
        // A forwarder without a source has no fields, and its readers are not to blame for that.
        let follows_from_another = |problem: &Problem| match problem.place {
            Place::Stream(at, nth) => unresolved.contains(&graph.components[at].inputs[nth].component),
            _ => false,
        };
        if let Err(Problems(found)) = graph.validate() {
            problems.extend(found.into_iter().filter(|problem| !follows_from_another(problem)));
        }
        // The inputs that were added for dead letters only repeat the mistakes of the first.
        problems.retain(|problem| {
            problem.place.input().is_none_or(|(at, nth)| nth < self.parts[at].inputs.len())
        });
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        Ok(Topology {
            graph,
            code: self.parts.into_iter().map(|part| part.code).collect(),
            provisions: Provisions::default(),
        })
    }
}

/// Gives each bolt that forwards its input that input's fields. Returns the mistakes, and the
/// names of the bolts whose fields cannot be told.
fn resolve_forwarders(graph: &mut Graph, parts: &[Part]) -> (Vec<Problem>, Vec<String>) {
    let mut problems = Vec::new();
    let mut waiting = Vec::from_iter((0..parts.len()).filter(|&at| !parts[at].declared.forwards.is_empty()));
    let mut before = usize::MAX;
    let first_source = |graph: &Graph, at: usize| {
        graph.components[at]
            .inputs
            .iter()
            .find_map(|input| graph.source_of(input))
            .map(|it| it.fields.clone())
    };
    while waiting.len() < before && graph.components.len() <= pampero_topology::limits::COMPONENTS {
        before = waiting.len();
        waiting.retain(|&at| {
            let Some(fields) = first_source(graph, at) else { return true };
            graph.components[at]
                .streams
                .extend(parts[at].declared.forwards.iter().map(|it| it.stream(&fields)));
            false
        });
    }
    for at in (0..parts.len()).filter(|&at| parts[at].declared.inputs_agree) {
        let Component { name, inputs, .. } = &graph.components[at];
        let Some(fields) = first_source(graph, at) else { continue };
        for (nth, input) in inputs.iter().enumerate() {
            if let Some(other) = graph.source_of(input).filter(|source| source.fields != fields) {
                let (ours, theirs) = (fields.join(", "), other.fields.join(", "));
                let message = format!(
                    "`{name}` passes its input on, so all its inputs need the same fields, not [{ours}] and [{theirs}]"
                );
                problems.push(Problem { place: Place::Source(at, nth), message });
            }
        }
    }
    (problems, waiting.into_iter().map(|at| graph.components[at].name.clone()).collect())
}

impl Part {
    fn mistakes(&self) -> impl Iterator<Item = String> {
        let unread =
            self.declared.inputs.iter().filter(|own| !self.inputs.iter().any(|input| is_same(own, input)));
        let unread = unread.map(|Input { component, stream, .. }| match stream.as_str() {
            DEFAULT_STREAM => format!("it needs `{component}` among its inputs"),
            _ => format!("it needs the stream `{stream}` of `{component}` among its inputs"),
        });
        self.declared.mistakes.iter().cloned().chain(unread)
    }

    fn input(&self, subscribed: &Input) -> Input {
        let mut input = Input { time: self.declared.event_time.clone(), ..subscribed.clone() };
        let named = || self.declared.inputs.iter().filter(|own| is_same(own, subscribed));
        for own in named().chain(self.declared.other_inputs.as_ref().filter(|_| named().next().is_none())) {
            input.for_every_task |= own.for_every_task;
            input.reads.extend_from_slice(&own.reads);
            (input.key, input.time) = (own.key.clone().or(input.key), own.time.clone().or(input.time));
        }
        input
    }

    fn component(&self) -> Component {
        let executors = self.executors.unwrap_or(1);
        Component {
            name: self.name.clone(),
            kind: if matches!(self.code.factory, Factory::Spout(_)) { Kind::Spout } else { Kind::Bolt },
            executors,
            tasks: self.tasks.unwrap_or(executors),
            streams: self.declared.streams.clone(),
            inputs: self.inputs.iter().map(|input| self.input(input)).collect(),
            reads: self.declared.reads.clone(),
            tick: self.tick,
            blocking: !self.declared.never_blocks,
            keyed_by: self.declared.keyed_by.clone(),
            state: self.declared.state.clone(),
            clock: self
                .watermarks
                .clone()
                .map(Clock::Field)
                .or(self.declared.own_watermarks.then_some(Clock::Own)),
            ordered: self.declared.ordered,
            watermark_delay: self.declared.watermark_delay,
            rewinds: self.declared.rewinds,
            single_writer: self.declared.single_writer.clone(),
            single_task: self.declared.single_task.clone(),
            gives: self.declared.gives.clone(),
            function: self.declared.function.clone(),
            draws: self.declared.draws,
            sharing: self.declared.sharing.clone(),
            labels: self.labels.clone(),
            resources: self.resources,
        }
    }
}

fn is_same(one: &Input, other: &Input) -> bool {
    (&one.component, &one.stream) == (&other.component, &other.stream)
}
