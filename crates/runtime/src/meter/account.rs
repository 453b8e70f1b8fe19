use super::own::OwnMetrics;
use super::pictures::Artist;
use crate::Context;
use crate::exec::shared::Shared;
use pampero_topology::readings::{Activity, Cause, Counts, Example, Flow, Gauges, Tally, TaskReading};
use pampero_topology::status::unix_ms;
use pampero_topology::{Component, Graph, Kind, TaskId};
use std::time::{Duration, Instant};

/// An example stays at least this long, so that a flood of failures is not slowed by writing them out.
const EXAMPLE_LIFE: Duration = Duration::from_secs(1);

/// An activity, and the component that it is blocked by.
#[derive(Debug, Clone, Copy, Default)]
pub struct Doing(Activity, Option<usize>);

impl Doing {
    pub fn blocked_by(reader: usize) -> Self {
        Self(Activity::Blocked, Some(reader))
    }
}

impl From<Activity> for Doing {
    fn from(activity: Activity) -> Self {
        Self(activity, None)
    }
}

/// All that one task has done in this worker, through every attempt.
pub struct Account {
    pub counts: Counts,
    pub gauges: Gauges,
    pub own: OwnMetrics,
    pub artist: Option<Artist>,
    examples: Vec<Example>,
    doing: Doing,
    since: Instant,
    /// The watermark at the last reading, and when a reading first found that.
    watermark: (Option<i64>, Instant),
}

impl Account {
    pub fn new(component: &Component) -> Self {
        let counts = Counts {
            spent_ns: vec![0; Activity::ALL.len()],
            inputs: vec![Flow::default(); component.inputs.len()],
            outputs: vec![Flow::default(); component.streams.len()],
            ..Counts::default()
        };
        let (gauges, own, examples, doing) = Default::default();
        Self {
            counts,
            gauges,
            own,
            artist: None,
            examples,
            doing,
            since: Instant::now(),
            watermark: (None, Instant::now()),
        }
    }

    /// Returns what it was doing until then.
    pub fn switch(&mut self, doing: impl Into<Doing>, now: Instant) -> Doing {
        let (Doing(activity, reader), spent) = (self.doing, (now - self.since).as_nanos() as u64);
        self.counts.elapsed_ns += spent;
        self.counts.spent_ns[activity as usize] += spent;
        if let Some(reader) = reader {
            *self.counts.blocked_by_ns.entry(reader as u32).or_default() += spent;
        }
        self.since = self.since.max(now);
        std::mem::replace(&mut self.doing, doing.into())
    }
}

/// Keeps a task's latest failed tuple for each cause.
#[derive(Default)]
pub struct Examples([Option<Instant>; Cause::COUNT]);

impl Examples {
    /// `describe` gives the tuple and the error.
    pub fn offer(
        &mut self,
        context: &Context,
        cause: Cause,
        by: Option<usize>,
        describe: impl FnOnce() -> (String, String),
    ) {
        let last = &mut self.0[cause as usize];
        if last.is_none_or(|last| last.elapsed() >= EXAMPLE_LIFE) {
            *last = Some(Instant::now());
            let (tuple, error) = describe();
            let examples = &mut context.account().examples;
            examples.retain(|example| example.cause != cause);
            examples.push(Example { cause, at_ms: unix_ms(), tuple, error, by: by.map(|by| by as u32) });
        }
    }
}

/// The tasks of the largest component that is within the limit, if all smaller ones are counted first.
fn most_read_singly(graph: &Graph, limit: u32) -> u32 {
    let mut sizes = Vec::from_iter(graph.components.iter().map(|component| component.tasks));
    sizes.sort_unstable();
    let mut total = 0;
    let first_over = sizes.into_iter().find(|size| {
        total += size;
        total > limit
    });
    first_over.map_or(u32::MAX, |size| size - 1)
}

/// Of all this worker's tasks. It does not wait for them, so one that is stuck in a call shows as busy.
pub fn read(shared: &Shared, single: u32) -> Vec<TaskReading> {
    let (mut readings, most) = (Vec::<TaskReading>::new(), most_read_singly(shared.graph(), single));
    for executor in shared.layout.executors().iter().filter(|it| shared.post.is_local(it.first)) {
        for reading in executor.ids().map(|task| read_task(shared, task, executor.first)) {
            let is_single = shared.graph().components[reading.component as usize].tasks <= most;
            match readings.last_mut().filter(|last| !is_single && last.component == reading.component) {
                Some(last) => last.absorb(reading),
                None => readings.push(reading),
            }
        }
    }
    readings
}

fn read_task(shared: &Shared, task: TaskId, executor: TaskId) -> TaskReading {
    let component = shared.layout.component_of(task).unwrap_or_default();
    let figures = shared.published(task).figures;
    let mut account = shared.account(task);
    let doing = account.doing;
    account.switch(doing, Instant::now());
    let mut counts = Counts {
        errors: figures.errors,
        late: figures.late,
        set_aside: figures.set_aside,
        dead_lettered: figures.dead_lettered,
        ..account.counts.clone()
    };
    account.own.read_into(&mut counts);
    if account.watermark.0 != account.gauges.sent_watermark {
        account.watermark = (account.gauges.sent_watermark, Instant::now());
    }
    account.gauges.unmoved_ms = account.watermark.1.elapsed().as_millis() as u64;
    let mut gauges =
        Gauges { at_ms: unix_ms(), activity: doing.0, lag: figures.lag, ..account.gauges.clone() };
    if shared.graph().components[component].kind == Kind::Spout {
        gauges.pending.add(&figures.pending);
    }
    TaskReading {
        component: component as u32,
        index: task - shared.layout.tasks_of(component).first,
        task,
        executor,
        tasks: 1,
        executors: 1,
        worker: 0,
        life: shared.random_seed(0),
        counts,
        gauges,
        examples: account.examples.clone(),
        earlier: None,
    }
}
