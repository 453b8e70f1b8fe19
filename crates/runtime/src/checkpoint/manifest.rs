//! A checkpoint's manifest, and the names of the files in its folder.
//!
//! A manifest is the line `pampero-checkpoint FORMAT CHECKSUM` and then JSON. It lists every file that
//! the checkpoint needs, each with its size and checksum, and its format covers theirs. Checksums are
//! XXH3-64.
//!
//! | Name | Is |
//! |---|---|
//! | `aA-nN-tT-K.state` | The Kth file that task T wrote for checkpoint N in attempt A |
//! | `aA-nN.manifest` | That checkpoint's manifest |
//! | `aA-nN.committed` | A marker, written after the commit and before anything is published. |
//! | `aA-n0.attempt` | A marker, until the first commit. Every worker has to see it, so they share the store. |
//! | `savepoint.manifest` | The manifest in a savepoint's folder |

use super::Storage;
use crate::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use pampero_topology::{InvalidInput, Outline, folder_of};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &str = "pampero-checkpoint";
const FORMAT: u32 = 1;
pub const MANIFEST: &str = ".manifest";
pub const COMMITTED: &str = ".committed";
pub const ATTEMPT: &str = ".attempt";
pub const SAVEPOINT: &str = "savepoint.manifest";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub topology: String,
    /// See [`Checkpointing::version`](pampero_topology::Checkpointing::version).
    pub version: u64,
    pub number: u64,
    pub taken_ms: u64,
    /// Whether it covers the whole input.
    pub finished: bool,
    pub components: Vec<SavedComponent>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedComponent {
    pub outline: Outline,
    pub positions: BTreeMap<String, serde_json::Value>,
    pub tasks: Vec<SavedTask>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedTask {
    /// Each keyed state's files, oldest first. A group is in the last that has it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, Vec<TableFile>>,
    /// The other state, as MessagePack.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, Blob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub staged: Vec<SavedOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<i64>,
    /// Whether `finish` has been called on all its input.
    pub finished: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedOutput {
    pub partition: String,
    pub checkpoint: u64,
    pub output: Blob,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableFile {
    pub file: File,
    /// The first and the last key group in it.
    pub groups: (u16, u16),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub bytes: u64,
    pub checksum: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Blob {
    /// A small one.
    Base64(String),
    File(File),
}

pub fn checksum(content: &[u8]) -> String {
    format!("{:016x}", xxh3_64(content))
}

/// The start of the names of a checkpoint's files.
pub fn stem(attempt: u64, number: u64) -> String {
    format!("a{attempt}-n{number}")
}

/// The attempt and the checkpoint that a file was written in.
pub fn age_of(name: &str) -> Option<(u64, u64)> {
    let (attempt, rest) = name.strip_prefix('a')?.split_once("-n")?;
    Some((attempt.parse().ok()?, rest.split(['-', '.']).next()?.parse().ok()?))
}

/// The attempt and number of the last committed checkpoint among a folder's files.
pub fn last_committed(names: &[String]) -> Option<(u64, u64)> {
    names.iter().filter(|name| name.ends_with(COMMITTED)).filter_map(|name| age_of(name)).max()
}

/// Whether a folder has had a commit, and has lost the marker that says which.
pub fn has_lost_its_marker(names: &[String]) -> bool {
    let has = |ending| names.iter().any(|name| name.ends_with(ending) && age_of(name).is_some());
    has(MANIFEST) && !has(COMMITTED) && !has(ATTEMPT)
}

/// Some ways of copying leave empty files out.
pub(super) fn marker() -> Vec<u8> {
    format!("{MAGIC} {FORMAT}\n").into_bytes()
}

/// The location of the manifest that a user means: its own, a savepoint's, or a submission's folder.
pub fn find(storage: &dyn Storage, location: &str) -> Result<String> {
    let location = location.trim_end_matches('/');
    if location.ends_with(MANIFEST) {
        return Ok(location.to_owned());
    }
    let mut names = storage.list(location)?;
    names.sort();
    match last_committed(&names) {
        _ if names.iter().any(|name| name == SAVEPOINT) => Ok(format!("{location}/{SAVEPOINT}")),
        Some((attempt, number)) => Ok(format!("{location}/{}{MANIFEST}", stem(attempt, number))),
        None if has_lost_its_marker(&names) => {
            Err(damaged(location, format_args!("has lost its file *{COMMITTED}")))
        }
        None => {
            let inside = pampero_topology::choices(&Vec::from_iter(names.iter().map(String::as_str)));
            let inside = if names.is_empty() { "nothing".to_owned() } else { format!("only {inside}") };
            Err(InvalidInput::new(format!(
                "{location} is no savepoint or committed checkpoint; it holds {inside}"
            ))
            .into())
        }
    }
}

fn damaged(location: &str, how: impl std::fmt::Display) -> crate::Error {
    let advice = "put a good copy back, or start from a savepoint with --from, or anew with --fresh";
    InvalidInput::new(format!("{location} {how}; {advice}")).into()
}

impl File {
    pub(super) fn read(&self, storage: &dyn Storage, folder: &str) -> Result<Vec<u8>> {
        let location = format!("{folder}/{}", self.name);
        match storage.get(&location)?.filter(|_| !self.name.contains('/')) {
            None => Err(damaged(&location, "is missing from its checkpoint")),
            Some(content) if content.len() as u64 != self.bytes => Err(damaged(
                &location,
                format_args!("is damaged: it has {} bytes, not {}", content.len(), self.bytes),
            )),
            Some(content) if checksum(&content) != self.checksum => {
                Err(damaged(&location, "is damaged: its checksum is wrong"))
            }
            Some(content) => Ok(content),
        }
    }
}

impl Blob {
    pub(super) fn read(&self, storage: &dyn Storage, folder: &str) -> Result<Vec<u8>> {
        match self {
            Self::Base64(text) => Ok(BASE64_STANDARD.decode(text)?),
            Self::File(file) => file.read(storage, folder),
        }
    }

    fn file(&self) -> Option<&File> {
        match self {
            Self::Base64(_) => None,
            Self::File(file) => Some(file),
        }
    }
}

impl SavedTask {
    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        let blobs = self.parts.values().chain(self.staged.iter().map(|staged| &staged.output));
        self.tables.values().flatten().map(|table| &table.file).chain(blobs.filter_map(Blob::file))
    }
}

impl Manifest {
    pub fn read(storage: &dyn Storage, location: &str) -> Result<Self> {
        let Some(content) = storage.get(location)? else {
            let how = format!("is missing, or this host does not see the same {}", folder_of(location));
            return Err(damaged(location, how));
        };
        let (header, json) =
            content.split_at(content.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        match Vec::from_iter(String::from_utf8_lossy(header).split_whitespace())[..] {
            [MAGIC, format, ..] if format.parse::<u32>().is_ok_and(|format| format > FORMAT) => {
                let why = format!(
                    "{location} has format {format}, and this release reads format {FORMAT}; upgrade Pampero"
                );
                Err(InvalidInput::new(why).into())
            }
            [MAGIC, format, sum] if format.parse() == Ok(FORMAT) && sum == checksum(json) => {
                serde_json::from_slice(json)
                    .map_err(|why| damaged(location, format_args!("is damaged: {why}")))
            }
            _ => Err(damaged(location, "is damaged: its checksum is wrong")),
        }
    }

    pub(super) fn write(&self, storage: &dyn Storage, location: &str) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        storage.put(location, [format!("{MAGIC} {FORMAT} {}\n", checksum(&json)).as_bytes(), &json].concat())
    }

    pub fn outlines(&self) -> Vec<Outline> {
        let outline = |SavedComponent { outline, tasks, .. }: &SavedComponent| Outline {
            // Output that may not be published yet would be lost with its sink.
            keeps: outline.keeps || tasks.iter().any(|task| !task.staged.is_empty()),
            ..outline.clone()
        };
        self.components.iter().map(outline).collect()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        self.components.iter().flat_map(|component| &component.tasks).flat_map(SavedTask::files)
    }
}

/// Removes a submission's checkpoints, and nothing else that is in its folder.
pub fn remove_all(storage: &dyn Storage, folder: &str) -> Result<()> {
    let mut names = storage.list(folder)?;
    if names.iter().any(|name| name == SAVEPOINT) {
        return Ok(());
    }
    // If this is cut short, what is left does not look like a checkpoint that has lost its marker.
    names.sort_by_key(|name| !name.ends_with(MANIFEST));
    let (own, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| age_of(name).is_some());
    own.iter().try_for_each(|name| storage.delete(&format!("{folder}/{name}")))?;
    if others.is_empty() { storage.delete(folder) } else { Ok(()) }
}
