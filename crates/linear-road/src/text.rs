//! Files of lines, plain or gzipped.

use crate::fields::{self, LONGEST_LINE};
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use pampero::InvalidInput;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const BUFFER_BYTES: usize = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub type Source<'a> = Box<dyn Read + Send + 'a>;

pub fn cannot_read(path: &Path, why: impl std::fmt::Display) -> InvalidInput {
    InvalidInput::new(format!("cannot read {}: {why}", path.display()))
}

pub fn cannot_write(path: &Path, why: impl std::fmt::Display) -> InvalidInput {
    InvalidInput::new(format!("cannot write {}: {why}", path.display()))
}

/// The text of a file, or of standard input for `-`.
pub fn open(path: &Path) -> Result<Source<'static>, InvalidInput> {
    let source = match path == Path::new("-") {
        true => decode(Box::new(io::stdin())),
        false => File::open(path).and_then(|file| decode(Box::new(file))),
    };
    source.map_err(|why| cannot_read(path, why))
}

/// Undoes gzip, and drops a byte order mark.
pub fn decode(source: Source) -> io::Result<Source> {
    let (mut head, mut rest) = peek(source)?;
    if head.starts_with(b"\x1f\x8b") {
        (head, rest) = peek(Box::new(MultiGzDecoder::new(Cursor::new(head).chain(rest))))?;
    }
    match head.as_slice() {
        BYTE_ORDER_MARK => Ok(rest),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err(io::Error::new(ErrorKind::InvalidData, "it is UTF-16; save it as UTF-8"))
        }
        _ => Ok(Box::new(Cursor::new(head).chain(rest))),
    }
}

fn peek(mut source: Source) -> io::Result<(Vec<u8>, Source)> {
    let mut head = Vec::new();
    source.by_ref().take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut head)?;
    Ok((head, source))
}

/// Refuses to write over a file that the same command reads.
pub fn keep_apart<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), InvalidInput> {
    let named = |input: &'a Path| if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
    let identity =
        |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    match identity(output)
        .is_some_and(|output| inputs.into_iter().any(|it| identity(named(it)) == Some(output)))
    {
        true => Err(cannot_write(output, "it is also an input")),
        false => Ok(()),
    }
}

/// A new file, gzipped if its name ends in `.gz`, or standard output for `-`.
pub struct Sink {
    file: Output,
    lines: Vec<u8>,
}

enum Output {
    Plain(Box<dyn Write + Send>),
    Gzip(Box<GzEncoder<File>>),
}

impl Sink {
    pub fn create(path: &Path) -> Result<Self, InvalidInput> {
        let create = || File::create(path).map_err(|why| cannot_write(path, why));
        let file = match path.extension() {
            _ if path == Path::new("-") => Output::Plain(Box::new(io::stdout())),
            Some(ending) if ending == "gz" => {
                Output::Gzip(Box::new(GzEncoder::new(create()?, flate2::Compression::fast())))
            }
            _ => Output::Plain(Box::new(create()?)),
        };
        Ok(Self { file, lines: Vec::new() })
    }

    pub fn write_row(&mut self, values: &[i64]) -> io::Result<()> {
        fields::push_line(&mut self.lines, values);
        self.write_lines(&[])
    }

    pub fn write_lines(&mut self, lines: &[u8]) -> io::Result<()> {
        self.lines.extend_from_slice(lines);
        if self.lines.len() < BUFFER_BYTES { Ok(()) } else { self.drain() }
    }

    fn drain(&mut self) -> io::Result<()> {
        match &mut self.file {
            Output::Plain(file) => file.write_all(&self.lines),
            Output::Gzip(file) => file.write_all(&self.lines),
        }
        .map(|()| self.lines.clear())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.drain()?;
        match self.file {
            Output::Plain(mut file) => file.flush(),
            Output::Gzip(file) => file.finish().map(drop),
        }
    }
}

/// Splits a source into lines that end in LF, CRLF or CR, in bounded memory.
pub struct Lines<'a> {
    source: Source<'a>,
    buffer: Box<[u8]>,
    unread: std::ops::Range<usize>,
    last: std::ops::Range<usize>,
    follows_cr: bool,
    has_ended: bool,
    /// That of the last line returned, from 1.
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let buffer = vec![0; BUFFER_BYTES].into();
        Self { source, buffer, unread: 0..0, last: 0..0, follows_cr: false, has_ended: false, number: 0 }
    }

    /// The next line that has been read in and is not blank, with its number. After `None`, [`fill`](Self::fill).
    #[inline]
    pub fn buffered(&mut self) -> Option<(u64, &[u8])> {
        loop {
            let (start, unread) = (self.unread.start, &self.buffer[self.unread.clone()]);
            let last = (self.has_ended && !unread.is_empty()).then_some(unread.len());
            let length = memchr::memchr2(b'\n', b'\r', unread).or(last)?;
            let ending = unread.get(length).copied();
            let completes_crlf = self.follows_cr && length == 0 && ending == Some(b'\n');
            self.follows_cr = ending == Some(b'\r');
            self.unread.start += unread.len().min(length + 1);
            self.number += u64::from(!completes_crlf);
            if !unread[..length].trim_ascii_start().is_empty() {
                self.last = start..start + length;
                return Some((self.number, self.last()));
            }
        }
    }

    /// The line that was returned last, until the next [`fill`](Self::fill).
    #[inline]
    pub fn last(&self) -> &[u8] {
        &self.buffer[self.last.clone()]
    }

    /// Waits for more. False at the end.
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let kept = self.unread.len().min(LONGEST_LINE + 1);
        self.buffer.copy_within(self.unread.start..self.unread.start + kept, 0);
        self.unread = 0..kept;
        let read = loop {
            match self.source.read(&mut self.buffer[kept..]) {
                Err(why) if why.kind() == ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        (self.unread.end, self.has_ended) = (kept + read, read == 0);
        Ok(!self.unread.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Trickle(Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            let most = self.1.min(into.len());
            self.0.read(&mut into[..most])
        }
    }

    fn lines_of(text: &[u8], step: usize) -> Vec<(u64, Vec<u8>)> {
        let mut lines = Lines::new(decode(Box::new(Trickle(Cursor::new(text.to_vec()), step))).unwrap());
        let mut found = Vec::new();
        while lines.fill().unwrap() {
            while let Some((number, line)) = lines.buffered() {
                found.push((number, line.to_vec()));
            }
        }
        found
    }

    #[test]
    fn lines_keep_their_numbers_wherever_reads_end() {
        for step in 1..20 {
            let expected = [(1, "a"), (2, "b"), (5, "c"), (6, "d")].map(|(n, line)| (n, line.into()));
            assert_eq!(lines_of(b"\xef\xbb\xbfa\r\nb\n\r\n \nc\rd", step), expected, "{step}");
        }
    }

    #[test]
    fn an_endless_line_is_cut_and_refused() {
        let lines = lines_of(&[vec![b'1'; 300_000], b"\n7\n".to_vec()].concat(), 5000);
        assert_eq!(fields::read(&lines[0].1, &mut [0]).unwrap_err(), "it is over 1024 bytes long");
        assert_eq!(lines[1], (2, b"7".to_vec()));
    }
}
