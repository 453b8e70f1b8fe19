//! Reads text a line at a time, as editors and other systems save it.

use pampero_topology::limits;
use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("it is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`")]
    Utf16,
    #[error("it is compressed; unpack it with `gunzip`")]
    Gzip,
    #[error("line {0} is longer than the limit of {limit} MiB", limit = limits::TUPLE_BYTES >> 20)]
    TooLong(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Lines<R> {
    reader: BufReader<R>,
    /// The current line, or as much of the next as was read before an error.
    line: Vec<u8>,
    whole: bool,
    /// Whether a line feed that comes next is the second half of a CRLF.
    after_return: bool,
    number: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Result<Self, LineError> {
        let mut reader = BufReader::with_capacity(64 << 10, source);
        match reader.fill_buf()? {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(LineError::Utf16),
            [0x1f, 0x8b, ..] => return Err(LineError::Gzip),
            start if start.starts_with(UTF8_BOM) => reader.consume(UTF8_BOM.len()),
            _ => {}
        }
        Ok(Self { reader, line: Vec::new(), whole: false, after_return: false, number: 0 })
    }

    /// Moves to the next line, which ends in LF, CRLF, CR or the end of the input. False at the end.
    pub fn advance(&mut self) -> Result<bool, LineError> {
        if std::mem::take(&mut self.whole) {
            self.line.clear();
        }
        while !self.whole {
            let buffered = self.reader.fill_buf()?;
            if buffered.is_empty() {
                self.whole = !self.line.is_empty();
                break;
            }
            if std::mem::take(&mut self.after_return) && buffered[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffered);
            let text = &buffered[..end.unwrap_or(buffered.len())];
            if self.line.len() + text.len() > limits::TUPLE_BYTES {
                return Err(LineError::TooLong(self.number + 1));
            }
            self.line.extend_from_slice(text);
            (self.whole, self.after_return) = (end.is_some(), buffered.get(text.len()) == Some(&b'\r'));
            let used = text.len() + usize::from(self.whole);
            self.reader.consume(used);
        }
        self.number += u64::from(self.whole);
        Ok(self.whole)
    }

    /// The current line's number, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The current line. It is owned only if bytes that are not UTF-8 were replaced.
    pub fn text(&self) -> Cow<'_, str> {
        std::str::from_utf8(&self.line).map_or_else(|_| String::from_utf8_lossy(&self.line), Cow::Borrowed)
    }

    /// Whether the next line can be had without reading, which on a pipe may wait.
    pub fn has_line_buffered(&self) -> bool {
        let buffered = self.reader.buffer().get(usize::from(self.after_return)..).unwrap_or_default();
        memchr::memchr2(b'\n', b'\r', buffered).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: impl Read) -> Result<Vec<String>, String> {
        let mut lines = Lines::new(source).map_err(|why| why.to_string())?;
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
        assert!(read(UTF8_BOM).unwrap().is_empty());
    }

    #[test]
    fn bytes_that_are_not_utf8_are_replaced_and_the_line_is_kept() {
        assert_eq!(read(&b"caf\xe9 noir\nok"[..]).unwrap(), ["caf\u{fffd} noir", "ok"]);
    }

    #[test]
    fn other_encodings_are_named() {
        assert!(read(&b"\xff\xfea\0"[..]).unwrap_err().contains("UTF-16"));
        assert!(read(&b"\x1f\x8b\x08"[..]).unwrap_err().contains("gunzip"));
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
