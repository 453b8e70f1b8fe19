//! The checkpoints of `run`, which has no etcd to remember the last one. Each run has a folder under
//! `STORE/__run/NAME`, and the highest committed number among them counts.

use anyhow::{Context, Result, ensure};
use pampero_client::terminal::note;
use pampero_runtime::checkpoint::Storage;
use pampero_runtime::checkpoint::manifest::{self, Manifest};
use pampero_storage::AnyStorage;
use pampero_topology::{Graph, InvalidInput, S3, Start, check_location, folder_of};
use std::fs::{File, TryLockError};

pub struct Shelf {
    /// What takes the place of the store that the user named.
    pub store: String,
    /// Either fresh or from a location.
    pub start: Start,
    folder: String,
    storage: AnyStorage,
    _lock: Option<File>,
    _temporary: Option<tempfile::TempDir>,
}

fn lock(folder: &str) -> Result<File> {
    let lock = File::open(folder).with_context(|| format!("cannot open {folder}"))?;
    let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    ensure!(
        !is_taken,
        InvalidInput::new(format!("another run is using {folder}; stop it, or give this one another --name"))
    );
    Ok(lock)
}

impl Shelf {
    /// `None` if the topology takes no checkpoints. With no store they last only for this run.
    pub fn open(graph: &Graph, asked: Option<Start>, discard: &[String]) -> Result<Option<Self>> {
        if !graph.has_checkpoints() {
            let advice =
                "the topology takes no checkpoints, so it cannot start from one; add --checkpoints DIR";
            ensure!(
                asked.is_none_or(|start| start == Start::Fresh) && discard.is_empty(),
                InvalidInput::new(advice)
            );
            return Ok(None);
        }
        let temporary =
            graph.checkpoints.is_none().then(|| tempfile::Builder::new().prefix("pampero-run-").tempdir());
        let temporary = temporary.transpose().context("cannot make a temporary folder")?;
        let named = graph
            .checkpoints
            .clone()
            .or(temporary.as_ref().map(|it| it.path().to_string_lossy().into_owned()));
        let store = format!("{}/__run", named.unwrap_or_default().trim_end_matches('/'));
        let (folder, storage) = (format!("{store}/{}", graph.name), AnyStorage::default());
        storage
            .make_folder(&folder)
            .map_err(|why| InvalidInput::new(format!("{why:#}; check --checkpoints")))?;
        let lock = (!folder.starts_with(S3)).then(|| lock(&folder)).transpose()?;
        let mut shelf =
            Self { store, start: Start::Fresh, folder, storage, _lock: lock, _temporary: temporary };
        let origin = match &asked {
            Some(Start::Fresh) => None,
            Some(Start::From(location)) => {
                check_location(location).map(|()| Some(location.clone())).map_err(InvalidInput::new)?
            }
            Some(Start::Resume) | None => shelf.last()?,
        };
        let origin = origin.map(|origin| manifest::find(&shelf.storage, &origin)).transpose()?;
        if let Some(location) = &origin {
            let manifest = Manifest::read(&shelf.storage, location)?;
            graph.take_over(&manifest.outlines(), discard)?;
            if manifest.finished {
                note(format_args!(
                    "`{}` had come to the end of its input, and goes on from there; --fresh starts it anew",
                    graph.name
                ));
            }
        }
        shelf.remove_all_but(origin.as_deref().map(folder_of))?;
        shelf.start = origin.map_or(Start::Fresh, Start::From);
        Ok(Some(shelf))
    }

    fn runs(&self) -> Result<impl Iterator<Item = String>> {
        let is_run = |name: &String| name.len() == 16 && name.bytes().all(|digit| digit.is_ascii_hexdigit());
        Ok(self
            .storage
            .list(&self.folder)?
            .into_iter()
            .filter(is_run)
            .map(|run| format!("{}/{run}", self.folder)))
    }

    /// The folder with the last committed checkpoint.
    fn last(&self) -> Result<Option<String>> {
        let mut last = None;
        for run in self.runs()? {
            last = last
                .max(manifest::last_committed(&self.storage.list(&run)?).map(|(_, number)| (number, run)));
        }
        Ok(last.map(|(_, run)| run))
    }

    fn remove_all_but(&self, kept: Option<&str>) -> Result<()> {
        self.runs()?
            .filter(|run| Some(run.as_str()) != kept)
            .try_for_each(|run| manifest::remove_all(&self.storage, &run))
    }

    /// Removes what this run's checkpoints have made needless.
    pub fn tidy(&self) -> Result<()> {
        self.remove_all_but(self.last()?.as_deref())
    }
}
