//! Which input keeps a bolt's watermark from moving, so that its windows do not close.

use super::{Case, Finding, Severity, Topic, highest};
use crate::Span;
use crate::words::{plural, time};
use pampero_topology::readings::{Activity, TaskReading};
use pampero_topology::{Clock, Component, Kind};
use std::collections::BTreeSet;

/// A watermark that moves is held back only if it is this far behind the others.
const FAR_BEHIND_MS: i64 = 60_000;

/// One that stands still is worth a note after the first of these. The second allows for times in whole minutes.
const STILL_MS: u64 = 10_000;
const STUCK_MS: u64 = 120_000;

pub fn find(case: &Case<'_>) -> Vec<Finding> {
    let readers =
        case.all(Kind::Bolt).filter(|&at| case.components[at].reads_event_time() && case.has_settled(at));
    let mut blamed = BTreeSet::new();
    readers.filter_map(|at| of_bolt(case, at)).filter(|it| blamed.insert(it.component.clone())).collect()
}

fn has_stood_still(task: &TaskReading) -> bool {
    task.earlier.as_ref().is_some_and(|earlier| earlier.sent_watermark == task.gauges.sent_watermark)
}

/// The watermark that a task would send if it went by its fastest partition alone.
fn front(component: &Component, task: &TaskReading) -> Option<i64> {
    let lateness = match &component.clock {
        Some(Clock::Field(watermarks)) => watermarks.lateness.as_millis() as i64,
        _ => 0,
    };
    task.gauges.newest_time.map(|newest| newest.saturating_sub(lateness)).max(task.gauges.sent_watermark)
}

fn of_bolt(case: &Case<'_>, at: usize) -> Option<Finding> {
    let origins_of = |source: usize| case.scene.graph.time_origins(source, |it| it.clock.is_some());
    let origins = BTreeSet::from_iter(case.sources[at].iter().flat_map(|&source| origins_of(source)));
    let tasks =
        || origins.iter().flat_map(|&origin| case.now[origin].running().map(move |task| (origin, task)));
    let is_all_idle = tasks().all(|(_, it)| it.gauges.is_quiet);
    let (origin, slowest) = tasks()
        .filter(|(_, it)| it.gauges.activity != Activity::Ended && (is_all_idle || !it.gauges.is_quiet))
        .min_by_key(|(_, it)| it.gauges.sent_watermark)?;
    let lead = tasks().filter_map(|(origin, task)| front(&case.components[origin], task)).max();
    let Some(lead) = lead.filter(|_| !is_all_idle) else { return nothing_moves(case, at, origin, slowest) };
    let behind_ms = slowest.gauges.sent_watermark.map(|sent| lead.saturating_sub(sent));
    let is_stalled = has_stood_still(slowest);
    if behind_ms.is_some_and(|behind_ms| behind_ms < if is_stalled { 1000 } else { FAR_BEHIND_MS }) {
        return if is_stalled { nothing_moves(case, at, origin, slowest) } else { held_on_the_way(case, at) };
    } else if behind_ms.is_none() && !is_stalled {
        return None;
    }
    let (name, culprit) = (case.name(at), case.name(origin));
    let input = case.sources[at].iter().copied().find(|&source| origins_of(source).contains(&origin))?;
    let by_way = if input == origin { String::new() } else { format!(", by way of `{}`", case.name(input)) };
    let summary = format!("`{culprit}` holds back the watermark of `{name}`{by_way}.");
    let has_faster_part = front(&case.components[origin], slowest) > slowest.gauges.sent_watermark;
    let whose = match slowest.gauges.slowest_partition.as_ref().filter(|_| has_faster_part) {
        Some(partition) => format!("In its task {}, the partition {partition}", slowest.task),
        None => format!("Its task {}", slowest.task),
    };
    let how = match (behind_ms.map(|ms| time(ms as f64 / 1000.0)), is_stalled) {
        (None, _) => "has given no time yet".to_owned(),
        (Some(behind), true) => format!("is {behind} behind the newest input, and is not moving"),
        (Some(behind), false) => format!("is {behind} behind the newest input"),
    };
    let finding = Finding::new(Topic::Watermark, Severity::Problem, Some(culprit), summary)
        .with(format!("{whose} {how}. Windows and timers wait for it."));
    let can_idle = matches!(&case.components[origin].clock, Some(Clock::Field(it)) if it.idle.is_none());
    Some(match is_stalled && can_idle {
        true => finding.with("If it may rightly be quiet, give its watermarks an `idle` time."),
        false => finding,
    })
}

/// No input is ahead of the others, but that is because none has a later time to give.
fn nothing_moves(case: &Case<'_>, at: usize, origin: usize, task: &TaskReading) -> Option<Finding> {
    let (name, culprit, unmoved_ms) = (case.name(at), case.name(origin), task.gauges.unmoved_ms);
    if unmoved_ms < STILL_MS || case.scene.part(Span::Ever, at).counts.executed() == 0 {
        return None;
    }
    let is_emitting = case.now[origin].counts.emitted() > 0;
    let severity = if is_emitting && unmoved_ms >= STUCK_MS { Severity::Problem } else { Severity::Note };
    let summary = format!(
        "The watermark of `{name}` has not moved for {}, so its windows and timers wait.",
        time((unmoved_ms / 1000) as f64)
    );
    Some(Finding::new(Topic::Watermark, severity, Some(culprit), summary).with(match is_emitting {
true => format!("`{culprit}` is emitting, but its times are no later, or are too far ahead of the clock to count."),
false => format!("`{culprit}` is not emitting. Watermarks that have an `idle` time and follow the clock go on without it."),
}))
}

/// A bolt between the clocks and this one passes no watermark while it holds earlier tuples.
fn held_on_the_way(case: &Case<'_>, at: usize) -> Option<Finding> {
    let bolts = case.upstream(at).into_iter().filter(|&it| case.components[it].kind == Kind::Bolt);
    let tasks = bolts.flat_map(|bolt| case.now[bolt].running().map(move |task| (bolt, task)));
    let has_heard_more =
        |it: &TaskReading| it.earlier.as_ref().is_some_and(|then| then.watermark < it.gauges.watermark);
    let holders = tasks.filter(|(_, task)| has_stood_still(task) && has_heard_more(task));
    let (bolt, task) = highest(holders, 1.0, |(_, task)| task.gauges.pending as f64)?;
    let summary = format!("`{}` holds back the watermark of `{}`.", case.name(bolt), case.name(at));
    Some(Finding::new(Topic::Watermark, Severity::Problem, Some(case.name(bolt)), summary).with(format!(
        "Its task {} holds {} that it has not acked, and no watermark passes those.",
        task.task,
        plural(task.gauges.pending, "tuple")
    )))
}
