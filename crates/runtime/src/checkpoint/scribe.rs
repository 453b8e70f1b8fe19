//! Encodes and stores tasks' snapshots, away from the tasks' threads.

use super::Keeping;
use super::chain::Chain;
use super::manifest::{Blob, File, SavedOutput, SavedTask, checksum, stem};
use super::protocol::TaskReport;
use crate::state::Deferred;
use crate::state::keyed::SHARDS;
use crate::state::table::{Frozen, Groups};
use crate::{Barrier, Error, Positions, Result, Staged};
use anyhow::{Context as _, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use pampero_topology::status::Stage;
use pampero_topology::{TaskId, limits};
use std::collections::{BTreeMap, HashMap};

/// Anything up to this size goes in the manifest, and saves a file.
const INLINE_BYTES: usize = 1024;

/// A task as of a barrier.
#[derive(Default)]
pub struct Snapshot {
    pub tables: Vec<(String, Box<dyn Frozen>)>,
    pub parts: Vec<(String, Deferred)>,
    pub positions: Positions,
    pub staged: Vec<Staged>,
    pub watermark: Option<i64>,
    pub is_finished: bool,
    /// Why it is not whole.
    pub error: Option<Error>,
}

pub struct Job {
    pub task: TaskId,
    pub attempt: u64,
    pub barrier: Barrier,
    /// The last checkpoint that is known to be committed.
    pub committed: u64,
    pub stage: Stage,
    pub snapshot: Snapshot,
}

/// What a checkpoint holds of one task.
#[derive(Clone, Default)]
struct Held {
    chains: BTreeMap<String, Chain>,
    /// By checksum.
    blobs: BTreeMap<String, File>,
}

#[derive(Default)]
struct History {
    attempt: u64,
    committed: Held,
    /// The last checkpoint, if it was written whole.
    proposed: Option<(u64, Held)>,
    /// For each table, the groups that have changed since `committed`.
    changed: BTreeMap<String, Groups>,
}

pub struct Scribe {
    keeping: Keeping,
    histories: HashMap<TaskId, History>,
}

impl Scribe {
    pub fn new(keeping: Keeping) -> Self {
        Self { keeping, histories: HashMap::new() }
    }

    pub fn write(
        &mut self,
        Job { task, attempt, barrier, committed, stage, mut snapshot }: Job,
    ) -> Result<TaskReport> {
        let history = self.histories.entry(task).or_default();
        match history.proposed.take() {
            _ if history.attempt != attempt || barrier.full => {
                *history = History { attempt, ..History::default() }
            }
            Some((number, held)) if number == committed => {
                (history.committed, history.changed) = (held, BTreeMap::new())
            }
            _ => {}
        }
        for (name, table) in &snapshot.tables {
            let since_commit = if history.committed.chains.contains_key(name) { 0 } else { u64::MAX };
            let changed =
                history.changed.entry(name.clone()).or_insert_with(|| Box::new([since_commit; SHARDS]));
            changed.iter_mut().zip(table.changed().iter()).for_each(|(changed, newly)| *changed |= newly);
        }
        snapshot.error.take().map_or(Ok(()), Err)?;
        let (bytes, most) =
            (serde_json::to_vec(&snapshot.positions.0)?.len(), limits::CHECKPOINT_POSITION_BYTES);
        ensure!(bytes <= most, "its positions take {bytes} bytes, and the limit is {most}");

        let (mut held, mut count) = (Held::default(), 0);
        let mut put = |content: Vec<u8>| {
            count += 1;
            let name = format!("{}-t{task}-{count}.state", stem(attempt, barrier.checkpoint));
            let file = File { name, bytes: content.len() as u64, checksum: checksum(&content) };
            self.keeping
                .storage
                .put(&format!("{}/{}", self.keeping.plan.folder, file.name), content)
                .map(|()| file)
        };
        let mut saved = SavedTask {
            watermark: snapshot.watermark,
            finished: snapshot.is_finished,
            ..SavedTask::default()
        };
        for (name, mut table) in snapshot.tables {
            let mut chain = history.committed.chains.get(&name).cloned().unwrap_or_default();
            chain
                .update(&mut *table, &history.changed[&name], &mut put)
                .with_context(|| format!("its state `{name}`"))?;
            saved.tables.extend(Some((name.clone(), chain.files())).filter(|(_, files)| !files.is_empty()));
            held.chains.insert(name, chain);
        }
        let mut blob = |content: &[u8]| -> Result<Blob> {
            if content.len() <= INLINE_BYTES {
                return Ok(Blob::Base64(BASE64_STANDARD.encode(content)));
            }
            let earlier =
                history.committed.blobs.get(&checksum(content)).filter(|it| it.bytes == content.len() as u64);
            let file = earlier.cloned().map_or_else(|| put(content.to_vec()), Ok)?;
            held.blobs.insert(file.checksum.clone(), file.clone());
            Ok(Blob::File(file))
        };
        for (name, encode) in snapshot.parts {
            let part =
                encode().and_then(|content| blob(&content)).with_context(|| format!("its state `{name}`"))?;
            saved.parts.insert(name, part);
        }
        for Staged { partition, checkpoint, output, .. } in snapshot.staged {
            saved.staged.push(SavedOutput {
                partition,
                checkpoint,
                output: blob(&output).context("its output")?,
            });
        }
        history.proposed = Some((barrier.checkpoint, held));
        Ok(TaskReport { task, stage, positions: snapshot.positions.0, saved })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KeyedState;
    use crate::checkpoint::chain::read_blocks;
    use crate::checkpoint::{Folders, OwnRegistry};
    use crate::state::table::Table;
    use pampero_topology::{Checkpointing, Start};
    use std::sync::Arc;

    struct Bench {
        scribe: Scribe,
        state: KeyedState<u64>,
        number: u64,
        committed: u64,
        folder: tempfile::TempDir,
    }

    impl Bench {
        fn with_keys(keys: u64) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let plan = Checkpointing {
                folder: folder.path().to_str().unwrap().to_owned(),
                ..Checkpointing::default()
            };
            let registry = Arc::new(OwnRegistry::new(Start::Fresh));
            let scribe = Scribe::new(Keeping {
                plan,
                wishes: Default::default(),
                storage: Arc::new(Folders),
                registry,
            });
            let mut state = KeyedState::new();
            (0..keys).for_each(|key| *state.entry([key]) = key);
            Self { scribe, state, number: 0, committed: 0, folder }
        }

        /// Takes a checkpoint, changes the state while that is in flight, and checks what the files hold.
        fn checkpoint(&mut self, commits: bool, meanwhile: impl FnOnce(&mut KeyedState<u64>)) -> Vec<File> {
            let contents = |state: &KeyedState<u64>| {
                BTreeMap::from_iter(state.iter().map(|(key, &it)| (key.read::<u64>(0), it)))
            };
            let (expected, tables) = (contents(&self.state), vec![("it".to_owned(), self.state.freeze())]);
            meanwhile(&mut self.state);
            self.number += 1;
            let (barrier, snapshot) = (
                Barrier { checkpoint: self.number, full: false },
                Snapshot { tables, ..Snapshot::default() },
            );
            let job = Job {
                task: 1,
                attempt: 1,
                barrier,
                committed: self.committed,
                stage: Stage::Running,
                snapshot,
            };
            let files = Vec::from_iter(self.scribe.write(job).unwrap().saved.files().cloned());
            self.committed = if commits { self.number } else { self.committed };

            let (mut restored, mut seen) = (KeyedState::new(), std::collections::HashSet::new());
            for file in files.iter().rev() {
                let load = |group, entries, block: &[u8]| {
                    if seen.insert(group) { restored.load(entries, block) } else { Ok(()) }
                };
                read_blocks(&file.read(&Folders, self.folder.path().to_str().unwrap()).unwrap(), load)
                    .unwrap();
            }
            assert!(contents(&restored) == expected, "checkpoint {}", self.number);
            files
        }
    }

    #[test]
    fn only_the_groups_that_changed_since_the_last_commit_are_written() {
        let mut bench = Bench::with_keys(5000);
        let first = bench.checkpoint(true, |_| ());
        assert_eq!(bench.checkpoint(true, |state| *state.entry([1]) += 1), first);
        let uncommitted = bench.checkpoint(false, |state| *state.entry([2]) += 1);
        let last = bench.checkpoint(true, |_| ());
        assert!(last.len() == 2 && last[0] == first[0] && !last.contains(&uncommitted[1]));
        assert!(uncommitted[1].bytes < last[1].bytes && last[1].bytes < 200);
    }

    #[test]
    fn files_stay_few_and_dense_whatever_changes_and_whichever_checkpoints_fail() {
        let (mut rng, mut bench) = (fastrand::Rng::with_seed(5), Bench::with_keys(1000));
        let whole = bench.checkpoint(true, |_| ())[0].bytes;
        for _ in 0..150 {
            let files = bench.checkpoint(rng.u8(..4) > 0, |state| match rng.u8(..100) {
                0 => state.clear(),
                1 => *state = KeyedState::new(),
                size => (0..u32::from(size).pow(3) / 5000).for_each(|_| {
                    let _ = if rng.bool() {
                        state.insert([rng.u64(..1000)], 7)
                    } else {
                        state.remove([rng.u64(..1000)])
                    };
                }),
            });
            assert!(files.len() <= 13 && files.iter().map(|file| file.bytes).sum::<u64>() <= 2 * whole);
        }
    }
}
