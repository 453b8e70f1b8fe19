use super::strings;
use crate::exec::bolt::DriveBolt;
use crate::{Bolt, Declarer, Spout};
use pampero_topology::{
    Component, DEFAULT_STREAM, DEFAULT_TIMEOUT, Graph, Grouping, Guarantee, Input, Kind, Overrides, Place,
    Problem, Problems, Row, Stream, TaskId,
};
use std::sync::Arc;
use std::time::Duration;

type Make<T> = Arc<dyn Fn() -> Box<T> + Send + Sync>;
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
}

/// A checked topology, ready to run.
#[derive(Clone)]
pub struct Topology {
    pub(crate) graph: Graph,
    pub(crate) code: Vec<Code>,
}

impl Topology {
    #[doc(hidden)]
    pub fn graph(&self) -> &Graph {
        &self.graph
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

struct Part {
    name: String,
    executors: Option<u32>,
    tasks: Option<u32>,
    tick: Option<Duration>,
    inputs: Vec<Input>,
    declared: Declarer,
    code: Code,
}

impl TopologyBuilder {
    pub fn new(name: impl Into<String>) -> Self {
        let settings = Graph {
            name: name.into(),
            workers: 1,
            guarantee: Guarantee::default(),
            timeout: Some(DEFAULT_TIMEOUT),
            max_pending: None,
            components: Vec::new(),
        };
        Self { settings, parts: Vec::new() }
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

    pub fn spout<S: Spout>(
        &mut self,
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> SpoutSetup<'_> {
        let mut declared = Declarer::default();
        make().declare(&mut declared);
        SpoutSetup(self.add(name, declared, Factory::Spout(Arc::new(move || Box::new(make())))))
    }

    pub fn bolt<B: Bolt>(
        &mut self,
        name: &str,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> BoltSetup<'_> {
        let mut declared = Declarer::default();
        make().declare(&mut declared);
        self.declared_bolt(name, declared, make)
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
        let code = Code { factory, choosers: Vec::new() };
        let at = self.parts.len();
        let name = name.to_owned();
        self.parts.push(Part {
            name,
            executors: None,
            tasks: None,
            tick: None,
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
        self
    }

    /// Puts other code behind a spout's name and streams. False if there is no such spout.
    pub(crate) fn replace_spout<S: Spout>(
        &mut self,
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> bool {
        let is_it = |part: &&mut Part| part.name == name && matches!(part.code.factory, Factory::Spout(_));
        let factory = Factory::Spout(Arc::new(move || Box::new(make())));
        self.parts.iter_mut().find(is_it).map(|part| part.code.factory = factory).is_some()
    }

    /// Checks the topology, and reports all its mistakes at once.
    pub fn build(self) -> Result<Topology, Problems> {
        let mut graph = self.settings;
        graph.components = self.parts.iter().map(Part::component).collect();
        let forwarders = self.parts.iter().enumerate().filter(|(_, part)| part.declared.forwards_input);
        let (mut problems, unresolved) =
            resolve_forwarders(&mut graph, forwarders.map(|(at, _)| at).collect());
        // A forwarder without a source has no fields, and its readers are not to blame for that.
        let follows_from_another = |problem: &Problem| match problem.place {
            Place::Stream(at, nth) => unresolved.contains(&graph.components[at].inputs[nth].component),
            _ => false,
        };
        if let Err(Problems(found)) = graph.validate() {
            problems.extend(found.into_iter().filter(|problem| !follows_from_another(problem)));
        }
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        Ok(Topology { graph, code: self.parts.into_iter().map(|part| part.code).collect() })
    }
}

/// Gives each bolt that forwards its input that input's fields. Returns the mistakes, and the
/// names of the bolts whose fields cannot be told.
fn resolve_forwarders(graph: &mut Graph, mut waiting: Vec<usize>) -> (Vec<Problem>, Vec<String>) {
    let mut problems = Vec::new();
    let forwarders = waiting.clone();
    let mut before = usize::MAX;
    while waiting.len() < before && graph.components.len() <= pampero_topology::limits::COMPONENTS {
        before = waiting.len();
        waiting.retain(|&at| {
            let source = graph.components[at].inputs.iter().find_map(|input| graph.source_of(input));
            let Some(fields) = source.map(|source| source.fields.clone()) else { return true };
            graph.components[at].streams.push(Stream {
                name: DEFAULT_STREAM.to_owned(),
                fields,
                direct: false,
            });
            false
        });
    }
    for at in forwarders {
        let Component { name, inputs, streams, .. } = &graph.components[at];
        let Some(emitted) = streams.last() else { continue };
        for (nth, input) in inputs.iter().enumerate() {
            if let Some(other) = graph.source_of(input).filter(|source| source.fields != emitted.fields) {
                let (ours, theirs) = (emitted.fields.join(", "), other.fields.join(", "));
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
    fn component(&self) -> Component {
        let executors = self.executors.unwrap_or(1);
        Component {
            name: self.name.clone(),
            kind: if matches!(self.code.factory, Factory::Spout(_)) { Kind::Spout } else { Kind::Bolt },
            executors,
            tasks: self.tasks.unwrap_or(executors),
            streams: self.declared.streams.clone(),
            inputs: self.inputs.clone(),
            reads: self.declared.reads.clone(),
            tick: self.tick,
            blocking: !self.declared.never_blocks,
            keyed_by: self.declared.keyed_by.clone(),
        }
    }
}

/// A stream to read: `"component"` for its default stream, or `("component", "stream")`.
#[derive(Debug, Clone, Copy)]
pub struct StreamRef<'a> {
    pub(crate) component: &'a str,
    pub(crate) stream: &'a str,
}

impl<'a> From<&'a str> for StreamRef<'a> {
    fn from(component: &'a str) -> Self {
        Self { component, stream: DEFAULT_STREAM }
    }
}

impl<'a> From<(&'a str, &'a str)> for StreamRef<'a> {
    fn from((component, stream): (&'a str, &'a str)) -> Self {
        Self { component, stream }
    }
}

/// The settings of a spout that was just added.
pub struct SpoutSetup<'a>(&'a mut Part);

/// The settings and inputs of a bolt that was just added.
pub struct BoltSetup<'a>(&'a mut Part);

macro_rules! sizes {
    ($($setup:ident),+) => {$(
        impl $setup<'_> {
            /// How many executors run it. The default is 1.
            pub fn parallelism(self, executors: u32) -> Self {
                self.0.executors = Some(executors);
                self
            }

            /// How many instances the executors share. The default is one each.
            pub fn tasks(self, tasks: u32) -> Self {
                self.0.tasks = Some(tasks);
                self
            }
        }
    )+};
}

sizes!(SpoutSetup, BoltSetup);

impl BoltSetup<'_> {
    /// Calls [`Bolt::tick`] at this period, the first time one period after `open`.
    pub fn tick(self, period: Duration) -> Self {
        self.0.tick = Some(period);
        self
    }

    /// Each tuple goes to one task, in turn, passing over tasks that are behind.
    pub fn shuffle<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::Shuffle)
    }

    /// Shuffles among the tasks in the sender's worker if there are any, else among all. Where both
    /// components run side by side on the shared threads, a tuple stays on its thread.
    pub fn local_or_shuffle<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::LocalOrShuffle)
    }

    /// Each tuple goes to any one task, as the engine sees fit. It shuffles.
    pub fn none<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::None)
    }

    /// Tuples that are equal in these fields go to the same task.
    pub fn fields<'s, S: Into<String>>(
        self,
        from: impl Into<StreamRef<'s>>,
        key: impl IntoIterator<Item = S>,
    ) -> Self {
        self.input(from, Grouping::Fields(strings(key)))
    }

    /// Each key has two tasks, and a tuple goes to the one that its sender has used less. This
    /// evens out hot keys, at the price of merging two partial results later.
    pub fn partial_key<'s, S: Into<String>>(
        self,
        from: impl Into<StreamRef<'s>>,
        key: impl IntoIterator<Item = S>,
    ) -> Self {
        self.input(from, Grouping::PartialKey(strings(key)))
    }

    /// Every task gets every tuple.
    pub fn all<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::All)
    }

    /// The first task gets every tuple.
    pub fn global<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::Global)
    }

    /// The sender names the task. The stream must be [declared direct](Declarer::direct_stream).
    pub fn direct<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::Direct)
    }

    /// `choose(values, tasks, chosen)` pushes none, one or several of this bolt's `tasks` for each
    /// tuple. Each sending task calls a clone of its own.
    pub fn custom<'s>(
        self,
        from: impl Into<StreamRef<'s>>,
        choose: impl FnMut(Row<'_>, &[TaskId], &mut Vec<TaskId>) + Clone + Send + Sync + 'static,
    ) -> Self {
        self.subscribe(from.into(), Grouping::Custom, Some(Arc::new(move || Box::new(choose.clone()))))
    }

    #[doc(hidden)]
    pub fn input<'s>(self, from: impl Into<StreamRef<'s>>, grouping: Grouping) -> Self {
        self.subscribe(from.into(), grouping, None)
    }

    fn subscribe(self, from: StreamRef<'_>, grouping: Grouping, chooser: Option<Make<Chooser>>) -> Self {
        self.0.inputs.push(Input {
            component: from.component.to_owned(),
            stream: from.stream.to_owned(),
            grouping,
        });
        self.0.code.choosers.push(chooser);
        self
    }
}
