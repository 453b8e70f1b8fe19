//! The checkpoints of `run`, which has no etcd to remember the last one. Each run has a folder under
//! `STORE/__run/NAME`, and they are numbered in order. The last that has committed counts.

use anyhow::{Context, Result, ensure};
use pampero_client::terminal::note;
use pampero_runtime::checkpoint::Storage;
use pampero_runtime::checkpoint::manifest::{self, Manifest};
use pampero_storage::AnyStorage;
use pampero_topology::{Graph, InvalidInput, S3, Start, check_location};
use std::fs::{File, TryLockError};

pub struct Shelf {
    /// What takes the place of the store that the user named.
    pub store: String,
    /// Either fresh or from a location.
    pub start: Start,
    /// The number of this run.
    pub run: u64,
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
            Self { store, start: Start::Fresh, run: 0, folder, storage, _lock: lock, _temporary: temporary };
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
        shelf.run = shelf.runs()?.last().map_or(1, |(number, _)| number.saturating_add(1));
        match asked {
            Some(Start::Fresh) => shelf.remove_all_but(None)?,
            // What it starts from may yet turn out to be damaged.
            Some(Start::From(_)) => {}
            Some(Start::Resume) | None => shelf.tidy()?,
        }
        shelf.start = origin.map_or(Start::Fresh, Start::From);
        Ok(Some(shelf))
    }

    /// Their numbers and folders, in order.
    fn runs(&self) -> Result<Vec<(u64, String)>> {
        let run = |name: String| {
            Some((
                u64::from_str_radix(&name, 16).ok().filter(|_| name.len() == 16)?,
                format!("{}/{name}", self.folder),
            ))
        };
        let mut runs = Vec::from_iter(self.storage.list(&self.folder)?.into_iter().filter_map(run));
        runs.sort();
        Ok(runs)
    }

    /// The folder with the last committed checkpoint.
    fn last(&self) -> Result<Option<String>> {
        for (_, run) in self.runs()?.into_iter().rev() {
            let names = self.storage.list(&run)?;
            if manifest::last_committed(&names).is_some() || manifest::has_lost_its_marker(&names) {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    fn remove_all_but(&self, kept: Option<&str>) -> Result<()> {
        let mut others = self.runs()?.into_iter().filter(|(_, run)| Some(run.as_str()) != kept);
        others.try_for_each(|(_, run)| manifest::remove_all(&self.storage, &run))
    }

    /// Removes what this run's checkpoints have made needless.
    pub fn tidy(&self) -> Result<()> {
        self.remove_all_but(self.last()?.as_deref())
    }
}
