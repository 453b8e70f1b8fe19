//! The streams that the engine emits on: dead letters, and late tuples.
//!
//! Users read one source of dead letters. In the graph it is a stream of every component that
//! counts a tuple's tries: the spouts, and the bolts that retry in place. Bolts that set
//! tuples aside have it too.

use super::builder::Part;
use super::strings;
use pampero_topology::{DEAD_LETTERS, Graph, Input, Kind, LATE_STREAM, Row, Stream, Value, values};

const DEAD_FIELDS: [&str; 6] = ["source", "stream", "tuple", "rejected_by", "error", "tries"];
const LATE_FIELDS: [&str; 5] = ["source", "reason", "time", "watermark", "tuple"];

pub fn add_late_streams(graph: &mut Graph) {
    for reader in graph.components.iter_mut().filter(|component| component.reads_event_time()) {
        reader.streams.push(Stream {
            name: LATE_STREAM.to_owned(),
            fields: strings(LATE_FIELDS),
            direct: false,
        });
    }
}

/// Turns each input from [`DEAD_LETTERS`] into one from each sender: the first in its place, and the
/// others after the bolt's own. What handles dead letters sends none, since that would be a cycle.
pub(super) fn connect_dead_letters(graph: &mut Graph, parts: &mut [Part]) {
    let is_dead = |input: &Input| input.component == DEAD_LETTERS;
    let readers = Vec::from_iter(graph.components.iter().map(|it| it.inputs.iter().any(is_dead)));
    if !readers.contains(&true) {
        return;
    }
    let (handlers, has_checkpoints) = (graph.spread_downstream(readers, |_| true), graph.has_checkpoints());
    let mut senders = Vec::new();
    for ((component, is_handler), part) in graph.components.iter_mut().zip(handlers).zip(&*parts) {
        let is_sender = has_checkpoints || component.ordered || part.declared.sets_aside;
        if component.kind == Kind::Spout || (!is_handler && is_sender) {
            senders.push(component.name.clone());
            component.streams.push(Stream {
                name: DEAD_LETTERS.to_owned(),
                fields: strings(DEAD_FIELDS),
                direct: false,
            });
        }
    }
    for (reader, Part { code, .. }) in graph.components.iter_mut().zip(parts) {
        for nth in 0..reader.inputs.len() {
            if is_dead(&reader.inputs[nth]) {
                let asked = Input { stream: DEAD_LETTERS.to_owned(), ..reader.inputs[nth].clone() };
                let mut inputs =
                    senders.iter().map(|sender| Input { component: sender.clone(), ..asked.clone() });
                inputs.next().into_iter().for_each(|first| reader.inputs[nth] = first);
                reader.inputs.extend(inputs);
                code.choosers.resize(reader.inputs.len(), code.choosers[nth].clone());
            }
        }
    }
}

pub fn as_map(stream: &Stream, tuple: Row<'_>) -> Value {
    Value::Map(stream.fields.iter().cloned().zip(tuple.map(Value::from)).collect())
}

pub fn dead_letter(
    source: &str,
    stream: &Stream,
    tuple: Row<'_>,
    rejected_by: &str,
    error: &str,
    tries: u32,
) -> Vec<Value> {
    values![source, stream.name.as_str(), as_map(stream, tuple), rejected_by, error, tries]
}

/// The dead letter of a record that is set aside at once.
pub fn unusable(source: &str, stream: &str, record: Value, rejected_by: &str, error: &str) -> Vec<Value> {
    values![source, stream, record, rejected_by, error, 1]
}

pub fn late_tuple(
    source: &str,
    stream: &Stream,
    tuple: Row<'_>,
    reason: &str,
    time: i64,
    watermark: i64,
) -> Vec<Value> {
    values![source, reason, time, Some(watermark).filter(|&it| it > i64::MIN), as_map(stream, tuple)]
}
