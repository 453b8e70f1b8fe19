//! Users read one source of dead letters. In the graph it is a stream of every spout.

use super::builder::Code;
use super::strings;
use pampero_topology::{DEAD_LETTERS, Graph, Input, Kind, Row, Stream, Value, values};

const FIELDS: [&str; 6] = ["spout", "stream", "tuple", "rejected_by", "error", "tries"];

/// Turns each input from [`DEAD_LETTERS`] into one from each spout: the first in its place, and the
/// others after the bolt's own.
pub fn connect<'a>(graph: &mut Graph, code: impl Iterator<Item = &'a mut Code>) {
    let spouts = graph.components.iter().filter(|component| component.kind == Kind::Spout);
    let spouts: Vec<String> = spouts.map(|spout| spout.name.clone()).collect();
    let mut is_read = false;
    for (reader, code) in graph.components.iter_mut().zip(code) {
        for nth in 0..reader.inputs.len() {
            if reader.inputs[nth].component == DEAD_LETTERS {
                is_read = true;
                let grouping = reader.inputs[nth].grouping.clone();
                let from = |spout: &String| Input {
                    component: spout.clone(),
                    stream: DEAD_LETTERS.to_owned(),
                    grouping: grouping.clone(),
                };
                let mut inputs = spouts.iter().map(from);
                inputs.next().into_iter().for_each(|first| reader.inputs[nth] = first);
                reader.inputs.extend(inputs);
                code.choosers.resize(reader.inputs.len(), code.choosers[nth].clone());
            }
        }
    }
    for spout in graph.components.iter_mut().filter(|component| is_read && component.kind == Kind::Spout) {
        spout.streams.push(Stream { name: DEAD_LETTERS.to_owned(), fields: strings(FIELDS), direct: false });
    }
}

/// The values of a dead letter.
pub fn letter(
    spout: &str,
    stream: &Stream,
    tuple: Row<'_>,
    rejected_by: &str,
    error: &str,
    tries: u32,
) -> Vec<Value> {
    let tuple = Value::Map(stream.fields.iter().cloned().zip(tuple.map(Value::from)).collect());
    values![spout, stream.name.as_str(), tuple, rejected_by, error, tries]
}
