//! The tuples of one key that a join holds, and which of them match.

use crate::window::round_down;
use pampero_topology::Value;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hand {
    Left,
    Right,
}

/// How near in time two tuples must be, in milliseconds.
#[derive(Debug, Clone, Copy)]
pub enum Reach {
    Tumbling {
        size: i64,
    },
    /// The right tuple is at most `before` earlier than the left, and at most `after` later.
    Interval {
        before: i64,
        after: i64,
    },
}

impl Reach {
    /// The times on the other side that match a tuple.
    pub fn partners(self, hand: Hand, time: i64) -> RangeInclusive<i64> {
        match (self, hand) {
            (Self::Tumbling { size }, _) => round_down(time, size)..=round_down(time, size) + size - 1,
            (Self::Interval { before, after }, Hand::Left) => time - before..=time + after,
            (Self::Interval { before, after }, Hand::Right) => time - after..=time + before,
        }
    }

    /// The time from which nothing that comes can match a tuple.
    fn expiry(self, hand: Hand, time: i64) -> i64 {
        self.partners(hand, time).end() + 1
    }

    /// Saved with the state and compared on restore, so the wording is part of the stored format.
    pub fn describe(self) -> String {
        match self {
            Self::Tumbling { size } => format!("windows of {size} ms"),
            Self::Interval { before, after } => format!("{before} ms before to {after} ms after"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Held {
    values: Vec<Value>,
    matched: bool,
}

/// Both sides' tuples, by time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Buffer {
    left: BTreeMap<i64, Vec<Held>>,
    right: BTreeMap<i64, Vec<Held>>,
}

impl Buffer {
    /// Holds a tuple, after calling `pair` with the left and right values of each of its matches.
    pub fn add(
        &mut self,
        reach: Reach,
        hand: Hand,
        time: i64,
        values: Vec<Value>,
        mut pair: impl FnMut(&[Value], &[Value]),
    ) {
        let (own, other) = match hand {
            Hand::Left => (&mut self.left, &mut self.right),
            Hand::Right => (&mut self.right, &mut self.left),
        };
        let mut matched = false;
        for partner in other.range_mut(reach.partners(hand, time)).flat_map(|(_, held)| held) {
            (matched, partner.matched) = (true, true);
            match hand {
                Hand::Left => pair(&values, &partner.values),
                Hand::Right => pair(&partner.values, &values),
            }
        }
        own.entry(time).or_insert_with(|| Vec::with_capacity(1)).push(Held { values, matched });
    }

    /// When the next tuple expires. `None` if there are no tuples.
    pub fn due(&self, reach: Reach) -> Option<i64> {
        let left = self.left.keys().next().map(|&time| reach.expiry(Hand::Left, time));
        let right = self.right.keys().next().map(|&time| reach.expiry(Hand::Right, time));
        left.into_iter().chain(right).min()
    }

    /// Drops what has expired by `now`, calling `alone` with the time and values of each left
    /// tuple that found no match.
    pub fn expire(&mut self, reach: Reach, now: i64, mut alone: impl FnMut(i64, &[Value])) {
        while let Some(oldest) =
            self.left.first_entry().filter(|it| reach.expiry(Hand::Left, *it.key()) <= now)
        {
            let (time, tuples) = oldest.remove_entry();
            tuples.iter().filter(|held| !held.matched).for_each(|held| alone(time, &held.values));
        }
        while let Some(oldest) =
            self.right.first_entry().filter(|it| reach.expiry(Hand::Right, *it.key()) <= now)
        {
            oldest.remove();
        }
    }
}
