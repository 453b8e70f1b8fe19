//! Which bolt failed tuples in the last ten minutes, or sat on them until they timed out.

use super::{Case, Finding, Severity, Topic, highest};
use crate::words::{number, percent, plural, time};
use pampero_topology::readings::{Activity, Cause, Counts, Example};
use pampero_topology::status::Status;
use pampero_topology::{DEAD_LETTERS, Kind};
use std::time::Duration;

/// A failure is still a problem for this long after its timeout would have come round again.
const FRESH: Duration = Duration::from_secs(60);

/// Turning tuples away is often meant, but not this many.
const MOST_OF_THE_INPUT: f64 = 0.5;

pub fn find(case: &Case<'_>) -> Vec<Finding> {
    let of_bolts = case.all(Kind::Bolt).flat_map(|at| {
        [failed(case, at, Cause::Rejected), failed(case, at, Cause::Unavailable), forgot(case, at)]
    });
    let of_spouts = case.all(Kind::Spout).flat_map(|at| [timed_out(case, at), lost(case, at)]);
    let asides = (0..case.components.len()).flat_map(|at| set_aside(case, at));
    of_bolts.chain(of_spouts).flatten().chain(asides).collect()
}

/// `summary` lacks its full stop.
fn finding(case: &Case<'_>, culprit: usize, summary: String, example: Option<&Example>) -> Finding {
    let age = example.map(|it| Duration::from_millis(case.scene.at_ms.saturating_sub(it.at_ms)));
    let is_over = case.scene.status.status == Status::Finished
        || age.is_some_and(|age| age > FRESH + case.scene.graph.timeout.unwrap_or_default());
    let (severity, last) = match age.filter(|_| is_over) {
        Some(age) => (Severity::Note, format!(", the last {} ago", time(age.as_secs().max(1) as f64))),
        None => (Severity::Problem, String::new()),
    };
    let summary = format!("{summary} in the last 10 minutes{last}.");
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    Finding {
        error: example.and_then(|it| given(&it.error)),
        example: example.and_then(|it| given(&it.tuple)),
        ..Finding::new(Topic::Failures, severity, Some(case.name(culprit)), summary)
    }
}

fn failed(case: &Case<'_>, at: usize, cause: Cause) -> Option<Finding> {
    let (name, part) = (case.name(at), &case.lately[at]);
    let (count, why) = match cause {
        Cause::Rejected => (part.counts.failures.rejected, ""),
        _ => (part.counts.failures.unavailable, ", because it or something that it needs was down,"),
    };
    let summary = (count > 0).then(|| format!("`{name}` failed tuples {}{why}", plural(count, "time")))?;
    let mut finding = finding(case, at, summary, part.example(cause));
    for spout in case.upstream(at).into_iter().filter(|_| cause == Cause::Rejected) {
        let Some(&replayed @ 1..) = case.lately[spout].counts.rejected_by.get(&(at as u32)) else { continue };
        finding.details.push(format!(
            "That failed {} of `{}`.",
            plural(replayed, "tuple tree"),
            case.name(spout)
        ));
        if let Some(stuck @ 1..) = case.now[spout].gauges().map(|gauges| gauges.stuck) {
            finding.details.push(format!(
                "That spout is retrying {} for ever. A bolt that reads `{DEAD_LETTERS}` would set such tuples aside.",
                plural(stuck, "tuple")
            ));
        }
        let root =
            case.lately[spout].example(cause).filter(|it| it.by == Some(at as u32) && !it.tuple.is_empty());
        // A bolt that fails a handle may have no copy of its tuple.
        finding.example = finding.example.or(root.map(|root| root.tuple.clone()));
    }
    Some(finding)
}

fn forgot(case: &Case<'_>, at: usize) -> Option<Finding> {
    let (name, part) = (case.name(at), &case.lately[at]);
    let count = Some(part.counts.failures.forgotten).filter(|count| *count > 0)?;
    let summary = format!("`{name}` let {} go without an ack or a fail", plural(count, "tuple"));
    let advice = "Each times out and is replayed. Its `execute` has to ack, fail or hold every input.";
    Some(finding(case, at, summary, part.example(Cause::Forgotten)).with(advice))
}

/// The bolt downstream of a spout that has most likely kept its trees from completing, and how.
fn who_sat(case: &Case<'_>, spout: usize) -> Option<(usize, String)> {
    let (bolts, timeout) =
        (case.downstream(spout), case.scene.graph.timeout.unwrap_or_default().as_secs_f64());
    let worst = |least: f64, score: &dyn Fn(&Counts) -> f64| {
        let at = highest(bolts.clone(), least, |&at| score(&case.lately[at].counts))?;
        Some((at, score(&case.lately[at].counts)))
    };
    let longest_wait = |at: &usize| case.now[*at].counts.settle.quantile(1.0).unwrap_or(0.0);
    let sat_on = |counts: &Counts| counts.failures.forgotten as f64 + counts.failures.overdue as f64;
    if let Some((at, _)) = worst(1.0, &sat_on) {
        let failures = &case.lately[at].counts.failures;
        return Some(match failures.forgotten > failures.overdue {
            true => (at, format!("let {} go without an ack or a fail", number(failures.forgotten))),
            false => (at, format!("held {} for longer than that without an ack", number(failures.overdue))),
        });
    }
    if let Some(at) = highest(bolts.clone(), timeout / 2.0, longest_wait) {
        return Some((at, format!("has taken as much as {} over a tuple", time(longest_wait(&at)))));
    }
    if let Some((at, mean)) = worst(timeout / 4.0, &|counts| counts.settle.mean().unwrap_or(0.0)) {
        return Some((at, format!("takes {} over a tuple", time(mean))));
    }
    let stalled =
        |counts: &Counts| counts.spent(Activity::Retrying) as f64 + counts.spent(Activity::Opening) as f64;
    let working =
        |counts: &Counts| counts.spent(Activity::Busy) as f64 + counts.spent(Activity::Outside) as f64;
    match worst(timeout * 1e9 / 2.0, &stalled) {
        Some((at, _)) => {
            Some((at, "took no input for a time, while it was opening or backing off".to_owned()))
        }
        None => worst(timeout * 1e9 / 2.0, &working)
            .map(|(at, _)| (at, "is the busiest bolt, and they queued for it".to_owned())),
    }
}

fn timed_out(case: &Case<'_>, spout: usize) -> Option<Finding> {
    let (name, part) = (case.name(spout), &case.lately[spout]);
    let count = plural(Some(part.counts.failures.timed_out).filter(|count| *count > 0)?, "tuple");
    let timeout = case.scene.graph.timeout.map(|it| format!("The timeout is {}. ", time(it.as_secs_f64())));
    let (timeout, example) = (timeout.unwrap_or_default(), part.example(Cause::TimedOut));
    Some(match who_sat(case, spout) {
        Some((bolt, how)) => {
            let culprit = case.name(bolt);
            finding(
                case,
                bolt,
                format!("`{culprit}` sat on tuples, and {count} of `{name}` timed out"),
                example,
            )
            .with(format!("{timeout}`{culprit}` {how}."))
        }
        None => finding(case, spout, format!("{count} of `{name}` timed out"), example).with(format!(
            "{timeout}No bolt has held or been slow with them, so a worker was probably paused or cut off."
        )),
    })
}

fn lost(case: &Case<'_>, spout: usize) -> Option<Finding> {
    let (name, part) = (case.name(spout), &case.lately[spout]);
    let count = plural(Some(part.counts.failures.worker_lost).filter(|count| *count > 0)?, "tuple");
    let summary = format!("A lost or moved worker, or a rollback, failed {count} of `{name}`");
    Some(Finding {
        severity: Severity::Note,
        ..finding(case, spout, summary, part.example(Cause::WorkerLost))
    })
}

fn set_aside(case: &Case<'_>, at: usize) -> impl Iterator<Item = Finding> {
    let (name, part) = (case.name(at), &case.lately[at]);
    let Counts { dead_lettered, set_aside, late, .. } = part.counts;
    let kinds = [
        (dead_lettered, "sent {} that ran out of tries to the dead letters", part.example(Cause::Rejected)),
        (set_aside, "set aside {} that it could not use", part.example(Cause::SetAside)),
        (late, "turned away {} as late, or far ahead of the clock,", None),
    ];
    let input =
        if case.components[at].kind == Kind::Bolt { part.counts.executed() } else { part.counts.emitted() };
    kinds.into_iter().filter(|(count, ..)| *count > 0).map(move |(count, what, example)| {
        let summary = format!("`{name}` {}", what.replace("{}", &plural(count, "tuple")));
        let (mut finding, share) =
            (finding(case, at, summary, example), count as f64 / input.max(count) as f64);
        finding.severity = if share >= MOST_OF_THE_INPUT { finding.severity } else { Severity::Note };
        finding.details.extend((share >= 0.01).then(|| format!("That is {} of its input.", percent(share))));
        finding
    })
}
