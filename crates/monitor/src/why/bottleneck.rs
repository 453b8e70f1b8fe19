//! Which component limits the topology, and how many executors would clear it.

use super::{Case, Finding, SETTLING_SECONDS, Severity, Topic, highest};
use crate::words::{amount, percent, plural, time};
use pampero_topology::readings::{Activity, Counts};
use pampero_topology::{Grouping, Guarantee, Kind, limits};

/// An executor that works this much of the time has no room for a burst. It is also what a suggestion aims at.
pub const SATURATED: f64 = 0.8;
/// A spout that cannot emit for this much of the time is held back.
const HELD: f64 = 0.2;
/// Where no component is saturated by itself, one with less of a thread than this is not to blame.
const SHARING: f64 = 0.15;
/// With no idea of the demand, a suggestion is for no more than this many times the rate.
const MOST_GUESSED: f64 = 8.0;

/// The share of the time in which a spout could not emit because of what is downstream, or on its thread.
fn held_back(case: &Case<'_>, spout: usize) -> f64 {
    [Activity::Blocked, Activity::Limited, Activity::Ready].map(|it| case.now[spout].share(it)).iter().sum()
}

fn held_spouts(case: &Case<'_>, bolt: usize) -> Vec<usize> {
    let is_held = |&at: &usize| case.components[at].kind == Kind::Spout && held_back(case, at) >= HELD;
    case.upstream(bolt).into_iter().filter(is_held).collect()
}

pub fn find(case: &Case<'_>) -> Vec<Finding> {
    let settled = || (0..case.components.len()).filter(|&at| case.has_settled(at));
    let mut culprits = Vec::from_iter(settled().filter(|&at| case.now[at].capacity() >= SATURATED));
    for spout in case.all(Kind::Spout).filter(|&at| case.has_settled(at)) {
        let (downstream, part) = (case.downstream(spout), &case.now[spout]);
        let has_no_slack = held_back(case, spout) + part.share(Activity::Busy) >= SATURATED;
        if has_no_slack && !culprits.iter().any(|at| *at == spout || downstream.contains(at)) {
            // A spout at its pending limit shows that tuples are slow to come back, not that a bolt is full.
            let has_a_backlog = |at: &usize| {
                part.share(Activity::Limited) < HELD
                    || case.now[*at].share(Activity::Busy) + case.now[*at].share(Activity::Ready) >= SATURATED
            };
            culprits.extend(highest(downstream.into_iter().filter(has_a_backlog), SHARING, |&at| {
                case.now[at].capacity()
            }));
        }
    }
    culprits.sort_by(|&one, &other| case.now[other].capacity().total_cmp(&case.now[one].capacity()));
    let describe = |at: usize| match case.components[at].kind {
        Kind::Spout => of_spout(case, at),
        Kind::Bolt => Some(of_bolt(case, at)),
    };
    culprits.into_iter().filter_map(describe).collect()
}

fn of_spout(case: &Case<'_>, at: usize) -> Option<Finding> {
    let (name, part) = (case.name(at), &case.now[at]);
    let summary = format!("`{name}` emits as fast as it can, and the bolts keep up.");
    let (capacity, rate) = (percent(part.capacity()), amount(part.rate(Counts::emitted)));
    let finding = Finding::new(Topic::Bottleneck, Severity::Note, Some(name), summary).with(format!(
        "It spends {capacity} of the time in its own calls, and emits {rate} tuples a second. If it is working \
         and not waiting for its source, more tasks would read faster."
    ));
    (part.counts.emitted() > 0).then_some(finding)
}

fn of_bolt(case: &Case<'_>, at: usize) -> Finding {
    let (name, part, held) = (case.name(at), &case.now[at], held_spouts(case, at));
    let finding = |severity, summary| Finding::new(Topic::Bottleneck, severity, Some(name), summary);
    let is_stuck = |counts: &Counts| {
        let working = counts.spent(Activity::Busy) as f64 + counts.spent(Activity::Outside) as f64;
        counts.executed() == 0 && counts.acked() == 0 && working > 0.99 * counts.elapsed_ns as f64
    };
    if let Some(task) = part
        .running()
        .find(|task| task.counts.elapsed_ns as f64 >= SETTLING_SECONDS * 1e9 && is_stuck(&task.counts))
    {
        let (seconds, worker) = (time(task.counts.elapsed_ns as f64 / 1e9), task.worker);
        return finding(
            Severity::Problem,
            format!("`{name}` has been inside one call for {seconds} or more."),
        )
        .with(format!("That is task {} on worker {worker}, which takes no input meanwhile.", task.task));
    }
    let is_behind = !held.is_empty() || part.gauges().is_some_and(|gauges| gauges.queue_fill >= 0.5);
    let mut finding = match is_behind {
        true => finding(Severity::Problem, format!("`{name}` is the bottleneck.")),
        false => finding(Severity::Note, format!("`{name}` keeps up, but is near its limit.")),
    };
    let executors = case.components[at].executors;
    let whose = match executors {
        1 => "It".to_owned(),
        _ if part.is_merged() => format!("On average, each of its {executors} executors"),
        _ => format!("The busiest of its {executors} executors"),
    };
    let rate = part.rate(Counts::executed);
    let each = (rate > 0.0).then(|| format!(", at {} a tuple", time(total_load(case, at) / rate)));
    finding.details.push(format!(
        "{whose} works {} of the time. It takes {} tuples a second{}.",
        percent(part.capacity()),
        amount(rate),
        each.unwrap_or_default()
    ));
    finding.details.extend((!held.is_empty()).then(|| format!("It holds back {}.", case.names(&held))));
    if part.is_merged() && part.capacity() < SATURATED {
        return finding.with(
            "It has too many tasks to be measured singly, so one of them may be doing most of the work.",
        );
    }
    match obstacle(case, at) {
        Some(obstacle) => finding.with(obstacle),
        None if part.counts.acked() == 0 => finding.with("It has acked none in that time."),
        None => suggest(case, at, &held, finding),
    }
}

/// In executors.
fn total_load(case: &Case<'_>, at: usize) -> f64 {
    let loads = case.now[at].loads();
    loads.values().sum::<f64>() / loads.len().max(1) as f64 * f64::from(case.components[at].executors)
}

/// Why more executors would not help, if that is so.
fn obstacle(case: &Case<'_>, at: usize) -> Option<String> {
    let (component, part) = (&case.components[at], &case.now[at]);
    let is_exact = case.scene.status.guarantee == Guarantee::ExactlyOnce;
    let main_input =
        highest(component.inputs.iter().zip(&part.counts.inputs), 0.0, |(_, it)| it.tuples as f64);
    let why = if let Some(pace) = part.gauges().and_then(|gauges| gauges.pace) {
        format!("it is set to pass {} tuples a second", amount(pace))
    } else if let Some(why) =
        component.single_task.as_ref().or(component.single_writer.as_ref().filter(|_| is_exact))
    {
        format!("it can have only one task ({why})")
    } else {
        match &main_input?.0.grouping {
            Grouping::Global => "its `global` grouping sends everything to one task".to_owned(),
            Grouping::All => "its `all` grouping sends everything to every task".to_owned(),
            Grouping::Fields(fields) => hot_key(case, at, fields)?,
            _ => return None,
        }
    };
    Some(format!("More executors would not help, because {why}."))
}

fn hot_key(case: &Case<'_>, at: usize, fields: &[String]) -> Option<String> {
    let (part, executors) = (&case.now[at], f64::from(case.components[at].executors));
    let others = (total_load(case, at) - part.capacity()) / (executors - 1.0).max(1.0);
    let hottest = highest(part.running(), 1.0, |task| task.counts.executed() as f64)?;
    let share = percent(hottest.counts.executed() as f64 / part.counts.executed() as f64);
    (executors > 1.0 && others < part.capacity() / 3.0).then(|| {
        format!(
            "the grouping by `{}` gives {share} of the tuples to task {}. Tap its input to find the hot key; then \
             group by more fields, or use `partial-key`",
            fields.join(", "),
            hottest.task
        )
    })
}

/// How many times its present rate a spout has to reach, if it can tell.
fn shortfall(case: &Case<'_>, spout: usize) -> Option<f64> {
    let (part, gauges) = (&case.now[spout], case.now[spout].gauges()?);
    let rate = Some(part.rate(Counts::emitted)).filter(|rate| *rate > 0.0)?;
    let earlier_lag = part.running().map(|task| Some(task.earlier.as_ref()?.lag as f64)).sum::<Option<f64>>();
    let growth = earlier_lag.map(|earlier| (gauges.lag as f64 - earlier) / part.seconds());
    Some(gauges.pace.or(growth.filter(|growth| *growth > 0.0).map(|growth| rate + growth))? / rate)
}

fn suggest(case: &Case<'_>, at: usize, held: &[usize], mut finding: Finding) -> Finding {
    let (name, executors) = (case.name(at), case.components[at].executors);
    let headroom = |other: &usize| f64::from(case.components[*other].executors) / total_load(case, *other);
    let next =
        highest(case.upstream(at).into_iter().chain(case.downstream(at)), 0.0, |it| 1.0 / headroom(it));
    let demand =
        held.iter().map(|&spout| shortfall(case, spout)).try_fold(1.0, |most, it| Some(it?.max(most)));
    let times =
        demand.unwrap_or_else(|| next.map_or(MOST_GUESSED, |next| headroom(&next).clamp(1.0, MOST_GUESSED)));
    let wanted =
        (total_load(case, at) * times / SATURATED - 0.05).ceil().min(f64::from(limits::TASKS)) as u32;
    let wanted = wanted.max(executors + 1);
    let (count, topology) = (plural(wanted.into(), "executor"), &case.scene.status.name);
    let effect = match demand {
        Some(_) => "would clear it".to_owned(),
        None if times >= MOST_GUESSED => {
            format!("would take {MOST_GUESSED} times as much; its source may have more")
        }
        None => "would take all that the other components can handle".to_owned(),
    };
    finding.executors = Some(wanted);
    finding.details.push(format!("{count} {effect}: `pampero rebalance {topology} -e {name}={wanted}`"));
    if let Some(next) = next.filter(|next| demand.is_some() && headroom(next) < times) {
        finding.details.push(format!("At that rate `{}` will need more executors too.", case.name(next)));
    }
    // While a reader blocks it, a shell bolt's process works ahead unseen.
    let is_unmeasured = |it: &usize| {
        case.now[*it].counts.spent(Activity::Outside) > 0 && case.now[*it].share(Activity::Blocked) >= HELD
    };
    if let Some(hidden) = case.upstream(at).into_iter().find(is_unmeasured) {
        finding
            .details
            .push(format!("`{}` may be next: its load is not known while it is blocked.", case.name(hidden)));
    }
    if let Some(fields) = case.components[at].inputs.iter().find_map(|input| input.grouping.key_fields()) {
        finding.details.push(format!("That needs many values of `{}`, evenly spread.", fields.join(", ")));
    }
    finding.details.extend(lack_of_cores(case, at, f64::from(wanted) * SATURATED));
    finding
}

/// `wanted_load` is in executors.
fn lack_of_cores(case: &Case<'_>, at: usize, wanted_load: f64) -> Option<String> {
    let (scene, load) = (case.scene, total_load(case, at));
    let task = highest(case.now[at].running(), 0.0, |task| task.counts.spent(Activity::Busy) as f64)?;
    let host = &scene.status.workers.iter().find(|worker| worker.index == task.worker)?.host;
    let neighbours = scene.status.workers.iter().filter(|worker| worker.host == *host);
    let (used, cores) =
        (neighbours.filter_map(|it| scene.cpu(it.index)).sum::<f64>(), scene.usage(task.worker)?.cores);
    let computes = scene.cpu(task.worker)? >= case.now[at].capacity() / 2.0;
    (computes && used + wanted_load - load > f64::from(cores)).then(|| {
        format!(
            "The topology already uses {} of the {} on {host}, so that may need workers on more hosts.",
            amount(used),
            plural(cores.into(), "core")
        )
    })
}
