//! Bolts that wait for something outside, many tuples at a time.

use crate::background::Background;
use anyhow::{Context as _, anyhow};
use futures_util::FutureExt;
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Error, Handle, Result, Tuple, Waker};
use pampero_topology::{InvalidInput, Unavailable, Value, ValueRef, limits, unknown};
use std::collections::{BTreeMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// Results that may wait for an earlier one, for each call that may run.
const WAITING_FOR_EACH: usize = 8;

/// A bolt whose work for a tuple is a future. [`Async`] runs many at once, on a Tokio runtime of the task's own.
#[allow(unused_variables)]
pub trait AsyncBolt: Send + Sync + 'static {
    /// See [`Bolt::declare`].
    fn declare(&self, declarer: &mut Declarer) {}

    /// See [`Bolt::open`]. The runtime is current, so a client can be made here.
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Returns the tuples to emit on the default stream. After [`Unavailable`] or a timeout the bolt is in
    /// an outage, and the call is made again. [`BadRecord`] sets the tuple aside. Any other error fails it.
    fn execute(&self, input: &OwnedTuple) -> impl Future<Output = Result<Vec<Vec<Value>>>> + Send;

    /// Emits the results of an input that needs no call as of `now`, such as one whose answer is cached.
    /// `None`, with nothing emitted, leaves it to `execute`.
    #[doc(hidden)]
    fn recall(
        &self,
        input: &Tuple<'_>,
        now: Instant,
        emit: impl FnMut(&[ValueRef<'_>]) -> Result<()>,
    ) -> Option<Result<()>> {
        None
    }
}

/// An error of an [`AsyncBolt`]'s that no retry could help. Its tuple is [set aside](BoltOutput::set_aside).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadRecord(String);

impl BadRecord {
    /// The message says what is wrong with the record.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

/// A copy of an input.
#[derive(Debug, Clone)]
pub struct OwnedTuple {
    fields: Arc<[String]>,
    values: Vec<Value>,
}

impl OwnedTuple {
    /// The value of a field, or an error that names the fields there are.
    pub fn get(&self, field: &str) -> Result<&Value> {
        let found = self.fields.iter().zip(&self.values).find(|(name, _)| *name == field);
        found.map(|(_, value)| value).ok_or_else(|| anyhow!(unknown("field", field, self.fields.iter())))
    }

    /// The names of its fields.
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// Its values, in the order of its fields.
    pub fn values(&self) -> &[Value] {
        &self.values
    }
}

type Outcome = Result<Vec<Vec<Value>>>;
type Numbered = (u64, Outcome);

/// Runs an [`AsyncBolt`]. Its results leave in the order of their inputs.
pub struct Async<B> {
    bolt: Arc<B>,
    concurrency: usize,
    timeout: Duration,
    is_ordered: bool,
    open: Option<Calls>,
}

struct Calls {
    background: Background,
    waker: Waker,
    fields: Arc<[String]>,
    /// By the order in which they came. Those that need a call have a copy.
    unsettled: BTreeMap<u64, (Handle, Option<Arc<OwnedTuple>>)>,
    next: u64,
    queued: VecDeque<u64>,
    running: usize,
    done: BTreeMap<u64, Outcome>,
    outcomes: (mpsc::Sender<Numbered>, mpsc::Receiver<Numbered>),
    /// While it is set, no call begins.
    outage: Option<Error>,
    is_outage_reported: bool,
    /// Read once for a run of tuples that need no call.
    now: Option<Instant>,
}

impl<B: AsyncBolt> Async<B> {
    /// With the default concurrency and timeout.
    pub fn new(bolt: B) -> Self {
        Self {
            bolt: bolt.into(),
            concurrency: 16,
            timeout: Duration::from_secs(10),
            is_ordered: true,
            open: None,
        }
    }

    /// The most calls that a task has under way. The default is 16.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// How long a call may take. The default is 10 s. Keep it under the topology's timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Each result leaves as soon as it is ready.
    pub fn unordered(self) -> Self {
        Self { is_ordered: false, ..self }
    }

    /// Begins queued calls until that many are running, and takes in those that have ended.
    fn pump(&mut self, most: usize, waits: bool) -> Result<&mut Calls> {
        let calls = self.open.as_mut().context("the bolt is not open")?;
        while calls.outage.is_none()
            && calls.running < most
            && let Some((number, (_, Some(input)))) =
                calls.queued.pop_front().and_then(|it| calls.unsettled.get_key_value(&it))
        {
            let (number, input, bolt, timeout) = (*number, input.clone(), self.bolt.clone(), self.timeout);
            let (outcomes, waker) = (calls.outcomes.0.clone(), calls.waker.clone());
            calls.running += 1;
            calls.background.spawn(async move {
                let call = AssertUnwindSafe(async { bolt.execute(&input).await }).catch_unwind();
                let outcome = match tokio::time::timeout(timeout, call).await {
                    Ok(outcome) => outcome.unwrap_or_else(|panic| Err(panicked(&*panic))),
                    Err(_) => {
                        Err(Unavailable::new(format!("a call has had no answer for {timeout:?}")).into())
                    }
                };
                outcomes.send((number, outcome)).ok();
                waker.wake();
            });
        }
        let mut first = (waits && calls.running > 0).then(|| calls.outcomes.1.recv().ok()).flatten();
        while let Some((number, outcome)) = first.take().or_else(|| calls.outcomes.1.try_recv().ok()) {
            calls.running -= 1;
            match outcome {
                Err(error) if error.is::<Unavailable>() || error.is::<InvalidInput>() => {
                    calls.queued.insert(calls.queued.partition_point(|&it| it < number), number);
                    calls.outage = Some(error);
                }
                outcome => _ = calls.done.insert(number, outcome),
            }
        }
        Ok(calls)
    }
}

fn panicked(panic: &(dyn std::any::Any + Send)) -> Error {
    let message =
        panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    anyhow!("panicked: {}", message.unwrap_or_default())
}

impl Calls {
    fn hold(&mut self, input: Tuple<'_>, copy: Option<Arc<OwnedTuple>>, out: &mut BoltOutput) {
        self.unsettled.insert(self.next, (out.hold(input), copy));
        self.next += 1;
    }

    /// Keeps the results of the next input, if it needs no call, until those before it have left.
    fn recall_in_turn(&mut self, bolt: &impl AsyncBolt, input: &Tuple<'_>, now: Instant) -> bool {
        let mut rows = Vec::new();
        let recalled = bolt.recall(input, now, |row| {
            rows.push(row.iter().cloned().map(Value::from).collect());
            Ok(())
        });
        recalled.map(|outcome| self.done.insert(self.next, outcome.map(|()| rows))).is_some()
    }

    fn settle(&mut self, is_ordered: bool, out: &mut BoltOutput) {
        while let Some(done) = self.done.first_entry()
            && (!is_ordered || self.unsettled.keys().next() == Some(done.key()))
            && let Some((handle, _)) = self.unsettled.remove(done.key())
        {
            match done.remove().and_then(|rows| rows.iter().try_for_each(|row| out.emit(&handle, row))) {
                Ok(()) => out.ack(handle),
                Err(error) if error.is::<BadRecord>() => out.set_aside(handle, error),
                Err(error) => out.fail_with(handle, error),
            }
        }
    }
}

impl<B: AsyncBolt> Bolt for Async<B> {
    fn declare(&self, declarer: &mut Declarer) {
        self.bolt.declare(declarer.sets_aside());
        if self.timeout.is_zero() || self.timeout > limits::DURATION {
            declarer.refuse("its timeout must be more than 0, and at most a year");
        }
        if !(1..=10_000).contains(&self.concurrency) {
            declarer.refuse("its concurrency must be from 1 to 10,000");
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let background = Background::start()?;
        let current = background.enter();
        Arc::get_mut(&mut self.bolt).context("the bolt is open already")?.open(context)?;
        drop(current);
        self.open = Some(Calls {
            background,
            waker: context.waker(),
            fields: Arc::default(),
            unsettled: BTreeMap::new(),
            next: 0,
            queued: VecDeque::new(),
            running: 0,
            done: BTreeMap::new(),
            outcomes: mpsc::channel(),
            outage: None,
            is_outage_reported: false,
            now: None,
        });
        Ok(())
    }

    /// No other tuple's results are emitted here, where a retry of this one would count them as its own.
    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        let calls = self.open.as_mut().context("the bolt is not open")?;
        let now = *calls.now.get_or_insert_with(Instant::now);
        if calls.unsettled.is_empty() {
            if let Some(emitted) = self.bolt.recall(&input, now, |row| out.emit(&input, row)) {
                return emitted.map(|()| out.ack(input));
            }
        } else if calls.recall_in_turn(&*self.bolt, &input, now) {
            calls.hold(input, None, out);
            return Ok(());
        }
        if *calls.fields != *input.fields() {
            calls.fields = input.fields().into();
        }
        let copy = OwnedTuple { fields: calls.fields.clone(), values: input.to_vec() };
        calls.queued.push_back(calls.next);
        calls.hold(input, Some(copy.into()), out);
        calls.now = None;
        let mut waits = false;
        loop {
            let most = self.concurrency;
            let calls = self.pump(most, waits)?;
            if calls.queued.is_empty() || calls.outage.is_some() {
                return Ok(());
            }
            waits = calls.running == most;
        }
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        let (most, is_ordered) = (self.concurrency, self.is_ordered);
        let calls = self.open.as_mut().context("the bolt is not open")?;
        calls.now = None;
        // In an outage one call at a time finds out whether it is over.
        if std::mem::take(&mut calls.is_outage_reported) {
            calls.outage = None;
            self.pump(1, true)?;
        }
        let mut waits = false;
        loop {
            let calls = self.pump(most, waits)?;
            calls.settle(is_ordered, out);
            if let Some(error) = calls.outage.as_ref().filter(|_| calls.running == 0) {
                calls.is_outage_reported = true;
                return Err(crate::copy(error));
            }
            let is_behind = calls.outage.is_some() || calls.done.len() > WAITING_FOR_EACH * most;
            if !is_behind && (calls.queued.is_empty() || calls.running == most) {
                return Ok(());
            }
            waits = is_behind;
        }
    }
}
