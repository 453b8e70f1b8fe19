//! What each task has done, as its worker reports it and nimbus keeps it. None of it is stored.
//! `proto/pampero/v1/readings.proto` describes every field.

mod distribution;
mod tally;

pub use distribution::{Distribution, OCTAVES};
pub use tally::{Op, Tally};

use crate::status::Figures;
use crate::{Component, Kind, TaskId, limits};
use std::collections::BTreeMap;
use tally::tally;

/// The text of an example, or of its error.
const TEXT_BYTES: usize = 8192;

/// What a task is doing. It is always in exactly one of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    #[default]
    Opening,
    Busy,
    /// Its process is working on its input.
    Outside,
    /// It has work, and other tasks have its thread.
    Ready,
    Idle,
    /// A reader has no room.
    Blocked,
    /// A spout has as many tuples pending as it may.
    Limited,
    /// A spout waits for a bolt that waits for something that is down.
    Paused,
    /// It waits for a barrier or a commit.
    Checkpoint,
    /// It is backing off after an error.
    Retrying,
    Inactive,
    Ended,
}

impl Activity {
    pub const ALL: [(Self, &str); 12] = [
        (Self::Opening, "opening"),
        (Self::Busy, "busy"),
        (Self::Outside, "outside"),
        (Self::Ready, "ready"),
        (Self::Idle, "idle"),
        (Self::Blocked, "blocked"),
        (Self::Limited, "limited"),
        (Self::Paused, "paused"),
        (Self::Checkpoint, "checkpoint"),
        (Self::Retrying, "retrying"),
        (Self::Inactive, "inactive"),
        (Self::Ended, "ended"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

tally! {
    /// One stream that a task emits on, or one of its inputs.
    pub struct Flow {
        pub tuples: u64,
        pub transferred: u64,
        pub acked: u64,
        pub failed: u64,
        pub execute_seconds: f64,
        pub settle_seconds: f64,
    }
}

tally! {
    pub struct Failures {
        pub rejected: u64,
        pub unavailable: u64,
        pub timed_out: u64,
        pub worker_lost: u64,
        pub forgotten: u64,
        pub overdue: u64,
    }
}

impl Failures {
    /// Those that add up to what has failed.
    pub fn by_cause(&self) -> [(&'static str, u64); 4] {
        [
            ("rejected", self.rejected),
            ("unavailable", self.unavailable),
            ("timed_out", self.timed_out),
            ("worker_lost", self.worker_lost),
        ]
    }
}

tally! {
    pub struct Counts {
        pub elapsed_ns: u64,
        pub spent_ns: Vec<u64>,
        pub blocked_by_ns: BTreeMap<u32, u64>,
        pub inputs: Vec<Flow>,
        pub outputs: Vec<Flow>,
        pub failures: Failures,
        pub rejected_by: BTreeMap<u32, u64>,
        pub errors: u64,
        pub late: u64,
        pub set_aside: u64,
        pub dead_lettered: u64,
        pub execute: Distribution,
        pub settle: Distribution,
        pub counters: BTreeMap<String, u64>,
        pub histograms: BTreeMap<String, Distribution>,
    }
}

impl Counts {
    pub fn spent(&self, activity: Activity) -> u64 {
        self.spent_ns.get(activity as usize).copied().unwrap_or(0)
    }

    pub fn emitted(&self) -> u64 {
        u64::sum(self.outputs.iter().map(|flow| &flow.tuples))
    }

    pub fn transferred(&self) -> u64 {
        u64::sum(self.outputs.iter().map(|flow| &flow.transferred))
    }

    pub fn executed(&self) -> u64 {
        u64::sum(self.inputs.iter().map(|flow| &flow.tuples))
    }

    /// A spout has no inputs, and nothing is acked on a bolt's outputs.
    pub fn acked(&self) -> u64 {
        u64::sum(self.inputs.iter().chain(&self.outputs).map(|flow| &flow.acked))
    }

    pub fn failed(&self) -> u64 {
        u64::sum(self.inputs.iter().chain(&self.outputs).map(|flow| &flow.failed))
    }

    /// As far as a component's stored figures tell.
    pub fn of_figures(kind: Kind, figures: &Figures) -> Self {
        let Figures { emitted, executed, acked, failed, errors, late, set_aside, dead_lettered, .. } =
            *figures;
        let flow = |tuples, of_kind| match kind == of_kind {
            true => vec![Flow { tuples, acked, failed, ..Flow::default() }],
            false => vec![Flow { tuples, ..Flow::default() }],
        };
        let (inputs, outputs) = (flow(executed, Kind::Bolt), flow(emitted, Kind::Spout));
        Self { inputs, outputs, errors, late, set_aside, dead_lettered, ..Self::default() }
    }

    pub fn drop_own_buckets(&mut self) {
        self.histograms.values_mut().for_each(|it| it.buckets.clear());
    }

    /// Leaves out the component's own metrics, and what percentiles need.
    pub fn keep_only_means(&mut self) {
        (self.counters, self.histograms) = Default::default();
        self.distributions().for_each(|it| it.buckets.clear());
    }

    fn distributions(&mut self) -> impl Iterator<Item = &mut Distribution> {
        [&mut self.execute, &mut self.settle].into_iter().chain(self.histograms.values_mut())
    }

    /// Cuts them down to what a task of that component, one of `components`, could have counted.
    pub fn limit(&mut self, component: &Component, components: usize) {
        self.spent_ns.truncate(Activity::ALL.len());
        self.inputs.truncate(component.inputs.len());
        self.outputs.truncate(component.streams.len());
        for flow in self.inputs.iter_mut().chain(&mut self.outputs) {
            for seconds in [&mut flow.execute_seconds, &mut flow.settle_seconds] {
                *seconds = if seconds.is_finite() { *seconds } else { 0.0 };
            }
        }
        self.blocked_by_ns.split_off(&(components as u32));
        self.rejected_by.split_off(&(components as u32));
        limit_names(&mut self.counters);
        limit_names(&mut self.histograms);
        self.distributions().for_each(Distribution::drop_strange_buckets);
    }
}

fn limit_names<T>(named: &mut BTreeMap<String, T>) {
    let mut room = 0..limits::METRICS;
    named.retain(|name, _| name.len() <= limits::NAME_CHARS && room.next().is_some());
}

/// How a task stands at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Gauges {
    pub at_ms: u64,
    pub activity: Activity,
    pub pending: u64,
    pub pending_limit: u64,
    pub stuck: u64,
    pub lag: u64,
    pub pace: Option<f64>,
    pub queue_fill: f64,
    pub watermark: Option<i64>,
    pub sent_watermark: Option<i64>,
    pub is_quiet: bool,
    pub unmoved_ms: u64,
    pub newest_time: Option<i64>,
    pub slowest_partition: Option<String>,
}

impl Gauges {
    /// How far the watermark that it has heard, or else the one that it has sent, was behind its own clock.
    pub fn watermark_lag_ms(&self) -> Option<i64> {
        let watermark = self.watermark.or(self.sent_watermark).filter(|&time| time < i64::MAX)?;
        Some((self.at_ms as i64).saturating_sub(watermark))
    }

    /// Makes them those of two tasks together.
    pub fn absorb(&mut self, other: &Self) {
        self.pending.add(&other.pending);
        self.pending_limit.add(&other.pending_limit);
        self.lag.add(&other.lag);
        self.stuck.add(&other.stuck);
        self.pace = self.pace.into_iter().chain(other.pace).reduce(|one, other| one + other);
        self.queue_fill = self.queue_fill.max(other.queue_fill);
        self.watermark = self.watermark.min(other.watermark);
        self.newest_time = self.newest_time.max(other.newest_time);
        if (other.is_quiet, other.sent_watermark) < (self.is_quiet, self.sent_watermark) {
            (self.is_quiet, self.sent_watermark) = (other.is_quiet, other.sent_watermark);
            self.slowest_partition.clone_from(&other.slowest_partition);
            self.unmoved_ms = other.unmoved_ms;
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Rejected,
    Unavailable,
    TimedOut,
    WorkerLost,
    /// A bolt returned without acking, failing or holding its input.
    Forgotten,
    SetAside,
}

impl Cause {
    pub const COUNT: usize = Self::SetAside as usize + 1;
}

/// A recent tuple that failed for one cause.
#[derive(Debug, Clone, PartialEq)]
pub struct Example {
    pub cause: Cause,
    pub at_ms: u64,
    /// A JSON object.
    pub tuple: String,
    pub error: String,
    /// In a spout: the component that rejected it.
    pub by: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskReading {
    pub component: u32,
    pub index: u32,
    pub task: TaskId,
    pub executor: TaskId,
    pub tasks: u32,
    pub executors: u32,
    pub worker: u32,
    pub life: u64,
    pub counts: Counts,
    pub gauges: Gauges,
    pub examples: Vec<Example>,
    pub earlier: Option<Gauges>,
}

impl TaskReading {
    /// A worker runs its user's code, and may say anything.
    pub fn limit(&mut self, component: &Component, components: usize) {
        let cut = |text: &mut String| text.truncate(text.floor_char_boundary(TEXT_BYTES));
        self.counts.limit(component, components);
        self.examples.truncate(Cause::COUNT);
        self.examples.iter_mut().flat_map(|it| [&mut it.tuple, &mut it.error]).for_each(cut);
        self.gauges.slowest_partition.iter_mut().for_each(cut);
        self.gauges.pace = self.gauges.pace.filter(|pace| pace.is_finite());
        self.gauges.queue_fill =
            Some(self.gauges.queue_fill).filter(|fill| (0.0..=1.0).contains(fill)).unwrap_or(0.0);
        self.earlier = None;
    }

    /// Makes it the reading of another of the component's executors too.
    pub fn absorb(&mut self, other: Self) {
        let elapsed_ns = self.counts.elapsed_ns;
        self.counts.add(&other.counts);
        self.counts.elapsed_ns = elapsed_ns;
        self.gauges.absorb(&other.gauges);
        self.tasks += other.tasks;
        self.executors += u32::from(other.executor == other.task);
        self.examples.extend(other.examples);
        self.examples.sort_by_key(|example| (example.cause, std::cmp::Reverse(example.at_ms)));
        self.examples.dedup_by_key(|example| example.cause);
    }
}

/// What a worker's process uses.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Usage {
    pub worker: u32,
    pub uptime_ms: u64,
    pub total_cpu_ms: u64,
    pub memory_bytes: Option<u64>,
    pub cores: u32,
    pub cpu: Option<f64>,
}

/// One tuple that a tap has caught.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sample {
    /// Microseconds since 1970, and greater for each later sample of its worker.
    pub at_us: u64,
    pub component: String,
    pub stream: String,
    pub task: TaskId,
    /// A JSON object.
    pub tuple: String,
}
