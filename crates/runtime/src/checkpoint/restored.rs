//! The checkpoint that an attempt starts from, as tasks read it.

use super::Keeping;
use super::chain::read_blocks;
use super::manifest::{ATTEMPT, Blob, Manifest, SAVEPOINT, SavedComponent, TableFile, stem};
use crate::Result;
use crate::state::table::Table;
use pampero_topology::{InvalidInput, folder_of};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;

/// What a share is told. The first task to open reads the manifest for them all.
pub struct Origin {
    pub attempt: u64,
    /// The checkpoint's number.
    pub base: u64,
    location: Option<String>,
    keeping: Keeping,
    loaded: Mutex<Option<Option<Arc<Restored>>>>,
}

pub struct Restored {
    manifest: Manifest,
    location: String,
    keeping: Keeping,
}

impl Origin {
    pub fn new(attempt: u64, base: u64, location: Option<String>, keeping: Keeping) -> Self {
        Self { attempt, base, location, keeping, loaded: Mutex::default() }
    }

    pub fn load(&self) -> Result<Option<Arc<Restored>>> {
        let (mut loaded, Keeping { plan, storage, .. }) = (self.loaded.lock(), &self.keeping);
        if let Some(loaded) = &*loaded {
            return Ok(loaded.clone());
        }
        if storage.get(&format!("{}/{}{ATTEMPT}", plan.folder, stem(self.attempt, 0)))?.is_none() {
            let store = folder_of(folder_of(&plan.folder));
            return Err(InvalidInput::new(format!(
                "its hosts do not share the store {store}; give --checkpoints a folder that every host mounts, \
                 or s3://BUCKET/PREFIX"
            ))
            .into());
        }
        let read = |location: &String| {
            let manifest = Manifest::read(&**storage, location)?;
            Ok::<_, crate::Error>(Arc::new(Restored {
                manifest,
                location: location.clone(),
                keeping: self.keeping.clone(),
            }))
        };
        Ok(loaded.insert(self.location.as_ref().map(read).transpose()?).clone())
    }
}

impl Restored {
    pub fn is_savepoint(&self) -> bool {
        self.location.ends_with(SAVEPOINT)
    }

    pub fn component(&self, name: &str) -> Option<&SavedComponent> {
        let plan = &self.keeping.plan;
        let is_discarded = self.manifest.version != plan.version && plan.discard.iter().any(|it| it == name);
        self.manifest.components.iter().find(|component| component.outline.name == name && !is_discarded)
    }

    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        blob.read(&*self.keeping.storage, folder_of(&self.location))
    }

    /// Adds those of one earlier task's groups that are `wanted` to a table.
    pub fn load_table(
        &self,
        files: &[TableFile],
        wanted: &Range<usize>,
        table: &mut dyn Table,
    ) -> Result<()> {
        let mut is_loaded = vec![false; wanted.len()];
        let overlaps = |it: &&TableFile| {
            usize::from(it.groups.0) < wanted.end && usize::from(it.groups.1) >= wanted.start
        };
        for TableFile { file, .. } in files.iter().rev().filter(overlaps) {
            let content = file.read(&*self.keeping.storage, folder_of(&self.location))?;
            let load = |group: usize, entries, block: &[u8]| match wanted.contains(&group)
                && !std::mem::replace(&mut is_loaded[group - wanted.start], true)
            {
                true => table.load(entries, block),
                false => Ok(()),
            };
            read_blocks(&content, load)
                .map_err(|why| InvalidInput::new(format!("{why:#}, in {}", self.location)))?;
        }
        Ok(())
    }
}
