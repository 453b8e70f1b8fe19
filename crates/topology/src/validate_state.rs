//! The mistakes in a graph that concern time, state and checkpoints.

use crate::{
    Clock, Component, Graph, Grouping, Guarantee, Input, Kind, Place, Problem, check_location, limits,
    unknown,
};
use std::time::Duration;

pub fn problems(graph: &Graph) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut report = |place, message: String| problems.push(Problem { place, message });
    if let Some(Err(why)) = graph.checkpoints.as_deref().map(check_location) {
        report(Place::Checkpoints, why);
    }
    if graph.checkpoints.is_some() && graph.guarantee == Guarantee::AtMostOnce {
        report(Place::Checkpoints, "at-most-once takes no checkpoints; choose another guarantee".to_owned());
    }
    if !(Duration::from_millis(10)..=limits::DURATION).contains(&graph.checkpoint_interval) {
        report(Place::CheckpointInterval, "checkpoint_interval must be between 10 ms and a year".to_owned());
    }
    let timed = graph.timed();
    for (at, component) in graph.components.iter().enumerate() {
        clock(component).into_iter().for_each(|message| report(Place::Watermarks(at), message));
        let name = &component.name;
        for (nth, input) in component.inputs.iter().enumerate() {
            if input.for_every_task && component.tasks > 1 && input.grouping != Grouping::All {
                let message = format!(
                    "every task of `{name}` needs each tuple of `{}`; use the `all` grouping",
                    input.component
                );
                report(Place::Grouping(at, nth), message);
            }
            let is_untimed = graph.position(&input.component).is_some_and(|source| !timed[source]);
            if let Some(field) = input.time.as_ref().filter(|_| is_untimed) {
                let source = &input.component;
                let message = format!(
                    "`{name}` goes by event time, but no watermarks come from `{source}`; give it, or a component \
                     before it, `watermarks` on the field `{field}`"
                );
                report(Place::Source(at, nth), message);
            }
        }
        if component.ordered && !component.reads_event_time() {
            report(
                Place::Component(at),
                format!("`{name}` wants its input in time order, but names no time field"),
            );
        }
        if let Some(remedy) = component.single_task.as_ref().filter(|_| component.tasks > 1) {
            report(Place::Tasks(at), format!("`{name}` can have only one task; {remedy}"));
        }
        if graph.guarantee == Guarantee::ExactlyOnce {
            if component.kind == Kind::Spout && !component.rewinds {
                let message = format!(
                    "the spout `{name}` cannot rewind, which exactly-once needs; use at-least-once, with \
                     checkpoints to keep state"
                );
                report(Place::Component(at), message);
            }
            if let Some(remedy) = component.single_writer.as_ref().filter(|_| component.tasks > 1) {
                report(
                    Place::Tasks(at),
                    format!("under exactly-once `{name}` can have only one task; {remedy}"),
                );
            }
        }
        if graph.has_checkpoints() && component.has_keyed_state() && component.tasks > 1 {
            if let Some((nth, remedy)) = strays(component) {
                let message =
                    format!("the state of `{name}` could not follow its keys to its tasks; {remedy}");
                report(Place::Grouping(at, nth), message);
            }
            if component.tasks > limits::KEY_GROUPS {
                report(Place::Tasks(at), format!("keyed state allows {} tasks at most", limits::KEY_GROUPS));
            }
        }
    }
    problems
}

fn clock(component: &Component) -> Vec<String> {
    let (name, Some(Clock::Field(watermarks))) = (&component.name, &component.clock) else {
        return Vec::new();
    };
    let mut problems = Vec::new();
    let streams = || component.streams.iter().filter(|stream| !stream.is_the_engines(component));
    for field in [&watermarks.field].into_iter().chain(&watermarks.partition) {
        let mut with_time = streams().filter(|stream| stream.fields.contains(&watermarks.field)).peekable();
        let lacking = match with_time.peek() {
            None if *field == watermarks.field => streams().next(),
            _ => with_time.find(|stream| !stream.fields.contains(field)),
        };
        problems.extend(
            lacking.map(|it| format!("the watermarks of `{name}`: {}", unknown("field", field, &it.fields))),
        );
    }
    if watermarks.follow_clock && watermarks.idle.is_none() {
        problems.push(format!(
            "the watermarks of `{name}` follow the clock once it is idle; say when, with `idle`"
        ));
    }
    if watermarks.idle.is_some_and(|idle| idle < Duration::from_millis(1)) {
        problems.push(format!("the watermarks of `{name}` need an `idle` of at least 1 ms"));
    }
    problems
}

/// An input whose tuples would not reach the task that a restore gives their key to, and the remedy.
fn strays(component: &Component) -> Option<(usize, String)> {
    let key_of = |input: &'_ Input| input.key.clone().unwrap_or_else(|| component.key().to_vec());
    let is_global = component.inputs.iter().any(|input| input.grouping == Grouping::Global);
    let follows = |input: &Input| match &input.grouping {
        Grouping::Global => true,
        Grouping::Fields(fields) => {
            !is_global && *fields == key_of(input) && fields.len() == component.key().len()
        }
        // Rules and settings are broadcast beside a keyed stream.
        Grouping::All => component.inputs.iter().any(|other| other.grouping != Grouping::All),
        _ => false,
    };
    let nth = component.inputs.iter().position(|input| !follows(input))?;
    Some(match key_of(&component.inputs[nth]).as_slice() {
        fields if fields.is_empty() || is_global => {
            (nth, "use the global grouping for every input".to_owned())
        }
        fields => (nth, format!("group this input by the fields [{}], in that order", fields.join(", "))),
    })
}
