//! One topology's readings, as far back as a day, in bounded memory.

use crate::Span;
use crate::charts::Charts;
use pampero_proto::v1::{self, ChartRequest, Measurements};
use pampero_topology::readings::{Counts, Gauges, Tally, TaskReading, Usage};
use pampero_topology::status::{CheckpointStatus, Status, TopologyStatus};
use pampero_topology::{Graph, limits};
use std::collections::{BTreeMap, VecDeque};

/// Snapshots of the last ticks, which make the window of "now".
const RECENT_KEPT: usize = 5;
/// Older snapshots: how often one is taken, and how many are kept.
const MARKS: [(u64, usize); 3] = [(30_000, 21), (600_000, 19), (3_600_000, 25)];
/// A task that has not been reported for this long is not running.
const SILENCE_MS: u64 = 4000;

/// While a share moves, its old worker and its new one may both report it.
const LIVES_KEPT: usize = 2;
const USAGES_KEPT: usize = 10;
const CHECKPOINTS_KEPT: usize = 20;

/// A component, and a task's place in it. Unlike a task's id, it outlasts a rebalance.
type Key = (u32, u32);

#[derive(Default)]
struct Row {
    /// Its counts are the totals of all its lives.
    reading: TaskReading,
    /// What each had counted when it was last heard, newest first.
    lives: VecDeque<(u64, Counts)>,
    /// What it had counted before this history began.
    inherited: Counts,
    heard_ms: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub at_ms: u64,
    rows: BTreeMap<Key, (Counts, Gauges)>,
}

#[derive(Default)]
pub(crate) struct Rows(BTreeMap<Key, Row>);

impl Rows {
    /// What each task has done since a snapshot, or ever.
    pub fn since(&self, earlier: Option<&Snapshot>, now_ms: u64) -> Vec<TaskReading> {
        let read = |(key, row): (&Key, &Row)| {
            let mut reading = row.reading.clone();
            if let Some(snapshot) = earlier {
                let then = snapshot.rows.get(key);
                reading.counts = reading.counts.since(then.map_or(&row.inherited, |(counts, _)| counts));
                reading.counts.drop_own_buckets();
                reading.earlier = then.map(|(_, gauges)| gauges.clone());
            }
            if now_ms > row.heard_ms + SILENCE_MS {
                (reading.tasks, reading.executors, reading.gauges) = Default::default();
                let span_ms = earlier.map_or(0, |snapshot| now_ms.saturating_sub(snapshot.at_ms));
                reading.counts.elapsed_ns = reading.counts.elapsed_ns.max(span_ms.saturating_mul(1_000_000));
            }
            reading
        };
        self.0.iter().map(read).collect()
    }

    pub fn snapshot(&self, at_ms: u64) -> Snapshot {
        let row = |(key, it): (&Key, &Row)| {
            let mut counts = it.reading.counts.clone();
            counts.drop_own_buckets();
            (*key, (counts, it.reading.gauges.clone()))
        };
        Snapshot { at_ms, rows: self.0.iter().map(row).collect() }
    }
}

pub(crate) fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    queue.drain(..(queue.len() + 1).saturating_sub(most));
    queue.push_back(item);
}

/// Leaves one example of each cause for each component.
fn with_newest_examples(mut tasks: Vec<TaskReading>) -> Vec<TaskReading> {
    let mut newest = BTreeMap::new();
    for (task, example) in
        tasks.iter().flat_map(|task| task.examples.iter().map(move |example| (task, example)))
    {
        let known = newest.entry((task.component, example.cause)).or_default();
        *known = (example.at_ms, task.index).max(*known);
    }
    for TaskReading { component, index, examples, .. } in &mut tasks {
        examples.retain(|example| newest[&(*component, example.cause)] == (example.at_ms, *index));
    }
    tasks
}

pub struct History {
    graph: Graph,
    /// An empty snapshot.
    beginning: Snapshot,
    rows: Rows,
    recent: VecDeque<Snapshot>,
    marks: [VecDeque<Snapshot>; MARKS.len()],
    charts: Charts,
    /// By worker, with when each was heard.
    usages: BTreeMap<u32, VecDeque<(u64, Usage)>>,
    checkpoints: VecDeque<CheckpointStatus>,
    /// How many of the components' own metrics it has, over all rows.
    own_metrics: usize,
    /// Whether anything has been left out for a limit.
    is_incomplete: bool,
}

impl History {
    /// How often to call [`tick`](Self::tick).
    pub const TICK_MS: u64 = 2000;

    pub fn new(mut graph: Graph, now_ms: u64) -> Self {
        graph.conf.clear();
        let beginning = Snapshot { at_ms: now_ms, ..Snapshot::default() };
        Self {
            charts: Charts::new(graph.components.len(), &beginning),
            graph,
            recent: [beginning.clone()].into(),
            beginning,
            rows: Rows::default(),
            marks: Default::default(),
            usages: BTreeMap::new(),
            checkpoints: VecDeque::new(),
            own_metrics: 0,
            is_incomplete: false,
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Takes a worker's readings. `executors` are each component's now. Hearing the same again changes
    /// nothing, so a worker that has frozen falls silent although its supervisor repeats its last words.
    pub fn hear(&mut self, now_ms: u64, worker: u32, executors: &[u32], readings: v1::Readings) {
        for reading in readings.tasks {
            self.hear_task(now_ms, executors, TaskReading { worker, ..reading.into() });
        }
        if let Some(usage) = readings.usage.map(|usage| Usage { worker, ..usage.into() }) {
            let usages = self.usages.entry(worker).or_default();
            if usages.back().is_none_or(|(_, last)| *last != usage) {
                // Any others are an earlier process's.
                usages.retain(|(_, last)| {
                    last.uptime_ms < usage.uptime_ms && last.total_cpu_ms <= usage.total_cpu_ms
                });
                push_bounded(usages, (now_ms, usage), USAGES_KEPT);
            }
        }
    }

    fn hear_task(&mut self, now_ms: u64, executors: &[u32], mut reading: TaskReading) {
        let (key, components) = ((reading.component, reading.index), self.graph.components.len());
        let declared = self.graph.components.iter().zip(executors).nth(reading.component as usize);
        let Some((component, _)) =
            declared.filter(|(it, executors)| reading.index < it.tasks.max(**executors))
        else {
            return;
        };
        if self.rows.0.len() >= limits::READINGS_KEPT && !self.rows.0.contains_key(&key) {
            return self.is_incomplete = true;
        }
        reading.limit(component, components);
        let (row, mut counts) = (self.rows.0.entry(key).or_default(), std::mem::take(&mut reading.counts));
        if row.lives.iter().any(|(life, last)| (*life, last.elapsed_ns) == (reading.life, counts.elapsed_ns))
        {
            return;
        }
        let mut admit = |is_known: bool| {
            let has_room = self.own_metrics < limits::METRICS_KEPT;
            self.own_metrics += usize::from(!is_known && has_room);
            self.is_incomplete |= !is_known && !has_room;
            is_known || has_room
        };
        counts.counters.retain(|name, _| admit(row.reading.counts.counters.contains_key(name)));
        counts.histograms.retain(|name, _| admit(row.reading.counts.histograms.contains_key(name)));
        let known_for_ms = now_ms.saturating_sub(self.beginning.at_ms);
        if row.lives.is_empty() && counts.elapsed_ns / 1_000_000 > known_for_ms + SILENCE_MS {
            row.inherited = counts.clone();
        }
        let life = row.lives.iter().position(|(life, _)| *life == reading.life);
        if life.is_none() && !row.lives.is_empty() {
            // What it did before a restart or a rebalance says nothing of how it is doing now.
            let mut so_far = row.reading.counts.clone();
            so_far.drop_own_buckets();
            self.recent
                .iter_mut()
                .for_each(|it| _ = it.rows.insert(key, (so_far.clone(), reading.gauges.clone())));
        }
        let (_, before) = life.and_then(|at| row.lives.remove(at)).unwrap_or_default();
        reading.counts = std::mem::take(&mut row.reading.counts);
        reading.counts.add(&counts.since(&before));
        reading.counts.limit(component, components);
        // A failure is often what ends a life, so its example has to outlast that.
        for earlier in std::mem::take(&mut row.reading.examples) {
            if reading.examples.iter().all(|example| example.cause != earlier.cause) {
                reading.examples.push(earlier);
            }
        }
        row.lives.truncate(LIVES_KEPT - 1);
        row.lives.push_front((reading.life, counts));
        (row.reading, row.heard_ms) = (reading, now_ms);
    }

    pub fn tick(&mut self, now_ms: u64, status: &TopologyStatus) {
        let snapshot = self.rows.snapshot(now_ms);
        // The charts of a topology that has finished stay as they are.
        if status.status != Status::Finished
            || self.rows.0.values().any(|row| now_ms <= row.heard_ms + SILENCE_MS)
        {
            // Two ticks, since a report may miss one.
            let lately = &self.recent[self.recent.len().saturating_sub(2)];
            self.charts.extend(&self.graph, &self.rows, lately, &snapshot);
        }
        for (marks, (period_ms, most)) in self.marks.iter_mut().zip(MARKS) {
            if now_ms >= marks.back().unwrap_or(&self.beginning).at_ms + period_ms {
                let mut mark = snapshot.clone();
                mark.rows.values_mut().for_each(|(counts, _)| counts.keep_only_means());
                push_bounded(marks, mark, most);
            }
        }
        push_bounded(&mut self.recent, snapshot, RECENT_KEPT);
        self.usages.retain(|&worker, _| worker < status.wanted_workers.max(status.workers.len() as u32));
        let is_new =
            |it: &&CheckpointStatus| self.checkpoints.back().map_or(0, |last| last.number) != it.number;
        if let Some(checkpoint) = status.checkpoints.as_ref().filter(is_new).filter(|it| it.number > 0) {
            push_bounded(&mut self.checkpoints, checkpoint.clone(), CHECKPOINTS_KEPT);
        }
    }

    fn window(&self, now_ms: u64, window_ms: u64) -> Vec<TaskReading> {
        if window_ms == 0 || window_ms > Span::Day.ms() {
            return self.rows.since(self.recent.front().filter(|_| window_ms == 0), now_ms);
        }
        let snapshots = [&self.beginning].into_iter().chain(self.marks.iter().flatten()).chain(&self.recent);
        let nearest = snapshots.min_by_key(|it| it.at_ms.abs_diff(now_ms.saturating_sub(window_ms)));
        let mut tasks = self.rows.since(nearest, now_ms);
        tasks.iter_mut().for_each(|task| task.counts.keep_only_means());
        tasks
    }

    /// The error says what is wrong with the request.
    pub fn measure(
        &self,
        now_ms: u64,
        status: TopologyStatus,
        windows_ms: &[u64],
        chart: Option<&ChartRequest>,
    ) -> Result<Measurements, String> {
        let window = |&window_ms: &u64| v1::Window {
            tasks: with_newest_examples(self.window(now_ms, window_ms)).into_iter().map(Into::into).collect(),
        };
        let usage = |usages: &VecDeque<(u64, Usage)>| {
            let ((_, first), (_, last)) =
                usages.front().zip(usages.back().filter(|(at_ms, _)| now_ms <= at_ms + SILENCE_MS))?;
            let (elapsed_ms, cpu_ms) =
                (last.uptime_ms - first.uptime_ms, last.total_cpu_ms - first.total_cpu_ms);
            Some(
                Usage { cpu: (elapsed_ms > 0).then(|| cpu_ms as f64 / elapsed_ms as f64), ..last.clone() }
                    .into(),
            )
        };
        Ok(Measurements {
            topology: Some(status.into()),
            graph: serde_json::to_string(&self.graph).map_err(|why| why.to_string())?,
            at_ms: now_ms,
            began_ms: self.beginning.at_ms,
            is_incomplete: self.is_incomplete,
            windows: windows_ms.iter().map(window).collect(),
            workers: self.usages.values().filter_map(usage).collect(),
            chart: chart.map(|chart| self.charts.read(&self.graph, chart)).transpose()?.unwrap_or_default(),
            checkpoints: self.checkpoints.iter().cloned().map(Into::into).collect(),
        })
    }

    /// For a topology that finished under another leader, of which only the stored figures are left.
    pub fn of_finished(status: &TopologyStatus, now_ms: u64) -> Self {
        let (mut graph, mut tasks) = (Graph::new(&status.name), Vec::new());
        for (at, stored) in (0..).zip(&status.components) {
            let mut component = pampero_topology::Component::new(&stored.name, stored.kind);
            (component.executors, component.tasks) = (stored.executors, stored.tasks);
            graph.components.push(component);
            let counts = Counts::of_figures(stored.kind, &stored.figures);
            tasks.push(((at, 0), TaskReading { component: at, counts, ..TaskReading::default() }));
        }
        let row = |(key, reading): (Key, TaskReading)| {
            (key, Row { inherited: reading.counts.clone(), reading, ..Row::default() })
        };
        Self { rows: Rows(tasks.into_iter().map(row).collect()), ..Self::new(graph, now_ms) }
    }
}
