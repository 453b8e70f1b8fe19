use crate::conf::Conf;
use crate::{Clock, DeclaredState, Function, LATE_STREAM, Labels, Resources, Sharing};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::{fmt, str::FromStr, time::Duration};

/// The stream that a component emits on unless it names another.
pub const DEFAULT_STREAM: &str = "default";

/// The source of the tuples that have run out of tries. A bolt reads it as it would a
/// component, and gets the fields `source`, `stream`, `tuple`, `rejected_by`, `error` and `tries`.
pub const DEAD_LETTERS: &str = "$dead-letters";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// With their back-off, these take five seconds.
const DEFAULT_TRIES: u32 = 10;

/// The shape of a topology, without its code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub name: String,
    pub workers: u32,
    pub guarantee: Guarantee,
    /// How long a tuple tree may take; `None` waits for ever.
    pub timeout: Option<Duration>,
    /// The most trees pending in one spout task; `None` leaves it to the engine.
    pub max_pending: Option<u32>,
    /// How often a spout's tuple is rejected before it goes to the dead letters.
    pub max_tries: u32,
    pub hang_timeout: HangTimeout,
    /// When slots or resources are short, the higher is served first.
    pub priority: i32,
    /// The location of the store, if one is given.
    pub checkpoints: Option<String>,
    pub checkpoint_interval: Duration,
    pub conf: Conf,
    pub components: Vec<Component>,
}

/// How long one call to a component may take before its worker counts as hung.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HangTimeout {
    Default,
    Off,
    After(Duration),
}

/// What a topology promises about each tuple that a spout emits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Guarantee {
    /// Nothing is tracked or replayed.
    AtMostOnce,
    /// A tuple whose tree fails or times out is replayed.
    #[default]
    AtLeastOnce,
    /// After a fault every task goes back to the last checkpoint, and the spouts rewind.
    ExactlyOnce,
}

/// What a topology's spouts are told to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Active,
    Inactive,
    /// Inactive, and tasks report when all that was in flight has been processed.
    Draining,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub name: String,
    pub kind: Kind,
    pub executors: u32,
    pub tasks: u32,
    pub streams: Vec<Stream>,
    pub inputs: Vec<Input>,
    /// Fields that every input must have.
    pub reads: Vec<String>,
    pub tick: Option<Duration>,
    /// Whether its executors need threads of their own.
    pub blocking: bool,
    /// Set if it keeps results in memory: the fields whose equal values must meet in one task.
    pub keyed_by: Option<Vec<String>>,
    pub state: DeclaredState,
    pub clock: Option<Clock>,
    /// Whether it gets its input in event-time order.
    pub ordered: bool,
    /// How far the times that it emits may be behind its own watermark.
    pub watermark_delay: Duration,
    /// Whether a spout can go back to its positions.
    pub rewinds: bool,
    /// Set if it can have only one task under exactly-once: what to do instead.
    pub single_writer: Option<String>,
    /// Whether its tasks have pictures for its page.
    #[serde(default)]
    pub draws: bool,
    /// Set if it can never have more than one: what to do instead.
    pub single_task: Option<String>,
    /// Set if it cannot keep every guarantee: the most that it can, and why.
    pub gives: Option<(Guarantee, String)>,
    /// Set in a spout that serves one.
    pub function: Option<Function>,
    #[serde(default)]
    pub sharing: Option<Sharing>,
    /// Its own, besides those that it inherits.
    #[serde(default)]
    pub labels: Labels,
    /// For each executor.
    pub resources: Resources,
}

impl Component {
    /// One executor that neither reads nor emits.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            executors: 1,
            tasks: 1,
            streams: Vec::new(),
            inputs: Vec::new(),
            reads: Vec::new(),
            tick: None,
            blocking: true,
            keyed_by: None,
            state: DeclaredState::default(),
            clock: None,
            ordered: false,
            watermark_delay: Duration::ZERO,
            rewinds: false,
            single_writer: None,
            draws: false,
            single_task: None,
            gives: None,
            function: None,
            sharing: None,
            labels: Labels::new(),
            resources: Resources::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Spout,
    Bolt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    pub fields: Vec<String>,
    /// Whether each emit names the task that receives it.
    pub direct: bool,
}

/// A bolt's subscription to one stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub component: String,
    pub stream: String,
    pub grouping: Grouping,
    /// Fields that this input must have.
    pub reads: Vec<String>,
    /// Its names for the fields that the bolt's state is keyed by, if it has its own.
    pub key: Option<Vec<String>>,
    /// The field with its event time.
    pub time: Option<String>,
    /// Whether each task needs all its tuples.
    #[serde(default)]
    pub for_every_task: bool,
}

impl Input {
    pub fn new(component: impl Into<String>, stream: impl Into<String>, grouping: Grouping) -> Self {
        Self {
            component: component.into(),
            stream: stream.into(),
            grouping,
            reads: Vec::new(),
            key: None,
            time: None,
            for_every_task: false,
        }
    }
}

impl Stream {
    /// Whether the engine, and not its component, emits on it.
    pub fn is_the_engines(&self, component: &Component) -> bool {
        self.name == DEAD_LETTERS || (self.name == LATE_STREAM && component.reads_event_time())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grouping {
    Shuffle,
    LocalOrShuffle,
    None,
    Fields(Vec<String>),
    PartialKey(Vec<String>),
    All,
    Global,
    Direct,
    Custom,
}

impl Graph {
    /// The default settings, and no components.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            workers: 1,
            guarantee: Guarantee::default(),
            timeout: Some(DEFAULT_TIMEOUT),
            max_pending: None,
            max_tries: DEFAULT_TRIES,
            hang_timeout: HangTimeout::Default,
            priority: 0,
            checkpoints: None,
            checkpoint_interval: Duration::from_secs(1),
            conf: Conf::new(),
            components: Vec::new(),
        }
    }

    pub fn has_checkpoints(&self) -> bool {
        self.checkpoints.is_some() || self.guarantee == Guarantee::ExactlyOnce
    }

    /// Gives each component a number of executors, and more tasks if it has too few. Without
    /// checkpoints a spout gains none, since its positions belong to its tasks.
    pub fn resize(&mut self, executors: &[u32]) {
        let has_checkpoints = self.has_checkpoints();
        for (component, &executors) in self.components.iter_mut().zip(executors) {
            component.executors = executors;
            if component.kind == Kind::Bolt || has_checkpoints {
                component.tasks = component.tasks.max(executors);
            }
        }
    }

    /// Marks each component that a marked one reaches by inputs that `carry`.
    pub fn spread_downstream(&self, mut marked: Vec<bool>, carries: impl Fn(&Input) -> bool) -> Vec<bool> {
        let mut readers = HashMap::<&str, Vec<usize>>::new();
        for (at, component) in self.components.iter().enumerate() {
            for input in component.inputs.iter().filter(|input| carries(input)) {
                readers.entry(&input.component).or_default().push(at);
            }
        }
        let mut unvisited = Vec::from_iter((0..marked.len()).filter(|&at| marked[at]));
        while let Some(at) = unvisited.pop() {
            let readers = readers.remove(self.components[at].name.as_str()).unwrap_or_default();
            unvisited
                .extend(readers.into_iter().filter(|&reader| !std::mem::replace(&mut marked[reader], true)));
        }
        marked
    }

    /// Where the times that leave a component come from: the nearest ones upstream, perhaps itself, that are
    /// `origins`. Dead letters carry no time.
    pub fn time_origins(&self, component: usize, origins: impl Fn(&Component) -> bool) -> BTreeSet<usize> {
        let (mut unvisited, mut visited) = (vec![component], BTreeSet::new());
        while let Some(at) = unvisited.pop() {
            if visited.insert(at) && !origins(&self.components[at]) {
                let inputs = self.components[at].inputs.iter().filter(|input| input.stream != DEAD_LETTERS);
                unvisited.extend(inputs.filter_map(|input| self.position(&input.component)));
            }
        }
        visited.retain(|&at| origins(&self.components[at]));
        visited
    }

    pub fn hang_timeout_of(&self, component: &Component) -> Option<Duration> {
        match self.hang_timeout {
            HangTimeout::Off => None,
            HangTimeout::After(timeout) => Some(timeout),
            HangTimeout::Default if !component.blocking => Some(Duration::from_secs(10)),
            HangTimeout::Default => self.timeout.map(|timeout| timeout.max(DEFAULT_TIMEOUT) * 2),
        }
    }

    pub fn position(&self, component: &str) -> Option<usize> {
        self.components.iter().position(|candidate| candidate.name == component)
    }

    /// The same, with an error that offers the names that there are.
    pub fn find(&self, component: &str) -> Result<usize, String> {
        let names = self.components.iter().map(|component| &component.name);
        self.position(component).ok_or_else(|| crate::unknown("component", component, names))
    }

    /// How long a stop waits for tuples in flight, unless told otherwise.
    pub fn drain_time(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn executors(&self) -> u32 {
        self.components.iter().map(|component| component.executors).sum()
    }

    pub fn tasks(&self) -> u32 {
        self.components.iter().map(|component| component.tasks).sum()
    }

    /// The stream that an input subscribes to, if it exists.
    pub fn source_of(&self, input: &Input) -> Option<&Stream> {
        let source = &self.components[self.position(&input.component)?];
        source.streams.iter().find(|stream| stream.name == input.stream)
    }

    /// The positions of an input's source, and of its stream among that one's.
    pub fn locate(&self, input: &Input) -> Option<(usize, usize)> {
        let source = self.position(&input.component)?;
        Some((source, self.components[source].streams.iter().position(|it| it.name == input.stream)?))
    }

    /// Names the first thing that `other` has differently.
    pub fn difference(&self, other: &Self) -> Option<String> {
        if self == other {
            return None;
        }
        let (ours, theirs) = (&self.components, &other.components);
        let at = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
        Some(match (ours.get(at), theirs.get(at)) {
            (Some(ours), Some(theirs)) if ours.name == theirs.name => format!("`{}` differs", ours.name),
            (Some(ours), _) => format!("`{}` is missing or out of place", ours.name),
            (None, Some(theirs)) => format!("`{}` is new", theirs.name),
            (None, None) => "the topology's settings differ".to_owned(),
        })
    }
}

impl Grouping {
    pub fn key_fields(&self) -> Option<&[String]> {
        match self {
            Self::Fields(fields) | Self::PartialKey(fields) => Some(fields),
            _ => None,
        }
    }
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtMostOnce => "at-most-once",
            Self::AtLeastOnce => "at-least-once",
            Self::ExactlyOnce => "exactly-once",
        })
    }
}

impl FromStr for Guarantee {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "at-most-once" => Ok(Self::AtMostOnce),
            "at-least-once" => Ok(Self::AtLeastOnce),
            "exactly-once" => Ok(Self::ExactlyOnce),
            _ => Err("the guarantees are `at-least-once`, `at-most-once` and `exactly-once`".to_owned()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
        })
    }
}
