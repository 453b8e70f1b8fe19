//! Fetches a batch's entries of a large keyed state into the cache, before the bolt asks for them.
//!
//! A bolt waits for one entry at a time, and the processor can fetch dozens at once.

use super::drive::DriveBolt;
use super::guard::guard;
use crate::flow::inbox::Reading;
use crate::state::pieces::Piece;
use crate::{Context, States};
use pampero_topology::{Component, Graph, Input};

/// A smaller batch has too few tuples to gain.
const LEAST_BATCH_BYTES: usize = 1024;
/// How many batches it passes over after one where it was of no use.
const REST: u32 = 64;

pub struct Lookahead(Vec<KeyedInput>);

struct KeyedInput {
    /// The source and its stream.
    at: (usize, usize),
    /// Where the key's fields are.
    key: Vec<usize>,
    resting: u32,
}

impl KeyedInput {
    fn of(input: &Input, bolt: &Component, graph: &Graph) -> Option<Self> {
        let (at, stream) = (graph.locate(input)?, graph.source_of(input)?);
        let names = input.key.as_deref().unwrap_or(bolt.key());
        let fields = names.iter().map(|name| stream.fields.iter().position(|it| it == name));
        let key = fields.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
        Some(Self { at, key, resting: 0 })
    }
}

impl Lookahead {
    pub fn new(context: &Context) -> Self {
        let bolt = context.declared();
        // One that has its input in order executes a tuple long after it came.
        let inputs = bolt.inputs.iter().filter(|_| !bolt.ordered);
        Self(inputs.filter_map(|input| KeyedInput::of(input, bolt, context.graph())).collect())
    }

    pub fn fetch(&mut self, bolt: &mut dyn DriveBolt, reading: &Reading) {
        if self.0.is_empty() || reading.reader.unread_bytes() < LEAST_BATCH_BYTES {
            return;
        }
        let Some((stream, _)) = reading.reader.peek() else { return };
        let Some(input) = self.0.iter_mut().find(|it| it.at == (reading.component, stream)) else { return };
        if input.resting > 0 {
            input.resting -= 1;
            return;
        }
        let mut was_of_use = false;
        let mut visit = |_: &str, piece: Piece<'_>| {
            if let Piece::Keyed(table) = piece {
                was_of_use |= table.fetch_ahead(reading.reader.unread(), stream, &input.key);
            }
        };
        // If `state` panics, the next checkpoint reports it.
        guard(|| {
            bolt.state(&mut States(&mut visit));
            Ok(())
        })
        .ok();
        input.resting = if was_of_use { 0 } else { REST };
    }
}
