//! Gives a bolt its tuples, and deals with those that go wrong.

use super::guard::guard;
use super::in_place::Kept;
use super::journal::{is_invalid_input, is_unavailable};
use super::metronome::Slice;
use crate::api::bolt_output::Current;
use crate::api::tuple::Origin;
use crate::flow::batch::{Anchor, LONG, ROOTED, Reader, UNANCHORED};
use crate::flow::inbox::Reading;
use crate::{Bolt, BoltOutput, Error, Result, Tuple};
use anyhow::anyhow;
use pampero_topology::readings::Cause;
use pampero_topology::{Graph, Row, TaskId};
use std::cell::Cell;

/// The loop over a batch, compiled for each bolt type so that `execute` is inlined into it.
pub trait DriveBolt: Bolt {
    /// Executes tuples of a short form until the batch, the run of one stream, the credit or the time runs out.
    fn drive(
        &mut self,
        reader: &mut Reader,
        origin: &Origin<'_>,
        is_rooted: bool,
        slice: Slice<'_>,
        out: &mut BoltOutput,
    );
}

impl<B: Bolt> DriveBolt for B {
    fn drive(
        &mut self,
        reader: &mut Reader,
        origin: &Origin<'_>,
        is_rooted: bool,
        slice: Slice<'_>,
        out: &mut BoltOutput,
    ) {
        match is_rooted {
            true => run::<ROOTED>(
                reader,
                origin,
                slice,
                out,
                #[inline(always)]
                |input, out| self.execute(input, out),
            ),
            false => run::<UNANCHORED>(
                reader,
                origin,
                slice,
                out,
                #[inline(always)]
                |input, out| self.execute(input, out),
            ),
        }
    }
}

fn origin(graph: &Graph, at: (usize, usize), task: TaskId) -> Origin<'_> {
    let source = &graph.components[at.0];
    Origin { stream: &source.streams[at.1], component: &source.name, task, at }
}

/// Executes a run of tuples from the batch that is being read.
pub fn execute_run(
    bolt: &mut dyn DriveBolt,
    reading: &mut Reading,
    graph: &Graph,
    slice: Slice<'_>,
    out: &mut BoltOutput,
) {
    let Some((stream, form)) = reading.reader.peek() else { return };
    let (origin, reader) = (&origin(graph, (reading.component, stream), reading.from), &mut reading.reader);
    set_sender(out, Some(origin.task));
    let mark = out.intake.begin_run(origin.at, &out.journal.figures);
    match out.gates.iter().find(|gate| gate.at == origin.at).copied() {
        None if form == LONG => {
            run::<LONG>(reader, origin, slice, out, |input, out| bolt.execute(input, out))
        }
        None => bolt.drive(reader, origin, form == ROOTED, slice, out),
        Some(gate) => {
            let watermark = reading.watermark.max(out.timing.watermark);
            let admit = |input: Tuple<'_>, out: &mut BoltOutput| gate.admit(bolt, input, watermark, out);
            match form {
                ROOTED => run::<ROOTED>(reader, origin, slice, out, admit),
                UNANCHORED => run::<UNANCHORED>(reader, origin, slice, out, admit),
                _ => run::<LONG>(reader, origin, slice, out, admit),
            }
        }
    }
    out.intake.end_run(mark, &out.journal.figures);
    set_sender(out, None);
}

fn set_sender(out: &mut BoltOutput, sender: Option<TaskId>) {
    out.router.clock.iter_mut().for_each(|clock| clock.sender = sender);
}

#[inline(always)]
fn run<const FORM: u32>(
    reader: &mut Reader,
    origin: &Origin<'_>,
    slice: Slice<'_>,
    out: &mut BoltOutput,
    mut execute: impl FnMut(Tuple<'_>, &mut BoltOutput) -> Result<()>,
) {
    loop {
        let executed_before = out.journal.figures.executed;
        // One guard round the loop: with one for each call, the tuple would have to be in memory.
        let result = match guard(|| run_while_well::<FORM>(reader, origin, slice, out, &mut execute)) {
            Ok(true) => return,
            result => result.map(drop),
        };
        reader.skip(out.journal.figures.executed - executed_before);
        if !pass_bad_tuple(result, reader, origin, out) || out.router.wires.is_blocked() || slice.is_over() {
            return;
        }
    }
}

/// False if a tuple was left unsettled. That one is not counted, and nor is one that gives an error.
#[inline(never)]
fn run_while_well<const FORM: u32>(
    reader: &mut Reader,
    origin: &Origin<'_>,
    slice: Slice<'_>,
    out: &mut BoltOutput,
    execute: &mut impl FnMut(Tuple<'_>, &mut BoltOutput) -> Result<()>,
) -> Result<bool> {
    reader.read(
        #[inline(always)]
        |records| {
            while let Some(record) = records.next_of::<FORM>(origin.at.1) {
                (out.current, out.emitted_before) = (Current::Open, out.router.emitted);
                let (values, anchors) = (record.values.clone(), record.anchors());
                execute(Tuple { values, anchors, children: Cell::new(0), origin }, out)?;
                if out.current >= Current::Open {
                    return Ok(false);
                }
                out.journal.figures.executed += 1;
                if out.router.wires.is_blocked() || slice.is_over() {
                    break;
                }
            }
            Ok(true)
        },
    )
}

/// Deals with the next tuple, whose call has had that result. False if the run has to end.
#[cold]
fn pass_bad_tuple(
    result: Result<()>,
    reader: &mut Reader,
    origin: &Origin<'_>,
    out: &mut BoltOutput,
) -> bool {
    let (Some(record), emitted) = (reader.unread().next(), out.router.emitted - out.emitted_before) else {
        return false;
    };
    let after = went_wrong(result, record.anchors(), record.values.clone(), origin, emitted, out);
    if after != After::Repeat {
        out.journal.figures.executed += 1;
        reader.skip(1);
    }
    after == After::GoOn
}

#[derive(PartialEq, Eq)]
enum After {
    GoOn,
    Stop,
    /// Stop, and execute the tuple again.
    Repeat,
}

fn record(error: &Error, out: &mut BoltOutput) {
    match is_unavailable(error) || is_invalid_input(error) {
        true => out.journal.record_fault("go on", error),
        false => out.journal.record(error),
    }
}

fn went_wrong(
    result: Result<()>,
    anchors: &[Anchor],
    values: Row<'_>,
    origin: &Origin<'_>,
    emitted: u64,
    out: &mut BoltOutput,
) -> After {
    // A tuple that is still in its tree is left to that, in a bolt that orders its input too.
    if out.router.wires.context.has_checkpoints() && !out.is_request(anchors) {
        retry_if_failed(result, Kept { emitted, ..Kept::of(origin, values, out.timing.current) }, out);
        return After::Stop;
    }
    let tuple = || Some(Kept::of(origin, values, 0));
    let Err(error) = result else {
        match out.in_place.as_mut().and_then(|in_place| in_place.reason.take()) {
            Some(reason) => out.fail_trees(anchors, &reason, tuple),
            None if anchors.is_empty() => {}
            None => {
                out.intake.failures.forgotten += 1;
                out.offer_example(Cause::Forgotten, None, tuple);
                out.journal.record(&anyhow!("a tuple was not acked, failed or held, so it will time out"))
            }
        }
        return After::GoOn;
    };
    out.outage = is_unavailable(&error);
    record(&error, out);
    // What it has emitted or held is part of the tree, and only a replay can take that back.
    if out.outage && out.current == Current::Open && emitted == 0 {
        return After::Repeat;
    } else if out.current != Current::Settled {
        out.fail_trees(anchors, &error, tuple);
    }
    if out.outage { After::Stop } else { After::GoOn }
}

fn retry_if_failed(result: Result<()>, tuple: Kept, out: &mut BoltOutput) {
    let reason = out.in_place.as_mut().and_then(|in_place| in_place.reason.take());
    let result = match (result, out.current) {
        (Ok(()), Current::Open) => Err(anyhow!("a tuple was not acked, failed or held")),
        (result, _) => result,
    };
    let error = result.inspect_err(|error| record(error, out)).err().or(reason);
    match error.filter(|_| out.current >= Current::Open && !out.journal.is_broken()) {
        Some(error) => out.retry_in_place(tuple, &error, true),
        None => out.in_place.iter_mut().for_each(super::in_place::InPlace::succeeded),
    }
}

/// Executes a tuple that is tried again, or whose turn in time has come.
pub fn execute_kept(bolt: &mut dyn DriveBolt, mut tuple: Kept, graph: &Graph, out: &mut BoltOutput) {
    let origin = &origin(graph, (tuple.source, tuple.stream), tuple.from);
    let input = Tuple { values: tuple.values.row(), anchors: &[], children: Cell::new(0), origin };
    // A tuple whose time could not be read has not passed its gate.
    let gate = out.gates.iter().find(|gate| gate.at == origin.at).copied();
    out.in_place.iter_mut().for_each(|in_place| in_place.tries = tuple.tries);
    (out.current, out.timing.current) = (Current::Open, tuple.time);
    set_sender(out, Some(tuple.from));
    let mark = out.intake.begin_run(origin.at, &out.journal.figures);
    let emitted_before = out.router.skip(tuple.emitted);
    let result =
        gate.map_or(Ok(0), |gate| gate.time_of(&input)).and_then(|_| guard(|| bolt.execute(input, out)));
    tuple.emitted += out.router.skip(0) - emitted_before;
    set_sender(out, None);
    out.in_place.iter_mut().for_each(|in_place| in_place.tries = 0);
    retry_if_failed(result, tuple, out);
    out.intake.end_run(mark, &out.journal.figures);
}
