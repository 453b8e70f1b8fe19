use super::fold::{Binning, Built, Readings, Sample};
use super::gallery::Gallery;
use super::{HISTOGRAM, HistogramSettings, SKIPPED, value};
use crate::keyed::{emit_or_report, key_of};
use crate::times::{Moment, Span};
use crate::window::{BOUNDS, Closed, Fold, Kind, LandmarkSettings, SnapshotSettings, Windowed, bounds};
use anyhow::ensure;
use pampero_histogram::{Algorithm, Grid};
use pampero_runtime::{
    BasicBolt, BasicOutput, Context, Counter, Declarer, KeyedState, Result, States, Timer, Tuple,
};
use pampero_topology::{InvalidInput, Value, ValueRef, values};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The `histogram` bolt. For each key and window it emits a histogram of a field, which
/// [`HistogramQuery`](crate::HistogramQuery) asks. Its windows are those of [`Window`](crate::Window).
///
/// ```
/// # use pampero_components::Histogram;
/// # use std::time::Duration;
/// let recent = Histogram::new("celsius", 0.1, 10).sliding(Duration::from_secs(20), Duration::from_secs(1));
/// ```
pub struct Histogram {
    windows: Windowed<Binning>,
    /// Only for windows by count.
    progress: KeyedState<Progress>,
    skipped: Counter,
    gallery: Gallery,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    seen: u64,
    /// Missing values take no place in the window, so they go in with the next reading.
    skipped_since: u64,
}

impl Histogram {
    /// Readings are counted in cells as wide as `resolution`, and an answer may be wrong by `deviation` readings.
    /// It needs a window too.
    pub fn new(field: impl Into<String>, resolution: f64, deviation: u64) -> Self {
        let grid = Grid::new(resolution).map_err(|why| InvalidInput::new(why.to_string()));
        let binning = Binning { field: field.into(), grid, deviation, algorithm: Algorithm::default() };
        let windows = Windowed::new(
            Err("the histogram has no window; give it one, such as `sliding`".to_owned()),
            binning,
        );
        Self {
            windows,
            progress: KeyedState::new(),
            skipped: Counter::default(),
            gallery: Gallery::default(),
        }
    }

    /// The default is the best for ranges.
    pub fn algorithm(mut self, algorithm: Algorithm) -> Self {
        self.windows.fold.algorithm = algorithm;
        self
    }

    /// Windows that start at the multiples of `slide`. They tumble if that is their size.
    pub fn sliding(self, size: Duration, slide: Duration) -> Self {
        self.over(Kind::by_time(size, slide))
    }

    /// After every `slide` readings of a key, its last `size`.
    pub fn sliding_count(self, size: u32, slide: u32) -> Self {
        self.over(Kind::by_count(size, slide))
    }

    /// Everything since the time `from`, reported after each period that added to it.
    pub fn landmark(self, from: i64, every: Duration) -> Self {
        self.over(Kind::landmark(LandmarkSettings { from: Moment(from), every: Span(every) }))
    }

    /// One window, from a time up to but not including another.
    pub fn snapshot(self, from: i64, until: i64) -> Self {
        self.over(Kind::snapshot(SnapshotSettings { from: Moment(from), until: Moment(until) }))
    }

    fn over(mut self, kind: Result<Kind, String>) -> Self {
        self.windows.set_kind(kind);
        self
    }

    /// Gives each value of these fields its own histograms. With several tasks, group the input by them.
    pub fn by<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.windows.by = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Goes by the event time in this field, and not by processing time.
    pub fn time(mut self, field: impl Into<String>) -> Self {
        self.windows.set_time(Some(field.into()));
        self
    }
}

impl Histogram {
    /// A part that overlaps another, or lies across a window's edge, would be counted wrongly.
    fn sample(&self, input: &Tuple<'_>) -> Result<Sample> {
        let sample = self.windows.fold.sample(input)?;
        if matches!(sample.readings, Readings::Many(_)) {
            let (start, end): (i64, i64) = (input.get(BOUNDS[0])?, input.get(BOUNDS[1])?);
            let tumbles = end.checked_sub(start).is_some_and(|length| length > 0 && start % length == 0);
            let rule =
                "the parts have to tumble by time, with a length that divides this window's size and slide";
            ensure!(tumbles && self.windows.keeps_whole(start, end), "a histogram cannot be merged: {rule}");
        }
        Ok(sample)
    }
}

impl From<HistogramSettings> for Histogram {
    fn from(
        HistogramSettings { field, resolution, deviation, algorithm, by, time, kind }: HistogramSettings,
    ) -> Self {
        let mut histogram =
            Self::new(field, resolution, deviation).algorithm(algorithm).by(by).over(Ok(kind));
        histogram.windows.set_time(time);
        histogram
    }
}

impl BasicBolt for Histogram {
    fn declare(&self, declarer: &mut Declarer) {
        let (by, Binning { field, grid, .. }) = (&self.windows.by, &self.windows.fold);
        self.windows.declare(declarer);
        declarer.reads([field]).state_setting("field", field).sets_aside().draws();
        match grid {
            Ok(grid) => declarer.state_setting("resolution", grid.resolution()),
            Err(why) => declarer.refuse(why),
        };
        let own = ["readings", SKIPPED, "buckets", HISTOGRAM].into_iter();
        let seen = self.windows.is_by_count().then_some("seen");
        declarer.fields(by.iter().map(String::as_str).chain(BOUNDS).chain(own).chain(seen));
        if by.is_empty() {
            declarer.single_task(
                "each would count only part of the window. Give it a key in `by`, or use two stages: one with \
                 a key and `deviation: 0`, and one whose `field` is `histogram`",
            );
        }
    }

    fn state(&mut self, states: &mut States) {
        self.windows.state(states);
        states.keyed("progress", &mut self.progress);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.skipped = context.counter(SKIPPED)?;
        let gallery = self.gallery.clone();
        context.show(move || gallery.draw());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let Some(time) = self.windows.covered_time(out)? else { return Ok(()) };
        let (key, mut sample) = match self.sample(input) {
            Ok(sample) => (key_of(input, &self.windows.by)?, sample),
            Err(why) => return out.set_aside(input, why),
        };
        if sample.skipped > 0 {
            self.skipped.add(sample.skipped);
        }
        let mut seen = None;
        if self.windows.is_by_count() {
            let progress = self.progress.entry(key.as_slice());
            progress.skipped_since += sample.skipped;
            if matches!(sample.readings, Readings::None) {
                return Ok(());
            }
            progress.seen = progress.seen.saturating_add(sample.count());
            (seen, sample.skipped) = (Some(progress.seen), std::mem::take(&mut progress.skipped_since));
        }
        if let Some(closed) = self.windows.add(&key, time, &sample, out)? {
            emit(out, &self.gallery, key.into_iter(), closed, seen);
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        self.windows.fire(timer, out, |out, key, closed| emit(out, &self.gallery, key, closed, None));
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        // Part of a slide would make a window of another size, and its answers would mislead.
        if !self.windows.is_by_count() {
            self.windows.close_all(out, |out, key, closed| emit(out, &self.gallery, key, closed, None));
        }
        Ok(())
    }
}

fn emit<'a>(
    out: &mut BasicOutput<'_>,
    gallery: &Gallery,
    key: impl Iterator<Item = ValueRef<'a>>,
    Closed { start, end, output }: Closed<Result<Built>>,
    seen: Option<u64>,
) {
    let built = match output {
        Ok(built) => built,
        Err(why) => return out.report(why.context("a result was dropped")),
    };
    let (key, histogram) = (Vec::from_iter(key.map(Value::from)), &built.histogram);
    let own =
        values![histogram.readings(), built.skipped, histogram.buckets().len(), value::write(histogram)];
    let row = key.iter().cloned().chain(bounds(start, end)).chain(own).chain(seen.map(Value::from));
    emit_or_report(out, Vec::from_iter(row));
    gallery.offer(key, Closed { start, end, output: built });
}
