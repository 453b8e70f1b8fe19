use crate::model::{DISORDER, FIELDS, Kind, Reading, as_the_clock_goes, millis, readings, sorted};
use fastrand::Rng;
use pampero_components::{Aggregate, Window};
use pampero_runtime::testing::{BoltTest, Outcome};
use pampero_topology::{Value, values};
use std::time::Duration;

fn keyed_or_not(window: Window, keyed: bool) -> Window {
    window.by(keyed.then_some("key"))
}

fn window_end(row: &[Value], keyed: bool) -> i64 {
    let Value::Int(end) = row[1 + usize::from(keyed)] else { panic!("{row:?}") };
    end
}

#[test]
fn every_kind_by_event_time_matches_brute_force_and_closes_on_time() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        for kind in Kind::one_of_each(rng) {
            let (mut readings, keyed) = (readings(rng, 100), rng.bool());
            kind.break_ties(&mut readings);
            let expected = kind.expected(&readings, keyed);
            let mut bolt = BoltTest::open(keyed_or_not(kind.window(), keyed).time("ts"), FIELDS).unwrap();
            let (mut found, mut watermark) = (Vec::new(), i64::MIN);
            for reading in &readings {
                bolt.send(reading.row());
                if rng.u8(..4) == 0 {
                    watermark = watermark.max(reading.time - DISORDER);
                    bolt.watermark(watermark);
                    found.extend(bolt.values());
                    let due = expected.iter().filter(|row| window_end(row, keyed) <= watermark).count();
                    assert!(
                        found.len() == due || matches!(kind, Kind::Count { .. }),
                        "seed {seed}, {kind:?}"
                    );
                }
            }
            bolt.finish();
            found.extend(bolt.values());
            assert_eq!(sorted(&found), sorted(&expected), "seed {seed}, {kind:?}");
        }
    }
}

#[test]
fn every_kind_by_processing_time_matches_brute_force() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        for kind in Kind::one_of_each(rng) {
            let (mut readings, keyed) = (readings(rng, 100), rng.bool());
            as_the_clock_goes(&mut readings);
            let mut bolt = BoltTest::open(keyed_or_not(kind.window(), keyed), FIELDS).unwrap();
            for reading in &readings {
                bolt.set_clock(reading.time);
                bolt.send(reading.row());
            }
            bolt.finish();
            assert_eq!(
                sorted(&bolt.values()),
                sorted(&kind.expected(&readings, keyed)),
                "seed {seed}, {kind:?}"
            );
        }
    }
}

#[test]
fn the_order_of_arrival_changes_no_result() {
    for seed in 0..10 {
        let rng = &mut Rng::with_seed(seed);
        for kind in Kind::one_of_each(rng) {
            let mut readings = readings(rng, 100);
            kind.break_ties(&mut readings);
            let [first, second] = [(); 2].map(|()| {
                rng.shuffle(&mut readings);
                let mut bolt = BoltTest::open(kind.window().time("ts"), FIELDS).unwrap();
                readings.iter().map(Reading::row).for_each(|row| _ = bolt.send(row));
                bolt.finish();
                sorted(&bolt.values())
            });
            assert_eq!(first, second, "seed {seed}, {kind:?}");
        }
    }
}

/// Storm's windows by duration overlapped and lost tuples (apache/storm#6271).
#[test]
fn each_tuple_is_in_exactly_one_tumbling_window() {
    for by_event_time in [true, false] {
        let rng = &mut Rng::with_seed(17);
        let window = Window::tumbling(millis(10)).aggregate("ids", Aggregate::top("id", 1000));
        let window = if by_event_time { window.time("ts") } else { window };
        let mut bolt = BoltTest::open(window, ["id", "ts"]).unwrap();
        let mut now = 1000;
        for id in 0..500 {
            // Many tuples fall on a boundary, and the wall clock is sometimes set back.
            now += rng.choice([0, 1, 5, 10, 30]).unwrap();
            bolt.set_clock(if id % 7 == 6 { now - 25 } else { now });
            bolt.watermark(now);
            bolt.send((id, now));
        }
        bolt.finish();
        let (mut members, mut last_end) = (Vec::new(), 0);
        for row in bolt.values() {
            let [Value::Int(start), Value::Int(end), _, Value::List(ids)] = &row[..] else {
                panic!("{row:?}")
            };
            assert!(last_end <= *start && end - start == 10, "{row:?} after {last_end}");
            last_end = *end;
            members.extend(ids.clone());
        }
        let once = |id: i32| Value::Map(vec![("value".into(), id.into()), ("count".into(), 1.into())]);
        assert_eq!(members, (0..500).map(once).collect::<Vec<_>>());
    }
}

#[test]
fn a_window_by_processing_time_closes_with_no_further_tuple() {
    let window = Window::tumbling(millis(10)).aggregate("n", Aggregate::count());
    let mut bolt = BoltTest::open(window, ["x"]).unwrap();
    bolt.set_clock(25);
    bolt.send([1]);
    bolt.set_clock(29);
    assert!(bolt.values().is_empty());
    bolt.set_clock(30);
    assert_eq!(bolt.values(), [values![20, 30, 29, 1]]);
}

#[test]
fn a_refused_tuple_changes_nothing() {
    let window = Window::tumbling_count(2)
        .aggregate("n", Aggregate::count())
        .aggregate("kinds", Aggregate::distinct("tag"))
        .aggregate("total", Aggregate::sum("price"));
    let mut bolt = BoltTest::open(window, ["tag", "price"]).unwrap();
    bolt.set_clock(5);
    let inputs = [values![true, 1], values!["b", "2"], values![values![1], 3], values![1.0, 4]]
        .map(|row| bolt.send(row));
    let outcomes = inputs.map(|input| bolt.outcome(input));
    assert_eq!(outcomes, [Outcome::Acked, Outcome::Failed, Outcome::Failed, Outcome::Acked]);
    assert_eq!(bolt.values(), [values![5, 6, 5, 2, 2, 5]]);
    let errors = [
        "the field `price` is a string, not a number",
        "the field `tag` is a list, not a boolean, number, string or bytes",
    ];
    assert_eq!(bolt.errors(), errors);
}

#[test]
fn extreme_times_are_windowed_or_refused() {
    const FURTHEST: i64 = 1_000_000_000_000_000_000;
    let year = 366 * 24 * 3_600_000;
    let kinds = [
        (Kind::Time { size: year, slide: year }, 2),
        (Kind::Time { size: year, slide: year / 2 }, 4),
        (Kind::Session { gap: year }, 2),
        (Kind::Landmark { from: -FURTHEST, every: year }, 2),
        (Kind::Snapshot { from: -FURTHEST, until: FURTHEST }, 1),
    ];
    for (kind, results) in kinds {
        let mut bolt =
            BoltTest::open(kind.bare().time("ts").aggregate("n", Aggregate::count()), ["ts"]).unwrap();
        let inputs = [-FURTHEST, FURTHEST, i64::MIN + 1, i64::MAX - 1].map(|time| bolt.send([time]));
        bolt.finish();
        let outcomes = inputs.map(|input| bolt.outcome(input));
        assert_eq!(outcomes, [Outcome::Acked, Outcome::Acked, Outcome::Failed, Outcome::Failed], "{kind:?}");
        assert_eq!(bolt.values().len(), results, "{kind:?}");
        assert!(
            bolt.errors().iter().all(|error| error.contains("milliseconds from 1970")),
            "{:?}",
            bolt.errors()
        );
    }
}

#[test]
fn a_result_over_the_tuple_limit_is_reported_and_the_next_is_emitted() {
    let window = Window::tumbling_count(2).aggregate("top", Aggregate::top("text", 2));
    let mut bolt = BoltTest::open(window, ["text"]).unwrap();
    for text in ["a".repeat(9 << 20), "b".repeat(9 << 20), "c".to_owned(), "d".to_owned()] {
        bolt.send([text]);
    }
    assert_eq!(bolt.values().len(), 1);
    assert!(bolt.errors()[0].starts_with("a result was dropped: "), "{:?}", bolt.errors());
}

#[test]
fn senseless_settings_keep_the_bolt_from_starting() {
    let second = Duration::from_secs(1);
    let cases = [
        (Window::tumbling(Duration::ZERO), "a window's size must be at least 1 ms"),
        (Window::tumbling(Duration::MAX), "a window's size must be at most a year"),
        (Window::session(Duration::from_micros(1500)), "a session's gap must be whole milliseconds"),
        (Window::sliding_count(5, 0), "a window's slide must be at least 1 tuple"),
        (Window::snapshot(i64::MIN, 0), "more than 10^18 milliseconds from 1970"),
        (Window::tumbling(second), "the window has no aggregates"),
        (
            Window::tumbling(second).aggregate("p", Aggregate::percentile("x", f64::NAN)),
            "from 0 to 100, not NaN",
        ),
    ];
    for (window, expected) in cases {
        let error = BoltTest::open(window, ["x"]).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
