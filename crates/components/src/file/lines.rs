//! Reads text a line at a time, as editors and other systems save it.

use pampero_topology::limits;
use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("line {0} is longer than the limit of {limit} MiB", limit = limits::TUPLE_BYTES >> 20)]
    TooLong(u64),
    #[error("it is cut off after line {0}")]
    CutOff(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A place between two lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Place {
    pub offset: u64,
    /// How many lines come before it.
    pub lines: u64,
}

/// An error, `WouldBlock` included, loses nothing: the call can be made again.
pub struct Lines<R> {
    reader: BufReader<R>,
    /// The byte that ends a line, once the start of the input has been seen.
    terminator: Option<u8>,
    /// The current line, or as much of the next as was read before an error.
    line: Vec<u8>,
    whole: bool,
    /// Set in place of `line` while the current one lies at the front of the reader's buffer: its length
    /// without its end, and with it.
    buffered: Option<(usize, usize)>,
    /// Whether more may be written, so that a last line with no end is not whole yet.
    pub is_growing: bool,
    is_unended: bool,
    first_foreign: Cell<Option<u64>>,
    /// Where the current line begins and ends.
    before: Place,
    after: Place,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        let reader = BufReader::with_capacity(64 << 10, source);
        Self {
            reader,
            terminator: None,
            line: Vec::new(),
            whole: false,
            buffered: None,
            is_growing: false,
            is_unended: false,
            first_foreign: Cell::new(None),
            before: Place::default(),
            after: Place::default(),
        }
    }

    /// Goes on from `place`, which is where `source` is, in text whose lines end in `terminator`.
    pub fn resume(source: R, terminator: u8, place: Place) -> Self {
        Self { terminator: Some(terminator), before: place, after: place, ..Self::new(source) }
    }

    /// Looks at the start of the input, if it has not yet, and returns the byte that ends a line.
    /// That is CR only where most lines end so, so that a stray CR stays in its line.
    pub fn start(&mut self) -> Result<u8, LineError> {
        if let Some(terminator) = self.terminator {
            return Ok(terminator);
        }
        let start = self.reader.fill_buf()?;
        let lone_returns = start.windows(2).filter(|pair| pair[0] == b'\r' && pair[1] != b'\n').count();
        let feeds = start.iter().filter(|&&byte| byte == b'\n').count();
        let terminator = if lone_returns > feeds { b'\r' } else { b'\n' };
        if start.starts_with(UTF8_BOM) {
            self.reader.consume(UTF8_BOM.len());
            self.after.offset = UTF8_BOM.len() as u64;
        }
        Ok(*self.terminator.insert(terminator))
    }

    /// Moves to the next line. False at the end of the input.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool, LineError> {
        self.reader.consume(self.buffered.take().map_or(0, |(_, bytes)| bytes));
        if std::mem::take(&mut self.whole) {
            self.line.clear();
        }
        let (terminator, buffer) = (self.terminator.filter(|_| self.line.is_empty()), self.reader.buffer());
        let Some(end) = terminator.and_then(|it| memchr::memchr(it, buffer)) else { return self.read_on() };
        self.buffered = Some((end - usize::from(buffer[..end].ends_with(b"\r")), end + 1));
        (self.before, self.is_unended) = (self.after, false);
        self.after = Place { offset: self.after.offset + end as u64 + 1, lines: self.after.lines + 1 };
        Ok(true)
    }

    /// For a line that does not end in the buffer.
    fn read_on(&mut self) -> Result<bool, LineError> {
        let terminator = self.start()?;
        // Room for the longest line and a CRLF.
        let room = (limits::TUPLE_BYTES + 2).saturating_sub(self.line.len());
        match (&mut self.reader).take(room as u64).read_until(terminator, &mut self.line) {
            Err(why) if why.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(LineError::CutOff(self.after.lines));
            }
            read => read?,
        };
        let text = self.line.strip_suffix(&[terminator]).unwrap_or(&self.line);
        let len = text.strip_suffix(b"\r").unwrap_or(text).len();
        if len > limits::TUPLE_BYTES {
            return Err(LineError::TooLong(self.after.lines + 1));
        }
        self.is_unended = text.len() == self.line.len();
        if self.is_unended && self.is_growing {
            return Ok(false);
        }
        self.whole = !self.line.is_empty();
        self.before = self.after;
        self.after.offset += self.line.len() as u64;
        self.after.lines += u64::from(self.whole);
        self.line.truncate(len);
        Ok(self.whole)
    }

    /// The current line's number, from 1.
    pub fn number(&self) -> u64 {
        self.after.lines
    }

    pub fn before(&self) -> Place {
        self.before
    }

    pub fn after(&self) -> Place {
        self.after
    }

    /// Whether the input ends within the current line.
    pub fn is_unended(&self) -> bool {
        self.is_unended
    }

    /// The number of the first line whose [`text`](Self::text) was not UTF-8.
    #[inline]
    pub fn first_foreign(&self) -> Option<u64> {
        self.first_foreign.get()
    }

    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        let line = self.buffered.map_or(self.line.as_slice(), |(len, _)| &self.reader.buffer()[..len]);
        let text = pampero_formats::to_text(line);
        if matches!(text, Cow::Owned(_)) {
            self.first_foreign.set(self.first_foreign().or(Some(self.number())));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: impl Read) -> Result<Vec<String>, String> {
        let mut lines = Lines::new(source);
        let mut all = Vec::new();
        while lines.advance().map_err(|why| why.to_string())? {
            all.push(lines.text().into_owned());
        }
        Ok(all)
    }

    #[test]
    fn every_line_end_and_a_bom_give_the_same_lines() {
        for text in ["a\n\n é \n", "a\r\n\r\n é \r\n", "a\r\r é \r", "\u{feff}a\n\r\n é "] {
            assert_eq!(read(text.as_bytes()).unwrap(), ["a", "", " é "], "{text:?}");
        }
        assert_eq!(read(b"a\r".chain(&b"\nb"[..])).unwrap(), ["a", "b"]);
        assert_eq!(read(&b"c\rd\n"[..]).unwrap(), ["c\rd"]);
        assert_eq!(read(&b"a\rb\nc\rd\r"[..]).unwrap(), ["a", "b\nc", "d"]);
        assert!(read(UTF8_BOM).unwrap().is_empty());
    }

    #[test]
    fn a_line_that_is_not_utf8_is_read_as_windows_1252() {
        assert_eq!(read(&b"caf\xe9 \x80\n\xc3\xa9"[..]).unwrap(), ["café €", "é"]);
    }

    #[test]
    fn a_line_may_be_as_long_as_the_limit_and_no_longer() {
        let long = |bytes| b"first\n".chain(io::repeat(b'x').take(bytes as u64));
        assert_eq!(read(long(limits::TUPLE_BYTES)).unwrap()[1].len(), limits::TUPLE_BYTES);
        assert_eq!(
            read(long(limits::TUPLE_BYTES + 1)).unwrap_err(),
            "line 2 is longer than the limit of 16 MiB"
        );
    }
}
