//! The supervisor's `--dir`.
//!
//! | Path | Holds |
//! |---|---|
//! | `supervisor/id` | its name in the cluster; locked while it runs |
//! | `supervisor/control.sock` | the socket that workers dial |
//! | `supervisor/slot-PORT.json` | the process in that slot, for the next supervisor |
//! | `cache/` | uploads, by hash |
//! | `virtualenvs/` | what workers have built for Python components |
//! | `workers/TOPOLOGY_ID/` | the workers' logs and output |
//! | `workers/TOPOLOGY_ID/work/` | their current folder, and their unpacked resources |

use crate::process::{Identity, Process, Worker, kill_branded};
use crate::slot::WorkerKey;
use anyhow::{Context, Result};
use pampero_topology::{InvalidInput, check_format};
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const SLOT_FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
struct SlotRecord {
    format: u32,
    key: WorkerKey,
    process: Identity,
    log_writer: Option<Identity>,
}

impl SlotRecord {
    fn read(json: &[u8]) -> Result<Self> {
        check_format(json, SLOT_FORMAT, "its record")?;
        serde_json::from_slice(json).context("its record is damaged")
    }
}

pub struct Folder {
    pub id: String,
    root: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(dir: &Path) -> Result<Self> {
        let unusable =
            |why: io::Error| InvalidInput::new(format!("cannot use {} as --dir: {why}", dir.display()));
        let root = std::path::absolute(dir).map_err(unusable)?;

        fs::create_dir_all(&root)
            .and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(root.join("supervisor")))
            .map_err(unusable)?;
        let mut lock = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(root.join("supervisor/id"))
            .map_err(unusable)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(InvalidInput::new(format!(
                "another supervisor is using {}; give each its own --dir",
                dir.display()
            ))
            .into());
        }
        let mut id = String::new();
        lock.read_to_string(&mut id).map_err(unusable)?;
        if id.trim().is_empty() {
            id = new_id();
            lock.write_all(id.as_bytes()).and_then(|()| lock.sync_all()).map_err(unusable)?;
        }
        Ok(Self { id: id.trim().to_owned(), root, _lock: lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn own(&self) -> PathBuf {
        self.root.join("supervisor")
    }

    pub fn socket(&self) -> PathBuf {
        self.root.join("supervisor/control.sock")
    }

    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn virtualenvs(&self) -> PathBuf {
        self.root.join("virtualenvs")
    }

    pub fn workers(&self) -> PathBuf {
        self.root.join("workers")
    }

    fn slot_path(&self, port: u16) -> PathBuf {
        self.root.join(format!("supervisor/slot-{port}.json"))
    }

    /// The ports that the last supervisor had processes in.
    pub fn recorded_ports(&self) -> Vec<u16> {
        let port = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_prefix("slot-")?.strip_suffix(".json")?.parse().ok()
        };
        fs::read_dir(self.own()).into_iter().flatten().flatten().filter_map(port).collect()
    }

    /// What marks the processes of a port's worker, and all that they start.
    pub fn brand(&self, port: u16) -> String {
        format!("{}:{port}", self.id)
    }

    /// The worker that the last supervisor left in a port. If it has died, so does all that it started.
    /// One whose record is unreadable is disowned when it dials, and stops.
    pub fn left_worker(&self, port: u16) -> Option<(Worker, WorkerKey)> {
        let path = self.slot_path(port);
        let record = SlotRecord::read(&fs::read(&path).ok()?);
        let warn = |why: &_| tracing::warn!("the worker in {} is not adopted: {why:#}", path.display());
        let SlotRecord { key, process, log_writer, .. } = record.inspect_err(warn).ok()?;
        let Some(process) = Process::adopt(&process) else {
            kill_branded(&self.brand(port));
            return None;
        };
        Some((Worker::new(process, log_writer.as_ref().and_then(Process::adopt), self.brand(port)), key))
    }

    /// Not synced: the processes it names do not outlive the host.
    pub fn write_slot(
        &self,
        port: u16,
        key: WorkerKey,
        process: Identity,
        log_writer: Option<Identity>,
    ) -> Result<()> {
        let path = self.slot_path(port);
        let record = serde_json::to_vec(&SlotRecord { format: SLOT_FORMAT, key, process, log_writer })?;
        fs::write(&path, record).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn clear_slot(&self, port: u16) {
        fs::remove_file(self.slot_path(port)).ok();
    }
}

fn new_id() -> String {
    let system = rustix::system::uname();
    let host: String = system
        .nodename()
        .to_string_lossy()
        .chars()
        .take_while(|&c| c.is_ascii_alphanumeric() || c == '-')
        .take(24)
        .collect();
    format!("{host}-{:08x}", fastrand::u32(..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slots_of_earlier_releases_open_and_a_newer_one_is_refused() {
        let slot = |number| format!("{}/../cli/tests/stored/{number}/slot.json", env!("CARGO_MANIFEST_DIR"));
        let recorded = Vec::from_iter((1..).map_while(|number: u32| fs::read(slot(number)).ok()));
        assert!(!recorded.is_empty());
        for record in recorded.iter().map(|json| SlotRecord::read(json).unwrap()) {
            assert!(
                record.key.topology_id.starts_with("follower-") && record.log_writer.is_some(),
                "{record:?}"
            );
        }
        let refusal = SlotRecord::read(br#"{"format": 2}"#).unwrap_err().to_string();
        assert!(refusal.contains("has format 2, and this release reads format 1"), "{refusal}");
    }
}
