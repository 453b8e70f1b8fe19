//! The aggregates inside windows: what a tuple costs, and what a restore with other aggregates gives.

use super::scalar::{Number, Scalar, steps};
use super::{Aggregate, Aggregates, Running, Summary};
use crate::window::{Fold, Kind, Open};
use pampero_topology::{Value, values};

type Windows = Open<Summary, Vec<Running>>;

fn aggregates(names: &[&str]) -> Aggregates {
    let mut aggregates = Aggregates::default();
    for &name in names {
        let aggregate = match name {
            "count" => Aggregate::count(),
            "sum" => Aggregate::sum("x"),
            "mean" => Aggregate::mean("x"),
            "min" => Aggregate::min("x"),
            "max" => Aggregate::max("x"),
            "distinct" => Aggregate::distinct("x"),
            "median" => Aggregate::percentile("x", 50.0),
            _ => Aggregate::top("x", 3),
        };
        aggregates.push(name, &aggregate);
    }
    aggregates
}

/// Closes what is due by `time`, adds a tuple, and returns the results.
fn send(windows: &mut Windows, fold: &Aggregates, time: i64, number: i64) -> Vec<Vec<Value>> {
    let mut closed = Vec::new();
    while windows.due().is_some_and(|due| due <= time) {
        closed.extend(windows.close(fold));
    }
    let sample: <Aggregates as Fold>::Sample =
        fold.0.iter().map(|_| Some(Scalar::Number(Number::Int(number)))).collect();
    closed.extend(windows.add(fold, time, &sample));
    closed.into_iter().map(|closed| closed.output).collect()
}

fn restored(windows: &Windows) -> Windows {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(windows).unwrap()).unwrap()
}

/// Comparisons, hashes and merges for each tuple, once the window is full.
fn steps_per_tuple(kind: Kind, length: i64, name: &str, number: fn(i64) -> i64) -> f64 {
    let (fold, mut windows) = (aggregates(&[name]), Windows::new(kind));
    (0..length).for_each(|time| drop(send(&mut windows, &fold, time, number(time))));
    steps::take();
    let results: usize =
        (length..length + 500).map(|time| send(&mut windows, &fold, time, number(time)).len()).sum();
    assert_eq!(results, 500);
    steps::take() as f64 / 500.0
}

#[test]
fn work_for_each_tuple_does_not_grow_with_the_length_of_a_window() {
    let kinds: [fn(i64) -> Kind; 3] = [
        |size| Kind::Time { size, slide: 1 },
        |size| Kind::Count { size, slide: 1 },
        |_| Kind::Landmark { from: 0, every: 1 },
    ];
    let [few_values, all_different]: [fn(i64) -> i64; 2] = [|time| time * 7 % 13, |time| time];
    for kind in kinds {
        for name in ["count", "sum", "mean", "min", "max", "distinct", "median", "top"] {
            // A tree of 100 times the values is about twice as deep. A scan would cost 100 times more.
            let trees = if matches!(name, "median" | "top") { 2.5 } else { 1.5 };
            for (number, allowed) in [(few_values, 1.5), (all_different, trees)] {
                let [short, long] =
                    [80, 8000].map(|length| steps_per_tuple(kind(length), length, name, number));
                assert!(short > 0.0 && long <= short * allowed, "{name} in {:?}: {short}, {long}", kind(80));
            }
        }
    }
}

#[test]
fn an_added_aggregate_is_null_until_a_window_has_only_later_tuples() {
    let (old, new) = (aggregates(&["sum", "count", "min"]), aggregates(&["max", "count", "sum"]));
    let null = || Value::Null;
    let cases = [
        (Kind::Time { size: 3, slide: 3 }, vec![values![null(), 3, 3], values![5, 3, 12]]),
        (Kind::Count { size: 3, slide: 3 }, vec![values![null(), 3, 3], values![5, 3, 12]]),
        (
            Kind::Time { size: 4, slide: 2 },
            vec![values![null(), 2, 1], values![null(), 4, 6], values![5, 4, 14]],
        ),
        (Kind::Count { size: 4, slide: 2 }, vec![values![null(), 4, 6], values![5, 4, 14]]),
        (Kind::Landmark { from: 0, every: 3 }, vec![values![null(), 3, 3], values![null(), 6, 15]]),
    ];
    for (kind, expected) in cases {
        let mut windows = Windows::new(kind);
        (0..2).for_each(|time| drop(send(&mut windows, &old, time, time)));
        let mut windows = restored(&windows);
        let found: Vec<_> = (2..7).flat_map(|time| send(&mut windows, &new, time, time)).collect();
        assert_eq!(found, expected, "{kind:?}");
    }
}

#[test]
fn a_session_that_joins_an_older_one_lacks_what_that_lacks() {
    let (old, new) = (aggregates(&["count"]), aggregates(&["sum", "count"]));
    let mut windows = Windows::new(Kind::Session { gap: 10 });
    send(&mut windows, &old, 18, 1);
    let mut windows = restored(&windows);
    [0, 1, 9].into_iter().for_each(|time| drop(send(&mut windows, &new, time, 1)));
    assert_eq!(send(&mut windows, &new, 100, 1), [values![Value::Null, 4]]);
}

#[test]
fn an_aggregate_that_was_removed_for_a_while_is_not_partial() {
    let (with, without) = (aggregates(&["count", "sum"]), aggregates(&["count"]));
    let mut windows = Windows::new(Kind::Count { size: 3, slide: 3 });
    send(&mut windows, &with, 0, 1);
    let mut windows = restored(&windows);
    send(&mut windows, &without, 0, 1);
    assert_eq!(send(&mut restored(&windows), &with, 0, 1), [values![3, Value::Null]]);
}
