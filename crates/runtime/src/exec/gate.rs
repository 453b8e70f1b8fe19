use super::drive::DriveBolt;
use super::in_place::Kept;
use crate::api::bolt_output::Current;
use crate::api::side_streams::late_tuple;
use crate::time::{millis, read_time};
use crate::{BoltOutput, Context, Result, Tuple};
use anyhow::{Context as _, anyhow};
use pampero_topology::{Clock, LATE_STREAM};

/// Where an input's event time is read, and late tuples are turned away.
#[derive(Clone, Copy)]
pub struct Gate {
    /// The positions of the source, and of the stream among its streams.
    pub at: (usize, usize),
    field: usize,
    /// How far ahead of the wall clock a time may be.
    max_ahead: i64,
    is_ordered: bool,
}

impl Gate {
    pub fn all_of(context: &Context) -> Vec<Self> {
        let (graph, is_ordered) = (context.shared.graph(), context.declared().ordered);
        let gates = context.declared().inputs.iter().filter_map(|input| {
            let (time, (source, stream)) = (input.time.as_ref()?, graph.locate(input)?);
            let field = graph.source_of(input)?.fields.iter().position(|field| field == time)?;
            Some(Self { at: (source, stream), field, max_ahead: max_ahead(context, source), is_ordered })
        });
        gates.collect()
    }

    #[inline(always)]
    pub fn time_of(&self, input: &Tuple<'_>) -> Result<i64> {
        input.values.read(self.field).map_or_else(|| self.written_time_of(input), Ok)
    }

    #[inline(never)]
    fn written_time_of(&self, input: &Tuple<'_>) -> Result<i64> {
        let value = input.values.get(self.field);
        value.as_ref().and_then(read_time).with_context(|| {
            let (field, value) =
                (&input.fields()[self.field], value.map(|it| format!("{it:.40}")).unwrap_or_default());
            format!(
                "the field `{field}` is `{value}`, which is neither whole milliseconds nor an RFC 3339 time"
            )
        })
    }

    #[inline(always)]
    pub fn admit(
        &self,
        bolt: &mut dyn DriveBolt,
        input: Tuple<'_>,
        watermark: i64,
        out: &mut BoltOutput,
    ) -> Result<()> {
        let time = self.time_of(&input)?;
        out.timing.current = time;
        if time < watermark {
            turn_away(&input, "late", time, watermark, out);
        } else if time > out.timing.now_ms.saturating_add(self.max_ahead) {
            turn_away(&input, "ahead", time, watermark, out);
        } else if self.is_ordered {
            out.timing.ordered.push(Kept::of(input.origin, input.values(), time));
        } else {
            return bolt.execute(input, out);
        }
        out.acker.ack(crate::api::tuple::sealed::Parent::lineage(&input));
        out.current = Current::Settled;
        Ok(())
    }
}

#[cold]
fn turn_away(input: &Tuple<'_>, reason: &str, time: i64, watermark: i64, out: &mut BoltOutput) {
    out.journal.figures.late += 1;
    out.journal.figures.acked += 1;
    let stream = out.router.stream(LATE_STREAM).ok().filter(|&stream| out.router.is_read(stream));
    let Some(stream) = stream else {
        let (what, name) = (
            if reason == "late" { "behind the watermark" } else { "ahead of the clock" },
            out.router.wires.context.component(),
        );
        let error = anyhow!(
            "a tuple whose time is {what} was dropped; to keep such tuples, read the stream `{LATE_STREAM}` of `{name}`"
        );
        return out.journal.record(&error);
    };
    let late = late_tuple(input.source(), input.origin.stream, input.values(), reason, time, watermark);
    if let Err(why) = out.router.emit(stream, None, input, &late) {
        out.journal.record(&why.context("a late tuple was dropped"));
    }
}

/// The most lenient limit of the clocks that a component's times come from. A bolt that reads event
/// time has turned wrong times away already, and its own may rightly be ahead.
fn max_ahead(context: &Context, component: usize) -> i64 {
    let graph = context.shared.graph();
    let origins = graph.time_origins(component, |it| it.clock.is_some() || it.reads_event_time());
    let limits = origins.into_iter().map(|at| match &graph.components[at].clock {
        Some(Clock::Field(watermarks)) => watermarks.max_ahead.map_or(i64::MAX, millis),
        _ => i64::MAX,
    });
    limits.max().unwrap_or(0)
}
