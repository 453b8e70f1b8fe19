//! The coordinator's chores as the engine's archivist does them, but one call at a time.

use super::chaos::{Fault, Feat};
use super::registry::{Answer, Call};
use super::store::{Content, Manifest};
use super::world::Outside;
use pampero_runtime::checkpoint::coordinator::{Chore, Outcome, Stored};
use pampero_runtime::checkpoint::manifest::{ATTEMPT, COMMITTED, MANIFEST, age_of, last_committed, stem};
use pampero_topology::status;
use std::rc::Rc;

/// A checkpoint on its way to being committed.
struct Proposal {
    attempt: u64,
    manifest: Rc<Manifest>,
}

impl Proposal {
    fn name(&self, suffix: &str) -> String {
        stem(self.attempt, self.manifest.number) + suffix
    }
}

enum Step {
    Start(Chore),
    Begin { names: Vec<String> },
    ReadOrigin { attempt: u64, restore: Option<String> },
    WriteManifest(Proposal),
    Commit(Proposal),
    Mark(Proposal),
    Remove(Vec<String>),
    Report(Outcome),
}

pub struct Archivist {
    epoch: u64,
    next: Option<Step>,
    last: Option<(Rc<Manifest>, String)>,
    is_current: bool,
}

fn stored((manifest, location): &(Rc<Manifest>, String)) -> Stored {
    Stored { number: manifest.number, location: location.clone(), ..Stored::default() }
}

fn not_begun(why: String) -> Step {
    Step::Report(Outcome::NotBegun(status::Fault::new(why)))
}

impl Archivist {
    pub fn new(epoch: u64) -> Self {
        Self { epoch, next: None, last: None, is_current: false }
    }

    pub fn take_on(&mut self, chore: Chore) {
        assert!(self.next.replace(Step::Start(chore)).is_none(), "two chores are under way");
    }

    /// The crash that would strike just here.
    pub fn crash_point(&self) -> Option<Fault> {
        match self.next.as_ref()? {
            Step::WriteManifest(_) => Some(Fault::CrashAfterSnapshots),
            Step::Commit(_) => Some(Fault::CrashAfterManifest),
            Step::Mark(_) => Some(Fault::CrashAfterRegistry),
            Step::Report(Outcome::Committed(_)) => Some(Fault::CrashAfterMarker),
            Step::Start(Chore::Sweep) => Some(Fault::CrashAfterAnnouncement),
            Step::Remove(_) => Some(Fault::CrashInSweep),
            _ => None,
        }
    }

    pub fn step(&mut self, outside: &mut Outside) -> Option<Outcome> {
        self.next = Some(match self.next.take()? {
            Step::Report(outcome) => return Some(outcome),
            Step::Start(Chore::Begin) => {
                outside.store.list().map_or_else(not_begun, |names| Step::Begin { names })
            }
            Step::Begin { names } => self.begin(&names, outside).unwrap_or_else(not_begun),
            Step::ReadOrigin { attempt, restore } => {
                self.read_origin(attempt, restore, outside).unwrap_or_else(not_begun)
            }
            Step::Start(Chore::Commit { attempt, number, mut reports }) => {
                reports.sort_by_key(|report| report.task);
                outside.audit.gathered(&reports);
                self.propose(Proposal { attempt, manifest: Rc::new(Manifest { number, reports }) }, outside)
            }
            Step::WriteManifest(proposal) => write_manifest(proposal, outside),
            Step::Commit(proposal) => self.commit(proposal, outside),
            Step::Mark(proposal) => Step::Report(self.mark(proposal, outside)),
            Step::Start(Chore::Sweep) => {
                Step::Remove(self.needless(outside.store.list().unwrap_or_default()))
            }
            Step::Remove(names) => remove_some(names, outside),
            Step::Start(Chore::Savepoint(location)) => {
                Step::Report(Outcome::Saved { location, error: self.copy(outside).err() })
            }
        });
        None
    }

    fn begin(&self, names: &[String], outside: &mut Outside) -> Result<Step, String> {
        let after = names.iter().filter_map(|name| age_of(name)).map(|(attempt, _)| attempt).max();
        let Answer::Begun(begun) =
            outside.call(Call::Begin { epoch: self.epoch, after: after.unwrap_or(0) })?
        else {
            outside.chaos.note(Feat::BeginRefused);
            return Err("it has been replaced".to_owned());
        };
        // The engine would trust such a marker over the registry.
        let registered = begun.restore.as_deref().and_then(age_of);
        assert!(last_committed(names) <= registered, "a checkpoint is marked that is not committed");
        Ok(Step::ReadOrigin { attempt: begun.attempt, restore: begun.restore })
    }

    fn read_origin(
        &mut self,
        attempt: u64,
        restore: Option<String>,
        outside: &mut Outside,
    ) -> Result<Step, String> {
        let Outside { chaos, store, registry, .. } = outside;
        let read = |location: String| {
            let manifest = store.manifest(&location);
            assert!(manifest.is_some() || attempt < registry.record.attempt, "{location} is missing");
            let manifest = store.reach().and(manifest.ok_or("it is gone".to_owned()))?;
            store.put(chaos, location.replace(MANIFEST, COMMITTED), Content::Empty)?;
            Ok::<_, String>((manifest, location))
        };
        (self.last, self.is_current) = (restore.map(read).transpose()?, false);
        store.put(chaos, stem(attempt, 0) + ATTEMPT, Content::Empty)?;
        Ok(Step::Report(Outcome::Begun { attempt, restore: self.last.as_ref().map(stored) }))
    }

    fn propose(&mut self, proposal: Proposal, outside: &mut Outside) -> Step {
        self.is_current &=
            self.last.as_ref().is_some_and(|(last, _)| last.holds_the_same_as(&proposal.manifest));
        if !self.is_current {
            return Step::WriteManifest(proposal);
        }
        outside.chaos.note(Feat::Unchanged);
        Step::Report(Outcome::Unchanged { at_ms: outside.chaos.env.now })
    }

    fn commit(&self, proposal: Proposal, outside: &mut Outside) -> Step {
        let Proposal { attempt, ref manifest } = proposal;
        let (number, location, finished) = (manifest.number, proposal.name(MANIFEST), manifest.is_finished());
        let (feat, outcome) = match outside.call(Call::Commit { attempt, number, location, finished }) {
            Ok(Answer::Committed) => {
                if self.epoch < outside.registry.epochs()[0] {
                    outside.chaos.note(Feat::ZombieCommitted);
                }
                return Step::Mark(proposal);
            }
            Ok(_) => (Feat::CommitFenced, Outcome::Fenced),
            Err(why) => (Feat::CommitUnsure, Outcome::Unsure(why)),
        };
        outside.chaos.note(feat);
        Step::Report(outcome)
    }

    fn mark(&mut self, proposal: Proposal, Outside { chaos, store, .. }: &mut Outside) -> Outcome {
        if let Err(why) = store.put(chaos, proposal.name(COMMITTED), Content::Empty) {
            return Outcome::Unsure(why);
        }
        self.is_current = true;
        Outcome::Committed(stored(self.last.insert((proposal.manifest.clone(), proposal.name(MANIFEST)))))
    }

    fn needless(&self, mut names: Vec<String>) -> Vec<String> {
        let (manifest, location) = self.last.as_ref().unwrap();
        let last = age_of(location);
        names.retain(|name| age_of(name) < last && manifest.files().all(|needed| needed != name));
        names
    }

    fn copy(&self, Outside { chaos, store, audit, .. }: &mut Outside) -> Result<(), String> {
        let (manifest, _) = self.last.as_ref().ok_or("there is no checkpoint yet")?;
        audit.savepoint(manifest);
        store
            .reach()
            .inspect(|()| chaos.note(Feat::SavepointWritten))
            .inspect_err(|_| chaos.note(Feat::SavepointFailed))
    }
}

fn write_manifest(proposal: Proposal, Outside { chaos, store, .. }: &mut Outside) -> Step {
    let failed = |why, is_damaged| Step::Report(Outcome::Failed { why, is_damaged });
    match store.put(chaos, proposal.name(MANIFEST), Content::Manifest(proposal.manifest.clone())) {
        Err(why) => failed(why, false),
        Ok(()) if proposal.manifest.files().all(|name| store.files.contains_key(name)) => {
            Step::Commit(proposal)
        }
        Ok(()) => failed("a file is gone".to_owned(), true),
    }
}

fn remove_some(mut names: Vec<String>, Outside { chaos, store, audit, .. }: &mut Outside) -> Step {
    if names.is_empty() || store.reach().is_err() {
        return Step::Report(Outcome::Swept);
    }
    for name in names.drain(..chaos.env.rng.usize(1..=names.len())) {
        audit.removed(&name);
        store.files.remove(&name);
    }
    Step::Remove(names)
}
