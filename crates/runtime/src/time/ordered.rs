//! The tuples that wait for the watermark, for a bolt that wants them in time order.

use crate::exec::in_place::Kept;
use crate::flow::grouping::key_hash;
use crate::state::key::Key;
use crate::state::{Deferred, decode};
use crate::{Context, Result};
use anyhow::Context as _;
use pampero_topology::{Grouping, InvalidInput, key_owner};
use serde_bytes::{ByteBuf, Bytes};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// About what a tuple takes here beyond its values.
const OVERHEAD: usize = 128;

type StoredStream = (String, String, Vec<String>);

#[derive(Default)]
pub struct Ordered {
    /// By time and source component, in the order of arrival. None is empty.
    waiting: BTreeMap<(i64, usize), VecDeque<Kept>>,
    bytes: usize,
}

impl Ordered {
    pub fn push(&mut self, tuple: Kept) {
        self.bytes += tuple.values.bytes().len() + OVERHEAD;
        let queue = self.waiting.entry((tuple.time, tuple.source));
        queue.or_insert_with(|| VecDeque::with_capacity(1)).push_back(tuple);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn next(&self) -> Option<i64> {
        self.waiting.first_key_value().map(|((time, ..), _)| *time)
    }

    pub fn pop(&mut self) -> Option<Kept> {
        let mut first = self.waiting.first_entry()?;
        let tuple = first.get_mut().pop_front();
        if first.get().is_empty() {
            first.remove();
        }
        tuple.inspect(|it| self.bytes -= it.values.bytes().len() + OVERHEAD)
    }

    /// The streams are stored with the names of their source, themselves and their fields. Each tuple
    /// is its stream's place among them, its time and its values.
    pub fn save(&self, context: &Context) -> Deferred {
        let (tuples, shared) =
            (Vec::from_iter(self.waiting.values().flatten().cloned()), context.shared.clone());
        Box::new(move || {
            let places = Vec::from_iter(BTreeSet::from_iter(tuples.iter().map(|it| (it.source, it.stream))));
            let streams = places.iter().map(|&(source, stream)| {
                let source = &shared.graph().components[source];
                (&source.name, &source.streams[stream].name, &source.streams[stream].fields)
            });
            let stored = tuples.iter().map(|tuple| {
                let place = places.partition_point(|&it| it < (tuple.source, tuple.stream));
                (place, tuple.time, Bytes::new(tuple.values.bytes()))
            });
            Ok(rmp_serde::to_vec(&(Vec::from_iter(streams), Vec::from_iter(stored)))?)
        })
    }

    /// Takes those of an earlier task's tuples that its grouping now sends to this one. Fields are
    /// matched by name, and a new one is null.
    pub fn restore(&mut self, bytes: &[u8], earlier: usize, context: &Context) -> Result<()> {
        let (graph, index, tasks) = (context.shared.graph(), context.task_index(), context.task_count());
        let (streams, tuples): (Vec<StoredStream>, Vec<(usize, i64, ByteBuf)>) = decode(bytes)?;
        for (place, time, values) in tuples {
            let (source, stream, old_fields) = streams.get(place).context("a tuple has no stream")?;
            let found = || {
                let inputs = &context.declared().inputs;
                let input = inputs.iter().find(|it| it.component == *source && it.stream == *stream)?;
                let source = graph.position(source)?;
                Some((
                    input,
                    source,
                    graph.components[source].streams.iter().position(|it| it.name == *stream)?,
                ))
            };
            let gone = || {
                InvalidInput::new(format!(
                    "it no longer reads `{source}`; add --discard-state {}",
                    context.component()
                ))
            };
            let (input, source, stream) = found().ok_or_else(gone)?;
            let (old, fields) = (Key::stored(&values)?, &graph.components[source].streams[stream].fields);
            let value = |name| old.row().get(old_fields.iter().position(|field| field == name)?);
            let values = Key::of_row(&Vec::from_iter(fields.iter().map(value)));
            let is_ours = match &input.grouping {
                Grouping::Fields(key) => {
                    let key = key.iter().filter_map(|name| fields.iter().position(|field| field == name));
                    key_owner(key_hash(&values.row(), &Vec::from_iter(key)), tasks) == index
                }
                Grouping::Global => index == 0,
                Grouping::All => earlier == 0,
                _ => earlier % tasks == index,
            };
            if is_ours {
                let from = context.shared.layout.tasks_of(source).first;
                self.push(Kept { from, source, stream, values, time, tries: 0, emitted: 0 });
            }
        }
        Ok(())
    }
}
