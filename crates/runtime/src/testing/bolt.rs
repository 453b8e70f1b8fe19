use super::stubs::{Declared, Discard};
use crate::api::tuple::sealed::{AnyParents, Lineage};
use crate::exec::bolt::BoltTask;
use crate::exec::executor::Task;
use crate::exec::ledger::TASK_SHIFT;
use crate::exec::shared::Shared;
use crate::flow::batch::{OpenBatch, anchor, root_and_edge};
use crate::flow::budget::MOST_ALLOWANCE;
use crate::flow::mailbox::Event;
use crate::flow::message::{Letter, Mark, Message};
use crate::{Bolt, Context, Declarer, Placement, Result, StreamRef, TopologyBuilder, Watermark};
use anyhow::Context as _;
use pampero_topology::{Grouping, Kind, LATE_STREAM, TaskId, Value, Values};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

const BOLT: &str = "bolt";
const READER: &str = "reader";
/// Inputs are trees of task 1, which is a stand-in spout.
const FIRST_ROOT: u64 = 1 << TASK_SHIFT;

/// One of the tuples that a test sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputId(usize);

/// What the bolt has done with an input so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    Pending,
    Acked,
    Failed,
}

/// A tuple that the bolt emitted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Emitted {
    pub stream: String,
    pub values: Vec<Value>,
    pub anchors: Vec<InputId>,
}

/// Runs one bolt on the calling thread, a call at a time.
///
/// The bolt is the only task of a component named `bolt`, and the only task of `reader` reads all
/// its streams. The wall clock stands at 1 ms until it is set. Dropping the test closes the bolt.
pub struct BoltTest {
    context: Context,
    task: Option<Box<BoltTask>>,
    edges: fastrand::Rng,
    outcomes: Vec<Outcome>,
    emitted: Vec<Emitted>,
}

impl BoltTest {
    /// Opens a bolt that reads one stream with these fields.
    pub fn open<S: Into<String>>(bolt: impl Bolt, fields: impl IntoIterator<Item = S>) -> Result<Self> {
        let fields: Vec<String> = fields.into_iter().map(Into::into).collect();
        Self::open_with(bolt, &[("input".into(), &fields.iter().map(String::as_str).collect::<Vec<_>>())])
    }

    /// Opens a bolt that reads several streams, each given with its fields.
    pub fn open_with(mut bolt: impl Bolt, inputs: &[(StreamRef<'_>, &[&str])]) -> Result<Self> {
        let mut sources = BTreeMap::<&str, Vec<(String, Vec<String>)>>::new();
        for (from, fields) in inputs {
            let fields = fields.iter().map(ToString::to_string).collect();
            sources.entry(from.component).or_default().push((from.stream.to_owned(), fields));
        }
        let mut builder = TopologyBuilder::new("test");
        for (name, streams) in sources {
            builder.spout(name, move || Declared(streams.clone()));
        }
        let mut declared = Declarer::of_bolt(&mut bolt);
        let reads_time =
            declared.event_time.is_some() || declared.inputs.iter().any(|input| input.time.is_some());
        let late = reads_time.then(|| (LATE_STREAM.to_owned(), false));
        let forwarded = declared.forwards.iter().map(|it| (it.stream.clone(), false));
        let streams: Vec<_> = declared
            .streams
            .iter()
            .map(|it| (it.name.clone(), it.direct))
            .chain(forwarded)
            .chain(late)
            .collect();
        // Nothing gives credit during a call here, so an emit must not wait for it.
        declared.never_blocks();
        inputs
            .iter()
            .fold(builder.declared_bolt(BOLT, declared, || Discard), |setup, (from, _)| setup.shuffle(*from));
        if !streams.is_empty() {
            streams.iter().fold(builder.bolt(READER, || Discard), |setup, (stream, direct)| {
                setup
                    .input((BOLT, stream.as_str()), if *direct { Grouping::Direct } else { Grouping::Global })
            });
        }
        let topology = builder.build()?;
        let task = topology.graph.position(BOLT).context("the bolt is missing")? as TaskId + 1;
        let placement = Placement::alone(&topology);
        let context = Shared::new(topology, &placement, Box::new(|| ()))?.context(task);
        context.shared.test_clock.get_or_init(|| AtomicI64::new(1));
        let task = Some(Box::new(BoltTask::open(&context, Box::new(bolt), 0)?));
        Ok(Self {
            context,
            task,
            edges: fastrand::Rng::with_seed(0),
            outcomes: Vec::new(),
            emitted: Vec::new(),
        })
    }

    /// Executes a tuple from the first input, and flushes.
    ///
    /// # Panics
    /// If the values do not match the input's fields.
    #[track_caller]
    pub fn send(&mut self, values: impl Values) -> InputId {
        let first = self.context.declared().inputs[0].clone();
        self.send_from((first.component.as_str(), first.stream.as_str()), values)
    }

    /// Executes a tuple from one of the inputs, and flushes.
    ///
    /// # Panics
    /// If there is no such input, or the values do not match its fields.
    #[track_caller]
    pub fn send_from<'a>(&mut self, from: impl Into<StreamRef<'a>>, values: impl Values) -> InputId {
        let (from, graph) = (from.into(), self.context.shared.graph());
        let source = graph.position(from.component).filter(|&at| graph.components[at].kind == Kind::Spout);
        let streams = source.map_or(&[][..], |source| &graph.components[source].streams);
        let (Some(source), Some(stream)) =
            (source, streams.iter().position(|stream| stream.name == from.stream))
        else {
            panic!("the bolt does not read {from:?}");
        };
        assert_eq!(
            values.arity(),
            streams[stream].fields.len(),
            "the fields are {:?}",
            streams[stream].fields
        );
        let id = InputId(self.outcomes.len());
        self.outcomes.push(Outcome::Pending);
        let root = Lineage { anchors: &[anchor(FIRST_ROOT + id.0 as u64, 0)], children: &Cell::new(0) };
        let mut batch = OpenBatch::new(Vec::new(), self.edges.u64(..));
        batch.push(stream, AnyParents::One(root), &mut self.edges, &values);
        self.step([Message::Tuples {
            from: source as TaskId + 1,
            to: self.context.task,
            attempt: 0,
            position: 0,
            batch: batch.close(),
        }]);
        id
    }

    /// Calls the bolt's `tick`, and flushes.
    pub fn tick(&mut self) {
        self.task.iter_mut().for_each(|task| task.tick());
        self.step([]);
    }

    /// Moves the watermark of every input on to `time`.
    pub fn watermark(&mut self, time: i64) {
        let (to, watermark) = (self.context.task, Watermark { time, idle: false });
        self.step((1..to).map(|from| Message::Watermark { from, to, attempt: 0, watermark }));
    }

    /// Moves the wall clock on to that many milliseconds since 1970.
    pub fn set_clock(&mut self, now: i64) {
        self.context
            .shared
            .test_clock
            .get()
            .into_iter()
            .for_each(|clock| clock.store(now, Ordering::Relaxed));
        self.step([]);
    }

    /// Ends every input, so that the bolt's `finish` is called.
    pub fn finish(&mut self) {
        let (to, mark) = (self.context.task, Mark { ended: true, drained: false });
        self.step((1..to).map(|from| Message::Mark { from, to, attempt: 0, mark }));
    }

    /// Takes the tuples emitted since the last call of this or [`values`](Self::values).
    pub fn emitted(&mut self) -> Vec<Emitted> {
        std::mem::take(&mut self.emitted)
    }

    /// Like [`emitted`](Self::emitted), keeping only the values.
    pub fn values(&mut self) -> Vec<Vec<Value>> {
        self.emitted().into_iter().map(|emitted| emitted.values).collect()
    }

    /// What the bolt has done with an input so far.
    pub fn outcome(&self, input: InputId) -> Outcome {
        self.outcomes[input.0]
    }

    /// The messages of the latest errors and panics, oldest first.
    pub fn errors(&self) -> Vec<String> {
        self.context
            .shared
            .published(self.context.task)
            .errors
            .iter()
            .map(|error| error.message.clone())
            .collect()
    }

    /// Delivers `letters`, then takes turns and plays the other tasks until the bolt is quiet.
    fn step(&mut self, letters: impl IntoIterator<Item = Letter>) {
        let Some(mut task) = self.task.take() else { return };
        let mut letters: Vec<Letter> = letters.into_iter().collect();
        loop {
            letters.drain(..).for_each(|letter| task.receive(Event::Letter(letter)));
            task.turn(Instant::now());
            for mailbox in &self.context.shared.clone().post.mailboxes {
                let mut events = Vec::new();
                mailbox.take(&mut events, None);
                letters.extend(events.into_iter().filter_map(|event| self.observe(event)));
            }
            if letters.is_empty() {
                break;
            }
        }
        self.task = Some(task);
    }

    /// Notes what the bolt sent, and returns the answer to it.
    fn observe(&mut self, event: Event) -> Option<Letter> {
        let input = |root: u64| InputId((root - FIRST_ROOT) as usize);
        match event {
            Event::Letter(Message::Tuples { from, to, position, batch, .. }) => {
                self.emitted.extend(batch.records().map(|record| Emitted {
                    stream: self.context.declared().streams[record.stream].name.clone(),
                    values: record.values.clone().map(Value::from).collect(),
                    anchors: record.anchors().iter().map(|anchor| input(root_and_edge(anchor).0)).collect(),
                }));
                return Some(Message::Credit {
                    from: to,
                    to: from,
                    attempt: 0,
                    position,
                    allowance: MOST_ALLOWANCE as u32,
                });
            }
            Event::Letter(Message::Acks { acks, .. }) => {
                acks.iter().for_each(|ack| self.settle(input(ack.root), Outcome::Acked))
            }
            Event::Letter(Message::Fails { roots, .. }) => {
                roots.iter().for_each(|&root| self.settle(input(root), Outcome::Failed))
            }
            _ => {}
        }
        None
    }

    fn settle(&mut self, input: InputId, outcome: Outcome) {
        if self.outcomes[input.0] == Outcome::Pending {
            self.outcomes[input.0] = outcome;
        }
    }
}

impl Drop for BoltTest {
    fn drop(&mut self) {
        self.task.take().into_iter().for_each(Task::close);
    }
}
