//! Does the coordinator's chores in the store and the registry.

use super::Keeping;
use super::coordinator::{Chore, Outcome, Stored};
use super::manifest::{
    self, ATTEMPT, COMMITTED, MANIFEST, Manifest, SAVEPOINT, SavedComponent, age_of, last_committed, stem,
};
use super::protocol::TaskReport;
use crate::exec::journal::{is_invalid_input, message};
use crate::{Error, Result};
use anyhow::{Context as _, anyhow, ensure};
use pampero_topology::status::{Fault, Stage, unix_ms};
use pampero_topology::{Begun, Graph, InvalidInput, folder_of};
use std::collections::{BTreeMap, HashSet};

pub struct Archivist {
    keeping: Keeping,
    graph: Graph,
    /// The last checkpoint that was committed or restored, and its location.
    last: Option<(Manifest, String)>,
    /// Whether that is surely the registry's last, and this attempt's own.
    is_current: bool,
    /// An earlier submission's folder, which goes once this one has a checkpoint.
    superseded: Option<String>,
}

fn stored(manifest: &Manifest, location: &str) -> Stored {
    let is_new = |name: &str| age_of(name) == location.rsplit('/').next().and_then(age_of);
    Stored {
        number: manifest.number,
        location: location.to_owned(),
        taken_ms: manifest.taken_ms,
        bytes: manifest.files().map(|file| file.bytes).sum(),
        written_bytes: manifest.files().filter(|file| is_new(&file.name)).map(|file| file.bytes).sum(),
    }
}

impl Archivist {
    pub fn new(keeping: Keeping, graph: Graph) -> Self {
        Self { keeping, graph, last: None, is_current: false, superseded: None }
    }

    pub fn run(&mut self, chore: Chore) -> Outcome {
        match chore {
            Chore::Begin => self.begin().unwrap_or_else(|error| {
                let why = format!("cannot start from a checkpoint: {}", message(&error));
                Outcome::NotBegun(Fault { invalid_input: is_invalid_input(&error), ..Fault::new(why) })
            }),
            Chore::Commit { attempt, number, reports } => self.commit(attempt, number, reports),
            Chore::Sweep => {
                self.sweep()
                    .unwrap_or_else(|error| tracing::warn!("old checkpoints are not removed: {error:#}"));
                Outcome::Swept
            }
            Chore::Savepoint(location) => {
                Outcome::Saved { error: self.copy_to(&location).err().as_ref().map(message), location }
            }
        }
    }

    fn begin(&mut self) -> Result<Outcome> {
        let Keeping { plan, storage, registry, .. } = &self.keeping;
        storage.make_folder(&plan.folder)?;
        // The folder knows better than a registry that has been restored from a backup.
        let names = storage.list(&plan.folder)?;
        let after = names.iter().filter_map(|name| age_of(name)).map(|(attempt, _)| attempt).max();
        let Begun { attempt, mut restore, latest } = registry.begin(after.unwrap_or(0))?;
        let registered =
            restore.as_ref().and_then(|it| age_of(it.strip_prefix(&format!("{}/", plan.folder))?));
        if let Some((attempt, number)) = last_committed(&names).filter(|&marked| Some(marked) > registered) {
            restore = Some(format!("{}/{}{MANIFEST}", plan.folder, stem(attempt, number)));
        }
        let read = |location: String| -> Result<_> {
            let location = manifest::find(&**storage, &location)?;
            let manifest = Manifest::read(&**storage, &location)?;
            if manifest.version != plan.version {
                self.graph.take_over(&manifest.outlines(), &plan.discard)?;
            }
            if let Some(stem) = location.strip_suffix(MANIFEST).filter(|_| Some(&location) == latest.as_ref())
            {
                storage.put(&format!("{stem}{COMMITTED}"), manifest::marker())?;
            }
            Ok((manifest, location))
        };
        (self.last, self.is_current) = (restore.map(read).transpose()?, false);
        self.superseded = latest.map(|it| folder_of(&it).to_owned()).filter(|folder| *folder != plan.folder);
        storage.put(&format!("{}/{}{ATTEMPT}", plan.folder, stem(attempt, 0)), manifest::marker())?;
        Ok(Outcome::Begun {
            attempt,
            restore: self.last.as_ref().map(|(manifest, location)| stored(manifest, location)),
        })
    }

    fn assemble(&self, number: u64, mut reports: Vec<TaskReport>) -> Result<Manifest> {
        reports.sort_by_key(|report| report.task);
        ensure!(
            reports.iter().map(|it| it.task).eq(1..=self.graph.tasks()),
            "the workers' snapshots do not add up"
        );
        let finished = reports.iter().all(|report| report.stage == Stage::Finished);
        let (mut reports, mut components) = (reports.into_iter(), Vec::new());
        for (component, outline) in self.graph.components.iter().zip(self.graph.outlines()) {
            let mut saved = SavedComponent { outline, positions: BTreeMap::new(), tasks: Vec::new() };
            for report in reports.by_ref().take(component.tasks as usize) {
                for (partition, position) in report.positions {
                    if saved
                        .positions
                        .insert(partition.clone(), position.clone())
                        .is_some_and(|other| other != position)
                    {
                        let name = &component.name;
                        Err(InvalidInput::new(format!(
                            "two tasks of `{name}` give positions for `{partition}`; each partition needs a name of its own"
                        )))?;
                    }
                }
                saved.tasks.push(report.saved);
            }
            components.push(saved);
        }
        let (topology, version) = (self.graph.name.clone(), self.keeping.plan.version);
        Ok(Manifest { topology, version, number, taken_ms: unix_ms(), finished, components })
    }

    fn commit(&mut self, attempt: u64, number: u64, reports: Vec<TaskReport>) -> Outcome {
        let Keeping { plan, storage, registry, .. } = &self.keeping;
        let failed = |error: Error, is_damaged| Outcome::Failed { why: message(&error), is_damaged };
        let manifest = match self.assemble(number, reports) {
            Ok(manifest) => manifest,
            Err(error) => return failed(error, false),
        };
        let is_same = |(last, _): &(Manifest, _)| {
            (last.finished, &last.components) == (manifest.finished, &manifest.components)
        };
        if self.is_current && self.last.as_ref().is_some_and(is_same) {
            return Outcome::Unchanged { at_ms: manifest.taken_ms };
        }
        self.is_current = false;
        let stem = format!("{}/{}", plan.folder, stem(attempt, number));
        let location = format!("{stem}{MANIFEST}");
        match manifest.write(&**storage, &location).and_then(|()| storage.list(&plan.folder)) {
            Err(error) => return failed(error, false),
            Ok(names) => {
                let names = HashSet::<String>::from_iter(names);
                if let Some(file) = manifest.files().find(|file| !names.contains(&file.name)) {
                    return failed(anyhow!("{} is gone from {}", file.name, plan.folder), true);
                }
            }
        }
        let commit = || match registry.commit(attempt, number, &location, manifest.finished)? {
            true => storage.put(&format!("{stem}{COMMITTED}"), manifest::marker()).map(|()| true),
            false => Ok(false),
        };
        match commit() {
            Err(error) => Outcome::Unsure(message(&error)),
            Ok(false) => Outcome::Fenced,
            Ok(true) => {
                let stored = stored(&manifest, &location);
                (self.last, self.is_current) = (Some((manifest, location)), true);
                Outcome::Committed(stored)
            }
        }
    }

    /// Nothing newer than the last commit is touched, so a coordinator that has been replaced does no harm.
    fn sweep(&mut self) -> Result<()> {
        let (Keeping { plan, storage, .. }, Some((manifest, location))) = (&self.keeping, &self.last) else {
            return Ok(());
        };
        let last = location.rsplit('/').next().and_then(age_of);
        let needed = HashSet::<&str>::from_iter(manifest.files().map(|file| file.name.as_str()));
        for name in storage.list(&plan.folder)? {
            if age_of(&name).is_some_and(|age| Some(age) < last) && !needed.contains(name.as_str()) {
                storage.delete(&format!("{}/{name}", plan.folder))?;
            }
        }
        self.superseded.take().map_or(Ok(()), |folder| manifest::remove_all(&**storage, &folder))
    }

    /// Its output has been published, so the copy leaves that out.
    fn copy_to(&self, folder: &str) -> Result<()> {
        let (storage, (manifest, location)) =
            (&*self.keeping.storage, self.last.as_ref().context("there is no checkpoint yet")?);
        let target = format!("{folder}/{SAVEPOINT}");
        if storage.get(&target)?.is_some() {
            return Ok(());
        }
        let mut manifest = manifest.clone();
        manifest.components.iter_mut().flat_map(|it| &mut it.tasks).for_each(|task| task.staged.clear());
        storage.make_folder(folder)?;
        let copy = || {
            for file in manifest.files() {
                storage.put(&format!("{folder}/{}", file.name), file.read(storage, folder_of(location))?)?;
            }
            manifest.write(storage, &target)
        };
        copy().inspect_err(|_| drop(manifest::remove_all(storage, folder)))
    }
}
