//! Why a spout is not emitting, or not as much as it could.

use super::bottleneck::SATURATED;
use super::{Case, Finding, Severity, Topic, highest};
use crate::words::{number, percent, plural, time};
use pampero_topology::Kind;
use pampero_topology::readings::Activity;
use pampero_topology::status::Status;

/// Less of the time than this, in a spout that does emit, is not worth a word.
const NOTABLE: f64 = 0.5;

pub fn find(case: &Case<'_>) -> Vec<Finding> {
    if case.scene.status.status == Status::Inactive {
        let name = &case.scene.status.name;
        let summary = format!("No spout is emitting, because `{name}` is inactive.");
        let finding = Finding::new(Topic::Spout, Severity::Note, None, summary);
        return vec![finding.with(format!("`pampero activate {name}` lets them."))];
    }
    case.all(Kind::Spout).filter_map(|at| of_spout(case, at)).collect()
}

/// What it is doing, if that lasts until something changes, or else what it has mostly done.
fn main_activity(case: &Case<'_>, at: usize) -> Option<Activity> {
    let part = &case.now[at];
    let lasts = |it: &Activity| part.running().all(|task| task.gauges.activity == *it);
    part.running().next()?;
    [Activity::Ended, Activity::Inactive, Activity::Opening].into_iter().find(lasts).or_else(|| {
        let least = if part.counts.emitted() == 0 { 0.0 } else { NOTABLE };
        let passing = Activity::ALL.into_iter().map(|(it, _)| it).filter(|it| *it != Activity::Ended);
        highest(passing, least, |it| part.share(*it)).filter(|_| case.has_settled(at))
    })
}

fn of_spout(case: &Case<'_>, at: usize) -> Option<Finding> {
    let (name, part, activity) = (case.name(at), &case.now[at], main_activity(case, at)?);
    let (gauges, is_silent) = (part.gauges()?, part.counts.emitted() == 0);
    let state = match is_silent || gauges.activity == activity && activity >= Activity::Inactive {
        true => "is not emitting".to_owned(),
        false => format!("is held back {} of the time", percent(part.share(activity))),
    };
    let because = |severity, why: String| {
        Finding::new(Topic::Spout, severity, Some(name), format!("`{name}` {state}, because {why}."))
    };
    let quoting =
        |culprit: usize, why| Finding { error: case.last_error(culprit), ..because(Severity::Problem, why) };
    Some(match activity {
        Activity::Ended if gauges.pending > 0 => because(Severity::Note, "its input has ended".to_owned())
            .with(format!("It is waiting for the acks of {}.", plural(gauges.pending, "tuple"))),
        Activity::Ended => because(Severity::Note, "its input has ended".to_owned()),
        Activity::Inactive if gauges.activity != activity => return None,
        Activity::Inactive if case.scene.status.status == Status::Rebalancing => return None,
        Activity::Inactive => {
            because(Severity::Note, "not all the workers are running and linked yet".to_owned())
        }
        Activity::Opening if case.has_settled(at) => quoting(at, "it has not opened".to_owned()),
        Activity::Retrying => quoting(at, "it is backing off after an error".to_owned()),
        Activity::Paused => {
            let waiting = |bolt: &usize| {
                case.now[*bolt].share(Activity::Retrying) + case.now[*bolt].share(Activity::Outside)
            };
            let bolt = highest(case.downstream(at), 0.0, waiting)?;
            quoting(bolt, format!("`{}` is waiting for something that is down", case.name(bolt)))
        }
        Activity::Checkpoint => {
            because(Severity::Problem, "it is waiting for a checkpoint to be committed".to_owned())
                .with(format!("No checkpoint covers {} of its tuples yet.", number(gauges.pending)))
        }
        Activity::Limited => {
            let why = format!(
                "it has {} pending, and may have {}",
                plural(gauges.pending, "tuple"),
                number(gauges.pending_limit)
            );
            because(Severity::Problem, why).with(who_has_them(case, at))
        }
        Activity::Blocked => {
            let (bolt, first) = end_of_the_queue(case, at)?;
            let by_way = if bolt == first {
                String::new()
            } else {
                format!(", which has backed up through `{}`", case.name(first))
            };
            let why = format!("`{}` has a full queue{by_way}", case.name(bolt));
            match case.now[bolt].share(Activity::Retrying) >= NOTABLE
                || case.now[bolt].share(Activity::Opening) >= NOTABLE
            {
                true => quoting(bolt, why)
                    .with(format!("`{}` takes no input until it gets past an error.", case.name(bolt))),
                false => because(Severity::Problem, why),
            }
        }
        Activity::Idle if is_silent => because(Severity::Note, "its source has nothing new".to_owned())
            .with(format!("Nothing downstream has held it back in the last {}.", time(part.seconds()))),
        Activity::Busy if is_silent => because(
            Severity::Problem,
            "its own call to `next` takes all the time and gives nothing".to_owned(),
        ),
        _ => return None,
    })
}

/// Follows the backpressure down to the component that is not itself blocked. The second is the one that the
/// spout emits to.
fn end_of_the_queue(case: &Case<'_>, spout: usize) -> Option<(usize, usize)> {
    let blocker = |at: usize| {
        let (&reader, _) = highest(&case.now[at].counts.blocked_by_ns, 1.0, |(_, ns)| **ns as f64)?;
        case.readers[at].iter().copied().find(|&it| it == reader as usize)
    };
    let first = blocker(spout)?;
    let next = |&at: &usize| blocker(at).filter(|_| case.now[at].share(Activity::Blocked) >= NOTABLE);
    Some((std::iter::successors(Some(first), next).take(case.components.len()).last()?, first))
}

fn who_has_them(case: &Case<'_>, spout: usize) -> String {
    let (bolts, counts) = (case.downstream(spout), &case.now[spout].counts);
    let held = |at: &usize| case.now[*at].gauges().map_or(0, |gauges| gauges.pending);
    let worst = |least, score: &dyn Fn(&usize) -> f64| highest(bolts.iter().copied(), least, score);
    let takes = |at: &usize| case.now[*at].counts.settle.mean().unwrap_or(0.0);
    if let Some(at) = worst(1.0, &|&at| case.lately[at].counts.failures.forgotten as f64) {
        format!(
            "`{}` has let tuples go without an ack, and they stay pending until they time out.",
            case.name(at)
        )
    } else if let Some(at) = worst(SATURATED, &|&at| case.now[at].capacity()) {
        format!("They are waiting for `{}`.", case.name(at))
    } else if let Some(at) = worst(1.0, &|at| held(at) as f64).filter(|_| counts.acked() == 0) {
        format!("`{}` is holding {} that it has not acked.", case.name(at), plural(held(&at), "tuple"))
    } else if counts.failed() > counts.acked() {
        "Most of them have failed, and are waiting to be replayed.".to_owned()
    } else if let Some((each, at)) = counts.settle.mean().zip(worst(0.0, &takes)) {
        format!(
            "Each is pending for {}, and `{}` takes longest, at {}. No bolt is at its limit, so a higher `max_pending` \
             would let it go faster.",
            time(each),
            case.name(at),
            time(takes(&at))
        )
    } else {
        "None has been acked lately, and no bolt has them. They will be replayed when they time out."
            .to_owned()
    }
}
