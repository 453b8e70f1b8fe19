use super::stubs::{Capture, Feed, Sluice};
use super::{Figures, RecordedError};
use crate::checkpoint::{Folders, Keeping, OwnRegistry};
use crate::{Engine, Placement, Result, StreamRef, Topology, TopologyBuilder};
use anyhow::{bail, ensure};
use pampero_topology::status::{Progress, Stage};
use pampero_topology::{Checkpointing, Graph, Guarantee, Mode, Start, Value, Wishes};
use parking_lot::Mutex;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const CRASHES: usize = 3;
const MOST_TASKS_AFTER_A_CRASH: u32 = 4;
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// Runs a whole topology in this process, on the real engine, until its input ends. Any checkpoints
/// go to a temporary folder.
pub struct TopologyTest {
    builder: TopologyBuilder,
    feeds: Vec<String>,
    unknown_spout: Option<String>,
    sluice: Arc<Mutex<Sluice>>,
    captures: Vec<(String, String, Capture)>,
    deadline: Duration,
    crashes: Option<fastrand::Rng>,
}

impl TopologyTest {
    /// With no spout replaced and no stream captured yet.
    pub fn new(topology: TopologyBuilder) -> Self {
        Self {
            builder: topology,
            feeds: Vec::new(),
            sluice: Arc::default(),
            crashes: None,
            unknown_spout: None,
            captures: Vec::new(),
            deadline: Duration::from_secs(60),
        }
    }

    /// Replaces a spout with these rows, on its default stream and dealt among its tasks.
    pub fn feed(mut self, spout: &str, rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        let feed = Feed {
            rows: Arc::new(rows.into_iter().collect()),
            sluice: self.sluice.clone(),
            ..Feed::default()
        };
        self.feeds.push(spout.to_owned());
        if !self.builder.replace_spout(spout, move || feed.clone()) {
            self.unknown_spout = Some(spout.to_owned());
        }
        self
    }

    /// Records every tuple of a stream, for [`TestRun::tuples`].
    pub fn capture<'a>(mut self, stream: impl Into<StreamRef<'a>>) -> Self {
        let (stream, captured) = (stream.into(), Capture::default());
        self.captures.push((stream.component.to_owned(), stream.stream.to_owned(), captured.clone()));
        let name = format!("test-capture-{}", self.captures.len());
        self.builder.bolt(&name, move || captured.clone()).global(stream);
        self
    }

    /// How long to wait for the topology to finish. The default is a minute.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// Runs it under exactly-once, and crashes it three times at random points of the [feeds](Self::feed).
    /// Each time its stateful bolts come back with another parallelism, where their groupings allow that.
    /// What is captured should be the same as without.
    pub fn crashes(mut self, seed: u64) -> Self {
        self.builder.guarantee(Guarantee::ExactlyOnce).checkpoint_interval(Duration::from_millis(10));
        self.crashes = Some(fastrand::Rng::with_seed(seed));
        self
    }

    /// It is an error if the topology is invalid, a task cannot start or go on, or the deadline
    /// passes.
    pub fn run(mut self) -> Result<TestRun> {
        if let Some(spout) = self.unknown_spout {
            bail!("the topology has no spout named `{spout}` to feed");
        }
        let (mut topology, folder) = (self.builder.build()?, tempfile::tempdir()?);
        let keeping = Keeping {
            plan: Checkpointing::new(&folder.path().to_string_lossy(), "test", 0),
            wishes: Wishes::default(),
            storage: Arc::new(Folders),
            registry: Arc::new(OwnRegistry::new(Start::Fresh)),
        };
        let until = (Instant::now() + self.deadline, self.deadline);
        if let Some(rng) = &mut self.crashes {
            let fed = topology.graph.components.iter().filter(|it| self.feeds.contains(&it.name));
            let fed = fed.map(|spout| spout.tasks as usize).sum::<usize>();
            ensure!(fed > 0, "crashes come at points of a feed, and the test has none");
            let mut points = Vec::from_iter((0..2 * CRASHES).map(|_| rng.f64().max(f64::EPSILON)));
            points.sort_by(|a, b| b.total_cmp(a));
            for points in points.chunks(2) {
                let open_to = |kept_back| *self.sluice.lock() = Sluice { kept_back, ..Sluice::default() };
                let have_arrived = |_: &Progress| self.sluice.lock().waiting.len() == fed;
                let completed = |it: &Progress| it.checkpoints.as_ref().map_or(0, |it| it.completed);
                open_to(points[0]);
                Running::start(&topology, &keeping, until)?.and_stop(|running| {
                    let before = completed(&running.until(have_arrived)?);
                    running.until(|progress| completed(progress) > before + 1)?;
                    open_to(points[1]);
                    running.until(have_arrived)?;
                    std::thread::sleep(Duration::from_micros(rng.u64(..15_000)));
                    Ok(())
                })?;
                rescale(&mut topology.graph, rng);
            }
            self.sluice.lock().kept_back = 0.0;
        }
        let has_finished = |progress: &Progress| progress.stage == Stage::Finished;
        let progress =
            Running::start(&topology, &keeping, until)?.and_stop(|it| it.until(has_finished).map(drop))?;
        let take = |(component, stream, capture): (_, _, Capture)| {
            (component, stream, std::mem::take(&mut capture.captured.lock().rows))
        };
        Ok(TestRun {
            graph: topology.graph,
            figures: progress.figures.iter().map(Figures::of).collect(),
            errors: progress.errors.into_iter().map(RecordedError::of).collect(),
            captures: self.captures.into_iter().map(take).collect(),
        })
    }
}

fn rescale(graph: &mut Graph, rng: &mut fastrand::Rng) {
    for at in 0..graph.components.len() {
        let (mut rescaled, tasks) = (graph.clone(), graph.components[at].tasks);
        let other = (tasks + rng.u32(..MOST_TASKS_AFTER_A_CRASH - 1)) % MOST_TASKS_AFTER_A_CRASH + 1;
        (rescaled.components[at].executors, rescaled.components[at].tasks) = (other, other);
        if graph.components[at].is_stateful() && rescaled.validate().is_ok() {
            *graph = rescaled;
        }
    }
}

struct Running {
    engine: Engine,
    changes: mpsc::Receiver<()>,
    /// When to give up, and how long that is from the start.
    deadline: (Instant, Duration),
    has_started: bool,
}

impl Running {
    fn start(topology: &Topology, keeping: &Keeping, deadline: (Instant, Duration)) -> Result<Self> {
        let placement = Placement { checkpoints: Some(keeping.clone()), ..Placement::alone(topology) };
        let (news, changes) = mpsc::sync_channel(1);
        let engine =
            Engine::start(topology.clone(), &placement, move || news.try_send(()).unwrap_or_default())?;
        Ok(Self { engine, changes, deadline, has_started: false })
    }

    fn and_stop(mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Progress> {
        let outcome = work(&mut self);
        outcome.and(self.engine.stop()).map(|()| self.engine.progress())
    }

    fn until(&mut self, is_reached: impl Fn(&Progress) -> bool) -> Result<Progress> {
        loop {
            let progress = self.engine.progress();
            // The store is in memory, so a checkpoint that has failed will fail again.
            let cannot_save = progress.checkpoints.as_ref().is_some_and(|it| it.failures > 0);
            match &progress.fault {
                Some(fault) if fault.invalid_input || cannot_save || !self.has_started => {
                    bail!(fault.message.clone())
                }
                _ if is_reached(&progress) => return Ok(progress),
                // Until the spouts are active, a fault can only be a failure to start.
                _ if !self.has_started && progress.stage >= Stage::Running => {
                    self.has_started = true;
                    self.engine.set_mode(Mode::Active);
                }
                _ => {}
            }
            let last = progress
                .errors
                .last()
                .map(|it| format!("; the last error, in `{}`: {}", it.component, it.message));
            let last =
                progress.fault.map(|fault| format!("; {}", fault.message)).or(last).unwrap_or_default();
            ensure!(
                Instant::now() < self.deadline.0,
                "the topology did not finish within {:?}{last}",
                self.deadline.1
            );
            self.changes.recv_timeout(LOOK_EVERY).ok();
        }
    }
}

/// What a [`TopologyTest`] saw.
#[derive(Debug)]
pub struct TestRun {
    graph: Graph,
    figures: Vec<Figures>,
    errors: Vec<RecordedError>,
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

    /// A component's counts, since the last of any crashes.
    ///
    /// # Panics
    /// If there is no such component.
    #[track_caller]
    pub fn figures(&self, component: &str) -> Figures {
        match self.graph.position(component) {
            Some(at) => self.figures[at],
            None => panic!("the topology has no component named `{component}`"),
        }
    }

    /// The latest errors and panics, oldest first.
    pub fn errors(&self) -> &[RecordedError] {
        &self.errors
    }
}
