//! A stream's files: `archive.json`, and a segment for each checkpoint, in a folder for each hour.
//!
//! ```text
//! 2026-03-01T09_OFFSET/FIRST-END-TIME.segment
//! ```
//!
//! The names alone say where an offset or a time is. A segment is `MAGIC`, the XXH3 of the rest, and a `Segment`.

use anyhow::Context as _;
use pampero_proto::v1::Segment;
use pampero_runtime::Result;
use pampero_runtime::checkpoint::Storage;
use pampero_storage::AnyStorage;
use pampero_topology::{InvalidInput, check_format, folder_of};
use prost::Message as _;
use serde::{Deserialize, Serialize};
use std::time::{Duration, UNIX_EPOCH};
use xxhash_rust::xxh3::xxh3_64;

const FORMAT: u32 = 1;
const MAGIC: &[u8] = b"PAMPERO-SEGMENT-1\n";
const HOUR_CHARS: usize = "2026-03-01T09".len();

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    /// Tells it from an archive that was in the same place before.
    lineage: u64,
}

/// A segment's place, offsets and latest time.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extent {
    pub first: u64,
    pub end: u64,
    pub time_ms: i64,
    folder: String,
}

fn hour_of(time_ms: i64) -> String {
    let seconds = (time_ms / 1000).clamp(0, 253_402_300_799) as u64;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()[..HOUR_CHARS]
        .to_owned()
}

fn hour_and_offset(folder: &str) -> Option<(&str, u64)> {
    folder.split_once('_').and_then(|(hour, first)| Some((hour, first.parse().ok()?)))
}

impl Extent {
    /// That of the segment which follows this one.
    pub fn next(&self, end: u64, time_ms: i64) -> Self {
        let (hour, first) = (hour_of(time_ms), self.end);
        let folder =
            if self.folder.starts_with(&hour) { self.folder.clone() } else { format!("{hour}_{first:020}") };
        Self { first, end, time_ms, folder }
    }

    fn named(folder: &str, name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(".segment")?.split('-');
        let (first, end, time_ms) =
            (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some(Self { first, end, time_ms, folder: folder.to_owned() })
    }
}

pub fn encode(segment: &Segment) -> Vec<u8> {
    let content = segment.encode_to_vec();
    [MAGIC, &xxh3_64(&content).to_le_bytes(), &content].concat()
}

pub struct Archive {
    pub location: String,
    storage: AnyStorage,
}

impl Archive {
    pub fn at(location: String) -> Self {
        Self { location, storage: AnyStorage::default() }
    }

    /// `None` if there is no archive here.
    pub fn lineage(&self) -> Result<Option<u64>> {
        let file = format!("{}/archive.json", self.location);
        let Some(content) = self.storage.get(&file)? else { return Ok(None) };
        check_format(&content, FORMAT, format_args!("the archive {}", self.location))?;
        let Identity { lineage, .. } =
            serde_json::from_slice(&content).with_context(|| format!("{file} is damaged"))?;
        Ok(Some(lineage))
    }

    /// Begins one if there is none, and returns its lineage.
    pub fn open(&self) -> Result<u64> {
        if let Some(lineage) = self.lineage()? {
            return Ok(lineage);
        }
        let identity = Identity { format: FORMAT, lineage: fastrand::u64(..) };
        self.put(&format!("{}/archive.json", self.location), serde_json::to_vec(&identity)?)?;
        Ok(identity.lineage)
    }

    pub fn location_of(&self, Extent { first, end, time_ms, folder }: &Extent) -> String {
        format!("{}/{folder}/{first:020}-{end:020}-{time_ms}.segment", self.location)
    }

    /// That of a file, if it is in this archive.
    pub fn extent_at(&self, file: &str) -> Option<Extent> {
        let (folder, name) = file.strip_prefix(&self.location)?.strip_prefix('/')?.split_once('/')?;
        Extent::named(folder, name)
    }

    pub fn put(&self, file: &str, content: Vec<u8>) -> Result<()> {
        self.storage.make_folder(folder_of(file))?;
        self.storage.put(file, content)
    }

    /// `None` if it has been removed or emptied.
    pub fn read(&self, extent: &Extent) -> Result<Option<Segment>> {
        let file = self.location_of(extent);
        let Some(content) = self.storage.get(&file)?.filter(|it| !it.is_empty()) else { return Ok(None) };
        let sound = content.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
        let sound = sound.filter(|(sum, rest)| u64::from_le_bytes(**sum) == xxh3_64(rest));
        let damaged = || {
            InvalidInput::new(format!(
                "{file} is damaged; restore it, or empty it so that readers go on without its tuples"
            ))
        };
        Ok(Some(sound.and_then(|(_, rest)| Segment::decode(rest).ok()).ok_or_else(damaged)?))
    }

    fn folders(&self) -> Result<Vec<String>> {
        let mut folders = self.storage.list(&self.location)?;
        folders.retain(|name| hour_and_offset(name).is_some());
        folders.sort();
        Ok(folders)
    }

    fn extents(&self, folder: &str) -> Result<Vec<Extent>> {
        let names = self.storage.list(&format!("{}/{folder}", self.location))?;
        let mut extents = Vec::from_iter(names.iter().filter_map(|name| Extent::named(folder, name)));
        extents.sort();
        Ok(extents)
    }

    pub fn last(&self) -> Result<Option<Extent>> {
        self.folders()?
            .iter()
            .rev()
            .find_map(|folder| self.extents(folder).map(|mut all| all.pop()).transpose())
            .transpose()
    }

    /// The first segment that has anything from that offset and that time on, and the rest of its hour.
    pub fn from(&self, offset: u64, time_ms: i64) -> Result<Vec<Extent>> {
        // A folder is whole once the next exists, so they are listed first.
        let (folders, hour) = (self.folders()?, hour_of(time_ms));
        let is_behind = |folder: &String| {
            hour_and_offset(folder).is_some_and(|it| it.1 <= offset || it.0 < hour.as_str())
        };
        for folder in &folders[folders.iter().rposition(is_behind).unwrap_or(0)..] {
            let mut extents = self.extents(folder)?;
            extents.retain(|it| it.end > offset && it.time_ms >= time_ms);
            if !extents.is_empty() {
                return Ok(extents);
            }
        }
        Ok(Vec::new())
    }

    /// Removes what is older than a time, oldest first. The last segment stays, since the offsets go on from it.
    pub fn expire(&self, time_ms: i64, may_go_on: impl Fn() -> bool) -> Result<()> {
        let last = self.last()?.unwrap_or_default();
        for folder in self.folders()?.iter().filter(|folder| **folder <= last.folder) {
            for extent in self.extents(folder)? {
                if extent.time_ms >= time_ms || extent == last || !may_go_on() {
                    return Ok(());
                }
                self.storage.delete(&self.location_of(&extent))?;
            }
            // What is left is what a killed writer had begun.
            let folder = format!("{}/{folder}", self.location);
            self.storage
                .list(&folder)?
                .iter()
                .try_for_each(|name| self.storage.delete(&format!("{folder}/{name}")))?;
            self.storage.delete(&folder)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_are_found_by_offset_and_time_and_expire_oldest_first() {
        let folder = tempfile::tempdir().unwrap();
        let (archive, mut all) =
            (Archive::at(format!("{}/s", folder.path().display())), vec![Extent::default()]);
        assert_eq!((archive.lineage().unwrap(), archive.open().unwrap()), (None, archive.open().unwrap()));
        for nth in 1..=20 {
            all.push(all[all.len() - 1].next(nth * 10, nth as i64 * 1_000_000));
            archive.put(&archive.location_of(&all[nth as usize]), encode(&Segment::default())).unwrap();
        }
        for (offset, time) in
            (0..=200).step_by(5).flat_map(|offset| (0..42).map(move |time| (offset, time * 500_000)))
        {
            let expected = all.iter().find(|it| it.end > offset && it.time_ms >= time);
            assert_eq!(archive.from(offset, time).unwrap().first(), expected, "{offset}, {time}");
        }
        archive.expire(9_000_000, || true).unwrap();
        assert_eq!((&archive.from(0, 0).unwrap()[0], archive.read(&all[8]).unwrap()), (&all[9], None));
        archive.expire(i64::MAX, || true).unwrap();
        assert_eq!(
            (archive.from(0, 0).unwrap(), archive.folders().unwrap().len()),
            (vec![all[20].clone()], 1)
        );

        let mut content = encode(&Segment { fields: vec!["a".into()], ..Segment::default() });
        *content.last_mut().unwrap() ^= 1;
        archive.put(&archive.location_of(&all[20]), content).unwrap();
        assert!(archive.read(&all[20]).unwrap_err().to_string().contains("is damaged"));
        archive
            .put(&format!("{}/archive.json", archive.location), br#"{"format":2,"lineage":1}"#.into())
            .unwrap();
        assert!(archive.lineage().unwrap_err().to_string().contains("has format 2"));
    }
}
