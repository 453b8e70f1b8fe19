//! The transactional side of `write`.
//!
//! Staged output is the lines, and then the offset that they go to (`u64`, little-endian) and whether
//! they may replace other bytes (one byte). So publishing twice, or from a worker that has been
//! replaced, writes the same bytes to the same place. Nothing is ever truncated.

use super::output::locked;
use anyhow::Context as _;
use pampero_runtime::{Context, Result, Transaction};
use serde::{Deserialize, Serialize};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

const TAIL_BYTES: usize = 4096;

/// How far a file has been staged.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    end: u64,
    /// The size and XXH3 of the last bytes before that, which tell whether the file is still the same.
    tail: (usize, u64),
    /// What is before this was written after the savepoint that the task started from, and is written anew.
    rewrite_until: u64,
}

impl Extent {
    /// `None` if no checkpoint has covered the file.
    pub fn restore(context: &Context, path: &Path) -> Result<Option<Self>> {
        let Some(mut extent) = context.position::<Self>(&path.to_string_lossy())? else { return Ok(None) };
        let len = len_of(path)?;
        if context.starts_from_savepoint() && len > extent.end {
            let mut tail = vec![0; extent.tail.0.min(TAIL_BYTES).min(extent.end as usize)];
            let before = extent.end - tail.len() as u64;
            File::open(path)?.read_exact_at(&mut tail, before)?;
            let (path, bytes) = (path.display(), len - extent.end);
            if tail.is_empty() || xxh3_64(&tail) == extent.tail.1 {
                tracing::warn!(
                    "the last {bytes} bytes of {path} came after the savepoint, and are written anew"
                );
                extent.rewrite_until = len;
            } else {
                tracing::warn!(
                    "{path} is not as it was at the savepoint, so output goes to its end, and may be repeated"
                );
                extent.rewrite_until = 0;
            }
        }
        Ok(Some(extent))
    }

    /// `is_published` says that all which was staged for the file has reached it.
    pub fn stage(
        &mut self,
        path: &Path,
        (header, mut lines): (Vec<u8>, Vec<u8>),
        is_published: bool,
        transaction: &mut Transaction,
    ) {
        let rewrites = self.end < self.rewrite_until;
        if is_published && !rewrites {
            // Others may have added to the file or rotated it. If it cannot be seen, publishing will say so.
            let end = len_of(path).unwrap_or(self.end);
            *self = Self { end, tail: if end == self.end { self.tail } else { (0, 0) }, rewrite_until: 0 };
        }
        if !lines.is_empty() {
            let offset = self.end;
            lines.splice(..0, header.into_iter().filter(|_| offset == 0));
            let tail = &lines[lines.len().saturating_sub(TAIL_BYTES)..];
            (self.end, self.tail) = (offset + lines.len() as u64, (tail.len(), xxh3_64(tail)));
            lines.extend(offset.to_le_bytes().into_iter().chain([u8::from(rewrites)]));
            transaction.stage(path.to_string_lossy(), lines);
        }
    }
}

fn len_of(path: &Path) -> io::Result<u64> {
    match path.metadata() {
        Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(0),
        found => found.map(|it| it.len()),
    }
}

/// The lines of staged output, their offset, and whether they may replace other bytes.
pub fn unpack(output: &[u8]) -> Result<(&[u8], u64, bool)> {
    let (lines, [offset @ .., rewrites]) =
        output.split_last_chunk::<9>().context("staged output is cut short")?;
    Ok((lines, u64::from_le_bytes(*offset), *rewrites != 0))
}

/// Whether what the file has at `offset` is the start of `lines`. A power cut may have left zeros.
fn holds_start_of(file: &File, offset: u64, len: u64, lines: &[u8]) -> io::Result<bool> {
    let mut there = vec![0; lines.len().min((len - offset) as usize)];
    file.read_exact_at(&mut there, offset)?;
    Ok(there.iter().zip(lines).all(|(there, ours)| there == ours || *there == 0))
}

pub fn publish(path: &Path, lines: &[u8], offset: u64, rewrites: bool, sync: bool) -> io::Result<()> {
    let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
    locked(&file, || {
        let len = file.metadata()?.len();
        if len >= offset && (rewrites || holds_start_of(&file, offset, len, lines)?) {
            return file.write_all_at(lines, offset);
        }
        let tail = len.checked_sub(lines.len() as u64);
        if tail.map(|tail| holds_start_of(&file, tail, len, lines)).transpose()? != Some(true) {
            tracing::warn!(
                "something else has changed {}, so output goes to its end, and may be repeated",
                path.display()
            );
            file.write_all_at(lines, len)?;
        }
        Ok(())
    })?;
    if sync {
        file.sync_data()?;
        path.parent().filter(|_| offset == 0).map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(before: &str, offset: u64, rewrites: bool) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, before).unwrap();
        (0..2).for_each(|_| publish(file.path(), b"two\nsix\n", offset, rewrites, true).unwrap());
        std::fs::read_to_string(&file).unwrap()
    }

    #[test]
    fn publishing_again_or_late_changes_nothing_and_a_torn_write_is_completed() {
        for before in ["one\n", "one\ntw", "one\n\0\0\0\0six\n", "one\ntwo\nsix\n"] {
            assert_eq!(after(before, 4, false), "one\ntwo\nsix\n");
        }
        assert_eq!(after("one\ntwo\nsix\nten\n", 4, false), "one\ntwo\nsix\nten\n");
    }

    #[test]
    fn other_bytes_are_replaced_only_after_a_savepoint() {
        assert_eq!(after("one\nnote\n", 4, false), "one\nnote\ntwo\nsix\n");
        assert_eq!(after("", 4000, false), "two\nsix\n");
        assert_eq!(after("one\nsix\ntwo\nten\n", 4, true), "one\ntwo\nsix\nten\n");
    }
}
