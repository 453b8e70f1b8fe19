//! Random readings, and what each window should make of them, worked out the slow way.

use fastrand::Rng;
use pampero_components::{Aggregate, Window};
use pampero_topology::{Value, values};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub const FIELDS: [&str; 4] = ["key", "ts", "number", "word"];
/// How far a reading can be behind an earlier one.
pub const DISORDER: i64 = 12;

#[derive(Debug, Clone)]
pub struct Reading {
    pub key: i64,
    pub time: i64,
    pub number: Value,
    pub word: Option<&'static str>,
}

impl Reading {
    pub fn row(&self) -> Vec<Value> {
        values![self.key, self.time, self.number.clone(), self.word]
    }
}

/// Floats are multiples of 2^-40, so the model can add them exactly, and too wide to add as floats.
const FLOAT_UNIT: f64 = (1u64 << 40) as f64;

/// Times start below zero, are out of order, and now and then jump by years.
pub fn readings(rng: &mut Rng, count: usize) -> Vec<Reading> {
    let mut clock = -60;
    let reading = |_| {
        clock += if rng.u8(..60) == 0 { 100_000_000_000 } else { rng.i64(0..4) };
        let number = match rng.u8(..10) {
            0 => Value::Null,
            1 => Value::Float(f64::NAN),
            2..5 => Value::Float((rng.i64(-999..999) as f64 + 0.5) * 2f64.powi(rng.i32(-39..30))),
            _ => Value::Int(rng.i64(-5..5)),
        };
        let word = rng.choice([None, Some("a"), Some("b"), Some("c"), Some("d")]).unwrap();
        Reading { key: rng.i64(0..4), time: clock - rng.i64(0..=DISORDER), number, word }
    };
    (0..count).map(reading).collect()
}

/// In the order of their times, all of which a wall clock can show.
pub fn as_the_clock_goes(readings: &mut [Reading]) {
    readings.iter_mut().for_each(|reading| reading.time += 80);
    readings.sort_by_key(|reading| reading.time);
}

pub fn millis(count: i64) -> Duration {
    Duration::from_millis(count as u64)
}

/// As text, so that rows can be sorted and an integer differs from a float.
pub fn sorted<'a>(rows: impl IntoIterator<Item = &'a Vec<Value>>) -> Vec<String> {
    let mut rows: Vec<String> = rows.into_iter().map(|row| format!("{row:?}")).collect();
    rows.sort();
    rows
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Time { size: i64, slide: i64 },
    Count { size: usize, slide: usize },
    Session { gap: i64 },
    Landmark { from: i64, every: i64 },
    Snapshot { from: i64, until: i64 },
}

impl Kind {
    pub fn one_of_each(rng: &mut Rng) -> [Self; 7] {
        let (size, tuples, from) = (rng.i64(1..40), rng.usize(1..12), rng.i64(-70..20));
        [
            Self::Time { size, slide: size },
            Self::Time { size, slide: rng.i64(1..=size) },
            Self::Count { size: tuples, slide: tuples },
            Self::Count { size: tuples, slide: rng.usize(1..=tuples) },
            Self::Session { gap: rng.i64(1..12) },
            Self::Landmark { from, every: size },
            Self::Snapshot { from, until: from + 3 * size },
        ]
    }

    /// Leaves out what would make the results depend on the order of arrival: for a window by
    /// count, readings of the same time.
    pub fn break_ties(self, readings: &mut Vec<Reading>) {
        let mut times = BTreeSet::new();
        readings.retain(|reading| times.insert(reading.time) || !matches!(self, Self::Count { .. }));
    }

    /// With no key, time or aggregate.
    pub fn bare(self) -> Window {
        match self {
            Self::Time { size, slide } if size == slide => Window::tumbling(millis(size)),
            Self::Time { size, slide } => Window::sliding(millis(size), millis(slide)),
            Self::Count { size, slide } if size == slide => Window::tumbling_count(size as u32),
            Self::Count { size, slide } => Window::sliding_count(size as u32, slide as u32),
            Self::Session { gap } => Window::session(millis(gap)),
            Self::Landmark { from, every } => Window::landmark(from, millis(every)),
            Self::Snapshot { from, until } => Window::snapshot(from, until),
        }
    }

    pub fn window(self) -> Window {
        self.bare()
            .aggregate("count", Aggregate::count())
            .aggregate("sum", Aggregate::sum("number"))
            .aggregate("mean", Aggregate::mean("number"))
            .aggregate("min", Aggregate::min("number"))
            .aggregate("max", Aggregate::max("number"))
            .aggregate("p10", Aggregate::percentile("number", 10.0))
            .aggregate("p75", Aggregate::percentile("number", 75.0))
            .aggregate("distinct", Aggregate::distinct("word"))
            .aggregate("top", Aggregate::top("word", 2))
    }

    /// The results of [`window`](Self::window). Readings of one time keep their order.
    pub fn expected(self, readings: &[Reading], keyed: bool) -> Vec<Vec<Value>> {
        let mut by_key = BTreeMap::<Option<i64>, Vec<&Reading>>::new();
        for reading in readings {
            by_key.entry(keyed.then_some(reading.key)).or_default().push(reading);
        }
        let mut rows = Vec::new();
        for (key, mut readings) in by_key {
            readings.sort_by_key(|reading| reading.time);
            for (start, end, inside) in self.cut(&readings) {
                let head = key.into_iter().chain([start, end, end - 1]).map(Value::Int);
                rows.push(head.chain(aggregates(inside)).collect());
            }
        }
        rows
    }

    pub fn cut<'a>(self, readings: &'a [&'a Reading]) -> Vec<(i64, i64, &'a [&'a Reading])> {
        let times = || readings.iter().map(|reading| reading.time);
        let spanning = |run: &'a [&'a Reading], extra| (run[0].time, run[run.len() - 1].time + extra, run);
        let spans: BTreeSet<(i64, i64)> = match self {
            Self::Count { size, slide } => {
                let ends = (slide..readings.len() + slide).step_by(slide);
                let run = |end: usize| &readings[end.saturating_sub(size)..end.min(readings.len())];
                return ends.map(|end| spanning(run(end), 1)).collect();
            }
            Self::Session { gap } => {
                return readings
                    .chunk_by(|a, b| b.time - a.time < gap)
                    .map(|run| spanning(run, gap))
                    .collect();
            }
            Self::Time { size, slide } => {
                let starts = times().flat_map(|time| time - size + 1..=time);
                starts.filter(|start| start % slide == 0).map(|start| (start, start + size)).collect()
            }
            Self::Landmark { from, every } => {
                let ends = times().filter(|&time| time >= from).flat_map(|time| time + 1..=time + every);
                ends.filter(|end| (end - from) % every == 0).map(|end| (from, end)).collect()
            }
            Self::Snapshot { from, until } => [(from, until)].into(),
        };
        let before = |time| readings.partition_point(|reading| reading.time < time);
        let windows =
            spans.into_iter().map(|(start, end)| (start, end, &readings[before(start)..before(end)]));
        windows.filter(|(_, _, inside)| !inside.is_empty()).collect()
    }
}

fn aggregates(readings: &[&Reading]) -> Vec<Value> {
    let number = |reading: &&Reading| match reading.number {
        Value::Int(number) => Some((number as f64, false)),
        Value::Float(number) if !number.is_nan() => Some((number, true)),
        _ => None,
    };
    let mut numbers: Vec<(f64, bool)> = readings.iter().filter_map(number).collect();
    numbers.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let typed =
        |&(number, float): &(f64, bool)| if float { Value::Float(number) } else { Value::Int(number as i64) };
    let sum =
        numbers.iter().map(|(number, _)| (number * FLOAT_UNIT) as i128).sum::<i128>() as f64 / FLOAT_UNIT;
    let percentile = |percent: usize| {
        let (number, _) = numbers.get((numbers.len() * percent).div_ceil(100).max(1) - 1)?;
        Some(four_digits(*number))
    };

    let mut words = BTreeMap::<&str, i64>::new();
    readings.iter().filter_map(|reading| reading.word).for_each(|word| *words.entry(word).or_default() += 1);
    let mut ranked: Vec<_> = words.iter().collect();
    ranked.sort_by_key(|(_, count)| -**count);
    let entry = |&(&word, &count): &(&&str, &i64)| {
        Value::Map(vec![("value".to_owned(), word.into()), ("count".to_owned(), count.into())])
    };

    let any = !numbers.is_empty();
    values![
        readings.len(),
        any.then(|| typed(&(sum, numbers.iter().any(|(_, float)| *float)))),
        any.then(|| sum / numbers.len() as f64),
        numbers.first().map(typed),
        numbers.last().map(typed),
        percentile(10),
        percentile(75),
        words.len(),
        ranked.iter().take(2).map(entry).collect::<Vec<_>>(),
    ]
}

/// Halves are rounded away from zero, where formatting alone would round them to even.
fn four_digits(number: f64) -> f64 {
    format!("{:.3e}", number * (1.0 + 1e-14)).parse().unwrap()
}
