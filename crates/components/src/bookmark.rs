//! A place in a file, and the means to tell that it is still the same file.

use crate::lines::Place;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const SAMPLE_BYTES: u64 = 4096;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    #[serde(flatten)]
    pub place: Place,
    /// XXH3 of the file's first bytes and of the last before the place. An inode would not do: a
    /// task that has moved reads another host's copy.
    fingerprint: u64,
}

impl Bookmark {
    pub fn new(file: &File, place: Place) -> io::Result<Self> {
        let bytes = place.offset.min(SAMPLE_BYTES);
        let mut sample = vec![0; 2 * bytes as usize];
        let (first, last) = sample.split_at_mut(bytes as usize);
        file.read_exact_at(first, 0)?;
        file.read_exact_at(last, place.offset - bytes)?;
        Ok(Self { place, fingerprint: xxhash_rust::xxh3::xxh3_64(&sample) })
    }

    pub fn belongs_in(&self, file: &File) -> bool {
        Self::new(file, self.place).is_ok_and(|now| now == *self)
    }
}
