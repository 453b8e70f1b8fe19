//! Each worker's standard error and output, in files that last across its restarts.

use pampero_proto::v1::log_request::Start;
use pampero_proto::v1::{LogKind, LogPart};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const PART_BYTES: u64 = 1 << 20;
const TAIL_LINES: u32 = 20;
const TAIL_BYTES: usize = 4096;
/// How many topologies that no longer run here keep their folders.
const ENDED_KEPT: usize = 100;

#[derive(Clone)]
pub struct Logs {
    root: PathBuf,
}

impl Logs {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn folder(&self, topology_id: &str) -> io::Result<PathBuf> {
        if topology_id.is_empty()
            || !topology_id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        {
            return Err(io::Error::new(ErrorKind::InvalidInput, "not a topology's id"));
        }
        Ok(self.root.join(topology_id))
    }

    fn path(&self, topology_id: &str, worker: usize, kind: LogKind) -> io::Result<PathBuf> {
        Ok(self
            .folder(topology_id)?
            .join(format!("worker-{worker}.{}", if kind == LogKind::Log { "log" } else { "out" })))
    }

    pub fn append_to(&self, topology_id: &str, worker: usize, kind: LogKind) -> io::Result<File> {
        fs::create_dir_all(self.folder(topology_id)?)?;
        File::options().create(true).append(true).open(self.path(topology_id, worker, kind)?)
    }

    /// A worker that has not started has an empty log.
    pub fn read(&self, topology_id: &str, worker: usize, kind: LogKind, start: Start) -> io::Result<LogPart> {
        let file = match File::open(self.path(topology_id, worker, kind)?) {
            Err(why) if why.kind() == ErrorKind::NotFound => {
                return Ok(LogPart { at_end: true, ..LogPart::default() });
            }
            opened => opened?,
        };
        let size = file.metadata()?.len();
        let offset = match start {
            Start::Offset(offset) => offset.min(size),
            Start::LastLines(_) => size.saturating_sub(PART_BYTES),
        };
        let mut data = vec![0; (size - offset).min(PART_BYTES) as usize];
        file.read_exact_at(&mut data, offset)?;
        let next_offset = offset + data.len() as u64;
        if let Start::LastLines(lines) = start {
            let kept: usize =
                data.split_inclusive(|&byte| byte == b'\n').rev().take(lines as usize).map(<[u8]>::len).sum();
            data.drain(..data.len() - kept);
        }
        Ok(LogPart { data, next_offset, at_end: next_offset == size })
    }

    /// The last lines of a worker's log that were written after the offset `since`.
    pub fn tail(&self, topology_id: &str, worker: usize, since: u64) -> String {
        let LogPart { data, next_offset, .. } =
            self.read(topology_id, worker, LogKind::Log, Start::LastLines(TAIL_LINES)).unwrap_or_default();
        let kept = data.len().min(TAIL_BYTES).min(next_offset.saturating_sub(since) as usize);
        String::from_utf8_lossy(&data[data.len() - kept..]).trim_end().to_owned()
    }

    pub fn sweep(&self, in_use: &HashSet<&str>) {
        let folders = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let ended = folders.filter(|entry| !in_use.contains(&*entry.file_name().to_string_lossy()));
        let mut ended: Vec<_> =
            ended.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
        ended.sort();
        for (_, folder) in ended.iter().rev().skip(ENDED_KEPT) {
            fs::remove_dir_all(folder)
                .unwrap_or_else(|why| tracing::warn!("cannot remove {}: {why}", folder.display()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_log_is_read_from_an_offset_or_its_last_lines_and_only_inside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let logs = Logs::new(root.path().to_owned());
        logs.append_to("t-1", 0, LogKind::Log).unwrap().write_all(b"one\ntwo\nthree\n").unwrap();
        let read = |id, start| {
            logs.read(id, 0, LogKind::Log, start)
                .map(|part| (String::from_utf8(part.data).unwrap(), part.next_offset))
        };
        assert_eq!(read("t-1", Start::LastLines(2)).unwrap(), ("two\nthree\n".into(), 14));
        assert_eq!(read("t-1", Start::Offset(8)).unwrap(), ("three\n".into(), 14));
        assert_eq!(read("t-1", Start::Offset(99)).unwrap(), (String::new(), 14));
        assert_eq!(logs.tail("t-1", 0, 8), "three");
        assert!(read("../t-1", Start::Offset(0)).is_err());
    }
}
