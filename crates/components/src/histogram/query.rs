use super::standing::{Standing, Written};
use super::{HISTOGRAM, value};
use crate::drpc::RETURN_INFO;
use crate::keyed::{emit_or_report, key_of};
use crate::times::Span;
use crate::window::BOUNDS;
use anyhow::{Context as _, bail};
use pampero_formats::Named;
use pampero_histogram::{Answer, Histogram, Query};
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Tuple};
use pampero_topology::{FromValue, Value, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::time::Duration;

const ANSWER: [&str; 4] = ["low", "high", "estimate", "bound"];
const ANSWERS: &str = "answers";

/// For each histogram and each standing query, emits the key, the window, the `query`'s name, `low`, `high`,
/// `estimate` and `bound`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistogramQuerySettings {
    /// Names, each with a value such as `75`, or a range such as `80..100` or `80..`. A range includes its low end only.
    #[serde(default)]
    queries: Named<Written>,
    /// The key's fields, as in the `histogram` bolt.
    #[serde(default)]
    by: Vec<String>,
    /// Other fields of a histogram's tuple to pass on, such as `readings`.
    #[serde(default)]
    keep: Vec<String>,
    /// An input whose tuples have a `name` and a `query`. Each adds or replaces a standing query, or with null removes it.
    changes: Option<String>,
    /// An input of DRPC calls, with the key and a query in `args`. The key's latest histogram answers, on the stream `answers`.
    calls: Option<String>,
    /// How long a key's latest histogram answers calls. By default, until the next.
    expire: Option<Span>,
}

/// The `histogram-query` bolt. For each tuple of a [`Histogram`](crate::Histogram) and each standing query, it emits
/// the key, the window, the `query`'s name, `low`, `high`, `estimate` and `bound`.
#[derive(Default)]
pub struct HistogramQuery {
    settings: HistogramQuerySettings,
    standing: Standing,
    /// Only kept for calls.
    latest: KeyedState<Latest>,
    mistakes: Vec<String>,
    /// The queries that have been warned of since they last changed.
    warned: HashSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Latest {
    start: i64,
    end: i64,
    histogram: Histogram,
}

impl HistogramQuery {
    /// With no queries yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a standing query: a value such as `75`, or a range such as `80..100`, which includes its low end only.
    pub fn query(mut self, name: impl Into<String>, query: &str) -> Self {
        match query.parse() {
            Ok(query) => self.standing.given.push((name.into(), Written(query))),
            Err(why) => self.mistakes.push(why.to_string()),
        }
        self
    }

    /// The key's fields, as in the [`Histogram`](crate::Histogram).
    pub fn by<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.settings.by = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Other fields of a histogram's tuple to pass on.
    pub fn keep<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.settings.keep = fields.into_iter().map(Into::into).collect();
        self
    }

    /// The tuples of this component have a `name` and a `query`. Each adds or replaces a standing query, or with
    /// null removes it.
    pub fn changes(mut self, component: impl Into<String>) -> Self {
        self.settings.changes = Some(component.into());
        self
    }

    /// The tuples of this component are DRPC calls, with the key and a query in `args`. The key's latest histogram
    /// answers, on the stream `answers`.
    pub fn calls(mut self, component: impl Into<String>) -> Self {
        self.settings.calls = Some(component.into());
        self
    }

    /// How long a key's latest histogram answers calls.
    pub fn expire(mut self, after: Duration) -> Self {
        (self.settings.expire, self.latest) = (Some(Span(after)), KeyedState::expiring(after));
        self
    }

    fn passed_on(&self) -> impl Iterator<Item = &str> {
        let HistogramQuerySettings { by, keep, .. } = &self.settings;
        by.iter().map(String::as_str).chain(BOUNDS).chain(keep.iter().map(String::as_str))
    }

    fn take_histogram(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let histogram = value::in_field(input, HISTOGRAM)?;
        let (start, end) = (input.get(BOUNDS[0])?, input.get(BOUNDS[1])?);
        let passed_on = self.passed_on().map(|field| input.get(field)).collect::<Result<Vec<Value>>>()?;
        for (name, query) in self.standing.iter() {
            let answer = histogram.answer(query);
            if !self.warned.contains(name)
                && let Some(warning) = surprise(&histogram, query, answer)
            {
                self.warned.insert(name.to_owned());
                tracing::warn!("`{name}` asks for {query}, {warning}");
            }
            emit_or_report(
                out,
                Vec::from_iter(passed_on.iter().cloned().chain([name.into()]).chain(values_of(answer))),
            );
        }
        if self.settings.calls.is_some() {
            // A histogram's tuple begins with its key.
            let mut theirs = input.fields().iter().take_while(|field| *field != BOUNDS[0]);
            if let Some(field) = theirs.find(|field| !self.settings.by.contains(field)) {
                bail!("the histograms are by `{field}`, and a call would get any key's; add that to `by`");
            }
            let key = key_of(input, &self.settings.by)?;
            // A replay can come after a later window.
            if self.latest.get(key.as_slice()).is_none_or(|latest| latest.end <= end) {
                self.latest.insert(key.as_slice(), Latest { start, end, histogram });
            }
        }
        Ok(())
    }

    fn take_change(&mut self, input: &Tuple<'_>) -> Result<()> {
        let (name, query) = (input.get("name")?, query_in(input, "query")?);
        self.standing.change(name, query)?;
        self.warned.remove(name);
        tracing::info!(
            "the standing query `{name}` is {}",
            query.map_or("removed".to_owned(), |it| format!("now {it}"))
        );
        Ok(())
    }

    fn answer_call(&self, call: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let query = query_in(call, "args")?
            .context("the call has no query; give a number, or a range such as `80..100`")?;
        let key = key_of(call, &self.settings.by)?;
        let Some(Latest { start, end, histogram }) = self.latest.get(key.as_slice()) else {
            let key = Vec::from_iter(key.iter().map(|value| format!(" for `{:.60}`", value.to_string())));
            bail!("there is no histogram{}", key.concat());
        };
        let window = [
            ("readings", histogram.readings().into()),
            (BOUNDS[0], (*start).into()),
            (BOUNDS[1], (*end).into()),
        ];
        let answer = value::map(ANSWER.into_iter().zip(values_of(histogram.answer(query))).chain(window));
        out.emit_to(ANSWERS, (answer, call.get::<ValueRef<'_>>(RETURN_INFO)?))
    }
}

/// Text, or a number. Null and empty text are none.
fn query_in(input: &Tuple<'_>, field: &str) -> Result<Option<Query>> {
    Ok(match input.get(field)? {
        ValueRef::Null | ValueRef::Str("") => None,
        ValueRef::Str(text) => Some(text.parse()?),
        other => Some(
            f64::from_value(other.clone())
                .with_context(|| format!("`{field}` is {}, and not a query", other.kind()))?
                .to_string()
                .parse()?,
        ),
    })
}

/// How an answer is not what its query would lead one to expect.
fn surprise(histogram: &Histogram, query: Query, Answer { low, high, .. }: Answer) -> Option<String> {
    let (Query::Range(from, to), algorithm, resolution) =
        (query, histogram.algorithm(), histogram.grid().resolution())
    else {
        return None;
    };
    if (from.is_finite(), to.is_finite()) != (low.is_finite(), high.is_finite()) {
        Some(format!("which is beyond the last cell at the resolution {resolution:e}; use a coarser one"))
    } else if !algorithm.bounds_ranges() && histogram.deviation() > 0 {
        Some(format!(
            "and `{algorithm}` can be wrong about a range by far more than the deviation; see `bound`"
        ))
    } else {
        ((from, to) != (low, high))
            .then(|| format!("and the resolution is {resolution}, so it counts {low}..{high}"))
    }
}

/// Those of [`ANSWER`]. JSON has no infinity, so an open end is null.
fn values_of(Answer { low, high, estimate, bound, .. }: Answer) -> [Value; 4] {
    let end = |end: f64| end.is_finite().then_some(end).into();
    [end(low), end(high), estimate.into(), bound.into()]
}

impl From<HistogramQuerySettings> for HistogramQuery {
    fn from(mut settings: HistogramQuerySettings) -> Self {
        let standing = Standing { given: std::mem::take(&mut settings.queries.0), ..Standing::default() };
        let latest = settings.expire.map_or_else(KeyedState::new, |after| KeyedState::expiring(after.0));
        Self { settings, standing, latest, ..Self::default() }
    }
}

impl BasicBolt for HistogramQuery {
    fn declare(&self, declarer: &mut Declarer) {
        let HistogramQuerySettings { by, changes, calls, expire, .. } = &self.settings;
        declarer.fields(self.passed_on().chain(["query"]).chain(ANSWER)).sets_aside().never_blocks();
        declarer.other_inputs().reads(self.passed_on().chain([HISTOGRAM]));
        if let Some(changes) = changes {
            declarer.input(changes.as_str()).reads(["name", "query"]).for_every_task();
        }
        if let Some(calls) = calls {
            declarer.input(calls.as_str()).reads(by).reads(["args", RETURN_INFO]);
            declarer.keeps_state_by(by).stream(ANSWERS, ["answer", RETURN_INFO]);
        }
        let mistakes = [
            (self.standing.given.is_empty() && changes.is_none() && calls.is_none())
                .then(|| "it has nothing to answer; give it `queries`, `changes` or `calls`".to_owned()),
            (calls.is_some() && calls == changes)
                .then(|| "`calls` and `changes` must be different inputs".to_owned()),
            (calls.is_none() && expire.is_some()).then(|| "`expire` is only for `calls`".to_owned()),
            expire.and_then(|after| after.positive_millis("`expire`").err()),
        ];
        mistakes.iter().flatten().chain(&self.mistakes).for_each(|why| _ = declarer.refuse(why));
    }

    fn state(&mut self, states: &mut States) {
        if self.settings.changes.is_some() {
            states.replicated("changes", &mut self.standing.changed);
        }
        if self.settings.calls.is_some() {
            states.keyed("latest", &mut self.latest);
        }
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let source = Some(input.source());
        let outcome = if source == self.settings.calls.as_deref() {
            return self.answer_call(input, out);
        } else if source == self.settings.changes.as_deref() {
            self.take_change(input)
        } else {
            self.take_histogram(input, out)
        };
        outcome.or_else(|why| out.set_aside(input, why))
    }
}
