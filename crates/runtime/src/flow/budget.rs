//! A share's memory for tuples in flight.

use parking_lot::Mutex;
use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A batch leaves when it has reached this size, or a quarter of its channel's allowance.
pub const FULL_BATCH: usize = 32 << 10;
/// What a batch costs beyond its bytes, so that credit bounds the number of batches too.
pub const BATCH_OVERHEAD: usize = 64;
/// What a channel may carry before its receiver has said anything. It is small because the
/// receiver may take seconds for a tuple, and it is not drawn from the budget.
pub const FIRST_ALLOWANCE: usize = 256;
/// The most for a channel between shares, between threads, and on one thread. Each covers the
/// time that credit takes to come back, and lets batches fill.
pub const MOST_ALLOWANCE: usize = 512 << 10;
pub const MOST_ALLOWANCE_IN_ONE_SHARE: usize = 384 << 10;
pub const MOST_ALLOWANCE_ON_ONE_THREAD: usize = 128 << 10;

const SHARE_BUDGET: usize = 24 << 20;
const POOLED_CAPACITY: usize = FULL_BATCH + 1024;
const MOST_POOLED: usize = 128;
const MOST_POOLED_BY_A_THREAD: usize = 4;

thread_local! {
    /// Buffers that this thread has just read, and so are in its core's cache.
    static WARM: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// The allowances that a share's receivers have granted, and the buffers waiting for reuse.
#[derive(Default)]
pub struct Budget {
    granted: AtomicUsize,
    pool: Mutex<Vec<Vec<u8>>>,
}

impl Budget {
    /// Changes a channel's allowance from `held` towards `wanted`, and returns the new one. The busy
    /// `inputs` of one task together get less than is free, so busy tasks converge on equal parts. Equal parts for
    /// channels would starve the few that feed a wide shuffle, and leave it only single tuples to send.
    pub fn regrant(&self, held: usize, wanted: usize, inputs: usize) -> usize {
        let drawn = |allowance: usize| allowance.saturating_sub(FIRST_ALLOWANCE);
        let mut allowance = held;
        self.granted
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |granted| {
                let others = granted - drawn(held);
                allowance = wanted.min(FIRST_ALLOWANCE + (SHARE_BUDGET - others) / (inputs + 1));
                Some(others + drawn(allowance))
            })
            .ok();
        allowance
    }

    /// A buffer for a channel whose last batch had this many bytes.
    pub fn buffer(&self, last_len: usize) -> Vec<u8> {
        if last_len < FULL_BATCH / 8 {
            return Vec::with_capacity(last_len.max(64));
        }
        let used = WARM.with_borrow_mut(Vec::pop).or_else(|| self.pool.lock().pop());
        used.unwrap_or_else(|| Vec::with_capacity(POOLED_CAPACITY))
    }

    pub fn recycle(&self, buffer: Vec<u8>) {
        if buffer.capacity() != POOLED_CAPACITY {
            return;
        }
        let coldest = WARM.with_borrow_mut(|warm| {
            warm.push(buffer);
            (warm.len() > MOST_POOLED_BY_A_THREAD).then(|| warm.remove(0))
        });
        if let Some(buffer) = coldest {
            let mut pool = self.pool.lock();
            if pool.len() < MOST_POOLED {
                pool.push(buffer);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_with_many_inputs_gets_no_more_than_one_with_few() {
        let (budget, mut tasks) = (
            Budget::default(),
            [[2; 100], [300; 100]]
                .concat()
                .into_iter()
                .map(|inputs| vec![FIRST_ALLOWANCE; inputs])
                .collect::<Vec<_>>(),
        );
        for _ in 0..10 {
            for task in &mut tasks {
                let inputs = task.len();
                task.iter_mut()
                    .for_each(|held| *held = budget.regrant(*held, MOST_ALLOWANCE.min(*held * 4), inputs));
            }
        }
        let drawn = |task: &[usize]| task.iter().map(|held| held - FIRST_ALLOWANCE).sum::<usize>();
        assert!(drawn(&tasks[199]) < 2 * drawn(&tasks[0]), "{:?}", tasks[0]);
    }

    #[test]
    fn many_hungry_channels_split_the_budget_evenly_and_give_it_back() {
        let budget = Budget::default();
        let mut allowances = vec![FIRST_ALLOWANCE; 200];
        for _ in 0..2000 {
            allowances
                .iter_mut()
                .for_each(|held| *held = budget.regrant(*held, MOST_ALLOWANCE.min(*held * 4), 1));
            assert!(allowances.iter().sum::<usize>() <= SHARE_BUDGET + 200 * FIRST_ALLOWANCE);
        }
        let fair = SHARE_BUDGET / 200;
        assert!(allowances.iter().all(|held| (fair / 2..fair * 2).contains(held)), "{allowances:?}");
        allowances.iter().for_each(|held| assert_eq!(budget.regrant(*held, 1, 1), 1));
        assert_eq!(budget.granted.into_inner(), 0);
    }
}
