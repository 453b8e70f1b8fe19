//! Stand-ins for the components around the one under test.

use crate::state::{decode, encode};
use crate::{
    BasicBolt, BasicOutput, Context, Declarer, Next, Positions, Result, Spout, SpoutOutput, Staged,
    Transaction, Tuple,
};
use pampero_topology::{InvalidInput, TaskId, Value};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A spout with these streams and fields, and no tuples.
pub struct Declared(pub Vec<(String, Vec<String>)>);

impl Spout for Declared {
    fn declare(&self, declarer: &mut Declarer) {
        for (stream, fields) in &self.0 {
            declarer.stream(stream, fields);
        }
        declarer.own_watermarks();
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

/// How far the feeds may go.
#[derive(Default)]
pub struct Sluice {
    /// The part of its rows that each has to keep back.
    pub kept_back: f64,
    /// The tasks that have got there.
    pub waiting: BTreeSet<TaskId>,
}

/// Emits its task's share of some rows on the default stream.
#[derive(Clone, Default)]
pub struct Feed {
    pub rows: Arc<Vec<Vec<Value>>>,
    pub sluice: Arc<Mutex<Sluice>>,
    pub task: TaskId,
    pub next: usize,
    pub step: usize,
}

impl Spout for Feed {
    fn declare(&self, _: &mut Declarer) {}

    fn open(&mut self, context: &Context) -> Result<()> {
        let (index, step) = (context.task_index(), context.task_count());
        (self.task, self.step) = (context.task(), step);
        self.next = context.position(&index.to_string())?.unwrap_or(index);
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        positions.set((self.next % self.step).to_string(), self.next)
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let mut sluice = self.sluice.lock();
        if sluice.kept_back > 0.0 && self.next as f64 >= self.rows.len() as f64 * (1.0 - sluice.kept_back) {
            sluice.waiting.insert(self.task);
            return Ok(Next::Idle);
        }
        drop(sluice);
        let Some(row) = self.rows.get(self.next) else { return Ok(Next::Done) };
        out.emit(row).map_err(|why| InvalidInput::new(format!("row {} of the feed: {why}", self.next)))?;
        self.next += self.step;
        Ok(Next::More)
    }
}

#[derive(Default)]
pub struct Captured {
    pub rows: Vec<Vec<Value>>,
    /// The last checkpoint whose rows have been added.
    checkpoint: u64,
}

/// With checkpoints it is a transactional sink.
#[derive(Clone, Default)]
pub struct Capture {
    pub captured: Arc<Mutex<Captured>>,
    unstaged: Option<Vec<Vec<Value>>>,
}

impl BasicBolt for Capture {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.unstaged = context.has_checkpoints().then(Vec::new);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        self.unstaged.as_mut().unwrap_or(&mut self.captured.lock().rows).push(input.to_vec());
        Ok(())
    }

    fn prepare(&mut self, transaction: &mut Transaction) -> Result<()> {
        if let Some(rows) = self.unstaged.replace(Vec::new()).filter(|rows| !rows.is_empty()) {
            let mut output = Vec::new();
            encode(&rows, &mut output)?;
            transaction.stage("", output);
        }
        Ok(())
    }

    fn publish(&mut self, staged: &Staged) -> Result<()> {
        let mut captured = self.captured.lock();
        if staged.checkpoint() > captured.checkpoint {
            captured.rows.extend(decode::<Vec<Vec<Value>>>(staged.output())?);
            captured.checkpoint = staged.checkpoint();
        }
        Ok(())
    }
}
