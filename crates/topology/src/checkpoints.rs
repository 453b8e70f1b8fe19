//! Where a submission keeps its checkpoints, and the record that decides which one counts.

use serde::{Deserialize, Serialize};

/// The scheme of a location that is not a path.
pub const S3: &str = "s3://";

/// Whether it is a word that users mean as yes or no, and not as a folder.
pub(crate) fn is_a_switch(word: &str) -> bool {
    ["on", "off", "true", "false", "yes", "no", "none"].contains(&word.to_ascii_lowercase().as_str())
}

/// A store's location is an absolute path or `s3://BUCKET/PREFIX`.
pub fn check_location(location: &str) -> Result<(), String> {
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.=".contains(c))
    };
    match location.strip_prefix(S3) {
        Some(rest) if rest.trim_end_matches('/').split('/').all(is_plain) => Ok(()),
        Some(_) => {
            Err(format!("`{location}` is not s3://BUCKET/PREFIX in letters, digits, `-`, `_` and `.`"))
        }
        None if is_a_switch(location)
            || location.contains("://")
            || location.is_empty()
            || location.contains('\0') =>
        {
            Err(format!("`{location}` cannot hold checkpoints; give a folder or s3://BUCKET/PREFIX"))
        }
        None if location.starts_with('/') => Ok(()),
        None => Err(format!("the folder for checkpoints has to be an absolute path, not `{location}`")),
    }
}

/// What a submission starts from, until it has committed a checkpoint of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    #[default]
    Fresh,
    /// The last checkpoint of a topology of the same name.
    Resume,
    /// The location of a savepoint or checkpoint.
    From(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpointing {
    /// The submission's own: `STORE/NAME/ID`.
    pub folder: String,
    /// Tells this version of the topology from those that it has replaced.
    pub version: u64,
    /// The components that do not take over the state of an earlier version.
    pub discard: Vec<String>,
}

impl Checkpointing {
    pub fn new(store: &str, name: &str, submission: u64) -> Self {
        let folder = format!("{}/{name}/{submission:016x}", store.trim_end_matches('/'));
        // The numbers of `run` repeat from one store to the next.
        Self { version: xxhash_rust::xxh3::xxh3_64(folder.as_bytes()), folder, discard: Vec::new() }
    }

    /// Where the savepoint with that label goes.
    pub fn savepoint(&self, label: &str) -> String {
        format!("{}/savepoint-{label}", folder_of(&self.folder))
    }
}

pub fn folder_of(location: &str) -> &str {
    location.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// What a topology's coordinator is asked for besides its usual checkpoints.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wishes {
    /// The location of a savepoint to write.
    pub savepoint: Option<String>,
    /// Commit nothing, since the last version may have to come back.
    pub on_trial: bool,
}

/// A name's last committed checkpoint, and the one attempt that may commit the next.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckpointRecord {
    pub topology_id: String,
    pub attempt: u64,
    pub latest: Option<Committed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    pub topology_id: String,
    pub owner: Option<String>,
    pub number: u64,
    /// That of its manifest.
    pub location: String,
    /// Whether it covers the whole input.
    pub finished: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Begun {
    pub attempt: u64,
    pub restore: Option<String>,
    /// The last committed checkpoint, which the next one makes needless.
    pub latest: Option<String>,
}

impl CheckpointRecord {
    /// Begins an attempt beyond `after`, which shuts all earlier ones out. The last checkpoint of an
    /// earlier submission stays until this one commits.
    pub fn begin(&mut self, topology_id: &str, start: &Start, after: u64) -> Begun {
        self.attempt = self.attempt.max(after).saturating_add(1);
        topology_id.clone_into(&mut self.topology_id);
        let latest = self.latest.as_ref().map(|latest| latest.location.clone());
        let restore = match start {
            _ if self.latest.as_ref().is_some_and(|latest| latest.topology_id == topology_id) => {
                latest.clone()
            }
            Start::Resume => latest.clone(),
            Start::From(location) => Some(location.clone()),
            Start::Fresh => None,
        };
        Begun { attempt: self.attempt, restore, latest }
    }

    /// False if another attempt has begun, or a later checkpoint is committed. It is safe to repeat.
    pub fn commit(&mut self, attempt: u64, checkpoint: Committed) -> bool {
        let is_later =
            |it: &Committed| it.topology_id == checkpoint.topology_id && it.number > checkpoint.number;
        let holds = (&self.topology_id, self.attempt) == (&checkpoint.topology_id, attempt)
            && !self.latest.as_ref().is_some_and(is_later);
        if holds {
            self.latest = Some(checkpoint);
        }
        holds
    }
}
