//! Several files, each read once.
//!
//! A file's name puts it in a stripe, and a stripe's files are read in the order of their names. So a
//! stripe's position is one file and a place in it, however many there are.

use super::bookmark::Bookmark;
use super::records::{Records, fit};
use super::single::changed;
use super::{Manner, Walk, listing, stripes, unreadable};
use pampero_runtime::{Context, Next, Positions, Result, SpoutOutput};
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

type Cursor = Option<(String, Bookmark)>;

pub struct Batch {
    manner: Manner,
    stripes: usize,
    /// For each stripe of this task's, the last file that it has begun.
    cursors: BTreeMap<usize, Cursor>,
    waiting: VecDeque<(PathBuf, usize)>,
    current: Option<(Records, File, usize)>,
}

fn name(stripe: usize, stripes: usize) -> String {
    format!("files {stripe}/{stripes}")
}

impl Batch {
    pub fn open(path: &Path, manner: Manner, context: &Context) -> Result<Self> {
        let files = listing::list(path)?;
        if files.is_empty() {
            return Err(unreadable(
                path,
                "it takes in no file; check the path, or add `follow: true` to wait",
            ));
        }
        let mut saved = context.positions::<Cursor>().unwrap_or_default();
        let stripes = stripes::saved_count(&saved).unwrap_or(context.task_count());
        let own = (0..stripes).filter(|stripe| stripe % context.task_count() == context.task_index());
        let cursors =
            BTreeMap::from_iter(own.map(|stripe| (stripe, saved.remove(&name(stripe, stripes)).flatten())));
        let waiting = files.into_iter().filter_map(|file| {
            let stripe = (xxhash_rust::xxh3::xxh3_64(file.as_os_str().as_bytes()) % stripes as u64) as usize;
            let is_unread =
                cursors.get(&stripe)?.as_ref().is_none_or(|(last, _)| file.as_path() >= Path::new(last));
            is_unread.then_some((file, stripe))
        });
        Ok(Self { manner, stripes, waiting: waiting.collect(), cursors, current: None })
    }

    fn begin(&self, path: &Path, stripe: usize, out: &mut SpoutOutput) -> Result<(Records, File, usize)> {
        let file = File::open(path).map_err(|why| unreadable(path, why))?;
        let place = match self.cursors[&stripe].as_ref().filter(|(last, _)| Path::new(last) == path) {
            Some((_, bookmark)) if bookmark.belongs_in(&file) => bookmark.place,
            Some(_) => {
                out.report(changed(path));
                Default::default()
            }
            None => Default::default(),
        };
        let fitted = fit(path, &file, &self.manner, false)?;
        Ok((Records::of_file(path, &file, &self.manner, fitted, place)?, file, stripe))
    }

    fn note_place(&mut self) -> std::io::Result<()> {
        if let Some((records, file, stripe)) = &self.current {
            let cursor = (
                records.path.to_string_lossy().into_owned(),
                Bookmark::new(file, records.place(), records.is_plain)?,
            );
            self.cursors.insert(*stripe, Some(cursor));
        }
        Ok(())
    }
}

impl Walk for Batch {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Result<&mut Records, Next>> {
        let has_record = match &mut self.current {
            Some((records, ..)) => records.advance(|_| true).map_err(|why| unreadable(&records.path, why))?,
            None => false,
        };
        if has_record {
            return Ok(self.current.as_mut().map(|(records, ..)| records).ok_or(Next::More));
        }
        self.note_place()?;
        self.current =
            self.waiting.front().map(|(path, stripe)| self.begin(path, *stripe, out)).transpose()?;
        Ok(Err(if self.waiting.pop_front().is_some() { Next::More } else { Next::Done }))
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.note_place()?;
        self.cursors
            .iter()
            .try_for_each(|(stripe, cursor)| positions.set(name(*stripe, self.stripes), cursor))
    }

    fn share(&self) -> f64 {
        self.cursors.len().max(1) as f64 / self.stripes as f64
    }
}
