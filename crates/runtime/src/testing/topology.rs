use super::stubs::{Capture, Captured, Feed};
use crate::{Engine, Placement, Result, StreamRef, TopologyBuilder};
use anyhow::{bail, ensure};
use pampero_topology::status::{Figures, Progress, RecordedError, Stage};
use pampero_topology::{Graph, Mode, Value};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// Runs a whole topology in this process, on the real engine, until its input ends.
pub struct TopologyTest {
    builder: TopologyBuilder,
    unknown_spout: Option<String>,
    captures: Vec<(String, String, Captured)>,
    deadline: Duration,
}

impl TopologyTest {
    pub fn new(topology: TopologyBuilder) -> Self {
        Self {
            builder: topology,
            unknown_spout: None,
            captures: Vec::new(),
            deadline: Duration::from_secs(60),
        }
    }

    /// Replaces a spout with these rows, on its default stream and dealt among its tasks.
    pub fn feed(mut self, spout: &str, rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let rows = Arc::new(rows.into_iter().collect::<Vec<_>>());
        if !self.builder.replace_spout(spout, move || Feed { rows: rows.clone(), next: 0, step: 1 }) {
            self.unknown_spout = Some(spout.to_owned());
        }
        self
    }

    /// Records every tuple of a stream, for [`TestRun::tuples`].
    pub fn capture<'a>(mut self, stream: impl Into<StreamRef<'a>>) -> Self {
        let (stream, captured) = (stream.into(), Captured::default());
        self.captures.push((stream.component.to_owned(), stream.stream.to_owned(), captured.clone()));
        let name = format!("test-capture-{}", self.captures.len());
        self.builder.bolt(&name, move || Capture(captured.clone())).global(stream);
        self
    }

    /// How long to wait for the topology to finish. The default is a minute.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// It is an error if the topology is invalid, a task cannot start or go on, or the deadline
    /// passes.
    pub fn run(self) -> Result<TestRun> {
        if let Some(spout) = self.unknown_spout {
            bail!("the topology has no spout named `{spout}` to feed");
        }
        let topology = self.builder.build()?;
        let (graph, placement) = (topology.graph.clone(), Placement::alone(&topology));
        let (news, changes) = mpsc::sync_channel(1);
        let engine = Engine::start(topology, &placement, move || news.try_send(()).unwrap_or_default())?;
        let outcome = finish(&engine, &changes, self.deadline);
        let stopped = engine.stop();
        outcome.and(stopped)?;
        let captures = self.captures.into_iter();
        let captures =
            captures.map(|(component, stream, rows)| (component, stream, std::mem::take(&mut *rows.lock())));
        Ok(TestRun { graph, progress: engine.progress(), captures: captures.collect() })
    }
}

fn finish(engine: &Engine, changes: &mpsc::Receiver<()>, patience: Duration) -> Result<()> {
    let (began, mut started) = (Instant::now(), false);
    loop {
        let Progress { stage, fault, errors, .. } = engine.progress();
        match fault {
            Some(fault) if fault.invalid_input || !started => bail!(fault.message),
            _ if stage == Stage::Finished => return Ok(()),
            // Until the spouts are active, a fault can only be a failure to start.
            _ if !started && stage == Stage::Running => {
                started = true;
                engine.set_mode(Mode::Active);
            }
            _ => {}
        }
        let left = patience.saturating_sub(began.elapsed());
        let last = errors
            .last()
            .map(|error| format!("; the last error, in `{}`: {}", error.component, error.message));
        ensure!(
            !left.is_zero(),
            "the topology did not finish within {patience:?}{}",
            last.unwrap_or_default()
        );
        changes.recv_timeout(left).ok();
    }
}

/// What a [`TopologyTest`] saw.
#[derive(Debug)]
pub struct TestRun {
    graph: Graph,
    progress: Progress,
    captures: Vec<(String, String, Vec<Vec<Value>>)>,
}

impl TestRun {
    /// The tuples of a stream, replays included. Those of one task are in order.
    ///
    /// # Panics
    /// If the stream was not captured.
    #[track_caller]
    pub fn tuples<'a>(&self, stream: impl Into<StreamRef<'a>>) -> &[Vec<Value>] {
        let wanted = stream.into();
        match self
            .captures
            .iter()
            .find(|(component, stream, _)| component == wanted.component && stream == wanted.stream)
        {
            Some((_, _, rows)) => rows,
            None => panic!("`{}` was not captured; call `capture` before `run`", wanted.component),
        }
    }

    /// A component's counts.
    ///
    /// # Panics
    /// If there is no such component.
    #[track_caller]
    pub fn figures(&self, component: &str) -> Figures {
        match self.graph.position(component) {
            Some(at) => self.progress.figures[at],
            None => panic!("the topology has no component named `{component}`"),
        }
    }

    /// The latest errors and panics, oldest first.
    pub fn errors(&self) -> &[RecordedError] {
        &self.progress.errors
    }
}
