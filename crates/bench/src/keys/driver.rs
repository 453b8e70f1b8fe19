//! The spout. It begins each step just after a barrier that finds nothing changed, so that the checkpoint
//! of a short step holds all of it, and nothing else.

use super::{FEW, News, Step};
use pampero::{Context, Declarer, Next, Positions, Result, Spout, SpoutOutput};
use std::time::{Duration, Instant};

const UPDATES: &str = "updates";
const BARRIERS_IN_A_FLOW: u32 = 3;

#[derive(Clone, Copy)]
enum Phase {
    AwaitingBarrier,
    Ready,
    Sending { since: Instant, sent: u64 },
    AwaitingCommit,
    Over,
}

pub struct Driver {
    steps: Vec<Step>,
    keys: u64,
    shortest_flow: Duration,
    has_checkpoints: bool,
    at: usize,
    phase: Phase,
    /// Since the step began.
    barriers: u32,
    /// Update N adds K + 1 to the key K, which is N modulo the number of keys.
    updates: u64,
}

impl Driver {
    pub fn new(steps: Vec<Step>, keys: u64, shortest_flow: Duration) -> Self {
        let phase = Phase::Ready;
        Self { steps, keys, shortest_flow, has_checkpoints: false, at: 0, phase, barriers: 0, updates: 0 }
    }

    /// The step's Nth tuple.
    fn tuple(&mut self, nth: u64) -> (u64, u64, u64) {
        let (key, amount) = match self.steps[self.at] {
            Step::Load | Step::ChangeFew | Step::Flow => {
                let key = self.updates % self.keys;
                self.updates += 1;
                (key, key + 1)
            }
            Step::Check => (nth, (nth + 1) * (self.updates - nth).div_ceil(self.keys)),
            Step::MarkAll | Step::Report => (nth, 0),
        };
        (key, self.at as u64, amount)
    }

    fn length(&self, since: Instant) -> u64 {
        match self.steps[self.at] {
            Step::Flow if since.elapsed() < self.shortest_flow => u64::MAX,
            Step::Flow if self.has_checkpoints && self.barriers < BARRIERS_IN_A_FLOW => u64::MAX,
            Step::Load | Step::Flow | Step::Check => self.keys,
            Step::MarkAll | Step::ChangeFew | Step::Report => FEW,
        }
    }

    fn send_some(&mut self, since: Instant, sent: u64, out: &mut SpoutOutput) -> Result<()> {
        let length = self.length(since).max(sent + 1);
        let end = length.min(sent + FEW);
        for nth in sent..end {
            match nth + 1 == length {
                true => out.emit_with_id(self.at as u64, self.tuple(nth))?,
                false => out.emit(self.tuple(nth))?,
            }
        }
        self.phase = match end == length {
            false => Phase::Sending { since, sent: end },
            true if self.has_checkpoints => Phase::AwaitingCommit,
            true => Phase::Ready,
        };
        self.at += usize::from(end == length);
        Ok(())
    }
}

impl Spout for Driver {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["key", "step", "amount"]).rewinds().never_blocks();
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.has_checkpoints = context.has_checkpoints();
        if self.has_checkpoints {
            (self.phase, self.updates) = (Phase::AwaitingBarrier, context.position(UPDATES)?.unwrap_or(0));
        }
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        match self.phase {
            Phase::AwaitingBarrier | Phase::AwaitingCommit | Phase::Over => return Ok(Next::Idle),
            Phase::Sending { since, sent } => self.send_some(since, sent, out)?,
            Phase::Ready => {
                let step = self.steps.get(self.at).copied();
                News::Began { step, updates: self.updates }.tell()?;
                self.phase = step.map_or(Phase::Over, |_| Phase::Sending { since: Instant::now(), sent: 0 });
                self.barriers = 0;
            }
        }
        Ok(Next::More)
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        if let Phase::AwaitingCommit = self.phase {
            self.phase = Phase::AwaitingBarrier;
        }
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.barriers += 1;
        if let Phase::AwaitingBarrier = self.phase {
            self.phase = Phase::Ready;
        }
        positions.set(UPDATES, self.updates)
    }
}
