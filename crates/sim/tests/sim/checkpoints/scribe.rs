//! Writes snapshots, and reuses the files of the last committed checkpoint as the engine's scribe does.

use super::chaos::{Fault, Feat};
use super::clerk::Note;
use super::store::Content;
use super::task::{Piece, Snapshot};
use super::world::Outside;
use pampero_runtime::Barrier;
use pampero_runtime::checkpoint::manifest::{Blob, File, SavedTask, stem};
use pampero_runtime::checkpoint::protocol::TaskReport;
use pampero_topology::TaskId;
use pampero_topology::status::Stage;
use std::collections::{BTreeMap, VecDeque};

pub struct Job {
    pub task: TaskId,
    pub attempt: u64,
    pub barrier: Barrier,
    pub stage: Stage,
    pub snapshot: Snapshot,
}

type Files = BTreeMap<Piece, String>;

#[derive(Default)]
struct History {
    attempt: u64,
    committed: Files,
    proposed: Option<(u64, Files)>,
}

#[derive(Default)]
pub struct Scribe {
    /// Each with the last checkpoint that was known to be committed when it was handed in.
    pub jobs: VecDeque<(Job, u64)>,
    histories: BTreeMap<TaskId, History>,
    stalled_until: u64,
}

impl Scribe {
    pub fn step(&mut self, outside: &mut Outside) -> Option<Note> {
        if outside.chaos.env.now < self.stalled_until {
            return None;
        } else if outside.chaos.strikes(Fault::SnapshotStalls, 30) {
            self.stalled_until = outside.chaos.a_while();
            return None;
        }
        let (job, committed) = self.jobs.pop_front()?;
        let (attempt, number) = (job.attempt, job.barrier.checkpoint);
        Some(Note::Saved { attempt, number, report: self.write(job, committed, outside) })
    }

    fn write(&mut self, job: Job, committed: u64, outside: &mut Outside) -> Result<TaskReport, String> {
        let (Job { task, attempt, barrier, stage, snapshot }, Outside { chaos, store, .. }) = (job, outside);
        let history = self.histories.entry(task).or_default();
        match history.proposed.take() {
            _ if history.attempt != attempt || barrier.full => {
                *history = History { attempt, ..History::default() }
            }
            Some((number, files)) if number == committed => history.committed = files,
            _ => {}
        }
        if barrier.full {
            chaos.note(Feat::FullCheckpoint);
        }
        if chaos.strikes(Fault::SnapshotFails, 40) {
            return Err("its state cannot be encoded".to_owned());
        }
        let (mut files, mut saved) = (Files::new(), SavedTask::default());
        for (index, piece) in snapshot.pieces.into_iter().enumerate() {
            let name = if let Some(earlier) = history.committed.get(&piece) {
                chaos.note(Feat::FileReused);
                earlier.clone()
            } else {
                let name = format!("{}-t{task}-{index}.state", stem(attempt, barrier.checkpoint));
                if !chaos.strikes(Fault::SnapshotVanishes, 60) {
                    store.put(chaos, name.clone(), Content::Piece(piece.clone()))?;
                }
                name
            };
            let file = File { name: name.clone(), bytes: 0, checksum: String::new() };
            saved.parts.insert(format!("{index:04}"), Blob::File(file));
            files.insert(piece, name);
        }
        history.proposed = Some((barrier.checkpoint, files));
        Ok(TaskReport { task, stage, positions: [(String::new(), snapshot.position.into())].into(), saved })
    }
}
