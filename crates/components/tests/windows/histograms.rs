//! Histograms' answers against brute force, through crashes, and when the work is split.

use crate::crashes::{add_source, of_readings, results};
use crate::model::{Kind, Reading, millis, readings, sorted};
use fastrand::Rng;
use pampero_components::{Algorithm, Histogram, HistogramJoin, HistogramQuery, Join, JoinSide};
use pampero_runtime::TopologyBuilder;
use pampero_runtime::testing::{BoltTest, Outcome, TopologyTest};
use pampero_topology::{Value, values};
use std::collections::BTreeMap;

/// With the cells that they count, at a resolution of 0.5.
const QUERIES: [(&str, std::ops::Range<i64>); 5] =
    [("1", 2..3), ("-1.2", -3..-2), ("-2..1.5", -4..3), ("0..", 0..i64::MAX), ("..-0.7", i64::MIN..-1)];

fn cell(reading: &Reading) -> Option<i64> {
    match reading.number {
        Value::Int(number) => Some(number * 2),
        Value::Float(number) if number.is_finite() => Some((number * 2.0).floor() as i64),
        _ => None,
    }
}

fn int(value: &Value) -> i64 {
    if let Value::Int(number) = value { *number } else { panic!("{value:?} is not an integer") }
}

fn over(kind: Kind, histogram: Histogram) -> Histogram {
    match kind {
        Kind::Time { size, slide } => histogram.sliding(millis(size), millis(slide)),
        Kind::Count { size, slide } => histogram.sliding_count(size as u32, slide as u32),
        Kind::Landmark { from, every } => histogram.landmark(from, millis(every)),
        Kind::Snapshot { from, until } => histogram.snapshot(from, until),
        Kind::Session { .. } => unreachable!(),
    }
}

fn asker() -> HistogramQuery {
    QUERIES.iter().fold(HistogramQuery::new(), |bolt, (query, _)| bolt.query(*query, query))
}

/// By key, start and end.
fn windows(kind: Kind, readings: &[Reading]) -> BTreeMap<[i64; 3], Vec<Option<i64>>> {
    let mut windows = BTreeMap::new();
    for key in 0..4 {
        let by_count = matches!(kind, Kind::Count { .. });
        let mut own =
            Vec::from_iter(readings.iter().filter(|it| it.key == key && !(by_count && cell(it).is_none())));
        own.sort_by_key(|reading| reading.time);
        if let Kind::Count { slide, .. } = kind {
            own.truncate(own.len() / slide * slide);
        }
        for (start, end, inside) in kind.cut(&own) {
            windows.insert([key, start, end], inside.iter().map(|it| cell(it)).collect());
        }
    }
    windows
}

#[test]
fn every_answer_over_every_kind_of_window_is_within_its_bound() {
    let mut wrong = 0;
    for (seed, &algorithm) in (0..).zip(Algorithm::ALL) {
        let rng = &mut Rng::with_seed(seed);
        for kind in Kind::one_of_each(rng).into_iter().filter(|it| !matches!(it, Kind::Session { .. })) {
            let (mut readings, deviation) = (readings(rng, 300), rng.u64(..4));
            kind.break_ties(&mut readings);
            let add = |topology: &mut TopologyBuilder| {
                let histogram = move || {
                    over(
                        kind,
                        Histogram::new("number", 0.5, deviation).algorithm(algorithm).by(["key"]).time("ts"),
                    )
                };
                topology.bolt("recent", histogram).parallelism(2).fields("readings", ["key"]);
                topology
                    .bolt("results", || asker().by(["key"]).keep(["readings", "skipped"]))
                    .shuffle("recent");
            };
            let (found, expected) = (results(|| of_readings(&readings, add), seed), windows(kind, &readings));
            assert_eq!(found.len(), expected.len() * QUERIES.len(), "seed {seed}, {kind:?}");
            for row in &found {
                let [key, start, end, count, skipped, estimate, bound] =
                    [0, 1, 2, 4, 5, 9, 10].map(|at| int(&row[at]));
                let (_, cells) = QUERIES.iter().find(|(name, _)| row[6] == Value::from(*name)).unwrap();
                let inside = &expected[&[key, start, end]];
                let exact = inside.iter().flatten().filter(|cell| cells.contains(cell)).count() as i64;
                assert!((estimate - exact).abs() <= bound, "seed {seed}, {kind:?}: {row:?}, {exact}");
                assert!(
                    bound <= deviation as i64
                        || (!algorithm.bounds_ranges() && cells.clone().nth(1).is_some())
                );
                assert_eq!(count, inside.iter().flatten().count() as i64);
                assert!(count + skipped == inside.len() as i64 || matches!(kind, Kind::Count { .. }));
                wrong += i32::from(estimate != exact);
            }
        }
    }
    assert!(wrong > 0, "the histograms were exact, so the bounds were not tried");
}

#[test]
fn two_stages_give_the_very_histograms_of_one_task() {
    let readings = readings(&mut Rng::with_seed(3), 600);
    let whole =
        |field: &str, time: &str| Histogram::new(field, 0.5, 2).time(time).sliding(millis(40), millis(10));
    let alone = |topology: &mut TopologyBuilder| {
        _ = topology.bolt("results", move || whole("number", "ts")).global("readings")
    };
    let split = |topology: &mut TopologyBuilder| {
        let part = || Histogram::new("number", 0.5, 0).by(["key"]).time("ts").sliding(millis(10), millis(10));
        topology.bolt("parts", part).parallelism(3).fields("readings", ["key"]);
        topology.bolt("results", move || whole("histogram", "window_time")).global("parts");
    };
    let expected = results(|| of_readings(&readings, alone), 3);
    assert!(expected.len() > 50);
    assert_eq!(sorted(&results(|| of_readings(&readings, split), 3)), sorted(&expected));
}

#[test]
fn parts_that_would_be_counted_wrongly_are_refused() {
    let by_time = || Histogram::new("histogram", 1.0, 0).sliding(millis(25), millis(10));
    let by_count = || Histogram::new("histogram", 1.0, 0).sliding_count(1, 1);
    for (whole, start, end, fits) in [
        (by_time(), 5, 10, true),
        (by_time(), 6, 9, true),
        (by_time(), 0, 10, false),
        (by_time(), 1, 4, false),
        (by_count(), 0, 1, false),
    ] {
        let mut bolt = BoltTest::open(whole, ["window_start", "window_end", "histogram"]).unwrap();
        bolt.send((start, end, window_of(1.0, 0, &[1.0]).remove(6)));
        assert_eq!(bolt.errors().concat().contains("have to tumble"), !fits, "{start}..{end}");
    }
}

#[test]
fn a_call_is_never_answered_from_another_key() {
    let inputs = [
        ("recent".into(), &["oven", "window_start", "window_end", "window_time", "histogram"][..]),
        ("calls".into(), &["args", "return-info"]),
    ];
    let mut bolt = BoltTest::open_with(HistogramQuery::new().calls("calls"), &inputs).unwrap();
    bolt.send_from("recent", ("oven-1", 0, 1, 0, window_of(1.0, 0, &[1.0]).remove(6)));
    let call = bolt.send_from("calls", ("1", "info"));
    assert!(bolt.outcome(call) == Outcome::Failed && bolt.errors().concat().contains("add that to `by`"));
}

#[test]
fn the_size_of_two_streams_join_is_within_its_bound() {
    let (rng, kind) = (&mut Rng::with_seed(4), Kind::Time { size: 200, slide: 200 });
    let sides = [(); 2].map(|()| {
        Vec::from_iter((0..2000).map(|time| Reading {
            key: 0,
            time,
            number: Value::Int(rng.i64(0..9) + rng.i64(0..9)),
            word: None,
        }))
    });
    for deviation in [0, 4] {
        let test = || {
            let mut topology = TopologyBuilder::new("test");
            for (source, name) in [("one", "left"), ("other", "right")] {
                add_source(&mut topology, source, &crate::model::FIELDS);
                topology
                    .bolt(name, move || over(kind, Histogram::new("number", 1.0, deviation).time("ts")))
                    .global(source);
            }
            let side = |name: &str| {
                JoinSide::new(name)
                    .by(["window_start"])
                    .time("window_time")
                    .fields([format!("histogram as {name}")])
            };
            topology
                .bolt("both", move || Join::tumbling(side("left"), side("right"), millis(200)))
                .global("left")
                .global("right");
            topology.bolt("results", || HistogramJoin::new("left", "right")).shuffle("both");
            TopologyTest::new(topology)
                .feed("one", sides[0].iter().map(Reading::row))
                .feed("other", sides[1].iter().map(Reading::row))
        };
        let found = results(test, deviation);
        assert_eq!(found.len(), 10);
        for row in found {
            let [start, end, estimate, bound] = [0, 1, 3, 4].map(|at| int(&row[at]));
            let [left, right] = sides.each_ref().map(|side| &side[start as usize..end as usize]);
            let pairs =
                left.iter().flat_map(|one| right.iter().filter(|other| one.number == other.number)).count();
            assert!(
                (estimate - pairs as i64).abs() <= bound && bound <= 2 * 4 * 250 * i64::from(deviation > 0),
                "{row:?}, {pairs}"
            );
        }
    }
}

/// The tuple of a window by count.
fn window_of(resolution: f64, deviation: u64, numbers: &[f64]) -> Vec<Value> {
    let size = numbers.len() as u32;
    let mut bolt =
        BoltTest::open(Histogram::new("x", resolution, deviation).sliding_count(size, size), ["x"]).unwrap();
    numbers.iter().for_each(|&number| _ = bolt.send([number]));
    bolt.values().remove(0)
}

#[test]
fn missing_values_are_counted_and_take_no_place_and_other_things_are_refused() {
    let mut bolt = BoltTest::open(Histogram::new("x", 0.1, 0).sliding_count(2, 1), ["x"]).unwrap();
    for value in values![1, f64::NAN, Value::Null, "", " 0.3", f64::INFINITY, 2.5, 7] {
        bolt.send([value]);
    }
    let counts = bolt.values().into_iter().map(|row| [3, 4, 7].map(|at| int(&row[at])));
    assert_eq!(Vec::from_iter(counts), [[1, 0, 1], [2, 3, 2], [2, 4, 3], [2, 1, 4]]);
    let merged = |resolution, deviation| window_of(resolution, deviation, &[1.0]).remove(6);
    for (value, words) in [
        ("warm".into(), "`x` is a string, and not a number"),
        (merged(0.1, 1), "`deviation: 0`"),
        (merged(0.2, 0), "resolution 0.2 cannot be merged at 0.1"),
        (Value::Map(vec![("version".to_owned(), 2.into())]), "it has the format 2"),
    ] {
        bolt.send([value]);
        assert!(bolt.errors().concat().contains(words), "{:?}", bolt.errors());
    }
    assert!(bolt.emitted().iter().all(|it| it.stream != "default"));
}

#[test]
fn queries_come_and_go_and_calls_get_the_latest_window() {
    let fields =
        ["window_start", "window_end", "window_time", "readings", "skipped", "buckets", "histogram", "seen"];
    let inputs = [
        ("recent".into(), &fields[..]),
        ("changes".into(), &["name", "query"]),
        ("calls".into(), &["args", "return-info"]),
    ];
    let bolt = HistogramQuery::new().query("low", "..2").changes("changes").calls("calls");
    let mut bolt = BoltTest::open_with(bolt, &inputs).unwrap();
    let call = bolt.send_from("calls", ("1", "info"));
    assert!(
        bolt.outcome(call) == Outcome::Failed && bolt.errors().concat().contains("there is no histogram")
    );

    let window = window_of(1.0, 0, &[1.0, 2.0, 2.0, 5.0]);
    let mut after = |name: &str, query: Value| {
        bolt.send_from("changes", (name, query));
        bolt.send_from("recent", window.clone());
        let answers = bolt.emitted().into_iter().filter(|it| it.stream == "default");
        Vec::from_iter(
            answers.map(|it| format!("{} {}", serde_json::json!(it.values[3]), int(&it.values[6]))),
        )
        .join(", ")
        .replace('"', "")
    };
    assert_eq!(after("two", 2.into()), "low 1, two 2");
    assert_eq!(after("two", "nonsense".into()), "low 1, two 2");
    assert_eq!(after("low", "..3".into()), "low 3, two 2");
    assert_eq!(after("low", Value::Null), "two 2");
    assert_eq!(after("two", "".into()), "");
    assert!(bolt.errors().concat().contains("`nonsense` is not a query"));

    let mut older = window_of(1.0, 0, &[9.0]);
    older[1] = 0.into();
    bolt.send_from("recent", older);
    bolt.send_from("calls", ("2..", "info"));
    let answer = r#"[{"low":2.0,"high":null,"estimate":3,"bound":0,"readings":4,"window_start":1,"window_end":2},"info"]"#;
    assert_eq!(serde_json::to_string(&bolt.values()[0]).unwrap(), answer);

    (0..1001).for_each(|number| _ = bolt.send_from("changes", (format!("q{number}"), "1")));
    assert!(bolt.errors().concat().contains("1000 queries have been added already"));
}
