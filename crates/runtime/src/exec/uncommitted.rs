//! A spout's tuples that no committed checkpoint covers yet.

use crate::Context;
use crate::checkpoint::protocol::Pressure;
use crate::state::key::Key;
use pampero_topology::readings::Counts;
use pampero_topology::{TaskId, Values, limits};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The spout is not asked for more while the copies take this much.
const MOST_KEPT_BYTES: usize = 32 << 20;

pub struct Emit {
    pub stream: usize,
    pub direct: Option<TaskId>,
    pub id: Option<u64>,
    /// `None` from a spout that rewinds.
    pub values: Option<Key>,
}

impl Emit {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.values.as_ref().map_or(0, |values| values.bytes().len())
    }
}

/// What came before a barrier: how many of `emits`, and how many tuples in all.
#[derive(Default)]
struct Sealed {
    checkpoint: u64,
    emits: usize,
    tuples: u64,
    /// The same by stream, and by when they were emitted.
    by_stream: Vec<u64>,
    stamps: Vec<(Instant, u64)>,
}

pub struct Uncommitted {
    keeps_copies: bool,
    most_pending: usize,
    /// Those that have an id or a copy, oldest first.
    emits: VecDeque<Emit>,
    bytes: usize,
    sealed: VecDeque<Sealed>,
    /// Since the last barrier.
    open: Sealed,
    /// How many of its tuples have a time.
    stamped: u64,
    /// Whether the spout has asked for a barrier.
    is_hurried: bool,
    /// What a rollback has failed, and is to be emitted again.
    pub replays: VecDeque<Emit>,
}

impl Uncommitted {
    pub fn new(context: &Context) -> Self {
        Self {
            keeps_copies: !context.declared().rewinds,
            most_pending: context.shared.graph().max_pending.unwrap_or(limits::PENDING) as usize,
            emits: VecDeque::new(),
            bytes: 0,
            sealed: VecDeque::new(),
            open: Sealed { by_stream: vec![0; context.declared().streams.len()], ..Sealed::default() },
            stamped: 0,
            is_hurried: false,
            replays: VecDeque::new(),
        }
    }

    #[inline]
    pub fn note(&mut self, stream: usize, direct: Option<TaskId>, id: Option<u64>, values: &impl Values) {
        self.open.tuples += 1;
        self.open.by_stream[stream] += 1;
        if self.keeps_copies || id.is_some() {
            let emit = Emit { stream, direct, id, values: self.keeps_copies.then(|| Key::of_row(values)) };
            (self.bytes, self.open.emits) = (self.bytes + emit.bytes(), self.open.emits + 1);
            self.emits.push_back(emit);
        }
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.bytes < MOST_KEPT_BYTES && self.emits.len() < self.most_pending
    }

    /// It stops itself when it is full, so it never asks for the other spouts to pause.
    pub fn pressure(&self) -> Pressure {
        let pressure =
            Pressure::of(self.bytes, MOST_KEPT_BYTES).max(Pressure::of(self.emits.len(), self.most_pending));
        if self.is_hurried { Pressure::High } else { pressure.min(Pressure::High) }
    }

    pub fn hurry(&mut self) {
        self.is_hurried |= self.open.tuples > 0;
    }

    pub fn pending(&self) -> u64 {
        self.sealed.iter().map(|sealed| sealed.tuples).sum::<u64>()
            + self.open.tuples
            + self.replays.len() as u64
    }

    pub fn seal(&mut self, checkpoint: u64) {
        self.is_hurried = false;
        let open = self.take_open();
        if open.tuples > 0 {
            self.sealed.push_back(Sealed { checkpoint, ..open });
        }
    }

    fn take_open(&mut self) -> Sealed {
        self.stamp(Instant::now());
        self.stamped = 0;
        let fresh = Sealed { by_stream: vec![0; self.open.by_stream.len()], ..Sealed::default() };
        std::mem::replace(&mut self.open, fresh)
    }

    /// Gives a time to the tuples since the last call. The longer a barrier takes to come, the coarser it is.
    pub fn stamp(&mut self, now: Instant) {
        let tuples = self.open.tuples - std::mem::replace(&mut self.stamped, self.open.tuples);
        let grain = self.open.stamps.first().map_or(Duration::ZERO, |(first, _)| (now - *first) / 32);
        match self.open.stamps.last_mut() {
            Some((last, count)) if now - *last <= grain => *count += tuples,
            _ => self.open.stamps.extend((tuples > 0).then_some((now, tuples))),
        }
    }

    /// Adds the ids that a checkpoint covers to `acked`, and returns how many tuples it does.
    pub fn commit(&mut self, checkpoint: u64, acked: &mut Vec<u64>, counts: &mut Counts) -> u64 {
        let mut tuples = 0;
        while self.sealed.front().is_some_and(|sealed| sealed.checkpoint <= checkpoint)
            && let Some(sealed) = self.sealed.pop_front()
        {
            tuples += sealed.tuples;
            let mut seconds = 0.0;
            for (emitted, count) in sealed.stamps {
                let waited = emitted.elapsed().as_secs_f64();
                counts.settle.record(waited, count);
                seconds += waited * count as f64;
            }
            for (flow, count) in counts.outputs.iter_mut().zip(sealed.by_stream) {
                flow.acked += count;
                flow.settle_seconds += seconds * count as f64 / sealed.tuples as f64;
            }
            for emit in self.emits.drain(..sealed.emits) {
                self.bytes -= emit.bytes();
                acked.extend(emit.id);
            }
        }
        tuples
    }

    pub fn fail_all(&mut self) -> VecDeque<Emit> {
        self.sealed.clear();
        self.take_open();
        self.bytes = 0;
        std::mem::take(&mut self.emits)
    }
}
