//! The maps that word count can keep its counts in.

use clap::ValueEnum;
use pampero::{KeyedState, States};
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::str::FromStr;

#[derive(Clone, Copy, ValueEnum)]
pub enum Map {
    Std,
    Foldhash,
    Keyed,
}

impl FromStr for Map {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        ValueEnum::from_str(name, false)
    }
}

pub trait Counts: Default + 'static {
    /// Returns the word's new count.
    fn add(&mut self, word: &str) -> u64;

    fn list_in(&mut self, _: &mut States<'_>) {}
}

impl<S: BuildHasher + Default + 'static> Counts for HashMap<String, u64, S> {
    #[inline(always)]
    fn add(&mut self, word: &str) -> u64 {
        let count = match self.get_mut(word) {
            Some(count) => count,
            None => self.entry(word.to_owned()).or_default(),
        };
        *count += 1;
        *count
    }
}

impl Counts for KeyedState<u64> {
    #[inline(always)]
    fn add(&mut self, word: &str) -> u64 {
        let count = self.entry([word]);
        *count += 1;
        *count
    }

    fn list_in(&mut self, states: &mut States<'_>) {
        states.keyed("counts", self);
    }
}
