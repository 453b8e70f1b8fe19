//! From a history's CSV, in any order, to its compact form.

use super::block::Row;
use super::sort::{RUN_ROWS, Sorter};
use super::table::{self, Table, TableWriter};
use super::{Kind, Usual, segment_key, toll_key};
use crate::terminal::{count, note};
use crate::text::{self, Lines, cannot_read};
use bytesize::ByteSize;
use itertools::Itertools;
use pampero::{InvalidInput, Result, ensure};
use std::path::{Path, PathBuf};

/// A task imports a CSV of up to this size by itself, each time that it starts.
const LARGEST_IMPORTED_BY_A_TASK: ByteSize = ByteSize::mib(64);

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("csv").required(true)))]
pub struct ImportArgs {
    /// A toll history: VID,Day,XWay,Tolls
    #[arg(long, value_name = "CSV", group = "csv")]
    history: Option<PathBuf>,
    /// A segment history: Day,Min,XWay,Dir,Seg,Lav,Cnt,Toll
    #[arg(long, value_name = "CSV", group = "csv")]
    segments: Option<PathBuf>,
    /// The compact file to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

impl ImportArgs {
    pub fn run(self) -> Result<()> {
        for (kind, csv) in [(Kind::Tolls, self.history), (Kind::Segments, self.segments)] {
            let Some(csv) = csv else { continue };
            text::keep_apart(&self.output, [csv.as_path()])?;
            ensure!(!table::is_compact(&csv), cannot_read(&csv, "it is compact already"));
            let imported = import(kind, &csv, &self.output)?;
            imported.warning.iter().for_each(note);
            let size = ByteSize(self.output.metadata()?.len());
            note(format_args!("{} rows take {size} in {}", count(imported.rows), self.output.display()));
        }
        Ok(())
    }
}

pub struct Imported {
    rows: u64,
    pub warning: Option<String>,
}

pub fn open_or_import(kind: Kind, path: &Path) -> Result<Table> {
    if table::is_compact(path) {
        return Ok(Table::open(kind, path)?);
    }
    let size = ByteSize(path.metadata().map_err(|why| cannot_read(path, why))?.len());
    let advice = format!("it is a CSV of {size}; make it compact with `pampero-linear-road import`");
    ensure!(size <= LARGEST_IMPORTED_BY_A_TASK, cannot_read(path, advice));
    let compact = tempfile::NamedTempFile::new()?.into_temp_path();
    import(kind, path, &compact)?.warning.inspect(|warning| tracing::warn!("{warning}"));
    Ok(Table::open(kind, &compact)?)
}

pub fn import(kind: Kind, csv: &Path, compact: &Path) -> Result<Imported> {
    let (mut lines, mut writer) = (Lines::new(text::open(csv)?), TableWriter::create(kind, compact)?);
    let mut sorter = Sorter::new(kind, table::folder_of(compact), RUN_ROWS);
    let (mut rows, mut strays, mut first_stray) = (0, 0, None);
    let mut fields = vec![0; kind.columns().split(',').count()];
    while lines.fill().map_err(|why| cannot_read(csv, why))? {
        while let Some((number, line)) = lines.buffered() {
            match crate::fields::read(line, &mut fields) {
                Ok(()) => rows += 1,
                Err(_) if rows == 0 && crate::fields::is_header(line, kind.columns()) => continue,
                Err(why) => {
                    let why = format!("line {number}: {why}. A {kind} has {}", kind.columns());
                    return Err(cannot_read(csv, why).into());
                }
            }
            match row_of(&fields) {
                Some(row) => sorter.push(row)?,
                None => (strays, first_stray) = (strays + 1, first_stray.or(Some(number))),
            }
        }
    }
    sorter.sorted().process_results(|rows| write(kind, rows, &mut writer))??;
    writer.finish()?;
    let warning = first_stray.map(|line| {
        let csv = csv.display();
        format!("warning: {csv}: rows left out because a field is out of range: {strays}, the first on line {line}")
    });
    let warning = warning.or_else(|| (rows == 0).then(|| format!("warning: {} has no rows", csv.display())));
    Ok(Imported { rows, warning })
}

/// `None` if no request can match it.
fn row_of(fields: &[i64]) -> Option<Row> {
    match *fields {
        [vid, day, xway, tolls] => Some(Row { key: toll_key(vid, day)?, values: [xway, tolls] }),
        [day, minute, xway, dir, seg, lav, cars, _] if day >= 1 => {
            Some(Row { key: segment_key(xway, (day - 1) % 7 + 1, minute, dir, seg)?, values: [lav, cars] })
        }
        _ => None,
    }
}

fn write(
    kind: Kind,
    mut rows: impl Iterator<Item = Row>,
    writer: &mut TableWriter,
) -> Result<(), InvalidInput> {
    if kind == Kind::Tolls {
        return rows.try_for_each(|row| writer.push(row));
    }
    for (key, weeks) in &rows.chunk_by(|row| row.key) {
        if let Some(Usual { speed, cars }) = Usual::of(weeks.map(|row| row.values)) {
            writer.push(Row { key, values: [speed, cars] })?;
        }
    }
    Ok(())
}
