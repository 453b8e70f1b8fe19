use super::strings;
use crate::{Bolt, States, StreamRef};
use pampero_topology::{
    DEFAULT_STREAM, DeclaredState, Function, Grouping, Guarantee, Input, Sharing, Stream, TaskId, check_name,
};
use std::time::Duration;

/// What a component says about itself before it runs, so that the topology can be checked.
#[derive(Debug, Default)]
pub struct Declarer {
    pub(crate) streams: Vec<Stream>,
    pub(crate) reads: Vec<String>,
    pub(crate) forwards: Vec<Forward>,
    pub(crate) inputs_agree: bool,
    pub(crate) sets_aside: bool,
    pub(crate) needs_checkpoints: Option<String>,
    pub(crate) gives: Option<(Guarantee, String)>,
    pub(crate) single_task: Option<String>,
    pub(crate) never_blocks: bool,
    pub(crate) keyed_by: Option<Vec<String>>,
    pub(crate) state: DeclaredState,
    pub(crate) event_time: Option<String>,
    pub(crate) ordered: bool,
    pub(crate) own_watermarks: bool,
    pub(crate) watermark_delay: Duration,
    pub(crate) rewinds: bool,
    pub(crate) function: Option<Function>,
    pub(crate) sharing: Option<Sharing>,
    pub(crate) single_writer: Option<String>,
    /// What it says of single inputs. Their groupings mean nothing.
    pub(crate) inputs: Vec<Input>,
    /// The same for the inputs that are not among those.
    pub(crate) other_inputs: Option<Input>,
    pub(crate) draws: bool,
    pub(crate) mistakes: Vec<String>,
}

/// A stream whose fields follow from the input's.
#[derive(Debug)]
pub(crate) struct Forward {
    pub stream: String,
    without: Vec<String>,
    with: Vec<String>,
}

impl Forward {
    pub fn stream(&self, input: &[String]) -> Stream {
        let mut fields = Vec::from_iter(input.iter().filter(|field| !self.without.contains(field)).cloned());
        let added = Vec::from_iter(self.with.iter().filter(|field| !fields.contains(field)).cloned());
        fields.extend(added);
        Stream { name: self.stream.clone(), fields, direct: false }
    }
}

impl Declarer {
    pub(crate) fn of_bolt(bolt: &mut impl Bolt) -> Self {
        let mut declared = Self::default();
        bolt.declare(&mut declared);
        bolt.state(&mut States(&mut |name, piece| {
            declared.mistakes.extend(check_name("state", name).err());
            if declared.state.pieces.insert(name.to_owned(), piece.describe()).is_some() {
                declared.mistakes.push(format!("it lists the state `{name}` twice"));
            }
        }));
        declared
    }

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
        self.stream_like_input(DEFAULT_STREAM, &[], &[])
    }

    /// A stream with the fields of the bolt's inputs, which must all agree, less some and then with those
    /// that it lacks of some others. [`Context::fields`](crate::Context::fields) has the outcome.
    #[doc(hidden)]
    pub fn stream_like_input(&mut self, name: &str, without: &[&str], with: &[&str]) -> &mut Self {
        let (without, with) = (strings(without.iter().copied()), strings(with.iter().copied()));
        self.forwards.push(Forward { stream: name.to_owned(), without, with });
        self.inputs_agree()
    }

    /// All the bolt's inputs must have the same fields.
    #[doc(hidden)]
    pub fn inputs_agree(&mut self) -> &mut Self {
        self.inputs_agree = true;
        self
    }

    /// The bolt may [set tuples aside](crate::BoltOutput::set_aside).
    pub fn sets_aside(&mut self) -> &mut Self {
        self.sets_aside = true;
        self
    }

    /// The most that a source or sink can promise. `check` warns, with the reason, of a topology that
    /// asks for more.
    pub fn guarantee(&mut self, most: Guarantee, why: impl Into<String>) -> &mut Self {
        self.gives = Some((most, why.into()));
        self
    }

    /// Without checkpoints the component is only at-most-once, for that reason.
    #[doc(hidden)]
    pub fn needs_checkpoints(&mut self, why: impl Into<String>) -> &mut Self {
        self.needs_checkpoints = Some(why.into());
        self
    }

    /// The component can have only one task. The refusal of more ends with `remedy`.
    pub fn single_task(&mut self, remedy: impl Into<String>) -> &mut Self {
        self.single_task = Some(remedy.into());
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

    /// The bolt keeps state for each value of these fields, or for the whole stream if there are none.
    /// `check` then finds a grouping that would split a key over tasks.
    pub fn keeps_state_by<S: Into<String>>(&mut self, fields: impl IntoIterator<Item = S>) -> &mut Self {
        self.keyed_by = Some(strings(fields));
        self
    }

    /// Something that the state's meaning depends on, such as a window's size. A version that gives the
    /// name another value cannot take the state over. Names may come and go.
    pub fn state_setting(&mut self, name: impl Into<String>, value: impl ToString) -> &mut Self {
        self.state.settings.insert(name.into(), value.to_string());
        self
    }

    /// The field that holds each input's time: milliseconds since 1970, or an RFC 3339 string. A tuple
    /// behind the watermark then goes to the bolt's [late stream](pampero_topology::LATE_STREAM) instead.
    pub fn event_time(&mut self, field: impl Into<String>) -> &mut Self {
        self.event_time = Some(field.into());
        self
    }

    /// Tuples wait for the watermark, and come in the order of their event times, between the timers.
    pub fn in_time_order(&mut self) -> &mut Self {
        self.ordered = true;
        self
    }

    /// The bolt emits times up to this far behind its own watermark.
    pub fn delays_watermark(&mut self, delay: Duration) -> &mut Self {
        self.watermark_delay = delay;
        self
    }

    /// The component says how far time has come by calling `advance_watermark`.
    pub fn own_watermarks(&mut self) -> &mut Self {
        self.own_watermarks = true;
        self
    }

    /// The spout promises that, opened at its [positions](crate::Spout::positions), it emits just the
    /// tuples that came after them, however many tasks it has. Exactly-once needs this.
    pub fn rewinds(&mut self) -> &mut Self {
        self.rewinds = true;
        self
    }

    /// The spout emits the calls of a function, as trees under any guarantee.
    #[doc(hidden)]
    pub fn serves(&mut self, function: Function) -> &mut Self {
        self.function = Some(function);
        self
    }

    /// The bolt's streams lose these labels. A cluster takes the topology only if an admin has authorised that.
    pub fn downgrades<S: Into<String>>(&mut self, labels: impl IntoIterator<Item = S>) -> &mut Self {
        self.shares(Sharing::Downgrades(labels.into_iter().map(Into::into).collect()))
    }

    #[doc(hidden)]
    pub fn shares(&mut self, sharing: Sharing) -> &mut Self {
        self.sharing = Some(sharing);
        self
    }

    /// Under exactly-once the sink can have only one task. The refusal of more ends with `remedy`.
    pub fn single_writer(&mut self, remedy: impl Into<String>) -> &mut Self {
        self.single_writer = Some(remedy.into());
        self
    }

    /// Has the topology refused, because of a mistake in the component's settings.
    pub fn refuse(&mut self, why: impl ToString) -> &mut Self {
        self.mistakes.push(why.to_string());
        self
    }

    /// Declarations for one input, in a bolt whose inputs differ. The bolt has to read that stream.
    pub fn input<'a>(&mut self, from: impl Into<StreamRef<'a>>) -> InputDeclarer<'_> {
        let (from, at) = (from.into(), self.inputs.len());
        self.inputs.push(Input::new(from.component, from.stream, Grouping::None));
        InputDeclarer(&mut self.inputs[at])
    }

    /// Declarations for every input that [`input`](Self::input) does not name.
    pub fn other_inputs(&mut self) -> InputDeclarer<'_> {
        InputDeclarer(self.other_inputs.get_or_insert_with(|| Input::new("", "", Grouping::None)))
    }

    /// The bolt [shows pictures](crate::Context::show) on its page.
    #[doc(hidden)]
    pub fn draws(&mut self) -> &mut Self {
        self.draws = true;
        self
    }
}

/// What a bolt says about [one input](Declarer::input).
pub struct InputDeclarer<'a>(&'a mut Input);

impl InputDeclarer<'_> {
    /// See [`Declarer::reads`].
    pub fn reads<S: Into<String>>(self, fields: impl IntoIterator<Item = S>) -> Self {
        self.0.reads.extend(strings(fields));
        self
    }

    /// This input's names for the fields that the state is [kept by](Declarer::keeps_state_by).
    pub fn keeps_state_by<S: Into<String>>(self, fields: impl IntoIterator<Item = S>) -> Self {
        self.0.key = Some(strings(fields));
        self
    }

    /// Every task needs all of this input, so with several it has to have the `all` grouping.
    pub fn for_every_task(self) -> Self {
        self.0.for_every_task = true;
        self
    }

    /// See [`Declarer::event_time`].
    pub fn event_time(self, field: impl Into<String>) -> Self {
        self.0.time = Some(field.into());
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
