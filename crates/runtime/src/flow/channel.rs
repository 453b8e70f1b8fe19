use super::batch::{Batch, OpenBatch};
use super::budget::{BATCH_OVERHEAD, Budget, FIRST_ALLOWANCE, FULL_BATCH};
use super::message::Mark;
use pampero_topology::TaskId;

/// The sending end of the FIFO channel from one task to another.
///
/// Credit is counted in positions along the channel, so a late or repeated grant does no harm.
pub struct Channel {
    pub to: TaskId,
    pub open: OpenBatch,
    /// The size at which the open batch leaves.
    pub seal_at: usize,
    /// Whether the allowance is used up.
    pub full: bool,
    /// What the receiver was last told.
    pub mark: Mark,
    /// Whether the next flush will look at it.
    pub listed: bool,
    last_len: usize,
    sent: u64,
    consumed: u64,
    allowance: usize,
}

impl Channel {
    pub fn to(to: TaskId) -> Self {
        let mut channel = Self {
            to,
            open: OpenBatch::default(),
            seal_at: 0,
            full: false,
            mark: Mark::default(),
            listed: false,
            last_len: 0,
            sent: 0,
            consumed: 0,
            allowance: FIRST_ALLOWANCE,
        };
        channel.review();
        channel
    }

    pub fn in_flight(&self) -> usize {
        (self.sent - self.consumed) as usize
    }

    /// Draws a buffer, which a channel has only while tuples are waiting in it.
    pub fn begin(&mut self, budget: &Budget, seed: u64) {
        self.open = OpenBatch::new(budget.buffer(self.last_len), seed);
        self.open.allow(self.seal_at);
    }

    /// Takes the open batch, with the position that it brings the channel to.
    pub fn seal(&mut self, budget: &Budget) -> (Batch, u64) {
        let mut batch = std::mem::take(&mut self.open).close();
        self.last_len = batch.len();
        // Credit counts bytes used, so a nearly empty buffer must not travel.
        if batch.capacity() > 1024 && batch.len() < batch.capacity() / 5 {
            let compact = batch.compact();
            budget.recycle(std::mem::replace(&mut batch, compact).into_buffer());
        }
        self.sent += (batch.len() + BATCH_OVERHEAD) as u64;
        self.mark = Mark::default();
        self.review();
        (batch, self.sent)
    }

    pub fn credit(&mut self, position: u64, allowance: usize) {
        // Anything else is meant for an earlier link, or for an earlier life of this task.
        if (self.consumed..=self.sent).contains(&position) {
            self.consumed = position;
            self.allowance = allowance.max(1);
            self.review();
        }
    }

    /// The link broke: what was in flight is gone, and the receiver may be a new process.
    pub fn restart(&mut self) {
        self.mark = Mark::default();
        self.credit(self.sent, FIRST_ALLOWANCE);
    }

    fn review(&mut self) {
        self.full = self.in_flight() >= self.allowance;
        // What an emit writes beyond its credit will wait anyway, so it may as well be batched.
        self.seal_at = if self.full { FULL_BATCH } else { (self.allowance / 4).clamp(1, FULL_BATCH) };
        self.open.allow(self.seal_at);
    }
}
