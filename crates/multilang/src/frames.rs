//! Cuts a child's output into frames, each of which ends with the line `end`.

use memchr::memmem::Finder;
use std::io::{self, Read};

pub const END: &[u8] = b"\nend\n";
const READ_BYTES: usize = 64 << 10;

pub struct Frames {
    /// All of it is initialised, so that a read costs no clearing.
    buffer: Vec<u8>,
    /// What has been read and not yet taken, and how far that has been searched.
    start: usize,
    searched: usize,
    end: usize,
    finder: Finder<'static>,
}

impl Frames {
    pub fn new() -> Self {
        Self { buffer: Vec::new(), start: 0, searched: 0, end: 0, finder: Finder::new(END) }
    }

    /// Reads once, and returns what `read` does.
    pub fn fill(&mut self, mut source: impl Read) -> io::Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.searched, self.end, self.start) = (self.searched - self.start, self.end - self.start, 0);
        }
        if self.end < READ_BYTES && self.buffer.len() > 4 * READ_BYTES {
            self.buffer.truncate(2 * READ_BYTES);
            self.buffer.shrink_to_fit();
        }
        self.buffer.resize(self.buffer.len().max(self.end + READ_BYTES), 0);
        source.read(&mut self.buffer[self.end..][..READ_BYTES]).inspect(|bytes| self.end += bytes)
    }

    pub fn take(&mut self) -> Option<&[u8]> {
        let Some(found) = self.finder.find(&self.buffer[self.searched..self.end]) else {
            self.searched = self.searched.max(self.end.saturating_sub(END.len() - 1));
            return None;
        };
        let frame = self.start..self.searched + found;
        self.start = frame.end + END.len();
        self.searched = self.start;
        Some(&self.buffer[frame])
    }

    /// What has come since the last frame that was taken.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_same_however_the_bytes_arrive() {
        let mut rng = fastrand::Rng::with_seed(8);
        let sent = Vec::from_iter((0..300).map(|n| format!("{{\"end\":\n{}}}", "end ".repeat(n * n))));
        let bytes = String::from_iter(sent.iter().flat_map(|frame| [frame, "\nend\n"])).into_bytes();
        let (mut frames, mut rest, mut got) = (Frames::new(), &bytes[..], Vec::new());
        while !rest.is_empty() {
            let most = if rng.bool() { 7 } else { 40_000 };
            rest = &rest[frames.fill(&rest[..rng.usize(1..most).min(rest.len())]).unwrap()..];
            got.extend(std::iter::from_fn(|| {
                frames.take().map(|it| String::from_utf8_lossy(it).into_owned())
            }));
        }
        assert!(got == sent && frames.rest().is_empty());
    }
}
