//! What word count's sinks have to add up to.

use crate::probe::Probe;
use crate::word_count::{read_corpus, weight};
use pampero::{InvalidInput, Result, ensure};
use std::collections::HashMap;
use std::path::Path;

#[derive(PartialEq, Eq)]
pub struct Totals {
    pub words: u64,
    checksum: u64,
}

impl Totals {
    pub fn expected(corpus: &Path, passes: u64) -> Result<Self> {
        let (sentences, mut counts) = (read_corpus(corpus)?, HashMap::<&str, u128>::new());
        for word in sentences.iter().flat_map(|sentence| sentence.split_ascii_whitespace()) {
            *counts.entry(word).or_default() += u128::from(passes);
        }
        ensure!(!counts.is_empty(), InvalidInput::new(format!("{} has no words", corpus.display())));
        let checksum: u128 =
            counts.iter().map(|(word, count)| count * (count + 1) / 2 * u128::from(weight(word))).sum();
        Ok(Self { words: counts.values().sum::<u128>() as u64, checksum: checksum as u64 })
    }

    pub fn of(probes: &[Probe]) -> Self {
        Self {
            words: probes.iter().map(|probe| probe.words).sum(),
            checksum: probes.iter().fold(0, |sum, probe| sum.wrapping_add(probe.checksum)),
        }
    }
}
