use crate::KeyedState;
use crate::state::key::Key;
use pampero_topology::{Row, Values};
use std::collections::{BTreeSet, VecDeque};

/// The two kinds of time that a timer can go by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Time {
    /// That of the tuples. A timer fires when the watermark reaches it.
    Event,
    /// The wall clock.
    Processing,
}

/// A timer that has fired.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Timer<'a> {
    pub time: Time,
    pub key: Row<'a>,
    /// What it was set for.
    pub at: i64,
}

impl<'a> Timer<'a> {
    /// The first values of its key: `let (sensor, day): (&str, i64) = timer.unpack()?`.
    pub fn unpack<T: crate::FromValues<'a>>(&self) -> crate::Result<T> {
        T::read(self.key.clone()).map_err(|(position, expected)| {
            anyhow::anyhow!("value {position} of the timer's key {:?} is not {expected}", self.key)
        })
    }
}

/// A task's timers of one kind.
#[derive(Default)]
pub struct Timers {
    /// Each key's, in order. This is what checkpoints save.
    pub by_key: KeyedState<VecDeque<i64>>,
    queue: BTreeSet<(i64, Key)>,
}

impl Timers {
    pub fn set(&mut self, key: &impl Values, at: i64) {
        if self.by_key.get(key).is_none_or(|times| times.binary_search(&at).is_err()) {
            let times = self.by_key.entry(key);
            times.insert(times.partition_point(|&time| time < at), at);
            self.queue.insert((at, Key::of(key)));
        }
    }

    pub fn cancel(&mut self, key: &impl Values, at: i64) {
        let timer = (at, Key::of(key));
        if self.queue.remove(&timer) {
            self.forget(key, at);
        }
    }

    fn forget(&mut self, key: &impl Values, at: i64) {
        let Some(times) = self.by_key.get_mut(key) else { return };
        if let Ok(found) = times.binary_search(&at) {
            times.remove(found);
        }
        if times.is_empty() {
            self.by_key.remove(key);
        }
    }

    #[inline]
    pub fn next(&self) -> Option<i64> {
        self.queue.first().map(|(at, _)| *at)
    }

    pub fn pop(&mut self) -> Option<(i64, Key)> {
        self.queue.pop_first().inspect(|(at, key)| self.forget(&key.row(), *at))
    }

    /// For after `by_key` has been restored.
    pub fn requeue(&mut self) {
        self.queue.clear();
        for (key, times) in self.by_key.iter() {
            self.queue.extend(times.iter().map(|&at| (at, Key::of(&key))));
        }
    }
}
