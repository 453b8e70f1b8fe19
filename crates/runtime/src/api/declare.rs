use super::strings;
use pampero_topology::{DEFAULT_STREAM, Stream, TaskId};

/// What a component says about itself before it runs, so that the topology can be checked.
#[derive(Debug, Default)]
pub struct Declarer {
    pub(crate) streams: Vec<Stream>,
    pub(crate) reads: Vec<String>,
    pub(crate) forwards_input: bool,
    pub(crate) never_blocks: bool,
    pub(crate) keyed_by: Option<Vec<String>>,
}

impl Declarer {
    /// The fields of the default stream.
    pub fn fields<S: Into<String>>(&mut self, fields: impl IntoIterator<Item = S>) -> &mut Self {
        self.stream(DEFAULT_STREAM, fields)
    }

    /// A named stream and its fields.
    pub fn stream<S: Into<String>>(&mut self, name: &str, fields: impl IntoIterator<Item = S>) -> &mut Self {
        self.streams.push(Stream { name: name.to_owned(), fields: strings(fields), direct: false });
        self
    }

    /// A stream on which each emit names the receiving task.
    pub fn direct_stream<S: Into<String>>(
        &mut self,
        name: &str,
        fields: impl IntoIterator<Item = S>,
    ) -> &mut Self {
        self.streams.push(Stream { name: name.to_owned(), fields: strings(fields), direct: true });
        self
    }

    /// The default stream has the same fields as the bolt's inputs, which must all agree.
    pub fn same_fields_as_input(&mut self) -> &mut Self {
        self.forwards_input = true;
        self
    }

    /// Fields that the bolt reads. A topology whose inputs lack one is refused.
    pub fn reads<S: Into<String>>(&mut self, fields: impl IntoIterator<Item = S>) -> &mut Self {
        self.reads.extend(strings(fields));
        self
    }

    /// Promises that no call sleeps, waits for I/O or computes for long. Such components share
    /// one thread for each core, which is faster than a thread for each executor.
    pub fn never_blocks(&mut self) -> &mut Self {
        self.never_blocks = true;
        self
    }

    /// The bolt keeps results in memory for each value of these fields, or for the whole stream
    /// if there are none. `check` then warns of a grouping that would split a key over tasks, and
    /// that the state dies with its worker.
    pub fn keeps_state_by<S: Into<String>>(&mut self, fields: impl IntoIterator<Item = S>) -> &mut Self {
        self.keyed_by = Some(strings(fields));
        self
    }
}

/// Where an emit goes: `"stream"`, or `("stream", task)` on a direct stream.
#[derive(Debug, Clone, Copy)]
pub struct Destination<'a> {
    pub(crate) stream: &'a str,
    pub(crate) task: Option<TaskId>,
}

impl<'a> From<&'a str> for Destination<'a> {
    fn from(stream: &'a str) -> Self {
        Self { stream, task: None }
    }
}

impl<'a> From<(&'a str, TaskId)> for Destination<'a> {
    fn from((stream, task): (&'a str, TaskId)) -> Self {
        Self { stream, task: Some(task) }
    }
}
