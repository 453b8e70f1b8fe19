//! A spout task's tracked tuples: their ledger, their copies, and the replays that are waiting.

use super::ledger::{Ledger, Slot};
use super::pending::PendingLimit;
use super::retry::back_off;
use crate::api::tuple::sealed::Lineage;
use crate::flow::batch::anchor;
use crate::flow::kept::KeptRow;
use crate::flow::router::Router;
use crate::{Context, FailCause, Result};
use anyhow::Context as _;
use pampero_topology::{TaskId, Values};
use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

/// The spout is not asked for more while the copies take this much.
const MOST_KEPT_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Original {
    values: KeptRow,
    stream: usize,
    direct: Option<TaskId>,
    id: Option<u64>,
    failures: u32,
}

pub struct Trees {
    pub ledger: Ledger,
    pub limit: PendingLimit,
    /// By slot.
    originals: Vec<Original>,
    kept_bytes: usize,
    replays: BinaryHeap<Reverse<(Instant, Slot)>>,
    /// Trees whose tuple went to no task, and so are complete.
    pub empty: Vec<Slot>,
}

impl Trees {
    pub fn new(context: &Context) -> Self {
        let graph = context.shared.graph();
        Self {
            ledger: Ledger::new(context.task, graph.timeout, context.shared.random_seed(context.task)),
            limit: PendingLimit::new(graph.max_pending, graph.timeout),
            originals: Vec::new(),
            kept_bytes: 0,
            replays: BinaryHeap::new(),
            empty: Vec::new(),
        }
    }

    #[inline]
    fn can_fly(&self) -> bool {
        self.ledger.in_flight() < self.limit.limit()
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.can_fly() && self.ledger.claimed() < self.limit.most() && self.kept_bytes < MOST_KEPT_BYTES
    }

    /// Emits a tuple as the root of a new tree.
    #[inline]
    pub fn plant(
        &mut self,
        router: &mut Router,
        stream: usize,
        direct: Option<TaskId>,
        id: Option<u64>,
        values: &impl Values,
    ) -> Result<()> {
        let slot = self
            .ledger
            .claim()
            .context("one call emitted more tracked tuples than a spout task can have pending")?;
        if slot >= self.originals.len() {
            self.originals.resize_with(slot + 1, Original::default);
        }
        if let Err(error) =
            launch(&mut self.ledger, &mut self.empty, slot, |root| router.emit(stream, direct, root, values))
        {
            self.ledger.release(slot);
            return Err(error);
        }
        let original = &mut self.originals[slot];
        (original.stream, original.direct, original.id, original.failures) = (stream, direct, id, 0);
        original.values.set(values);
        self.kept_bytes += original.values.len();
        Ok(())
    }

    pub fn id(&self, slot: Slot) -> Option<u64> {
        self.originals[slot].id
    }

    /// Lets go of a tuple that is not in flight, and returns its id.
    #[inline]
    pub fn release(&mut self, slot: Slot) -> Option<u64> {
        let original = &mut self.originals[slot];
        self.kept_bytes -= original.values.len();
        original.values.release();
        self.ledger.release(slot);
        original.id
    }

    pub fn schedule_replay(&mut self, slot: Slot, cause: FailCause, now: Instant) {
        let failures = &mut self.originals[slot].failures;
        self.replays.push(Reverse((now + back_off(*failures), slot)));
        *failures = failures.saturating_add(u32::from(cause != FailCause::WorkerLost));
    }

    /// When the next replay is due, if the limit would let it go.
    pub fn next_replay(&self) -> Option<Instant> {
        self.replays.peek().filter(|_| self.can_fly()).map(|Reverse((due, _))| *due)
    }

    /// Emits one replay that is due, under a fresh root. False if there is none.
    pub fn replay(&mut self, router: &mut Router, now: Instant) -> Result<bool> {
        if self.next_replay().is_none_or(|due| due > now) {
            return Ok(false);
        }
        let Some(Reverse((_, slot))) = self.replays.pop() else { return Ok(false) };
        let Original { values, stream, direct, .. } = &self.originals[slot];
        launch(&mut self.ledger, &mut self.empty, slot, |root| {
            router.emit(*stream, *direct, root, values.row())
        })
        .inspect_err(|_| self.schedule_replay(slot, FailCause::Rejected, now))?;
        Ok(true)
    }
}

#[inline(always)]
fn launch(
    ledger: &mut Ledger,
    empty: &mut Vec<Slot>,
    slot: Slot,
    emit: impl FnOnce(Lineage<'_>) -> Result<()>,
) -> Result<()> {
    let edges = Cell::new(0);
    emit(Lineage { anchors: &[anchor(ledger.fresh_root(slot), 0)], children: &edges })?;
    if !ledger.launch(slot, edges.get()) {
        empty.push(slot);
    }
    Ok(())
}
