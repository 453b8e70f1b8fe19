//! Sorts more rows than fit in memory, by way of sorted runs on disk.

use super::Kind;
use super::block::Row;
use super::table::{Table, TableWriter};
use itertools::Itertools;
use pampero::{InvalidInput, Result};
use std::path::{Path, PathBuf};

/// 384 MiB. The histories of 512 expressways are then at most 600 runs, each an open file.
pub const RUN_ROWS: usize = 16 << 20;

pub struct Sorter {
    kind: Kind,
    scratch: PathBuf,
    run_rows: usize,
    rows: Vec<Row>,
    runs: Vec<Table>,
}

impl Sorter {
    pub fn new(kind: Kind, scratch: &Path, run_rows: usize) -> Self {
        Self { kind, scratch: scratch.to_owned(), run_rows, rows: Vec::new(), runs: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, row: Row) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() < self.run_rows { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> Result<()> {
        // The run loses its name at once, and its space when it is closed.
        let path = tempfile::NamedTempFile::new_in(&self.scratch)?.into_temp_path();
        let mut run = TableWriter::create(self.kind, &path)?;
        self.rows.sort_unstable();
        self.rows.drain(..).try_for_each(|row| run.push(row))?;
        run.finish()?;
        self.runs.push(Table::open(self.kind, &path)?);
        Ok(())
    }

    pub fn sorted(mut self) -> impl Iterator<Item = Result<Row, InvalidInput>> {
        let precedes =
            |a: &Result<Row, InvalidInput>, b: &Result<Row, InvalidInput>| a.as_ref().ok() < b.as_ref().ok();
        self.rows.sort_unstable();
        let spilled = self.runs.into_iter().map(Table::into_rows).kmerge_by(precedes);
        spilled.merge_by(self.rows.into_iter().map(Ok), precedes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_merge_in_order_and_leave_no_file() {
        let (mut rng, dir) = (fastrand::Rng::with_seed(1), tempfile::tempdir().unwrap());
        let mut rows =
            Vec::from_iter((0..10_000).map(|_| Row { key: rng.i64(0..4000), values: [rng.i64(..), 0] }));
        let mut sorter = Sorter::new(Kind::Tolls, dir.path(), 3000);
        rows.iter().for_each(|&row| sorter.push(row).unwrap());
        assert_eq!((sorter.runs.len(), dir.path().read_dir().unwrap().count()), (3, 0));
        rows.sort();
        assert_eq!(Vec::from_iter(sorter.sorted().map(Result::unwrap)), rows);
    }
}
