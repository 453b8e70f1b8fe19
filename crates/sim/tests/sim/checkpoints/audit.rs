//! What is truly committed and published, and the invariants on both.

use super::store::{Manifest, Store};
use super::task::{COUNTERS, Piece, Record, SINKS, SPOUTS, Staged, TASKS};
use pampero_runtime::checkpoint::protocol::TaskReport;
use pampero_topology::status::Stage;
use pampero_topology::{Committed, TaskId};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Default)]
struct Output {
    committed: Vec<Record>,
    published: usize,
}

#[derive(Default)]
pub struct Audit {
    /// Of each spout.
    pub input_length: u64,
    latest: Option<(Committed, Rc<Manifest>)>,
    outputs: [Output; 2],
    /// How far each spout's records have been found in the committed output, and each key's count there.
    covered: [Vec<bool>; 2],
    counts: BTreeMap<u64, Vec<bool>>,
    /// For each attempt, its newest checkpoint and how many tasks have taken their snapshot for it.
    in_flight: BTreeMap<u64, (u64, TaskId)>,
}

fn tick_off(seen: &mut Vec<bool>, index: u64) -> bool {
    seen.resize(seen.len().max(index as usize + 1), false);
    !std::mem::replace(&mut seen[index as usize], true)
}

fn is_just(seen: &[bool], count: u64) -> bool {
    seen.len() as u64 == count && !seen.contains(&false)
}

impl Audit {
    pub fn new(input_length: u64) -> Self {
        Self { input_length, ..Self::default() }
    }

    pub fn snapshot_taken(&mut self, attempt: u64, number: u64) {
        let (newest, taken) = self.in_flight.entry(attempt).or_insert((number, 0));
        if number != *newest {
            assert!(number > *newest && *taken == TASKS, "{number} and {newest} are both in flight");
            (*newest, *taken) = (number, 0);
        }
        *taken += 1;
    }

    pub fn gathered(&self, reports: &[TaskReport]) {
        assert!(reports.iter().map(|report| report.task).eq(0..TASKS), "the snapshots do not add up");
    }

    /// A checkpoint has to be whole, and a cut: just the records before its positions are counted and staged.
    pub fn committed(&mut self, checkpoint: &Committed, store: &Store) {
        match &self.latest {
            Some((latest, _)) if latest == checkpoint => return,
            Some((latest, _)) => {
                assert!(latest.number < checkpoint.number, "{checkpoint:?} follows {latest:?}")
            }
            None => {}
        }
        let location = &checkpoint.location;
        let snapshot = |task| store.snapshot(location, task).expect("a committed checkpoint lacks a file");
        for task in SINKS.into_iter().chain(COUNTERS) {
            for piece in snapshot(task).pieces {
                match piece {
                    Piece::Output(staged) => self.commit_output(task, &staged),
                    Piece::Count { key, count } => {
                        let counted = self.counts.entry(key).or_default();
                        assert!(is_just(counted, count), "{location} has a wrong count for {key}");
                    }
                }
            }
        }
        for spout in SPOUTS {
            let is_cut = is_just(&self.covered[spout as usize], snapshot(spout).position);
            assert!(is_cut, "the output of {location} is not that of its positions");
        }
        self.latest = Some((checkpoint.clone(), store.manifest(location).unwrap()));
    }

    fn commit_output(&mut self, sink: TaskId, Staged { at, records, .. }: &Staged) {
        let committed = &mut self.outputs[sink as usize % 2].committed;
        if *at != committed.len() {
            return assert_eq!(
                committed.get(*at..at + records.len()),
                Some(&records[..]),
                "output has changed"
            );
        }
        for record in records {
            assert!(
                tick_off(&mut self.covered[record.spout as usize], record.offset),
                "{record:?} comes twice"
            );
            let counted = self.counts.entry(record.key()).or_default();
            assert!(tick_off(counted, record.count - 1), "{record:?} repeats a count");
        }
        committed.extend(records);
    }

    pub fn publish(&mut self, sink: TaskId, Staged { at, records, .. }: &Staged) {
        let (output, end) = (&mut self.outputs[sink as usize % 2], at + records.len());
        assert_eq!(output.committed.get(*at..end), Some(&records[..]), "published without a commit");
        assert!(*at <= output.published, "published output has a gap");
        output.published = output.published.max(end);
    }

    pub fn published(&self, sink: TaskId) -> usize {
        self.outputs[sink as usize % 2].published
    }

    pub fn removed(&self, name: &str) {
        let (Committed { location, .. }, manifest) = self.latest.as_ref().unwrap();
        assert!(name != location && manifest.files().all(|file| file != name), "{location} needs {name}");
    }

    /// A savepoint leaves staged output out.
    pub fn savepoint(&self, manifest: &Manifest) {
        let is_published = |sink| manifest.position(sink) <= self.published(sink) as u64;
        assert!(SINKS.into_iter().all(is_published), "a savepoint drops output that is not published");
    }

    /// A worker with that task, at that position, says that it has drained or finished.
    pub fn claimed(&self, stage: Stage, task: TaskId, position: u64) {
        let (_, manifest) = self.latest.as_ref().expect("a worker has stopped before any commit");
        if SPOUTS.contains(&task) {
            let due = if stage == Stage::Finished { self.input_length } else { position };
            assert!(manifest.position(task) >= due, "{stage:?} with input that is not committed");
        } else if SINKS.contains(&task) && stage == Stage::Finished {
            assert_eq!(self.published(task) as u64, self.input_length, "finished with output unpublished");
        }
    }

    /// Every worker says that it has drained or finished, so they may all be stopped for good.
    pub fn all_claimed(&self, stage: Stage) {
        let (checkpoint, manifest) = self.latest.as_ref().unwrap();
        assert!(checkpoint.finished || stage < Stage::Finished, "finished, but the registry does not say so");
        for (sink, output) in SINKS.into_iter().zip(&self.outputs) {
            assert_eq!(output.published, output.committed.len(), "{stage:?} with output unpublished");
            let staged = &manifest.reports[sink as usize].saved.parts;
            assert!(staged.is_empty(), "{stage:?} with output that a later start would publish again");
        }
    }
}
