//! Each worker's standard error and output, in files that last across its restarts.

use crate::log_file::LogFile;
use pampero_proto::v1::log_request::Start;
use pampero_proto::v1::{LogKind, LogPart};
use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

const LAST_LINES: u32 = 1000;
const TAIL_LINES: usize = 20;
const TAIL_BYTES: usize = 4096;
/// How many topologies that no longer run here keep their folders.
const ENDED_KEPT: usize = 100;
/// What their logs may take together, as a multiple of the limit on one.
const ENDED_LIMITS: u64 = 16;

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

    pub fn file(&self, topology_id: &str, worker: usize, kind: LogKind) -> io::Result<LogFile> {
        let ending = if kind == LogKind::Log { "log" } else { "out" };
        Ok(LogFile(self.folder(topology_id)?.join(format!("worker-{worker}.{ending}"))))
    }

    /// The end of what a worker has logged after an offset: enough to reach past a backtrace.
    pub fn since(&self, topology_id: &str, worker: usize, offset: u64) -> String {
        let read = |log: LogFile| log.read(Start::LastLines(LAST_LINES));
        let LogPart { data, next_offset, .. } =
            self.file(topology_id, worker, LogKind::Log).and_then(read).unwrap_or_default();
        let kept = data.len().min(next_offset.saturating_sub(offset) as usize);
        String::from_utf8_lossy(&data[data.len() - kept..]).into_owned()
    }

    pub fn sweep(&self, in_use: &HashSet<&str>, limit: Option<u64>) {
        let folders = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let ended = folders.filter(|entry| !in_use.contains(&*entry.file_name().to_string_lossy()));
        let mut ended: Vec<_> =
            ended.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
        ended.sort();
        // Only their logs are kept, and their resources may be large.
        ended.iter().for_each(|(_, folder)| _ = fs::remove_dir_all(folder.join("work/.resources")));
        let mut room = limit.map_or(u64::MAX, |limit| limit.saturating_mul(ENDED_LIMITS));
        // The one that crosses the line stays, since a client may still be reading the newest.
        let stays = |(_, folder): &&(_, PathBuf)| {
            let left = room.saturating_sub(size_of_logs(folder));
            std::mem::replace(&mut room, left) > 0
        };
        let kept = ended.iter().rev().take(ENDED_KEPT).take_while(stays).count();
        for (_, folder) in ended.iter().rev().skip(kept) {
            fs::remove_dir_all(folder)
                .unwrap_or_else(|why| tracing::warn!("cannot remove {}: {why}", folder.display()));
        }
    }
}

/// The part of a log that goes with a fault.
pub fn tail(log: &str) -> String {
    let lines: usize = log.split_inclusive('\n').rev().take(TAIL_LINES).map(str::len).sum();
    log[log.ceil_char_boundary(log.len() - lines.min(TAIL_BYTES))..].trim_end().to_owned()
}

fn size_of_logs(folder: &Path) -> u64 {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| Some(entry.metadata().ok()?.len()))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, UNIX_EPOCH};

    fn with_log(logs: &Logs, id: &str, text: &str) {
        fs::create_dir(logs.folder(id).unwrap()).unwrap();
        fs::write(logs.file(id, 0, LogKind::Log).unwrap().0, text).unwrap();
    }

    #[test]
    fn a_tail_begins_with_its_process_and_no_id_leads_out_of_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let logs = Logs::new(root.path().to_owned());
        with_log(&logs, "t-1", "one\ntwo\nthree\n");
        assert_eq!(tail(&logs.since("t-1", 0, 8)), "three");
        assert!(["../t-1", "/etc", "", "."].iter().all(|id| logs.file(id, 0, LogKind::Log).is_err()));
    }

    #[test]
    fn the_oldest_ended_topologies_go_when_their_logs_take_too_much() {
        let root = tempfile::tempdir().unwrap();
        let logs = Logs::new(root.path().to_owned());
        let ids = ["running", "oldest", "older", "newest"];
        for (age, id) in (0..).zip(ids) {
            with_log(&logs, id, "ten bytes\n");
            fs::File::open(root.path().join(id))
                .unwrap()
                .set_modified(UNIX_EPOCH + Duration::from_secs(age))
                .unwrap();
        }
        logs.sweep(&["running"].into(), Some(1));
        assert_eq!(ids.map(|id| root.path().join(id).exists()), [true, false, true, true]);
    }
}
