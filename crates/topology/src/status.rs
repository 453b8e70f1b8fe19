//! How a running topology is doing, from one worker's account up to what `describe` shows.
//! The serialised form is the `--json` output, and part of a finished topology's stored record.

use crate::{Graph, Guarantee, Kind, Resources, TaskId, TaskRange, limits};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

/// Errors kept for a worker, and for a topology.
const ERRORS_KEPT: usize = 20;
/// An error as a task records it, with room for what is put before it.
const MESSAGE_BYTES: usize = 2500;

/// Milliseconds since 1970 on this host's clock.
pub fn unix_ms() -> u64 {
    ms_since_1970(SystemTime::now())
}

pub fn ms_since_1970(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Exact counts for a task or a component, since its worker started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    /// Tuples emitted, replays included.
    pub emitted: u64,
    /// Tuples given to a bolt.
    pub executed: u64,
    /// A spout's completed trees, or the inputs a bolt acked.
    pub acked: u64,
    /// A spout's failed trees, or the inputs a bolt failed.
    pub failed: u64,
    /// The part of `failed` that timed out.
    pub timed_out: u64,
    /// Tuples that ran out of tries and were sent to the dead letters.
    pub dead_lettered: u64,
    /// A spout's trees that are in flight or waiting to be replayed.
    pub pending: u64,
    /// Errors and panics.
    pub errors: u64,
    /// A bolt's inputs that were behind the watermark, or far ahead of the clock.
    pub late: u64,
    /// Records that could not be read or written, and went to the dead letters or the log at once.
    pub set_aside: u64,
    /// How many records a spout's source has that it has not read, if it can tell.
    pub lag: u64,
}

impl Figures {
    pub fn add(&mut self, other: &Self) {
        self.emitted = self.emitted.saturating_add(other.emitted);
        self.executed = self.executed.saturating_add(other.executed);
        self.acked = self.acked.saturating_add(other.acked);
        self.failed = self.failed.saturating_add(other.failed);
        self.timed_out = self.timed_out.saturating_add(other.timed_out);
        self.dead_lettered = self.dead_lettered.saturating_add(other.dead_lettered);
        self.pending = self.pending.saturating_add(other.pending);
        self.errors = self.errors.saturating_add(other.errors);
        self.late = self.late.saturating_add(other.late);
        self.set_aside = self.set_aside.saturating_add(other.set_aside);
        self.lag = self.lag.saturating_add(other.lag);
    }
}

/// The numbers that a component has reported under one name, since its workers started. A counter has no
/// `reports`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub component: String,
    pub name: String,
    pub reports: u64,
    pub sum: f64,
    /// Each task's last, added up.
    pub last: f64,
}

/// `merge` keeps its numbers finite.
impl Eq for Metric {}

impl Metric {
    /// Adds another task's metrics, as far as there is room for their names.
    pub fn merge<'a>(ours: &mut Vec<Self>, theirs: impl IntoIterator<Item = &'a Self>) {
        // JSON has no infinity, and these are stored as JSON.
        let add = |one: f64, other: f64| {
            if other.is_finite() { (one + other).clamp(f64::MIN, f64::MAX) } else { one }
        };
        for metric in theirs {
            let Self { component, name, .. } = metric;
            let at = ours.iter().position(|own| (&own.component, &own.name) == (component, name));
            let at = at.unwrap_or(ours.len());
            if at == ours.len()
                && at < limits::METRICS
                && name.len().max(component.len()) <= limits::NAME_CHARS
            {
                ours.push(Self { component: component.clone(), name: name.clone(), ..Self::default() });
            }
            if let Some(own) = ours.get_mut(at) {
                own.reports = own.reports.saturating_add(metric.reports);
                (own.sum, own.last) = (add(own.sum, metric.sum), add(own.last, metric.last));
            }
        }
    }
}

/// An error that a task met and carried on from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedError {
    pub component: String,
    pub task: TaskId,
    pub message: String,
    pub count: u64,
    /// When it last happened.
    pub at_ms: u64,
}

/// What keeps a worker or one of its tasks from running. It is tried again with back-off.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    /// Whether the cause is the user's input.
    pub invalid_input: bool,
    /// Whether something outside is down, so that waiting may cure it.
    #[serde(default)]
    pub outage: bool,
    /// The last lines that a dead worker logged.
    pub log_tail: String,
}

impl Fault {
    /// One that is not the user's input, and has no log.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), invalid_input: false, outage: false, log_tail: String::new() }
    }
}

/// A coordinator's account, since its worker started.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckpointStatus {
    /// The last checkpoint that was committed or restored; 0 if there is none.
    pub number: u64,
    pub location: String,
    /// When it was last found to be up to date.
    pub at_ms: u64,
    /// The size of all its files, and of those that were written for it.
    pub bytes: u64,
    pub written_bytes: u64,
    /// From its barrier to its commit.
    pub took_ms: u64,
    /// Those that found nothing changed count too.
    pub completed: u64,
    pub failures: u64,
    pub attempt: u64,
    pub rollbacks: u64,
    pub last_rollback: String,
    /// From the start of the attempt until every task was ready.
    pub restore_ms: u64,
    /// The last savepoint that was asked for and has been dealt with, and why it failed if it did.
    pub savepoint: String,
    pub savepoint_error: String,
}

/// How far spout tasks have been acked. A key is `COMPONENT/TASK_INDEX`. Its value is a JSON object
/// of partitions, or is empty if the task has saved none.
pub type SavedPositions = BTreeMap<String, String>;

/// Whether positions are within the limit on a topology's, which being quoted for the store can double.
pub fn positions_fit(positions: &SavedPositions) -> bool {
    let bytes = positions.iter().map(|(task, position)| position_bytes(task, position));
    positions.len() <= limits::TASKS as usize && bytes.sum::<usize>() <= limits::POSITION_BYTES_IN_ALL * 9 / 4
}

/// What one task's position counts for in [`positions_fit`].
pub fn position_bytes(task: &str, position: &str) -> usize {
    match position.is_empty() {
        true => task.len().saturating_sub(limits::NAME_CHARS + 8),
        false => serde_json::to_vec(&(task, position)).map_or(0, |quoted| quoted.len()),
    }
}

/// How far a task has come. A group of tasks is as far as its least advanced one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Opening,
    Running,
    /// The topology is being stopped or rebalanced, and nothing is in flight.
    Drained,
    /// The input has ended, and all of it is processed.
    Finished,
}

/// One worker's account of its tasks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    pub stage: Stage,
    /// For each component, in the graph's order.
    pub figures: Vec<Figures>,
    pub metrics: Vec<Metric>,
    pub errors: Vec<RecordedError>,
    pub fault: Option<Fault>,
    /// For each of its spout tasks.
    pub positions: SavedPositions,
    /// From the worker that has the coordinator.
    pub checkpoints: Option<CheckpointStatus>,
}

impl Progress {
    /// Adds the account of other tasks of the same topology.
    pub fn absorb(&mut self, other: Self) {
        self.stage = self.stage.min(other.stage);
        self.figures.iter_mut().zip(&other.figures).for_each(|(ours, theirs)| ours.add(theirs));
        Metric::merge(&mut self.metrics, &other.metrics);
        self.errors.extend(other.errors);
        keep_newest(&mut self.errors);
        self.blame(other.fault.as_ref());
        self.positions.extend(other.positions);
        self.checkpoints = self.checkpoints.take().or(other.checkpoints);
    }

    /// Cuts an account down to what the engine would give. A worker runs its user's code and may say
    /// anything, and some of this is stored in etcd.
    pub fn within_limits(mut self) -> Self {
        let cut = |text: &mut String, bytes| text.truncate(text.floor_char_boundary(bytes));
        self.figures.truncate(limits::COMPONENTS);
        let reported = std::mem::take(&mut self.metrics);
        Metric::merge(&mut self.metrics, reported.iter().take(limits::METRICS));
        keep_newest(&mut self.errors);
        for error in &mut self.errors {
            cut(&mut error.component, limits::NAME_CHARS);
            cut(&mut error.message, MESSAGE_BYTES);
        }
        if let Some(fault) = &mut self.fault {
            cut(&mut fault.message, MESSAGE_BYTES);
            fault.log_tail.clear();
        }
        if let Some(CheckpointStatus { location, last_rollback, savepoint, savepoint_error, .. }) =
            &mut self.checkpoints
        {
            [location, last_rollback, savepoint, savepoint_error]
                .into_iter()
                .for_each(|it| cut(it, MESSAGE_BYTES));
        }
        if !positions_fit(&self.positions) {
            self.positions.clear();
        }
        self
    }

    /// Keeps the first fault, unless a later one is the user's to put right.
    pub fn blame(&mut self, fault: Option<&Fault>) {
        if fault.map(|it| it.invalid_input) > self.fault.as_ref().map(|it| it.invalid_input) {
            self.fault = fault.cloned();
        }
    }
}

/// Keeps the newest errors, oldest first.
pub fn keep_newest(errors: &mut Vec<RecordedError>) {
    errors.sort_by_key(|error| error.at_ms);
    errors.drain(..errors.len().saturating_sub(ERRORS_KEPT));
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Starting,
    Active,
    Inactive,
    /// A worker has a [`Fault`].
    Failing,
    Finished,
    Killed,
    /// Draining, so that executors can move.
    Rebalancing,
    /// Some of its executors have nowhere to run.
    Waiting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkerState {
    /// Its supervisor has not reported it.
    Unknown,
    Starting,
    Running,
    /// It died or could not be started, and will be tried again.
    Waiting,
    Stopping,
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub index: u32,
    pub supervisor: String,
    pub host: String,
    pub port: u16,
    pub pid: Option<u32>,
    pub state: WorkerState,
    pub restarts: u32,
    pub executors: Vec<TaskRange>,
    pub fault: Option<Fault>,
    /// Why the last process in this slot died, even if a new one is running.
    pub last_crash: Option<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComponentStatus {
    pub name: String,
    pub kind: Kind,
    pub executors: u32,
    pub tasks: u32,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
}

impl ComponentStatus {
    /// The graph's components with nothing counted yet.
    pub fn all_of(graph: &Graph) -> Vec<Self> {
        let blank = |component: &crate::Component| Self {
            name: component.name.clone(),
            kind: component.kind,
            executors: component.executors,
            tasks: component.tasks,
            figures: Figures::default(),
            metrics: Vec::new(),
        };
        graph.components.iter().map(blank).collect()
    }

    /// Adds one worker's figures.
    pub fn add(components: &mut [Self], progress: &Progress) {
        for (component, figures) in components.iter_mut().zip(&progress.figures) {
            component.figures.add(figures);
            Metric::merge(
                &mut component.metrics,
                progress.metrics.iter().filter(|it| it.component == component.name),
            );
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopologyStatus {
    pub name: String,
    /// Tells this submission from others of the same name.
    pub id: String,
    /// Who submitted it. `None` if that was without TLS.
    pub owner: Option<String>,
    pub status: Status,
    /// Whether all its workers have been running at the same time.
    pub started: bool,
    pub guarantee: Guarantee,
    pub submitted_ms: u64,
    /// From submission until now, or until it finished.
    pub uptime_ms: u64,
    pub priority: i32,
    /// More than it has while it is short of slots.
    pub wanted_workers: u32,
    pub workers: Vec<WorkerStatus>,
    pub components: Vec<ComponentStatus>,
    pub errors: Vec<RecordedError>,
    /// `None` if it takes none.
    pub checkpoints: Option<CheckpointStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ClusterStatus {
    pub leader: String,
    pub version: String,
    pub standbys: Vec<String>,
    pub supervisors: Vec<SupervisorStatus>,
    /// How long each nimbus has been running, by its address.
    pub uptimes_ms: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SupervisorStatus {
    pub id: String,
    pub host: String,
    pub slots: Vec<u16>,
    pub used_slots: Vec<u16>,
    /// Whether it is reporting to nimbus.
    pub connected: bool,
    /// Whether it has been told to take no workers.
    pub drained: bool,
    /// Whether workers have kept failing there lately, so that it is the last choice.
    pub avoided: bool,
    pub capacity: Resources,
    pub reserved: Resources,
    pub uptime_ms: u64,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for WorkerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_is_cut_down_to_size() {
        let huge = "é".repeat(1 << 20);
        let error =
            RecordedError { component: huge.clone(), task: 1, message: huge.clone(), count: 1, at_ms: 0 };
        let (errors, fault) = (vec![error; 21], Some(Fault::new(&huge)));
        let cut =
            Progress { errors, fault, positions: [("s/0".to_owned(), huge)].into(), ..Progress::default() }
                .within_limits();
        assert_eq!(
            (cut.errors.len(), cut.errors[0].message.len(), cut.errors[0].component.len()),
            (20, 2500, 100)
        );
        assert_eq!((cut.fault.unwrap().message.len(), cut.positions.len()), (2500, 0));
    }
}
