//! Components made from closures.

use pampero::testing::{TestRun, TopologyTest};
use pampero::*;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Notes that tasks make for a test to read.
pub struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Notes<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn add(&self, note: T) {
        self.0.lock().unwrap().push(note);
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn sorted(&self) -> Vec<T>
    where
        T: Ord,
    {
        let mut all = self.all();
        all.sort();
        all
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Emits `n` from 0 with that id, and notes each outcome: `None` for an ack.
#[derive(Clone)]
pub struct Numbers {
    pub next: u64,
    pub end: u64,
    pub on_fail: OnFail,
    pub outcomes: Notes<(u64, Option<FailCause>)>,
}

impl Numbers {
    pub fn up_to(end: u64) -> Self {
        Self { next: 0, end, on_fail: OnFail::Replay, outcomes: Notes::new() }
    }

    /// A topology with this as its spout `numbers`.
    pub fn topology(&self) -> TopologyBuilder {
        let (mut topology, spout) = (TopologyBuilder::new("test"), self.clone());
        topology.spout("numbers", move || spout.clone());
        topology
    }

    pub fn outcomes_of(&self, id: u64) -> Vec<Option<FailCause>> {
        self.outcomes.all().into_iter().filter(|(of, _)| *of == id).map(|(_, outcome)| outcome).collect()
    }
}

impl Spout for Numbers {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.next == self.end {
            return Ok(Next::Done);
        }
        out.emit_with_id(self.next, [self.next])?;
        self.next += 1;
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.outcomes.add((id, None));
        Ok(())
    }

    fn fail(&mut self, id: u64, cause: FailCause) -> Result<OnFail> {
        self.outcomes.add((id, Some(cause)));
        Ok(self.on_fail)
    }
}

/// A bolt that declares the field `n`, and the streams `side` and `chosen` (direct).
pub struct Step<F>(F, Option<Context>);

pub fn step<F>(execute: F) -> impl Fn() -> Step<F> + Send + Sync + 'static
where
    F: FnMut(Tuple, &mut BoltOutput, &Context) -> Result<()> + Clone + Send + Sync + 'static,
{
    move || Step(execute.clone(), None)
}

impl<F: FnMut(Tuple, &mut BoltOutput, &Context) -> Result<()> + 'static> Bolt for Step<F> {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]).stream("side", ["n"]).direct_stream("chosen", ["n"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.1 = Some(context.clone());
        Ok(())
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        (self.0)(input, out, self.1.as_ref().unwrap())
    }
}

/// Acks each tuple, and notes its `n` with the index of the task that got it.
pub fn recorder(seen: &Notes<(u64, usize)>) -> impl Fn() -> Step<Recorder> + Send + Sync + 'static {
    let seen = seen.clone();
    move || {
        let seen = seen.clone();
        let record = move |input: Tuple, out: &mut BoltOutput, context: &Context| {
            seen.add((input.get("n")?, context.task_index()));
            out.ack(input);
            Ok(())
        };
        Step(Box::new(record), None)
    }
}

pub type Recorder = Box<dyn FnMut(Tuple, &mut BoltOutput, &Context) -> Result<()>>;

pub fn run(topology: TopologyBuilder) -> TestRun {
    TopologyTest::new(topology).run().unwrap()
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(50), "gave up waiting");
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl Notes<(u64, Option<FailCause>)> {
    /// The ids that were acked.
    pub fn acked(&self) -> Vec<u64> {
        self.all().into_iter().filter(|(_, outcome)| outcome.is_none()).map(|(id, _)| id).collect()
    }
}
