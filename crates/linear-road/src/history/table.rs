//! The compact form of a history: rows sorted by key, of which only an index is held in memory.
//!
//! | Part | Holds |
//! |---|---|
//! | Header | [`MAGIC`], then [`FORMAT`] and the kind as a byte each |
//! | Blocks | See [`block`] |
//! | Index | Each block's last key, and the offset of its end, as little-endian 64-bit numbers |
//! | Footer | The number of blocks, and an XXH3 of the index, likewise |

use super::Kind;
use super::block::{self, Block, Row};
use crate::text::{cannot_read, cannot_write};
use pampero::{InvalidInput, Result};
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &[u8; 14] = b"\0Linear Road\r\n";
const FORMAT: u8 = 1;
const HEADER_BYTES: u64 = MAGIC.len() as u64 + 2;
/// Of an entry in the index, and of the footer.
const PAIR_BYTES: u64 = 16;

pub fn is_compact(path: &Path) -> bool {
    let mut head = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|file| file.read_exact_at(&mut head, 0)).is_ok()
        && head == *MAGIC
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// The file gets its name only when it is whole.
pub struct TableWriter {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    length: u64,
    rows: Vec<Row>,
    block: Vec<u8>,
    index: Vec<u8>,
}

impl TableWriter {
    pub fn create(kind: Kind, path: &Path) -> Result<Self, InvalidInput> {
        if path == Path::new("-") || (path.exists() && !path.is_file()) {
            return Err(cannot_write(path, "a compact history has to be a regular file"));
        }
        let file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(path));
        let mut file = BufWriter::with_capacity(1 << 20, file.map_err(|why| cannot_write(path, why.kind()))?);
        file.write_all(&[MAGIC.as_slice(), &[FORMAT, kind as u8]].concat())
            .map_err(|why| cannot_write(path, why))?;
        let (rows, block, index) = Default::default();
        Ok(Self { path: path.to_owned(), file, length: HEADER_BYTES, rows, block, index })
    }

    /// Rows have to come in the order of their keys.
    #[inline]
    pub fn push(&mut self, row: Row) -> Result<(), InvalidInput> {
        self.rows.push(row);
        match self.rows.len() {
            block::MOST_ROWS => self.end_block().map_err(|why| cannot_write(&self.path, why)),
            _ => Ok(()),
        }
    }

    fn end_block(&mut self) -> io::Result<()> {
        let Some(last) = self.rows.last() else { return Ok(()) };
        block::encode(&self.rows, &mut self.block);
        self.length += self.block.len() as u64;
        self.index.extend([last.key.to_le_bytes(), self.length.to_le_bytes()].as_flattened());
        self.rows.clear();
        self.file.write_all(&self.block)
    }

    pub fn finish(self) -> Result<(), InvalidInput> {
        let path = self.path.clone();
        self.close().map_err(|why| cannot_write(&path, why))
    }

    fn close(mut self) -> io::Result<()> {
        self.end_block()?;
        let footer = [self.index.len() as u64 / PAIR_BYTES, xxh3_64(&self.index)].map(u64::to_le_bytes);
        self.file.write_all(&self.index)?;
        self.file.write_all(footer.as_flattened())?;
        let file = self.file.into_inner()?;
        file.as_file().sync_all()?;
        Ok(file.persist(&self.path).map(drop)?)
    }
}

pub struct Table {
    path: PathBuf,
    file: File,
    last_keys: Vec<i64>,
    ends: Vec<u64>,
    /// The one last read, and its number.
    block: Block,
    loaded: Option<usize>,
}

impl Table {
    pub fn open(kind: Kind, path: &Path) -> Result<Self, InvalidInput> {
        Self::read_index(kind, path).map_err(|why| cannot_read(path, why))
    }

    fn read_index(kind: Kind, path: &Path) -> io::Result<Self> {
        let damaged = || io::Error::other("it is damaged or cut short; import or generate it again");
        let file = File::open(path)?;
        let read = |start: Option<u64>, length: u64| {
            let start = start.ok_or_else(damaged)?;
            let mut bytes = vec![0; length as usize];
            file.read_exact_at(&mut bytes, start).map(|()| bytes)
        };
        let footer_start = file.metadata()?.len().checked_sub(PAIR_BYTES).filter(|&it| it >= HEADER_BYTES);
        let footer = numbers(&read(footer_start, PAIR_BYTES)?);
        match read(Some(0), HEADER_BYTES)?.strip_prefix(MAGIC) {
            Some(&[FORMAT, found]) if found == kind as u8 => {}
            Some(&[FORMAT, _]) => return Err(io::Error::other(format!("it is not a {kind}"))),
            Some(&[other, _]) => {
                return Err(io::Error::other(format!(
                    "it has format {other}, and this release reads format {FORMAT}; upgrade Pampero"
                )));
            }
            _ => return Err(damaged()),
        }
        let index_bytes = footer[0].saturating_mul(PAIR_BYTES);
        let index = read(footer_start.and_then(|it| it.checked_sub(index_bytes)), index_bytes)?;
        if xxh3_64(&index) != footer[1] {
            return Err(damaged());
        }
        let (last_keys, ends) = numbers(&index).chunks(2).map(|pair| (pair[0] as i64, pair[1])).unzip();
        Ok(Self { path: path.to_owned(), file, last_keys, ends, block: Block::default(), loaded: None })
    }

    fn load(&mut self, number: usize) -> Result<(), InvalidInput> {
        if self.loaded.take() != Some(number) {
            let start = number.checked_sub(1).map_or(HEADER_BYTES, |before| self.ends[before]);
            let mut bytes = std::mem::take(&mut self.block).into_bytes();
            bytes.resize(block::MOST_BYTES.min(self.ends[number].saturating_sub(start) as usize), 0);
            self.file.read_exact_at(&mut bytes, start).map_err(|why| cannot_read(&self.path, why))?;
            let damaged = || format!("it is damaged at byte {start}; import or generate it again");
            self.block = Block::decode(bytes).ok_or_else(|| cannot_read(&self.path, damaged()))?;
        }
        self.loaded = Some(number);
        Ok(())
    }

    /// Visits the values of every row with this key.
    pub fn find(&mut self, key: i64, mut visit: impl FnMut([i64; 2])) -> Result<(), InvalidInput> {
        let begins_in = |&at: &usize| key <= self.last_keys[at] && (at == 0 || self.last_keys[at - 1] < key);
        let first =
            self.loaded.filter(begins_in).unwrap_or_else(|| self.last_keys.partition_point(|&it| it < key));
        for number in first..self.ends.len() {
            self.load(number)?;
            let rows = (self.block.rows_before(key)..self.block.rows).map(|row| self.block.row(row));
            rows.take_while(|row| row.key == key).for_each(|row| visit(row.values));
            if self.last_keys[number] > key {
                break;
            }
        }
        Ok(())
    }

    pub fn into_rows(mut self) -> impl Iterator<Item = Result<Row, InvalidInput>> {
        (0..self.ends.len()).flat_map(move |number| match self.load(number) {
            Ok(()) => Vec::from_iter((0..self.block.rows).map(|row| Ok(self.block.row(row)))),
            Err(error) => vec![Err(error)],
        })
    }
}

fn numbers(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(dir: &Path, rows: &[Row]) -> PathBuf {
        let mut writer = TableWriter::create(Kind::Tolls, &dir.join("table")).unwrap();
        rows.iter().for_each(|&row| writer.push(row).unwrap());
        writer.finish().unwrap();
        dir.join("table")
    }

    #[test]
    fn a_key_has_all_its_rows_though_they_span_blocks() {
        let keys = (0..3000).chain([4000; 5000]).chain((5000..9000).step_by(3));
        let rows = Vec::from_iter(keys.zip(0..).map(|(key, number)| Row { key, values: [number, -key] }));
        let dir = tempfile::tempdir().unwrap();
        let mut table = Table::open(Kind::Tolls, &written(dir.path(), &rows)).unwrap();
        for key in [4000, 4000, -1, 0, 2047, 2048, 3000, 5000, 4000, 5001, 8999, 9000] {
            let mut found = Vec::new();
            table.find(key, |values| found.push(Row { key, values })).unwrap();
            assert_eq!(found, Vec::from_iter(rows.iter().copied().filter(|row| row.key == key)), "{key}");
        }
    }

    #[test]
    fn no_changed_or_missing_byte_goes_unnoticed() {
        let dir = tempfile::tempdir().unwrap();
        let path = written(dir.path(), &Vec::from_iter((0..50).map(|key| Row { key, values: [key % 3, 7] })));
        let whole = std::fs::read(&path).unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&path, bytes).unwrap();
            Table::open(Kind::Tolls, &path)?.into_rows().collect::<Result<Vec<_>, _>>()
        };
        assert_eq!(read(&whole).unwrap().len(), 50);
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 2;
            assert!(read(&changed).is_err() && read(&whole[..at]).is_err(), "{at}");
        }
        let newer = [&whole[..MAGIC.len()], &[2], &whole[MAGIC.len() + 1..]].concat();
        assert!(
            read(&newer)
                .unwrap_err()
                .to_string()
                .contains("it has format 2, and this release reads format 1")
        );
    }
}
