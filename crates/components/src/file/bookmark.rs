//! A place in a file, and the means to tell that it is still the same file.

use super::lines::Place;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const SAMPLE_BYTES: u64 = 4096;

/// It is saved as three numbers, since a task may follow many files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub struct Bookmark {
    pub place: Place,
    /// XXH3 of the file's first bytes and of the last before the place. An inode would not do: a
    /// task that has moved reads another host's copy.
    fingerprint: u64,
}

impl Bookmark {
    pub fn new(file: &File, place: Place) -> io::Result<Self> {
        let len = file.metadata()?.len();
        // A place in what has been unpacked may be past the file's end.
        let is_packed = || super::unpack::is_packed(file);
        let end = if place.offset > len && is_packed() { len } else { place.offset };
        let bytes = end.min(SAMPLE_BYTES);
        let mut sample = vec![0; 2 * bytes as usize];
        let (first, last) = sample.split_at_mut(bytes as usize);
        file.read_exact_at(first, 0)?;
        file.read_exact_at(last, end - bytes)?;
        Ok(Self { place, fingerprint: xxhash_rust::xxh3::xxh3_64(&sample) })
    }

    pub fn belongs_in(&self, file: &File) -> bool {
        Self::new(file, self.place).is_ok_and(|now| now == *self)
    }
}

impl From<[u64; 3]> for Bookmark {
    fn from([offset, lines, fingerprint]: [u64; 3]) -> Self {
        Self { place: Place { offset, lines }, fingerprint }
    }
}

impl From<Bookmark> for [u64; 3] {
    fn from(Bookmark { place, fingerprint }: Bookmark) -> Self {
        [place.offset, place.lines, fingerprint]
    }
}
