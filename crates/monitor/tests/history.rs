//! What a history makes of readings, in simulated time.
#![allow(clippy::unwrap_used)]

use pampero_monitor::{History, Scene, Span, view};
use pampero_proto::v1::{self, ChartRequest};
use pampero_topology::readings::{Activity, Counts, Distribution, Flow, TaskReading};
use pampero_topology::status::{ComponentStatus, TopologyStatus};
use pampero_topology::{Component, Graph, Grouping, Input, Kind, Stream};

const SPANS: [Span; 5] = [Span::Now, Span::TenMinutes, Span::ThreeHours, Span::Day, Span::Ever];

/// A spout and a bolt, from second 1,000 on.
struct Stage {
    history: History,
    status: TopologyStatus,
    second: u64,
}

impl Stage {
    fn new() -> Self {
        let (mut graph, mut spout, mut bolt) =
            (Graph::new("t"), Component::new("spout", Kind::Spout), Component::new("bolt", Kind::Bolt));
        spout.streams.push(Stream { name: "default".into(), fields: vec!["n".into()], direct: false });
        bolt.inputs.push(Input::new("spout", "default", Grouping::Shuffle));
        graph.components = vec![spout, bolt];
        graph.conf.insert("password".into(), "hunter2".into());
        let status = TopologyStatus {
            components: ComponentStatus::all_of(&graph),
            ..v1::TopologyStatus::default().into()
        };
        Self { history: History::new(graph, 1_000_000), status, second: 1000 }
    }

    /// Two seconds pass, and the spout says that it has emitted this many in so many seconds of one life.
    fn step(&mut self, report: Option<(u64, u64, u64)>) {
        self.second += 2;
        if let Some((life, seconds, tuples)) = report {
            let outputs = vec![Flow { tuples, ..Flow::default() }];
            let counts = Counts { elapsed_ns: seconds * 1_000_000_000, outputs, ..Counts::default() };
            self.hear(vec![TaskReading { life, tasks: 1, counts, ..TaskReading::default() }]);
        }
        self.history.tick(self.second * 1000, &self.status);
    }

    fn hear(&mut self, tasks: Vec<TaskReading>) {
        self.history.hear(
            self.second * 1000,
            0,
            &[1, 4],
            v1::Readings { tasks: tasks.into_iter().map(Into::into).collect(), usage: None },
        );
    }

    fn scene(&self, chart_ms: u64) -> Scene {
        let request =
            Scene::request("t", &SPANS, Some(ChartRequest { component: String::new(), span_ms: chart_ms }));
        let answer = self.history.measure(
            self.second * 1000,
            self.status.clone(),
            &request.windows_ms,
            request.chart.as_ref(),
        );
        Scene::new(answer.unwrap(), &SPANS).unwrap()
    }

    fn emitted(&self) -> [u64; 5] {
        SPANS.map(|span| self.scene(0).part(span, 0).counts.emitted())
    }
}

#[test]
fn windows_and_charts_cover_their_spans_and_no_more_after_three_days() {
    let mut stage = Stage::new();
    (1..=129_600).for_each(|step| stage.step(Some((1, step * 2, step * 20))));
    assert_eq!(stage.emitted(), [80, 6000, 108_000, 864_000, 2_592_000]);
    for (span_ms, points) in [(120_000, 61), (600_000, 300), (10_800_000, 360), (u64::MAX, 288)] {
        let chart = stage.scene(span_ms).chart;
        assert!(
            chart.len() == points && chart.iter().all(|point| point.emitted == 10.0),
            "{span_ms}: {}",
            chart.len()
        );
    }
    assert!(stage.scene(0).graph.conf.is_empty());
}

#[test]
fn a_restart_a_repeat_and_a_worker_that_lingers_count_nothing_twice() {
    let mut stage = Stage::new();
    for report in [(1, 2, 100), (1, 2, 100), (2, 1, 7), (1, 3, 101), (2, 2, 9)] {
        stage.step(Some(report));
    }
    assert_eq!(stage.emitted()[4], 110);
    // Its supervisor repeats the last words of a worker that has frozen.
    (0..5).for_each(|_| stage.step(Some((2, 2, 9))));
    assert!(
        stage.scene(0).part(Span::Now, 0).gauges().is_none() && stage.emitted() == [0, 110, 110, 110, 110]
    );
}

#[test]
fn what_came_before_a_new_leader_is_in_no_window_but_all_time() {
    let mut stage = Stage::new();
    stage.step(Some((1, 5000, 50_000)));
    stage.step(Some((1, 5002, 50_020)));
    assert_eq!(stage.emitted(), [20, 20, 20, 20, 50_020]);
}

#[test]
fn a_worker_cannot_make_a_history_grow_without_end() {
    let mut stage = Stage::new();
    for round in 0..100 {
        let reading = |index| {
            let counters = (0..100).map(|name| (format!("{round}-{name}"), 1)).collect();
            TaskReading {
                component: 1,
                index,
                life: round,
                counts: Counts { counters, ..Counts::default() },
                ..Default::default()
            }
        };
        stage.hear((0..10).map(reading).collect());
    }
    let scene = stage.scene(0);
    assert!(scene.is_incomplete);
    assert_eq!(
        Vec::from_iter(scene.part(Span::Ever, 1).tasks.iter().map(|task| task.counts.counters.len())),
        [100; 4]
    );
}

#[test]
fn nothing_that_a_worker_says_causes_a_panic() {
    for seed in 0..300 {
        let (mut stage, rng) = (Stage::new(), &mut fastrand::Rng::with_seed(seed));
        let mut number = || [0, 1, 3, 9_000_000_000, u64::MAX - 1, u64::MAX][rng.usize(..6)];
        for _ in 0..8 {
            let mut reading = || {
                let mut flow = || Flow {
                    tuples: number(),
                    acked: number(),
                    settle_seconds: f64::NAN,
                    ..Flow::default()
                };
                let (inputs, outputs) = (vec![flow(), flow()], vec![flow(), flow()]);
                let settle = Distribution {
                    count: number(),
                    sum: f64::INFINITY,
                    buckets: [(number() as u32, number()), (8000, number())].into(),
                };
                let mut counts =
                    Counts { elapsed_ns: number(), inputs, outputs, settle, ..Counts::default() };
                counts.spent_ns = Activity::ALL.map(|_| number()).into();
                counts.blocked_by_ns = [(number() as u32, number())].into();
                (counts.failures.timed_out, counts.failures.overdue, counts.failures.forgotten) =
                    (number(), number(), number());
                let [component, index, task, tasks, executors] = [(); 5].map(|()| number() as u32);
                let mut reading = TaskReading {
                    component,
                    index,
                    task,
                    tasks,
                    executors,
                    life: number(),
                    counts,
                    ..Default::default()
                };
                (reading.gauges.pending, reading.gauges.lag, reading.gauges.pace) =
                    (number(), number(), Some(number() as f64));
                (reading.gauges.watermark, reading.gauges.at_ms) = (Some(number() as i64), number());
                reading
            };
            stage.hear(Vec::from_iter((0..6).map(|_| reading())));
            stage.step(None);
            assert_eq!(view::topology(&stage.scene(600_000)).components.len(), 2, "seed {seed}");
        }
    }
}
