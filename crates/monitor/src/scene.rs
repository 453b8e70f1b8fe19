//! Nimbus's measurements of one topology, and the arithmetic on them.

use pampero_proto::v1::{ChartPoint, ChartRequest, MeasureRequest, Measurements};
use pampero_topology::readings::{Activity, Cause, Counts, Example, Gauges, Tally, TaskReading, Usage};
use pampero_topology::status::{CheckpointStatus, RecordedError, TopologyStatus};
use pampero_topology::{Graph, TaskId};
use std::collections::BTreeMap;

/// How far back a window goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    /// The last ten seconds.
    Now,
    TenMinutes,
    ThreeHours,
    Day,
    Seconds(u64),
    Ever,
}

impl Span {
    /// Those that a [`view`](crate::view) and [`why`](crate::why) read.
    pub const USUAL: [Self; 3] = [Self::Now, Self::TenMinutes, Self::Ever];

    pub fn ms(self) -> u64 {
        match self {
            Self::Now => 0,
            Self::TenMinutes => 600_000,
            Self::ThreeHours => 10_800_000,
            Self::Day => 86_400_000,
            Self::Seconds(seconds) => seconds.max(1).saturating_mul(1000),
            Self::Ever => u64::MAX,
        }
    }
}

pub struct Scene {
    pub status: TopologyStatus,
    /// With the executors and tasks that its components have now.
    pub graph: Graph,
    pub at_ms: u64,
    /// When the leader began to keep its history.
    pub began_ms: u64,
    pub is_incomplete: bool,
    pub usages: Vec<Usage>,
    pub chart: Vec<ChartPoint>,
    pub checkpoints: Vec<CheckpointStatus>,
    windows: BTreeMap<Span, Vec<TaskReading>>,
}

impl Scene {
    pub fn request(name: &str, spans: &[Span], chart: Option<ChartRequest>) -> MeasureRequest {
        MeasureRequest {
            name: name.to_owned(),
            windows_ms: spans.iter().map(|span| span.ms()).collect(),
            chart,
        }
    }

    /// From the answer to a [`request`](Self::request) for those spans.
    pub fn new(answer: Measurements, spans: &[Span]) -> Result<Self, String> {
        let status = TopologyStatus::from(answer.topology.unwrap_or_default());
        let mut graph: Graph = serde_json::from_str(&answer.graph)
            .map_err(|why| format!("cannot read the graph that nimbus has sent: {why}"))?;
        for (component, now) in graph.components.iter_mut().zip(&status.components) {
            (component.executors, component.tasks) = (now.executors, now.tasks);
        }
        let windows = answer.windows.into_iter().map(|it| it.tasks.into_iter().map(Into::into).collect());
        Ok(Self {
            status,
            graph,
            at_ms: answer.at_ms,
            began_ms: answer.began_ms,
            is_incomplete: answer.is_incomplete,
            usages: answer.workers.into_iter().map(Into::into).collect(),
            chart: answer.chart,
            checkpoints: answer.checkpoints.into_iter().map(Into::into).collect(),
            windows: spans.iter().copied().zip(windows).collect(),
        })
    }

    /// It is empty for a span that was not asked for.
    pub fn part(&self, span: Span, component: usize) -> Part<'_> {
        Part::of(self.windows.get(&span).map_or(&[], Vec::as_slice), component)
    }

    /// For each component.
    pub fn parts(&self, span: Span) -> Vec<Part<'_>> {
        (0..self.graph.components.len()).map(|at| self.part(span, at)).collect()
    }

    pub fn name(&self, component: usize) -> &str {
        self.graph.components.get(component).map_or("?", |component| &component.name)
    }

    pub fn last_error(&self, component: usize) -> Option<&RecordedError> {
        self.status.errors.iter().rfind(|error| error.component == self.name(component))
    }

    /// The cores that a worker is using.
    pub fn cpu(&self, worker: u32) -> Option<f64> {
        self.usage(worker)?.cpu
    }

    pub fn usage(&self, worker: u32) -> Option<&Usage> {
        self.usages.iter().find(|usage| usage.worker == worker)
    }
}

/// Some tasks of one component, over one window.
#[derive(Clone)]
pub struct Part<'a> {
    pub tasks: &'a [TaskReading],
    /// Of them all.
    pub counts: Counts,
}

impl<'a> Part<'a> {
    pub fn new(tasks: &'a [TaskReading]) -> Self {
        Self { tasks, counts: Counts::sum(tasks.iter().map(|task| &task.counts)) }
    }

    /// `tasks` are in the order of their components.
    pub fn of(tasks: &'a [TaskReading], component: usize) -> Self {
        let tasks = &tasks[tasks.partition_point(|task| (task.component as usize) < component)..];
        Self::new(&tasks[..tasks.partition_point(|task| task.component as usize == component)])
    }

    pub fn running(&self) -> impl Iterator<Item = &'a TaskReading> + use<'a> {
        self.tasks.iter().filter(|task| task.tasks > 0)
    }

    /// A second, by each task's own clock. A first burst is spread over a whole second.
    pub fn rate(&self, count: impl Fn(&Counts) -> u64) -> f64 {
        let rate = |counts: &Counts| count(counts) as f64 / (counts.elapsed_ns as f64 / 1e9).max(1.0);
        self.tasks.iter().fold(0.0, |sum, task| sum + rate(&task.counts))
    }

    /// The longest that any of them has been measured for.
    pub fn seconds(&self) -> f64 {
        self.running().map(|task| task.counts.elapsed_ns).max().unwrap_or(0) as f64 / 1e9
    }

    /// Of all their time, from 0 to 1.
    pub fn share_of(&self, spent_ns: u64) -> f64 {
        spent_ns as f64 / self.counts.spent_ns.iter().map(|&it| it as f64).sum::<f64>().max(1.0)
    }

    pub fn share(&self, activity: Activity) -> f64 {
        self.share_of(self.counts.spent(activity))
    }

    /// For each executor: the share of the time in which it, or its process, was working.
    pub fn loads(&self) -> BTreeMap<TaskId, f64> {
        let mut loads = BTreeMap::<TaskId, f64>::new();
        for task in self.running().filter(|task| task.counts.elapsed_ns > 0) {
            let working =
                task.counts.spent(Activity::Busy) as f64 + task.counts.spent(Activity::Outside) as f64;
            let load = loads.entry(task.executor).or_default();
            *load =
                (*load + working / task.counts.elapsed_ns as f64 / f64::from(task.executors.max(1))).min(1.0);
        }
        loads
    }

    /// Whether its readings cover several executors each, so that only their means are known.
    pub fn is_merged(&self) -> bool {
        self.tasks.iter().any(|task| task.executors > 1)
    }

    /// As in Storm, that of the busiest executor.
    pub fn capacity(&self) -> f64 {
        self.loads().into_values().fold(0.0, f64::max)
    }

    /// `None` if none of them is running.
    pub fn gauges(&self) -> Option<Gauges> {
        let mut all = self.running().map(|task| &task.gauges);
        let mut gauges = all.next()?.clone();
        all.for_each(|other| gauges.absorb(other));
        Some(gauges)
    }

    pub fn example(&self, cause: Cause) -> Option<&'a Example> {
        let examples = self.tasks.iter().flat_map(|task| &task.examples);
        examples.filter(|example| example.cause == cause).max_by_key(|example| example.at_ms)
    }
}
