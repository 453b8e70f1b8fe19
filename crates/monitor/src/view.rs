//! A topology's figures as people read them. The serialised form is what `top --json` prints.

use crate::why::{self, Finding};
use crate::{Part, Scene, Span};
use pampero_topology::readings::{Activity, Counts, Distribution, Flow, TaskReading};
use pampero_topology::status::{CheckpointStatus, RecordedError, Status, WorkerStatus};
use pampero_topology::{Grouping, Guarantee, Kind, TaskId};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Tuples<T> {
    pub emitted: T,
    pub transferred: T,
    pub executed: T,
    pub acked: T,
    pub failed: T,
}

impl<T> Tuples<T> {
    fn by(measure: impl Fn(fn(&Counts) -> u64) -> T) -> Self {
        Self {
            emitted: measure(Counts::emitted),
            transferred: measure(Counts::transferred),
            executed: measure(Counts::executed),
            acked: measure(Counts::acked),
            failed: measure(Counts::failed),
        }
    }
}

#[derive(Serialize)]
pub struct Spread {
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

impl Spread {
    fn of(distribution: &Distribution, scale: f64) -> Option<Self> {
        let at = |share| Some(distribution.quantile(share)? * scale);
        Some(Self { mean: distribution.mean()? * scale, p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)? })
    }
}

/// Of a task, a component or all the spouts. Only `total`, `failures` and `errors` go back further than
/// ten seconds.
#[derive(Serialize)]
pub struct Summary {
    pub per_second: Tuples<f64>,
    pub total: Tuples<u64>,
    pub failures: BTreeMap<&'static str, u64>,
    pub errors: u64,
    pub capacity: f64,
    /// The share of the time in each activity.
    pub time: BTreeMap<&'static str, f64>,
    pub execute_ms: Option<Spread>,
    /// A spout's complete latency, or a bolt's process latency.
    pub latency_ms: Option<Spread>,
    pub queue_fill: f64,
    pub pending: u64,
    pub source_lag: u64,
    pub watermark_lag_ms: Option<i64>,
}

impl Summary {
    fn of(now: &Part<'_>, ever: &Part<'_>) -> Self {
        let gauges = now.gauges().unwrap_or_default();
        let time = Activity::ALL.iter().map(|&(activity, name)| (name, now.share(activity)));
        Self {
            per_second: Tuples::by(|count| now.rate(count)),
            total: Tuples::by(|count| count(&ever.counts)),
            failures: ever.counts.failures.by_cause().into(),
            errors: ever.counts.errors,
            capacity: now.capacity(),
            time: time.filter(|(_, share)| *share > 0.0).collect(),
            execute_ms: Spread::of(&now.counts.execute, 1000.0),
            latency_ms: Spread::of(&now.counts.settle, 1000.0),
            queue_fill: gauges.queue_fill,
            pending: gauges.pending,
            source_lag: gauges.lag,
            watermark_lag_ms: gauges.watermark_lag_ms(),
        }
    }

    pub fn blocked(&self) -> f64 {
        self.time.get(Activity::Blocked.name()).copied().unwrap_or(0.0)
    }
}

/// A stream that a component emits on, or one of its inputs.
#[derive(Serialize)]
pub struct FlowView {
    /// For an input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grouping: Option<String>,
    pub stream: String,
    pub fields: Vec<String>,
    pub per_second: f64,
    pub tuples: u64,
    pub transferred: u64,
    pub acked: u64,
    pub failed: u64,
}

#[derive(Serialize)]
pub struct OwnMetric {
    pub name: String,
    pub total: u64,
    pub per_second: f64,
    /// For a histogram: of all its numbers.
    pub spread: Option<Spread>,
}

#[derive(Serialize)]
pub struct ComponentView {
    pub name: String,
    pub kind: Kind,
    pub executors: u32,
    pub tasks: u32,
    pub is_bottleneck: bool,
    /// Whether a restart loses what it has gathered.
    pub keeps_state_in_memory: bool,
    /// Whether its tasks have pictures to show.
    pub draws: bool,
    #[serde(flatten)]
    pub summary: Summary,
    pub inputs: Vec<FlowView>,
    pub outputs: Vec<FlowView>,
    pub metrics: Vec<OwnMetric>,
}

#[derive(Serialize)]
pub struct TaskView {
    pub task: TaskId,
    /// How many tasks it stands for; 0 if it is not running.
    pub tasks: u32,
    pub worker: u32,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Serialize)]
pub struct WorkerView {
    #[serde(flatten)]
    pub status: WorkerStatus,
    pub cpu_cores: Option<f64>,
    pub memory_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct TopologyView {
    pub name: String,
    pub id: String,
    pub owner: Option<String>,
    pub status: Status,
    pub guarantee: Guarantee,
    pub uptime_ms: u64,
    pub at_ms: u64,
    pub wanted_workers: u32,
    /// How long a kill or a rebalance waits for tuples in flight, unless told otherwise.
    pub drain_ms: u64,
    /// Whether it offers a stream to other topologies.
    pub publishes: bool,
    pub spouts: Summary,
    pub components: Vec<ComponentView>,
    pub workers: Vec<WorkerView>,
    pub errors: Vec<RecordedError>,
    pub checkpoint: Option<CheckpointStatus>,
    pub findings: Vec<Finding>,
}

fn grouping(grouping: &Grouping) -> String {
    let (name, fields) = match grouping {
        Grouping::Shuffle => ("shuffle", None),
        Grouping::LocalOrShuffle => ("local-or-shuffle", None),
        Grouping::None => ("none", None),
        Grouping::Fields(fields) => ("fields", Some(fields)),
        Grouping::PartialKey(fields) => ("partial-key", Some(fields)),
        Grouping::All => ("all", None),
        Grouping::Global => ("global", None),
        Grouping::Direct => ("direct", None),
        Grouping::Custom => ("custom", None),
    };
    fields.map_or(name.to_owned(), |fields| format!("{name}: {}", fields.join(", ")))
}

fn flow_view(now: &Part<'_>, ever: &Part<'_>, flow: impl Fn(&Counts) -> Option<&Flow>) -> FlowView {
    let Flow { tuples, transferred, acked, failed, .. } = flow(&ever.counts).cloned().unwrap_or_default();
    let per_second = now.rate(|counts| flow(counts).map_or(0, |flow| flow.tuples));
    let (from, grouping, stream, fields) = Default::default();
    FlowView { from, grouping, stream, fields, per_second, tuples, transferred, acked, failed }
}

fn own_metrics(now: &Part<'_>, ever: &Part<'_>) -> Vec<OwnMetric> {
    let counters = ever.counts.counters.iter().map(|(name, &total)| OwnMetric {
        name: name.clone(),
        total,
        per_second: now.rate(|counts| counts.counters.get(name).copied().unwrap_or(0)),
        spread: None,
    });
    let histograms = ever.counts.histograms.iter().map(|(name, all)| OwnMetric {
        name: name.clone(),
        total: all.count,
        per_second: now.rate(|counts| counts.histograms.get(name).map_or(0, |it| it.count)),
        spread: Spread::of(all, 1.0),
    });
    counters.chain(histograms).collect()
}

fn component(scene: &Scene, at: usize, findings: &[Finding]) -> ComponentView {
    let (declared, now, ever) =
        (&scene.graph.components[at], &scene.part(Span::Now, at), &scene.part(Span::Ever, at));
    let inputs = declared.inputs.iter().enumerate().map(|(nth, input)| FlowView {
        from: Some(input.component.clone()),
        grouping: Some(grouping(&input.grouping)),
        stream: input.stream.clone(),
        fields: scene.graph.source_of(input).map(|stream| stream.fields.clone()).unwrap_or_default(),
        ..flow_view(now, ever, |counts| counts.inputs.get(nth))
    });
    let outputs = declared.streams.iter().enumerate().map(|(nth, stream)| FlowView {
        stream: stream.name.clone(),
        fields: stream.fields.clone(),
        ..flow_view(now, ever, |counts| counts.outputs.get(nth))
    });
    let is_about_it = |it: &&Finding| it.component.as_ref() == Some(&declared.name);
    ComponentView {
        name: declared.name.clone(),
        kind: declared.kind,
        executors: declared.executors,
        tasks: declared.tasks,
        is_bottleneck: findings.iter().filter(is_about_it).any(Finding::is_bottleneck),
        keeps_state_in_memory: declared.is_stateful() && !scene.graph.has_checkpoints(),
        draws: declared.draws,
        summary: Summary::of(now, ever),
        inputs: inputs.collect(),
        outputs: outputs.collect(),
        metrics: own_metrics(now, ever),
    }
}

/// Those that the component has now.
pub fn tasks(scene: &Scene, at: usize) -> Vec<TaskView> {
    let tasks = scene.part(Span::Now, at).tasks.iter().zip(scene.part(Span::Ever, at).tasks);
    let view = |(now, ever): (&TaskReading, _)| {
        let [now_part, ever_part] = [now, ever].map(|task| Part::new(std::slice::from_ref(task)));
        let summary = Summary::of(&now_part, &ever_part);
        TaskView { task: now.task, tasks: now.tasks, worker: now.worker, summary }
    };
    tasks.filter(|(task, _)| task.index < scene.graph.components[at].tasks).map(view).collect()
}

/// From a scene with the [usual](Span::USUAL) spans.
pub fn topology(scene: &Scene) -> TopologyView {
    let (status, findings, all) = (&scene.status, why::explain(scene), 0..scene.graph.components.len());
    let [now, ever] = [Span::Now, Span::Ever].map(|span| {
        let spouts = all.clone().filter(|&at| scene.graph.components[at].kind == Kind::Spout);
        Vec::from_iter(spouts.flat_map(|at| scene.part(span, at).tasks).cloned())
    });
    let worker = |worker: &WorkerStatus| WorkerView {
        status: worker.clone(),
        cpu_cores: scene.cpu(worker.index),
        memory_bytes: scene.usage(worker.index).and_then(|usage| usage.memory_bytes),
    };
    TopologyView {
        name: status.name.clone(),
        id: status.id.clone(),
        owner: status.owner.clone(),
        status: status.status,
        guarantee: status.guarantee,
        uptime_ms: status.uptime_ms,
        at_ms: scene.at_ms,
        wanted_workers: status.wanted_workers,
        drain_ms: scene.graph.drain_time().as_millis() as u64,
        publishes: scene
            .graph
            .sharing()
            .any(|(_, it)| matches!(it, pampero_topology::Sharing::Publishes { .. })),
        spouts: Summary::of(&Part::new(&now), &Part::new(&ever)),
        components: all.map(|at| component(scene, at, &findings)).collect(),
        workers: status.workers.iter().map(worker).collect(),
        errors: status.errors.clone(),
        checkpoint: status.checkpoints.clone(),
        findings,
    }
}
