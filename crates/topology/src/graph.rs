use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, time::Duration};

/// The stream that a component emits on unless it names another.
pub const DEFAULT_STREAM: &str = "default";

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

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
    pub components: Vec<Component>,
}

/// What a topology promises about each tuple that a spout emits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Guarantee {
    /// Nothing is tracked or replayed.
    AtMostOnce,
    /// A tuple whose tree fails or times out is replayed.
    #[default]
    AtLeastOnce,
}

/// What a topology's spouts are told to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Active,
    Inactive,
    /// Inactive for good: tasks report when all that was in flight has been processed.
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
    pub fn position(&self, component: &str) -> Option<usize> {
        self.components.iter().position(|candidate| candidate.name == component)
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
        })
    }
}

impl FromStr for Guarantee {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "at-most-once" => Ok(Self::AtMostOnce),
            "at-least-once" => Ok(Self::AtLeastOnce),
            _ => Err("the guarantees are `at-least-once` and `at-most-once`".to_owned()),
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
