//! Each bolt gives the same results straight through as with crashes and other parallelisms.

use crate::joins::{self, Case, Event};
use crate::model::{DISORDER, FIELDS, Kind, Reading, millis, readings, sorted};
use fastrand::Rng;
use pampero_components::{Aggregate, Window};
use pampero_runtime::testing::TopologyTest;
use pampero_runtime::{Declarer, Next, Result, Spout, SpoutOutput, TopologyBuilder};
use pampero_topology::{Value, Watermarks};

/// A spout for the test to feed.
struct Source(&'static [&'static str]);

impl Spout for Source {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(self.0.iter().copied());
    }

    fn next(&mut self, _: &mut SpoutOutput) -> Result<Next> {
        Ok(Next::Done)
    }
}

pub fn add_source(topology: &mut TopologyBuilder, name: &str, fields: &'static [&'static str]) {
    let watermarks = Watermarks::from_field(fields[1]).lateness(millis(DISORDER)).max_ahead(None);
    topology.spout(name, move || Source(fields)).watermarks(watermarks);
}

/// What the bolt named `results` emits, which must not depend on crashes.
pub fn results(test: impl Fn() -> TopologyTest, seed: u64) -> Vec<Vec<Value>> {
    let straight = test().capture("results").run().unwrap();
    let crashed = test().capture("results").crashes(seed).run().unwrap();
    assert_eq!(sorted(crashed.tuples("results")), sorted(straight.tuples("results")), "seed {seed}");
    straight.tuples("results").to_vec()
}

pub fn of_readings(readings: &[Reading], add_bolts: impl FnOnce(&mut TopologyBuilder)) -> TopologyTest {
    let mut topology = TopologyBuilder::new("test");
    add_source(&mut topology, "readings", &FIELDS);
    add_bolts(&mut topology);
    TopologyTest::new(topology).feed("readings", readings.iter().map(Reading::row))
}

#[test]
fn windows_of_every_kind() {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        for kind in Kind::one_of_each(rng) {
            let (mut readings, keyed) = (readings(rng, 300), seed > 0);
            kind.break_ties(&mut readings);
            let add = |topology: &mut TopologyBuilder| {
                let window = move || kind.window().by(keyed.then_some("key")).time("ts");
                let setup = topology.bolt("results", window).parallelism(2);
                if keyed {
                    setup.fields("readings", ["key"])
                } else {
                    setup.global("readings")
                };
            };
            let found = results(|| of_readings(&readings, add), seed);
            assert_eq!(sorted(&found), sorted(&kind.expected(&readings, keyed)), "seed {seed}, {kind:?}");
        }
    }
}

#[test]
fn windows_by_processing_time_count_each_tuple_once() {
    let readings = readings(&mut Rng::with_seed(2), 400);
    let kinds =
        [Kind::Time { size: 5, slide: 5 }, Kind::Session { gap: 5 }, Kind::Count { size: 7, slide: 7 }];
    for kind in kinds {
        let add = |topology: &mut TopologyBuilder| {
            let window = move || kind.bare().by(["key"]).aggregate("n", Aggregate::count());
            topology.bolt("results", window).parallelism(2).fields("readings", ["key"]);
        };
        let run = of_readings(&readings, add).capture("results").crashes(2).run().unwrap();
        assert_eq!(total(run.tuples("results")), readings.len(), "{kind:?}");
    }
}

/// The sum of the counts that end these rows.
fn total(rows: &[Vec<Value>]) -> usize {
    let count = |row: &Vec<Value>| if let Some(&Value::Int(count)) = row.last() { count as usize } else { 0 };
    rows.iter().map(count).sum()
}

#[test]
fn a_window_fed_by_another() {
    let readings = readings(&mut Rng::with_seed(1), 400);
    let add = |topology: &mut TopologyBuilder| {
        let short = || Window::tumbling(millis(5)).by(["key"]).time("ts").aggregate("n", Aggregate::count());
        let long = || Window::tumbling(millis(20)).time("window_time").aggregate("n", Aggregate::sum("n"));
        topology.bolt("short", short).parallelism(2).fields("readings", ["key"]);
        topology.bolt("results", long).global("short");
    };
    let mut expected = Kind::Time { size: 20, slide: 20 }.expected(&readings, false);
    expected.iter_mut().for_each(|row| row.truncate(4));
    assert_eq!(sorted(&results(|| of_readings(&readings, add), 1)), sorted(&expected));
}

fn of_events(
    events: &[Event],
    case: Case,
    name: &str,
    add: impl FnOnce(&mut TopologyBuilder),
) -> TopologyTest {
    let mut topology = TopologyBuilder::new("test");
    add_source(&mut topology, "left", &joins::LEFT);
    add_source(&mut topology, "right", &joins::RIGHT);
    topology
        .bolt(name, move || case.join(true))
        .parallelism(2)
        .fields("left", ["key"])
        .fields("right", ["owner"]);
    add(&mut topology);
    let side = |left| events.iter().filter(move |event| event.left == left).map(Event::row);
    TopologyTest::new(topology).feed("left", side(true)).feed("right", side(false))
}

#[test]
fn joins_of_every_kind() {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        for case in Case::one_of_each(rng) {
            let events = joins::events(rng, 400);
            let found = results(|| of_events(&events, case, "results", |_| {}), seed);
            assert_eq!(sorted(&found), sorted(&case.expected(&events)), "seed {seed}, {case:?}");
        }
    }
}

#[test]
fn a_window_fed_by_a_join() {
    let rng = &mut Rng::with_seed(5);
    for case in Case::one_of_each(rng) {
        let events = joins::events(rng, 400);
        let add = |topology: &mut TopologyBuilder| {
            let time = if case.tumbling.is_some() { "window_time" } else { "ts" };
            let window = move || Window::tumbling(millis(3)).time(time).aggregate("n", Aggregate::count());
            topology.bolt("results", window).global("join");
        };
        let counted = total(&results(|| of_events(&events, case, "join", add), 5));
        assert_eq!(counted, case.expected(&events).len(), "{case:?}");
    }
}
