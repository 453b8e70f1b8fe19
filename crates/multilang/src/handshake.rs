//! What a child is told of its topology when it starts.

use pampero_runtime::Context;
use pampero_topology::conf::{self, Conf};
use pampero_topology::{Grouping, Guarantee};
use serde_json::{Value, json};
use std::time::Duration;

/// Storm's keys for what the topology is set to, and then what its user has given.
pub fn conf(context: &Context, own: &Conf) -> Conf {
    let graph = context.graph();
    let ackers = if graph.guarantee == Guarantee::AtMostOnce { 0 } else { graph.workers };
    let known = [
        (conf::NAME, json!(graph.name)),
        ("storm.id", json!(context.provisions().id.as_ref().unwrap_or(&graph.name))),
        (conf::WORKERS, json!(graph.workers)),
        ("topology.acker.executors", json!(ackers)),
        ("topology.debug", json!(false)),
        ("topology.enable.message.timeouts", json!(graph.timeout.is_some())),
        (conf::MESSAGE_TIMEOUT, seconds(graph.drain_time())),
        (conf::MAX_SPOUT_PENDING, json!(graph.max_pending)),
    ];
    let known = known.into_iter().map(|(key, value)| (key.to_owned(), value));
    known.chain(graph.conf.clone()).chain(own.clone()).collect()
}

/// A whole number if it can be, as Storm's are.
pub fn seconds(time: Duration) -> Value {
    if time.subsec_nanos() == 0 { json!(time.as_secs()) } else { json!(time.as_secs_f64()) }
}

pub fn context(context: &Context) -> Value {
    let (graph, name) = (context.graph(), context.component());
    let mut told = json!({
        "taskid": context.task(),
        "componentid": name,
        "task->component": {},
        "stream->outputfields": {},
        "stream->target->grouping": {},
        "source->stream->fields": {},
        "source->stream->grouping": {},
    });
    for component in &graph.components {
        for task in context.tasks_of(&component.name).into_iter().flatten() {
            told["task->component"][task.to_string()] = json!(component.name);
        }
        for input in &component.inputs {
            let (source, stream) = (&input.component, &input.stream);
            if source == name && !stream.starts_with('$') {
                told["stream->target->grouping"][stream][&component.name] = grouping(&input.grouping);
            }
            if component.name == name {
                told["source->stream->fields"][source][stream] =
                    json!(graph.source_of(input).map(|it| &it.fields));
                told["source->stream->grouping"][source][stream] = grouping(&input.grouping);
            }
        }
        if component.name == name {
            let streams = Vec::from_iter(component.streams.iter().filter(|it| !it.is_the_engines(component)));
            streams.iter().for_each(|it| told["stream->outputfields"][&it.name] = json!(it.fields));
            told["streams"] = streams.iter().map(|it| it.name.as_str()).collect();
        }
    }
    told
}

fn grouping(grouping: &Grouping) -> Value {
    match grouping {
        Grouping::Shuffle => json!({"type": "SHUFFLE"}),
        Grouping::LocalOrShuffle => json!({"type": "LOCAL_OR_SHUFFLE"}),
        Grouping::None => json!({"type": "NONE"}),
        Grouping::Fields(fields) => json!({"type": "FIELDS", "fields": fields}),
        Grouping::Global => json!({"type": "FIELDS", "fields": []}),
        Grouping::All => json!({"type": "ALL"}),
        Grouping::Direct => json!({"type": "DIRECT"}),
        Grouping::PartialKey(_) | Grouping::Custom => json!({"type": "CUSTOM_SERIALIZED"}),
    }
}
