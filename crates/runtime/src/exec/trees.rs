//! A spout task's tracked tuples: their ledger, their copies, and the replays that are waiting.

use super::ledger::{Ledger, Slot};
use super::pending::PendingLimit;
use super::retry::back_off;
use crate::api::side_streams::dead_letter;
use crate::api::tuple::sealed::Lineage;
use crate::flow::batch::anchor;
use crate::flow::kept::KeptRow;
use crate::flow::message::Rejection;
use crate::flow::router::{Router, within_limits};
use crate::meter::preview;
use crate::{Context, FailCause, Result};
use anyhow::{Context as _, bail};
use pampero_topology::{DEAD_LETTERS, Function, TaskId, Values};
use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

/// The spout is not asked for more while the copies take this much.
const MOST_KEPT_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Original {
    values: KeptRow,
    stream: u16,
    direct: Option<TaskId>,
    id: Option<u64>,
    /// Those that make the next replay wait longer.
    failures: u8,
    rejections: u32,
    /// Whether `values` and `stream` have become those of its dead letter.
    dead: bool,
    /// Whether it is out of tries, and is retried all the same.
    stuck: bool,
    era: bool,
}

pub struct Trees {
    pub ledger: Ledger,
    pub limit: PendingLimit,
    pub timeout: Option<Duration>,
    /// By slot.
    originals: Vec<Original>,
    kept_bytes: usize,
    replays: BinaryHeap<Reverse<(Instant, Slot)>>,
    /// Trees whose tuple went to no task, and so are complete.
    pub empty: Vec<Slot>,
    /// The era that new trees belong to, and how many of each are not complete.
    era: bool,
    by_era: [usize; 2],
    pub stuck: usize,
}

impl Trees {
    pub fn new(context: &Context) -> Self {
        let graph = context.shared.graph();
        let timeout = context.declared().function.as_ref().map(Function::patience).or(graph.timeout);
        Self {
            timeout,
            ledger: Ledger::new(context.task, timeout, context.shared.random_seed(context.task)),
            limit: PendingLimit::new(graph.max_pending, timeout),
            originals: Vec::new(),
            kept_bytes: 0,
            replays: BinaryHeap::new(),
            empty: Vec::new(),
            era: false,
            by_era: [0; 2],
            stuck: 0,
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
        // Slots are handed out in order.
        self.originals.get(slot + 4).into_iter().for_each(|soon| soon.values.prefetch());
        let original = &mut self.originals[slot];
        (original.stream, original.direct, original.id, original.era) = (stream as u16, direct, id, self.era);
        (original.failures, original.rejections, original.dead) = (0, 0, false);
        self.by_era[usize::from(self.era)] += 1;
        original.values.set(values);
        self.kept_bytes += original.values.len();
        Ok(())
    }

    /// Only when the last era is over.
    pub fn begin_era(&mut self) {
        self.era = !self.era;
    }

    pub fn is_last_era_over(&self) -> bool {
        self.by_era[usize::from(!self.era)] == 0
    }

    /// Whether nothing is left but tuples that are retried for ever.
    pub fn is_drained(&self) -> bool {
        self.ledger.in_flight() == 0 && self.ledger.claimed() == self.stuck
    }

    #[inline]
    pub fn stream_of(&self, slot: Slot) -> usize {
        self.originals[slot].stream.into()
    }

    pub fn preview(&self, slot: Slot, spout: &Context) -> String {
        preview(&spout.declared().streams[self.stream_of(slot)].fields, self.originals[slot].values.row())
    }

    /// The id to tell the spout has failed. A dead letter's failures are not its business.
    pub fn failed_id(&self, slot: Slot) -> Option<u64> {
        self.originals[slot].id.filter(|_| !self.originals[slot].dead)
    }

    /// Counts a try. True if it was the last, and the tuple has become a dead letter. It is an
    /// error if it was the last and the tuple has to be retried all the same.
    pub fn reject(&mut self, slot: Slot, rejection: &Rejection, spout: &Context) -> Result<bool> {
        let (original, graph) = (&mut self.originals[slot], spout.shared.graph());
        original.rejections = original.rejections.saturating_add(1);
        let (tries, error, streams) = (original.rejections, &rejection.error, &spout.declared().streams);
        if tries < graph.max_tries {
            return Ok(false);
        }
        self.stuck += usize::from(!std::mem::replace(&mut original.stuck, true));
        if original.dead {
            return Ok(false);
        }
        let bolt = spout.shared.layout.component_of(rejection.by).map_or("", |at| &graph.components[at].name);
        let stuck =
            format!("a tuple is out of tries, and is retried for ever: `{bolt}` rejects it ({error})");
        let Some(dead_letters) = streams.iter().position(|stream| stream.name == DEAD_LETTERS) else {
            bail!("{stuck}. To set such tuples aside, add a bolt that reads from `{DEAD_LETTERS}`");
        };
        let stream = &streams[usize::from(original.stream)];
        let letter = dead_letter(spout.component(), stream, original.values.row(), bolt, error, tries);
        if !within_limits(&letter) {
            bail!(
                "{stuck}. It is so near the limit on size or nesting that it does not fit in a dead letter"
            );
        }
        (original.rejections, original.stuck) = (0, false);
        self.stuck -= 1;
        self.kept_bytes -= original.values.len();
        original.values.set(&letter);
        self.kept_bytes += original.values.len();
        (original.stream, original.direct, original.failures, original.dead) =
            (dead_letters as u16, None, 0, true);
        Ok(true)
    }

    /// Lets go of a tuple that is not in flight, and returns its id.
    #[inline]
    pub fn release(&mut self, slot: Slot) -> Option<u64> {
        let original = &mut self.originals[slot];
        self.kept_bytes -= original.values.len();
        original.values.release();
        self.stuck -= usize::from(std::mem::take(&mut original.stuck));
        self.by_era[usize::from(original.era)] -= 1;
        self.ledger.release(slot);
        original.id
    }

    pub fn schedule_replay(&mut self, slot: Slot, cause: FailCause, now: Instant) {
        let failures = &mut self.originals[slot].failures;
        self.replays.push(Reverse((now + back_off(u32::from(*failures)), slot)));
        *failures = failures.saturating_add(u8::from(cause != FailCause::WorkerLost));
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
            router.emit(usize::from(*stream), *direct, root, values.row())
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
