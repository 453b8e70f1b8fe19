//! A place in a file, and the means to tell that it is still the same file.

use super::lines::Place;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const SAMPLE_BYTES: u64 = 4096;

/// It is saved as a list of numbers, since a task may follow many files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 4]", into = "[u64; 4]")]
pub struct Bookmark {
    pub place: Place,
    /// The place in the file's own bytes, or its end if what has been unpacked is longer.
    end: u64,
    /// XXH3 of the file's first bytes and of the last before that. An inode would not do: a
    /// task that has moved reads another host's copy.
    fingerprint: u32,
}

fn fingerprint(file: &File, end: u64) -> io::Result<u32> {
    let bytes = end.min(SAMPLE_BYTES);
    let mut sample = vec![0; 2 * bytes as usize];
    let (first, last) = sample.split_at_mut(bytes as usize);
    file.read_exact_at(first, 0)?;
    file.read_exact_at(last, end - bytes)?;
    Ok(xxhash_rust::xxh3::xxh3_64(&sample) as u32)
}

impl Bookmark {
    /// `is_plain` says that the place is one in the file's own bytes.
    pub fn new(file: &File, place: Place, is_plain: bool) -> io::Result<Self> {
        let end = if is_plain { place.offset } else { place.offset.min(file.metadata()?.len()) };
        Ok(Self { place, end, fingerprint: fingerprint(file, end)? })
    }

    pub fn belongs_in(&self, file: &File) -> bool {
        fingerprint(file, self.end).is_ok_and(|now| now == self.fingerprint)
    }
}

impl From<[u64; 4]> for Bookmark {
    fn from([offset, lines, shortfall, fingerprint]: [u64; 4]) -> Self {
        Self {
            place: Place { offset, lines },
            end: offset.saturating_sub(shortfall),
            fingerprint: fingerprint as u32,
        }
    }
}

impl From<Bookmark> for [u64; 4] {
    fn from(Bookmark { place, end, fingerprint }: Bookmark) -> Self {
        [place.offset, place.lines, place.offset - end, fingerprint.into()]
    }
}
