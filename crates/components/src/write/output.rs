//! One file that is being appended to, or standard output.

use super::exact::Extent;
use crate::STDIO;
use pampero_topology::InvalidInput;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

#[derive(Default)]
pub struct Output {
    /// `None` for standard output, and for a file that has not been opened yet.
    pub file: Option<File>,
    pub unwritten: Vec<u8>,
    /// What goes first if the file turns out to be empty. `None` until there has been a tuple.
    pub header: Option<Vec<u8>>,
    pub is_checked: bool,
    /// Set under exactly-once, once the file has been in a checkpoint.
    pub extent: Option<Extent>,
    /// The wall clock at its last tuple.
    pub used_ms: i64,
}

pub enum Failure {
    /// What is left can be written later.
    Write(io::Error),
    /// The data may have been dropped, and a second sync would not say so.
    Sync(io::Error),
}

pub fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

/// Ends a last line that a crash, or the file's author, left open.
pub fn end_last_line(path: &Path, mut appending: &File) -> io::Result<()> {
    locked(appending, || {
        let mut byte = [b'\n'];
        if let (Some(last), Ok(reading)) = (appending.metadata()?.len().checked_sub(1), File::open(path)) {
            reading.read_at(&mut byte, last)?;
        }
        if byte == [b'\n'] { Ok(()) } else { appending.write_all(b"\n") }
    })
}

/// Keeps tasks that share a file from seeing each other's half-done writes. Where the file
/// system has no locks, appending is all the protection there is.
pub fn locked(file: &File, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let held = file.lock().is_ok();
    let result = write();
    if held { result.and(file.unlock()) } else { result }
}

/// Keeps what is left after an error, so that a retry neither repeats nor tears a line.
pub fn drain_into(mut sink: impl Write, unwritten: &mut Vec<u8>) -> io::Result<()> {
    while !unwritten.is_empty() {
        match sink.write(unwritten) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => drop(unwritten.drain(..written)),
            Err(why) if why.kind() == ErrorKind::Interrupted => {}
            Err(why) => return Err(why),
        }
    }
    sink.flush()
}

impl Output {
    pub fn take_header(&mut self) -> Vec<u8> {
        self.header.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Refuses to add rows to a table that has other columns.
    pub fn check_header(&mut self, path: &Path) -> Result<(), InvalidInput> {
        let header = self.header.as_deref().and_then(|header| header.strip_suffix(b"\n"));
        let Some(header) = header.filter(|_| !self.is_checked && path != Path::new(STDIO) && path.is_file())
        else {
            return Ok(());
        };
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(header.len() as u64 + 4).read_to_end(&mut start)).ok();
        let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&start);
        self.is_checked =
            start.is_empty() || start.split(|byte| b"\r\n".contains(byte)).next() == Some(header);
        let (path, header) = (path.display(), String::from_utf8_lossy(header));
        let why = || {
            format!(
                "{path} does not begin with the header `{header:.200}`; move it away, or write to another file"
            )
        };
        if self.is_checked { Ok(()) } else { Err(InvalidInput::new(why())) }
    }

    pub fn write(&mut self, path: &Path, sync: bool) -> Result<(), Failure> {
        if path == Path::new(STDIO) {
            let header = self.take_header();
            self.unwritten.splice(..0, header);
            return drain_into(io::stdout().lock(), &mut self.unwritten).map_err(Failure::Write);
        }
        let create = || open(path).and_then(|file| end_last_line(path, &file).map(|()| file));
        // One that has been rotated away or removed is begun anew.
        let is_in_place = |file: &File| {
            file.metadata()
                .is_ok_and(|own| !own.is_file() || path.metadata().is_ok_and(|it| it.ino() == own.ino()))
        };
        let file = self.file.take().filter(is_in_place).map_or_else(create, Ok).map_err(Failure::Write)?;
        let written = locked(&file, || {
            let metadata = file.metadata()?;
            let header =
                if metadata.is_file() { self.header.clone().unwrap_or_default() } else { self.take_header() };
            if metadata.len() == 0 && !self.unwritten.starts_with(&header) {
                self.unwritten.splice(..0, header);
            }
            drain_into(&file, &mut self.unwritten)
        });
        let file = self.file.insert(file);
        written.map_err(Failure::Write)?;
        if sync { file.sync_data().map_err(Failure::Sync) } else { Ok(()) }
    }
}
