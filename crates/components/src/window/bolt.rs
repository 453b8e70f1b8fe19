use super::kind::{Kind, LandmarkSettings, SessionSettings, SnapshotSettings};
use super::settings::{WindowSettings, check_aggregates};
use super::windowed::Windowed;
use super::{BOUNDS, Closed, Fold, bounds};
use crate::aggregate::{Aggregate, Aggregates};
use crate::keyed::{emit_or_report, key_of};
use crate::times::{Moment, Span};
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, States, Timer, Tuple};
use pampero_topology::{Value, ValueRef};
use std::time::Duration;

/// The `window` bolt. For each key and each window that has tuples, it emits the key,
/// `window_start`, `window_end`, `window_time` and its aggregates.
///
/// Times are milliseconds since 1970. Settings that make no sense, such as a size of zero, keep
/// the bolt from starting, with an error that names them.
///
/// ```
/// # use pampero_components::{Aggregate, Window};
/// # use std::time::Duration;
/// let per_minute = Window::tumbling(Duration::from_secs(60))
///     .by(["sensor"])
///     .time("ts")
///     .aggregate("readings", Aggregate::count())
///     .aggregate("p99", Aggregate::percentile("value", 99.0));
/// ```
pub struct Window {
    aggregates: Vec<(String, Aggregate)>,
    windows: Windowed<Aggregates>,
}

impl Window {
    /// Windows that follow each other, starting at the multiples of `size`.
    pub fn tumbling(size: Duration) -> Self {
        Self::sliding(size, size)
    }

    /// Windows that overlap, starting at the multiples of `slide`.
    pub fn sliding(size: Duration, slide: Duration) -> Self {
        Self::new(Kind::by_time(size, slide))
    }

    /// A window for every `size` tuples of a key.
    pub fn tumbling_count(size: u32) -> Self {
        Self::sliding_count(size, size)
    }

    /// After every `slide` tuples of a key, its last `size`.
    pub fn sliding_count(size: u32, slide: u32) -> Self {
        Self::new(Kind::by_count(size, slide))
    }

    /// Windows that end when a key has had no tuple for `gap`.
    pub fn session(gap: Duration) -> Self {
        Self::new(Kind::session(SessionSettings { gap: Span(gap) }))
    }

    /// Everything since the time `from`, reported after each period that added to it.
    pub fn landmark(from: i64, every: Duration) -> Self {
        Self::new(Kind::landmark(LandmarkSettings { from: Moment(from), every: Span(every) }))
    }

    /// One window, from a time up to but not including another.
    pub fn snapshot(from: i64, until: i64) -> Self {
        Self::new(Kind::snapshot(SnapshotSettings { from: Moment(from), until: Moment(until) }))
    }

    fn new(kind: Result<Kind, String>) -> Self {
        Self { aggregates: Vec::new(), windows: Windowed::new(kind, Aggregates::default()) }
    }

    /// Gives each value of these fields its own windows. With several tasks, group the input by them.
    pub fn by<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.windows.by = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Goes by the event time in this field, and not by processing time.
    pub fn time(mut self, field: impl Into<String>) -> Self {
        self.windows.set_time(Some(field.into()));
        self
    }

    /// Adds a field to each result.
    pub fn aggregate(mut self, name: impl Into<String>, aggregate: Aggregate) -> Self {
        let name = name.into();
        self.windows.fold.push(&name, &aggregate);
        self.aggregates.push((name, aggregate));
        self
    }
}

impl From<WindowSettings> for Window {
    fn from(WindowSettings { by, time, kind, aggregates }: WindowSettings) -> Self {
        let mut window = Self::new(Ok(kind)).by(by);
        window.windows.set_time(time);
        aggregates.into_iter().fold(window, |window, (name, aggregate)| window.aggregate(name, aggregate))
    }
}

impl BasicBolt for Window {
    fn declare(&self, declarer: &mut Declarer) {
        self.windows.declare(declarer);
        if let Err(why) = check_aggregates(&self.aggregates) {
            declarer.refuse(why);
        }
        let names = self.aggregates.iter().map(|(name, _)| name.as_str());
        declarer.fields(self.windows.by.iter().map(String::as_str).chain(BOUNDS).chain(names));
        for (name, aggregate) in &self.aggregates {
            declarer
                .reads(aggregate.field())
                .state_setting(format!("aggregate `{name}`"), aggregate.describe());
        }
    }

    fn state(&mut self, states: &mut States) {
        self.windows.state(states);
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let Some(time) = self.windows.covered_time(out)? else { return Ok(()) };
        let (key, sample) = (key_of(input, &self.windows.by)?, self.windows.fold.sample(input)?);
        if let Some(closed) = self.windows.add(&key, time, &sample, out)? {
            emit(out, key.into_iter(), closed);
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        self.windows.fire(timer, out, |out, key, closed| emit(out, key, closed));
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        self.windows.close_all(out, |out, key, closed| emit(out, key, closed));
        Ok(())
    }
}

fn emit<'a>(out: &mut BasicOutput<'_>, key: impl Iterator<Item = ValueRef<'a>>, closed: Closed<Vec<Value>>) {
    let Closed { start, end, output } = closed;
    emit_or_report(out, key.map(Value::from).chain(bounds(start, end)).chain(output).collect::<Vec<_>>());
}
