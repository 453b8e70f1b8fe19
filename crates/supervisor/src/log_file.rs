//! One stream of a worker's, as a current file and the older parts beside it.
//!
//! An offset counts all the bytes ever written. A part is named `FILE.END` after the offset at which
//! it ends, so the files alone say where each begins, and the current one begins at the highest.

use pampero_proto::v1::LogPart;
use pampero_proto::v1::log_request::Start;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

const READ_BYTES: u64 = 1 << 20;
/// The current file included.
const FILES_KEPT: usize = 4;

pub struct LogFile(pub PathBuf);

struct Span {
    start: u64,
    end: u64,
    file: File,
}

impl LogFile {
    pub fn open_to_append(&self) -> io::Result<File> {
        File::options().create(true).append(true).mode(0o640).open(&self.0)
    }

    fn part(&self, end: u64) -> PathBuf {
        self.0.with_added_extension(end.to_string())
    }

    /// Those of the older parts, in order.
    fn ends(&self) -> Vec<u64> {
        let end = |entry: fs::DirEntry| {
            let path = entry.path();
            path.extension()?.to_str()?.parse().ok().filter(|&end| self.part(end) == path)
        };
        let entries = self.0.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let mut ends = Vec::from_iter(entries.filter_map(end));
        ends.sort_unstable();
        ends
    }

    /// Writes some of `bytes` and says how many, keeping the files within about `limit` together.
    pub fn append(&self, bytes: &[u8], limit: u64) -> io::Result<usize> {
        let mut file = self.open_to_append()?;
        // A worker that has moved to another slot may share the file with its last process.
        file.lock().ok();
        let metadata = file.metadata()?;
        if !fs::metadata(&self.0).is_ok_and(|current| current.ino() == metadata.ino()) {
            return Ok(0);
        }
        let most = limit / FILES_KEPT as u64;
        if metadata.len() + (bytes.len() as u64) < most {
            return file.write(bytes);
        }
        let whole_lines = bytes.iter().rposition(|&byte| byte == b'\n').map_or(bytes.len(), |last| last + 1);
        let written = file.write(&bytes[..whole_lines])?;
        // If this fails it is tried again with the next write.
        self.rotate(metadata.len() + written as u64).ok();
        Ok(written)
    }

    fn rotate(&self, size: u64) -> io::Result<()> {
        let ends = self.ends();
        fs::rename(&self.0, self.part(ends.last().unwrap_or(&0).saturating_add(size)))?;
        ends.iter().rev().skip(FILES_KEPT - 2).try_for_each(|&end| fs::remove_file(self.part(end)))?;
        self.open_to_append().map(drop)
    }

    /// What is kept, oldest first. It takes no lock, so that a stopped writer holds nobody up.
    fn spans(&self) -> io::Result<Vec<Span>> {
        loop {
            let (ends, mut spans) = (self.ends(), Vec::new());
            for end in ends.iter().copied().map(Some).chain([None]) {
                let file = match File::open(end.map_or_else(|| self.0.clone(), |end| self.part(end))) {
                    Err(why) if why.kind() == ErrorKind::NotFound => continue,
                    opened => opened?,
                };
                let size = file.metadata()?.len();
                let end = end.unwrap_or_else(|| ends.last().unwrap_or(&0).saturating_add(size));
                spans.push(Span { start: end.saturating_sub(size), end, file });
            }
            if self.ends() == ends {
                return Ok(spans);
            }
        }
    }

    pub fn end(&self) -> io::Result<u64> {
        Ok(self.spans()?.last().map_or(0, |span| span.end))
    }

    /// A worker that has not started has an empty log.
    pub fn read(&self, start: Start) -> io::Result<LogPart> {
        let spans = self.spans()?;
        let end = spans.last().map_or(0, |span| span.end);
        let mut offset = match start {
            Start::Offset(offset) => offset.min(end),
            Start::LastLines(_) => end.saturating_sub(READ_BYTES),
        };
        let (mut data, mut missed) = (Vec::new(), 0);
        for span in &spans {
            let (from, held) = (span.start.max(offset), data.len());
            let taken = span.end.saturating_sub(from).min(READ_BYTES - held as u64);
            if taken > 0 {
                data.resize(held + taken as usize, 0);
                span.file.read_exact_at(&mut data[held..], from - span.start)?;
                (missed, offset) = (missed + from - offset, from + taken);
            }
        }
        if let Start::LastLines(lines) = start {
            let kept: usize =
                data.split_inclusive(|&byte| byte == b'\n').rev().take(lines as usize).map(<[u8]>::len).sum();
            data.drain(..data.len() - kept);
            missed = 0;
        }
        Ok(LogPart { data, next_offset: offset, at_end: offset == end, missed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_outlast_rotation_and_the_files_stay_within_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let (log, rng) = (LogFile(folder.path().join("worker-0.log")), &mut fastrand::Rng::with_seed(1));
        let all = String::from_iter((0..3000).map(|n| format!("{n}\n"))).into_bytes();
        let (mut written, mut followed) = (0, Vec::new());
        while written < all.len() {
            written += log.append(&all[written..all.len().min(written + rng.usize(6..50))], 1000).unwrap();
            let part = log.read(Start::Offset(followed.len() as u64)).unwrap();
            followed.extend(part.data);
            assert_eq!((part.missed, part.next_offset, part.at_end), (0, written as u64, true));
        }
        assert_eq!(followed, all);

        let kept = log.read(Start::Offset(0)).unwrap();
        assert_eq!(kept.data, all[kept.missed as usize..]);
        assert!((700..1200).contains(&kept.data.len()) && all[kept.missed as usize - 1] == b'\n');
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), FILES_KEPT);
        assert_eq!(log.read(Start::LastLines(100)).unwrap().data, all[all.len() - 500..]);
        assert_eq!(log.read(Start::Offset(u64::MAX)).unwrap().next_offset, all.len() as u64);
    }
}
