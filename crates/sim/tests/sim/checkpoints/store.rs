//! One submission's folder. Its files hold values rather than bytes.

use super::chaos::{Chaos, Fault};
use super::task::{Piece, Snapshot};
use pampero_runtime::checkpoint::manifest::Blob;
use pampero_runtime::checkpoint::protocol::TaskReport;
use pampero_topology::TaskId;
use pampero_topology::status::Stage;
use std::collections::BTreeMap;
use std::rc::Rc;

pub struct Manifest {
    pub number: u64,
    /// In the order of their tasks.
    pub reports: Vec<TaskReport>,
}

fn files_of(report: &TaskReport) -> impl Iterator<Item = &str> {
    report.saved.parts.values().filter_map(|blob| match blob {
        Blob::File(file) => Some(file.name.as_str()),
        Blob::Base64(_) => None,
    })
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.reports.iter().flat_map(files_of)
    }

    pub fn is_finished(&self) -> bool {
        self.reports.iter().all(|report| report.stage == Stage::Finished)
    }

    pub fn position(&self, task: TaskId) -> u64 {
        self.reports[task as usize].positions[""].as_u64().unwrap()
    }

    pub fn holds_the_same_as(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&TaskReport, &TaskReport)| a.positions == b.positions && a.saved == b.saved;
        self.is_finished() == other.is_finished() && self.reports.iter().zip(&other.reports).all(is_same)
    }
}

pub enum Content {
    Empty,
    Piece(Piece),
    Manifest(Rc<Manifest>),
}

#[derive(Default)]
pub struct Store {
    pub files: BTreeMap<String, Content>,
    down_until: u64,
    is_down: bool,
}

impl Store {
    pub fn step(&mut self, chaos: &mut Chaos) {
        if chaos.strikes(Fault::StoreDown, 300) {
            self.down_until = chaos.a_while();
        }
        self.is_down = self.down_until > chaos.env.now;
    }

    pub fn reach(&self) -> Result<(), String> {
        if self.is_down { Err("the store is down".to_owned()) } else { Ok(()) }
    }

    /// One that fails may have had its effect.
    pub fn put(&mut self, chaos: &mut Chaos, name: String, content: Content) -> Result<(), String> {
        if !self.is_down || chaos.env.one_in(4) {
            self.files.insert(name, content);
        }
        self.reach()
    }

    pub fn list(&self) -> Result<Vec<String>, String> {
        self.reach().map(|()| self.files.keys().cloned().collect())
    }

    pub fn manifest(&self, location: &str) -> Option<Rc<Manifest>> {
        match self.files.get(location)? {
            Content::Manifest(manifest) => Some(manifest.clone()),
            _ => None,
        }
    }

    /// `None` if a file is missing.
    pub fn snapshot(&self, location: &str, task: TaskId) -> Option<Snapshot> {
        let manifest = self.manifest(location)?;
        let read = |name| match self.files.get(name)? {
            Content::Piece(piece) => Some(piece.clone()),
            _ => None,
        };
        let pieces = files_of(&manifest.reports[task as usize]).map(read).collect::<Option<_>>()?;
        Some(Snapshot { position: manifest.position(task), pieces })
    }
}
