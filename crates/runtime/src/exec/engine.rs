use super::shared::Shared;
use super::watchdog::Watchdog;
use super::{executor, guard};
use crate::checkpoint::{self, Keeping, Note};
use crate::drpc::Wicket;
use crate::flow::mailbox::Event;
use crate::{Network, Result, Topology, meter};
use anyhow::{Context as _, bail};
use pampero_topology::readings::{Sample, TaskReading};
use pampero_topology::status::{Figures, Metric, Progress, SavedPositions, Stage, keep_newest};
use pampero_topology::{Layout, Mode, TaskRange, Wishes};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// How long `close` hooks may take. A supervisor waits a little longer before it kills.
const CLOSE_PATIENCE: Duration = Duration::from_secs(10);

/// Which executors each of a topology's shares has, and which share this is.
#[derive(Clone)]
pub struct Placement {
    pub shares: Vec<Vec<TaskRange>>,
    pub this_share: usize,
    /// Where its spouts resume, without checkpoints.
    pub positions: SavedPositions,
    pub checkpoints: Option<Keeping>,
}

impl Placement {
    /// Everything in one share.
    pub fn alone(topology: &Topology) -> Self {
        let shares = vec![Layout::of(&topology.graph).executors().to_vec()];
        Self { shares, this_share: 0, positions: SavedPositions::new(), checkpoints: None }
    }
}

/// One share of a topology, running on threads of its own.
pub struct Engine {
    shared: Arc<Shared>,
    /// Each thread sends its number as it ends.
    ended: mpsc::Receiver<usize>,
    watchdog: Watchdog,
}

impl Engine {
    /// Opens the tasks, with the spouts inactive. `changed` is called, from any thread, when
    /// [`progress`](Self::progress) has news other than figures.
    pub fn start(
        topology: Topology,
        placement: &Placement,
        changed: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self> {
        let shared = Shared::new(topology, placement, Box::new(changed))?;
        let (end, ended) = mpsc::channel();
        let engine = Self { shared, ended, watchdog: Watchdog::default() };
        engine.shared.metronome.start().context("cannot start a thread")?;
        if engine.shared.graph().has_checkpoints() {
            let keeping =
                placement.checkpoints.clone().context("the topology has no store for its checkpoints")?;
            checkpoint::start(&engine.shared, keeping, placement, end.clone())
                .context("cannot start a thread")?;
        }
        for (thread, tasks) in engine.shared.threads.iter().enumerate() {
            let first = engine.shared.context(tasks[0]);
            let name = if first.declared().blocking {
                first.component().to_owned()
            } else {
                format!("shared-{thread}")
            };
            let end = end.clone();
            let run = move || {
                guard::capture_panics_on_this_thread();
                guard::or_abort(|| executor::run(&first.shared, thread));
                end.send(thread).ok();
            };
            let threads = engine.shared.threads.len();
            std::thread::Builder::new().name(name).spawn(run).with_context(|| {
                format!("cannot start {threads} threads; lower the parallelism or add workers")
            })?;
        }
        Ok(engine)
    }

    pub fn set_mode(&self, mode: Mode) {
        self.shared.desk.get().into_iter().for_each(checkpoint::Desk::reopen);
        self.shared.post.tell_all(|| Event::Mode(mode));
    }

    /// Only the first share's count.
    pub fn set_wishes(&self, wishes: Wishes) {
        self.shared.tell_clerk(Note::Wishes(wishes));
    }

    pub fn network(&self) -> Network {
        Network(self.shared.clone())
    }

    /// One for each of its tasks that serves a function.
    pub fn wickets(&self) -> impl Iterator<Item = Arc<Wicket>> {
        self.shared.wickets.values().cloned()
    }

    pub fn progress(&self) -> Progress {
        let figures = vec![Figures::default(); self.shared.graph().components.len()];
        let mut progress = Progress { stage: Stage::Finished, figures, ..Progress::default() };
        for &task in self.shared.threads.iter().flatten() {
            let published = self.shared.published(task);
            progress.stage = progress.stage.min(published.stage);
            let component = self.shared.layout.component_of(task).unwrap_or_default();
            progress.figures[component].add(&published.figures);
            let own =
                self.shared.account(task).own.summaries(&self.shared.graph().components[component].name);
            Metric::merge(&mut progress.metrics, &own);
            progress.errors.extend(published.errors.iter().cloned());
            progress.blame(published.fault.as_ref());
        }
        // Read after the stages, so that a task that has drained gives its last position.
        let position = |(task, key)| (key, self.shared.published(task).position.clone());
        progress.positions = self.shared.position_keys().map(position).collect();
        self.shared.desk.get().into_iter().for_each(|desk| desk.amend(&mut progress));
        keep_newest(&mut progress.errors);
        progress
    }

    /// `single` is how many of the topology's tasks may have one of their own.
    pub fn readings(&self, single: u32) -> Vec<TaskReading> {
        meter::read(&self.shared, single)
    }

    /// Keeps a stream tapped for a few seconds more, at `rate` samples a second for each task. Returns those
    /// whose times, as [`tap_stamp`](crate::tap_stamp) gives them, are in `stamps`.
    pub fn tap(&self, component: usize, stream: usize, rate: f64, stamps: Range<u64>) -> Vec<Sample> {
        let declared = self.shared.graph().components.get(component).filter(|it| stream < it.streams.len());
        declared.map(|_| self.shared.taps[component].draw(stream, rate, stamps)).unwrap_or_default()
    }

    /// What a component's tasks [show](crate::Context::show).
    pub fn pictures(&self, component: usize) -> Vec<Sample> {
        meter::pictures::draw(&self.shared, component)
    }

    /// Says which component has been inside one call for too long, if any has. `elapsed` is the time
    /// since the last look, less any for which the process was not running.
    pub fn find_hang(&mut self, elapsed: Duration) -> Option<String> {
        self.watchdog.check(&self.shared, elapsed)
    }

    fn tell_to_stop(&self) {
        self.shared.is_stopping.store(true, Ordering::Relaxed);
        self.shared.tell_clerk(Note::Stop);
        self.shared.post.tell_all(|| Event::Stop);
    }

    /// Closes every task, without draining. It is an error if some are still inside a call after
    /// ten seconds.
    pub fn stop(&self) -> Result<()> {
        self.tell_to_stop();
        let deadline = Instant::now() + CLOSE_PATIENCE;
        let mut running = vec![true; self.shared.threads.len()];
        loop {
            match self.ended.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(thread) => running[thread] = false,
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                // Only the store is slow, and a chore that is cut short does no harm.
                Err(mpsc::RecvTimeoutError::Timeout) if !running.contains(&true) => return Ok(()),
                Err(mpsc::RecvTimeoutError::Timeout) => break,
            }
        }
        let stuck = self.shared.threads.iter().zip(running).filter(|(_, running)| *running);
        let mut names: Vec<String> = stuck
            .flat_map(|(tasks, _)| tasks)
            .map(|&task| format!("`{}`", self.shared.context(task).component()))
            .collect();
        names.dedup();
        bail!("{} did not close within {CLOSE_PATIENCE:?}: a call has not returned", names.join(", "))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.tell_to_stop();
    }
}
