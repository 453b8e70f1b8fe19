//! Stand-ins for the components around the one under test.

use crate::{BasicBolt, BasicOutput, Context, Declarer, Next, Result, Spout, SpoutOutput, Tuple};
use pampero_topology::Value;
use parking_lot::Mutex;
use std::sync::Arc;

/// A spout with these streams and fields, and no tuples.
pub struct Declared(pub Vec<(String, Vec<String>)>);

impl Spout for Declared {
    fn declare(&self, declarer: &mut Declarer) {
        for (stream, fields) in &self.0 {
            declarer.stream(stream, fields);
        }
    }

    fn next(&mut self, _: &mut SpoutOutput) -> Result<Next> {
        Ok(Next::Done)
    }
}

pub struct Discard;

impl BasicBolt for Discard {
    fn execute(&mut self, _: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }
}

/// Emits its task's share of some rows on the default stream.
pub struct Feed {
    pub rows: Arc<Vec<Vec<Value>>>,
    pub next: usize,
    pub step: usize,
}

impl Spout for Feed {
    fn declare(&self, _: &mut Declarer) {}

    fn open(&mut self, context: &Context) -> Result<()> {
        (self.next, self.step) = (context.task_index(), context.task_count());
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(row) = self.rows.get(self.next) else { return Ok(Next::Done) };
        out.emit(row).map_err(|why| {
            pampero_topology::InvalidInput::new(format!("row {} of the feed: {why}", self.next))
        })?;
        self.next += self.step;
        Ok(Next::More)
    }
}

pub type Captured = Arc<Mutex<Vec<Vec<Value>>>>;

pub struct Capture(pub Captured);

impl BasicBolt for Capture {
    fn execute(&mut self, input: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        self.0.lock().push(input.to_vec());
        Ok(())
    }
}
