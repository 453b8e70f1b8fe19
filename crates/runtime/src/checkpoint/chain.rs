//! One keyed state's files. A checkpoint adds those key groups that have changed, and rewrites the
//! groups of files that have become sparse or too many.
//!
//! A file is a run of blocks in the order of their groups. A block is its group (`u16`), its number of
//! entries (`u32`), their size (`u64`), all little-endian, and the [entries](crate::state::table). One
//! with no entries hides the group's earlier blocks.

use super::manifest::{File, TableFile};
use crate::Result;
use crate::state::keyed::{GROUPS_IN_A_SHARD, SHARDS, bit};
use crate::state::table::{Block, Frozen, Groups};
use anyhow::Context as _;
use std::collections::{BTreeMap, BTreeSet};

const HEADER: usize = 14;
/// A file ends with the first block past this, so that neither end holds much in memory.
const FILE_BYTES: usize = 16 << 20;
const MOST_SMALL_FILES: usize = 12;

#[derive(Clone, Default)]
pub struct Chain {
    /// By their order of writing.
    files: BTreeMap<u64, TableFile>,
    /// For each group, the file that has its block and that block's size.
    homes: BTreeMap<u16, (u64, u64)>,
}

impl Chain {
    pub fn files(&self) -> Vec<TableFile> {
        self.files.values().cloned().collect()
    }

    /// The groups to write: those that have changed, and the rest of each file that is to go.
    fn plan(&self, changed: &Groups) -> Groups {
        let (mut wanted, mut live) = (changed.clone(), BTreeMap::<u64, u64>::new());
        let word = |group: u16| usize::from(group) / GROUPS_IN_A_SHARD;
        for (&group, &(file, bytes)) in &self.homes {
            if changed[word(group)] & bit(group.into()) == 0 {
                *live.entry(file).or_default() += bytes;
            }
        }
        let (mut doomed, mut small) = (BTreeSet::new(), Vec::new());
        for (file, live) in live {
            match self.files[&file].file.bytes {
                bytes if live < bytes / 2 => drop(doomed.insert(file)),
                bytes if bytes < FILE_BYTES as u64 / 2 => small.push((live, file)),
                _ => {}
            }
        }
        if small.len() >= MOST_SMALL_FILES {
            small.sort_unstable();
            doomed.extend(small[..MOST_SMALL_FILES / 2].iter().map(|(_, file)| file));
        }
        for (&group, _) in self.homes.iter().filter(|(_, (file, _))| doomed.contains(file)) {
            wanted[word(group)] |= bit(group.into());
        }
        wanted
    }

    /// Brings it up to date with a table in which `changed` differ from what it holds.
    pub fn update(
        &mut self,
        table: &mut dyn Frozen,
        changed: &Groups,
        mut write: impl FnMut(Vec<u8>) -> Result<File>,
    ) -> Result<()> {
        let wanted = self.plan(changed);
        let is_wanted = |group: u16| wanted[usize::from(group) / GROUPS_IN_A_SHARD] & bit(group.into()) != 0;
        if self.homes.keys().all(|&group| is_wanted(group)) {
            // With no earlier file left, an empty group has nothing to hide.
            *self = Self::default();
        }
        // Shards that are let go at once are not copied when the bolt next writes to them.
        (0..SHARDS)
            .filter(|&shard| wanted[shard] == 0)
            .try_for_each(|shard| table.take(shard, 0).map(drop))?;
        let (mut content, mut groups, empty) = (Vec::new(), (0, 0), Block::default());
        let mut file = self.files.last_key_value().map_or(0, |(last, _)| last + 1);
        for shard in (0..SHARDS).filter(|&shard| wanted[shard] != 0) {
            let (blocks, first) = (table.take(shard, wanted[shard])?, (shard * GROUPS_IN_A_SHARD) as u16);
            let all = first..=first + (GROUPS_IN_A_SHARD as u16 - 1);
            if blocks.is_empty() && self.homes.range(all.clone()).next().is_none() {
                continue;
            }
            for group in all.filter(|&group| is_wanted(group)) {
                let Block { entries, bytes } = blocks.get(usize::from(group - first)).unwrap_or(&empty);
                if *entries > 0 || self.homes.contains_key(&group) {
                    groups = (if content.is_empty() { group } else { groups.0 }, group);
                    content.extend(group.to_le_bytes().into_iter().chain(entries.to_le_bytes()));
                    content.extend((bytes.len() as u64).to_le_bytes());
                    content.extend_from_slice(bytes);
                    self.homes.insert(group, (file, (HEADER + bytes.len()) as u64));
                }
                if content.len() >= FILE_BYTES {
                    self.files.insert(file, TableFile { file: write(std::mem::take(&mut content))?, groups });
                    file += 1;
                }
            }
        }
        if !content.is_empty() {
            self.files.insert(file, TableFile { file: write(content)?, groups });
        }
        let live = BTreeSet::from_iter(self.homes.values().map(|(file, _)| *file));
        self.files.retain(|file, _| live.contains(file));
        Ok(())
    }
}

/// Gives `visit` each block's group, its number of entries, and them.
pub fn read_blocks(mut content: &[u8], mut visit: impl FnMut(usize, u32, &[u8]) -> Result<()>) -> Result<()> {
    while !content.is_empty() {
        let split = || {
            let (group, rest) = content.split_first_chunk()?;
            let (entries, rest) = rest.split_first_chunk()?;
            let (size, rest) = rest.split_first_chunk()?;
            let (block, rest) = rest.split_at_checked(u64::from_le_bytes(*size).try_into().ok()?)?;
            Some((u16::from_le_bytes(*group), u32::from_le_bytes(*entries), block, rest))
        };
        let (group, entries, block, rest) = split().context("a block is cut short")?;
        visit(group.into(), entries, block)?;
        content = rest;
    }
    Ok(())
}
