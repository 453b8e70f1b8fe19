//! The least or the greatest number.

use super::scalar::Number;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::VecDeque;

/// Each method takes `wins`: how the better of two numbers compares with the other.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Extreme {
    best: Option<Number>,
    /// In a sliding window, the numbers that will be best in turn as older ones leave.
    #[serde(skip)]
    heirs: VecDeque<Number>,
}

impl Extreme {
    pub fn best(&self) -> Option<Number> {
        self.best
    }

    /// Takes in a number that never leaves.
    pub fn add(&mut self, number: Number, wins: Ordering) {
        if self.best.is_none_or(|best| number.cmp(&best) == wins) {
            self.best = Some(number);
        }
    }

    /// Takes in a number that will leave after all earlier ones.
    pub fn enter(&mut self, number: Number, wins: Ordering) {
        while self.heirs.back().is_some_and(|heir| number.cmp(heir) == wins) {
            self.heirs.pop_back();
        }
        if self.best.is_none_or(|best| number.cmp(&best) == wins) {
            self.best = Some(number);
        } else {
            self.heirs.push_back(number);
        }
    }

    pub fn leave(&mut self, oldest: Number) {
        if self.best == Some(oldest) {
            self.best = self.heirs.pop_front();
        }
    }
}
