//! Files that grow, come and go.
//!
//! A file is known by its folder and inode, which a rotation by renaming keeps. Its bookmark shows whether
//! it has been truncated, or the inode reused.

use super::bookmark::Bookmark;
use super::lines::LineError;
use super::records::{Fitted, Records, SAMPLE_LINES, fit};
use super::{Manner, Walk, listing, unreadable};
use pampero_runtime::{Context, Next, Positions, Result, SpoutOutput};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A file's writer may go on for a moment after it has been renamed.
const LINGER: Duration = Duration::from_secs(5);
/// Files are held open so that they can be read to their end if they are removed.
const MOST_OPEN: usize = 100;

type Id = u64;

pub struct Follow {
    path: PathBuf,
    manner: Manner,
    /// The task's index, and how many there are.
    task: (u64, u64),
    files: BTreeMap<Id, Followed>,
    /// Those that have more, the most recently written first.
    ready: Vec<Id>,
    current: Option<(Id, Records)>,
    next_look: Instant,
}

#[derive(Default)]
struct Followed {
    /// `None` for a saved file that has not been found yet.
    path: Option<PathBuf>,
    file: Option<File>,
    fitted: Option<Fitted>,
    bookmark: Option<Bookmark>,
    /// Its size and time when it was last looked at.
    stamp: Option<(u64, SystemTime)>,
    /// Since when it has neither matched the path nor changed.
    lingering: Option<Instant>,
    /// Whether the next reading is its last.
    is_closing: bool,
}

fn id_of(path: &Path, inode: u64) -> Id {
    let folder = path.parent().unwrap_or(path).as_os_str().as_bytes();
    xxhash_rust::xxh3::xxh3_64_with_seed(folder, inode) >> 16
}

fn identify(paths: impl IntoIterator<Item = PathBuf>) -> BTreeMap<Id, (PathBuf, Metadata)> {
    let found =
        paths.into_iter().filter_map(|path| Some((path.metadata().ok().filter(Metadata::is_file)?, path)));
    found.map(|(metadata, path)| (id_of(&path, metadata.ino()), (path, metadata))).collect()
}

impl Follow {
    pub fn open(path: &Path, manner: Manner, context: &Context) -> Result<Self> {
        let task = (context.task_index() as u64, context.task_count() as u64);
        let saved =
            context.positions::<Bookmark>().unwrap_or_default().into_iter().filter_map(|(name, bookmark)| {
                let id = Id::from_str_radix(&name, 16).ok().filter(|id| id % task.1 == task.0)?;
                Some((id, Followed { bookmark: Some(bookmark), ..Followed::default() }))
            });
        if listing::list(path)?.is_empty() && task.0 == 0 {
            tracing::warn!("{} takes in no file yet", path.display());
        }
        let (path, files) = (path.to_owned(), saved.collect());
        Ok(Self { path, manner, task, files, ready: Vec::new(), current: None, next_look: Instant::now() })
    }

    fn look(&mut self) -> Result<()> {
        let (began, mut matching) = (Instant::now(), identify(listing::list(&self.path)?));
        let folders =
            matching.values().map(|(path, _)| path).chain(self.files.values().flat_map(|it| &it.path));
        let folders = BTreeSet::from_iter(
            folders.chain([&self.path]).filter_map(|path| Some(path.parent()?.to_owned())),
        );
        matching.retain(|id, _| id % self.task.1 == self.task.0);
        matching.keys().for_each(|id| _ = self.files.entry(*id).or_default());
        let mut neighbours = None;
        self.files.retain(|id, followed| {
            let is_matching = matching.contains_key(id);
            let found = matching.remove(id).or_else(|| match (&followed.path, &followed.file) {
                (Some(path), Some(file)) => Some((path.clone(), file.metadata().ok()?)),
                _ => neighbours.get_or_insert_with(|| all_in(&folders)).remove(id),
            });
            let Some((path, metadata)) = found else { return false };
            let stamp = Some((metadata.len(), metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)));
            let has_changed = std::mem::replace(&mut followed.stamp, stamp) != stamp;
            followed.lingering =
                followed.lingering.filter(|_| !has_changed).or(Some(began)).filter(|_| !is_matching);
            followed.is_closing = followed.lingering.is_some_and(|since| began - since >= LINGER);
            followed.path = Some(path);
            self.ready.extend((has_changed || followed.is_closing).then_some(*id));
            true
        });
        // What has been rotated away is older, even if its writer has not let go yet.
        let age = |id: &Id| {
            self.files.get(id).map(|it| (it.lingering.is_none(), it.stamp.map(|stamp| stamp.1), *id))
        };
        self.ready.sort_by_key(|id| std::cmp::Reverse(age(id)));
        self.ready.dedup();
        // Looking through a large folder takes a tenth of the time at most.
        self.next_look = Instant::now() + LOOK_EVERY.max(began.elapsed() * 9);
        Ok(())
    }

    /// Lets go of the current file, noting how far it has been read.
    fn put_down(&mut self) {
        self.note_place();
        let Some((id, records)) = self.current.take() else { return };
        let is_crowded = self.files.values().filter(|it| it.file.is_some()).count() > MOST_OPEN;
        let Some(followed) = self.files.get_mut(&id) else { return };
        if followed.is_closing && !records.is_growing() {
            self.files.remove(&id);
        } else if is_crowded && followed.lingering.is_none() {
            followed.file = None;
        }
    }

    fn note_place(&mut self) {
        let Some((id, records)) = &self.current else { return };
        if let Some(Followed { file: Some(file), bookmark, .. }) = self.files.get_mut(id) {
            // If it has been truncated meanwhile, the old bookmark will show that.
            let is_same = bookmark.as_ref().is_none_or(|it| it.belongs_in(file));
            *bookmark = Bookmark::new(file, records.place(), records.is_plain)
                .ok()
                .filter(|_| is_same)
                .or(bookmark.take());
        }
    }
}

fn all_in(folders: &BTreeSet<PathBuf>) -> BTreeMap<Id, (PathBuf, Metadata)> {
    identify(folders.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path()))
}

impl Followed {
    /// `None` if it has moved since it was seen.
    fn pick_up(&mut self, id: Id, manner: &Manner) -> Result<Option<Records>> {
        let Some(path) = &self.path else { return Ok(None) };
        let file = match self.file.take().map_or_else(|| File::open(path), Ok) {
            Ok(file) if id_of(path, file.metadata()?.ino()) == id => self.file.insert(file),
            Err(why) if why.kind() != ErrorKind::NotFound => return Err(unreadable(path, why)),
            _ => return Ok(None),
        };
        if self.bookmark.take_if(|bookmark| !bookmark.belongs_in(file)).is_some() {
            tracing::info!("{} has been truncated or replaced, and is read from the top", path.display());
        }
        let place = self.bookmark.as_ref().map(|it| it.place).unwrap_or_default();
        // A young file has yet to show what it is like.
        if place.lines < SAMPLE_LINES as u64 || self.fitted.is_none() {
            self.fitted = fit(path, file, manner, !self.is_closing)?;
        }
        Ok(Some(Records::of_file(path, file, manner, self.fitted.clone(), place)?.growing(!self.is_closing)))
    }
}

impl Walk for Follow {
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Result<&mut Records, Next>> {
        // Also while it is busy, or a file could be rotated away unseen.
        if Instant::now() >= self.next_look {
            self.look()?;
        }
        if let Some((_, records)) = &mut self.current {
            match records.advance(|_| true) {
                Ok(true) => return Ok(self.current.as_mut().map(|(_, records)| records).ok_or(Next::More)),
                Ok(false) => {}
                // A gzip file that is still being written.
                Err(LineError::CutOff(_)) => {}
                Err(why) => out.report(unreadable(&records.path, why)),
            }
            self.put_down();
        }
        let Some(id) = self.ready.pop() else {
            return Ok(Err(Next::After(self.next_look.saturating_duration_since(Instant::now()))));
        };
        if let Some(followed) = self.files.get_mut(&id) {
            match followed.pick_up(id, &self.manner) {
                Ok(Some(records)) => self.current = Some((id, records)),
                Ok(None) => followed.stamp = None,
                // One bad file must not stop the others. It is tried again when it changes.
                Err(why) if followed.is_closing => self.files.remove(&id).map_or((), |_| out.report(why)),
                Err(why) => out.report(why),
            }
        }
        Ok(Err(Next::More))
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.note_place();
        let mut bookmarks =
            self.files.iter().filter_map(|(id, followed)| Some((id, followed.bookmark.as_ref()?)));
        bookmarks.try_for_each(|(id, bookmark)| positions.set(format!("{id:x}"), bookmark))
    }

    fn share(&self) -> f64 {
        1.0 / self.task.1 as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A fixture cannot keep an inode.
    #[test]
    fn a_file_has_the_id_under_which_releases_have_saved_its_position() {
        assert_eq!(id_of(Path::new("/var/log/app.log"), 1234), 0xb85c_52a5_5a6e);
    }
}
