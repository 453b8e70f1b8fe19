//! One spout task's tuple trees, tracked as in Storm: every tuple has a random edge id, which is
//! XORed in once when it is emitted and once when it is acked, so a complete tree sums to zero.
//!
//! A root id is the spout's task (17 bits), a generation (27 bits) and a slot (20 bits). Each
//! attempt has a new generation, so word of an earlier one is ignored. There is no I/O or clock.

use super::slots::Slots;
use pampero_topology::{TaskId, limits};
use std::time::{Duration, Instant};

const SLOT_BITS: u32 = 20;
pub const TASK_SHIFT: u32 = 47;
const GENERATION_MASK: u64 = (1 << TASK_SHIFT) - (1 << SLOT_BITS);
const _: () = assert!(limits::TASKS < 1 << (u64::BITS - TASK_SHIFT) && limits::PENDING < 1 << SLOT_BITS);

/// Looking for expired trees walks every slot, so it is not done more often than this.
const SWEEP_INTERVAL: Duration = Duration::from_millis(5);

pub fn spout_of(root: u64) -> TaskId {
    (root >> TASK_SHIFT) as TaskId
}

pub type Slot = usize;

struct Tree {
    root: u64,
    /// Zero unless the tree is in flight.
    edges: u64,
    /// When it was launched or its timeout was reset; `None` until the next [`Ledger::stamp`].
    since: Option<Instant>,
    /// How far `since` has been moved on from the launch.
    extended_ms: u32,
}

impl Tree {
    fn extend_to(&mut self, later: Instant) {
        let by = self.since.replace(later).map_or(0, |since| (later - since).as_millis());
        self.extended_ms = self.extended_ms.saturating_add(by.try_into().unwrap_or(u32::MAX));
    }
}

pub struct Ledger {
    /// The root of a new slot, less the slot. Its generation is random, so that acks meant for an
    /// earlier life of the task are unlikely to match.
    first_root: u64,
    timeout: Option<Duration>,
    trees: Vec<Tree>,
    slots: Slots,
    unstamped: Vec<Slot>,
    in_flight: usize,
    next_sweep: Option<Instant>,
}

impl Ledger {
    pub fn new(task: TaskId, timeout: Option<Duration>, seed: u64) -> Self {
        Self {
            first_root: u64::from(task) << TASK_SHIFT | seed & GENERATION_MASK,
            timeout,
            trees: Vec::new(),
            slots: Slots::default(),
            unstamped: Vec::new(),
            in_flight: 0,
            next_sweep: None,
        }
    }

    #[inline]
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Slots that are claimed, whether their tree is in flight or has failed.
    #[inline]
    pub fn claimed(&self) -> usize {
        self.slots.claimed()
    }

    #[inline]
    pub fn claim(&mut self) -> Option<Slot> {
        let slot = self.slots.claim(1 << SLOT_BITS)?;
        while self.trees.len() <= slot {
            self.trees.push(Tree {
                root: self.first_root | self.trees.len() as u64,
                edges: 0,
                since: None,
                extended_ms: 0,
            });
        }
        Some(slot)
    }

    /// Frees a slot whose tree is not in flight.
    #[inline]
    pub fn release(&mut self, slot: Slot) {
        self.slots.release(slot);
    }

    /// The root id for a new attempt in a claimed slot.
    #[inline]
    pub fn fresh_root(&mut self, slot: Slot) -> u64 {
        let root = &mut self.trees[slot].root;
        *root = *root & !GENERATION_MASK | (*root + (1 << SLOT_BITS)) & GENERATION_MASK;
        *root
    }

    /// Starts waiting for the `edges` that the spout emitted. False if there are none.
    #[inline]
    pub fn launch(&mut self, slot: Slot, edges: u64) -> bool {
        if edges != 0 {
            let tree = &mut self.trees[slot];
            (tree.edges, tree.since, tree.extended_ms) = (edges, None, 0);
            self.in_flight += 1;
            self.unstamped.push(slot);
        }
        edges != 0
    }

    /// Starts the timeout of the trees launched since the last call. One reading of the clock
    /// serves them all, and it comes after their emits, so none times out early.
    pub fn stamp(&mut self, now: Instant) {
        if !self.unstamped.is_empty() && self.next_sweep.is_none() {
            self.next_sweep = self.timeout.map(|timeout| now + timeout);
        }
        for slot in self.unstamped.drain(..) {
            self.trees[slot].since = Some(now);
        }
    }

    #[inline]
    fn flying(&mut self, root: u64) -> Option<(Slot, &mut Tree)> {
        let slot = root as usize & ((1 << SLOT_BITS) - 1);
        self.trees.get_mut(slot).filter(|tree| tree.root == root && tree.edges != 0).map(|tree| (slot, tree))
    }

    /// If this completes the tree: its slot, and when its timeout began.
    #[inline]
    pub fn ack(&mut self, root: u64, edges: u64) -> Option<(Slot, Option<Instant>)> {
        let (slot, tree) = self.flying(root)?;
        tree.edges ^= edges;
        let completed = (tree.edges == 0).then_some((slot, tree.since))?;
        self.in_flight -= 1;
        Some(completed)
    }

    /// How long before its timeout began a slot's last tree was launched.
    #[inline]
    pub fn extended_ms(&self, slot: Slot) -> u32 {
        self.trees[slot].extended_ms
    }

    pub fn fail(&mut self, root: u64) -> Option<Slot> {
        let (slot, tree) = self.flying(root)?;
        tree.edges = 0;
        self.in_flight -= 1;
        Some(slot)
    }

    pub fn reset_timeout(&mut self, root: u64, now: Instant) {
        if let Some((_, tree)) = self.flying(root) {
            tree.extend_to(now);
        }
    }

    /// Moves every deadline on, after a pause that is not to count.
    pub fn postpone(&mut self, pause: Duration, now: Instant) {
        for tree in &mut self.trees {
            if let Some(since) = tree.since {
                tree.extend_to(now.min(since + pause));
            }
        }
    }

    pub fn fail_all(&mut self) -> Vec<Slot> {
        self.fail_where(|_| true)
    }

    /// When to call [`expire`](Self::expire).
    pub fn next_sweep(&self) -> Option<Instant> {
        self.next_sweep.filter(|_| self.in_flight > 0)
    }

    /// Fails the trees whose time is up.
    pub fn expire(&mut self, now: Instant) -> Vec<Slot> {
        let Some(timeout) = self.timeout.filter(|_| self.next_sweep.is_some_and(|due| due <= now)) else {
            return Vec::new();
        };
        let expired = self.fail_where(|tree| tree.since.is_some_and(|since| since + timeout <= now));
        let oldest = self.trees.iter().filter(|tree| tree.edges != 0).filter_map(|tree| tree.since).min();
        self.next_sweep = oldest.map(|since| (since + timeout).max(now + SWEEP_INTERVAL));
        expired
    }

    fn fail_where(&mut self, doomed: impl Fn(&Tree) -> bool) -> Vec<Slot> {
        let roots: Vec<u64> =
            self.trees.iter().filter(|tree| tree.edges != 0 && doomed(tree)).map(|tree| tree.root).collect();
        roots.into_iter().filter_map(|root| self.fail(root)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(30);

    fn launched(ledger: &mut Ledger, edges: u64) -> (Slot, u64) {
        let slot = ledger.claim().unwrap();
        let root = ledger.fresh_root(slot);
        assert!(ledger.launch(slot, edges));
        (slot, root)
    }

    #[test]
    fn a_tree_completes_with_its_last_ack_in_any_order() {
        for seed in 0..300 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            // Each tuple's ack is its own edge and those of its children.
            let mut acks = vec![rng.u64(1..)];
            let mut ledger = Ledger::new(99_999, None, rng.u64(..));
            let (slot, root) = launched(&mut ledger, acks[0]);
            for _ in 0..rng.usize(..40) {
                let (parent, edge) = (rng.usize(..acks.len()), rng.u64(1..));
                acks[parent] ^= edge;
                acks.push(edge);
            }
            rng.shuffle(&mut acks);
            let last = acks.pop().unwrap();
            assert!(acks.into_iter().all(|edges| ledger.ack(root, edges).is_none()), "seed {seed}");
            assert_eq!(ledger.ack(root, last), Some((slot, None)), "seed {seed}");
            assert_eq!((spout_of(root), ledger.in_flight()), (99_999, 0));
        }
    }

    #[test]
    fn a_tree_times_out_at_its_deadline_and_a_reset_moves_it() {
        let start = Instant::now();
        let mut ledger = Ledger::new(1, Some(TIMEOUT), 0);
        let ((first, _), (second, root)) = (launched(&mut ledger, 5), launched(&mut ledger, 6));
        ledger.stamp(start);
        ledger.reset_timeout(root, start + TIMEOUT / 2);
        assert_eq!(ledger.expire(start + TIMEOUT - Duration::from_nanos(1)), [0; 0]);
        assert_eq!(ledger.expire(start + TIMEOUT), [first]);
        assert_eq!(ledger.next_sweep(), Some(start + TIMEOUT * 3 / 2));
        assert_eq!(ledger.expire(start + TIMEOUT * 3 / 2), [second]);
        assert_eq!(ledger.next_sweep(), None);
    }

    #[test]
    fn word_of_an_earlier_attempt_is_ignored() {
        let mut ledger = Ledger::new(1, Some(TIMEOUT), u64::MAX);
        let (slot, old) = launched(&mut ledger, 5);
        assert_eq!(ledger.fail(old), Some(slot));
        assert_eq!(ledger.fail(old), None);
        let new = ledger.fresh_root(slot);
        ledger.launch(slot, 5);
        assert_eq!((ledger.ack(old, 5), ledger.fail(old), ledger.ack(new + 1, 5)), (None, None, None));
        assert_eq!(ledger.fail_all(), [slot]);
    }

    #[test]
    fn without_a_timeout_a_late_ack_still_counts() {
        let start = Instant::now();
        let mut ledger = Ledger::new(1, None, 0);
        let (slot, root) = launched(&mut ledger, 5);
        ledger.stamp(start);
        assert_eq!(ledger.expire(start + TIMEOUT * 1000), [0; 0]);
        assert_eq!(ledger.ack(root, 5), Some((slot, Some(start))));
    }
}
