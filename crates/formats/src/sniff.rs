//! Works out from a file's first lines what its settings leave open: its format, its delimiter, where its
//! header is, and how its numbers and dates are written.

use crate::cell::verdict;
use crate::decoder::{Decoder, Shape, is_same_name};
use crate::parsing::{Decimal, Syntax};
use crate::{csv, json, number};
use pampero_topology::Value;
use std::collections::BTreeMap;

/// Of two that fit equally well the earlier is taken, since a comma may be a decimal one.
const DELIMITERS: &[u8] = b"\t;|,";
const HEADER_WITHIN_ROWS: usize = 50;
const DETAILS_WITHIN_ROWS: usize = 12;
const FEW_ROWS: usize = 8;
/// The unit separator stands in where a file has one column.
const NO_DELIMITER: u8 = 0x1f;
const MOST_COLUMNS: usize = 10_000;

/// A record of the sample.
struct Row {
    /// Its lines, from 0.
    lines: std::ops::Range<usize>,
    text: String,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The positions of the cells that are numbers, dates or the like.
    fn figures_at(&self) -> Vec<usize> {
        let is_figure = |cell: &str| {
            let digits = cell.bytes().filter(u8::is_ascii_digit).count();
            2 * digits > cell.chars().filter(|letter| letter.is_alphanumeric()).count()
                && !cell.starts_with(char::is_alphabetic)
        };
        (0..self.cells.len()).filter(|&at| is_figure(&self.cells[at])).collect()
    }

    fn figures(&self) -> usize {
        self.figures_at().len()
    }

    /// Whether it is like the row below, in more than having years for names.
    fn looks_like_values(&self, below: Option<&Row>) -> bool {
        let figures = self.figures_at();
        let is_year =
            |&at: &usize| self.cells[at].parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
        let is_like_below =
            below.is_some_and(|below| below.figures_at() == figures) && !figures.iter().all(is_year);
        !figures.is_empty() && (figures.len() == self.filled() || is_like_below)
    }
}

impl Decoder {
    /// A row may have this many lines. Beyond that its quote is taken for a stray one.
    pub const MOST_LINES_IN_A_ROW: usize = 1000;

    /// The decoder for a file that begins with these lines, and how many of them come before its records.
    pub fn fit(&self, lines: &[String]) -> Result<(Self, usize), String> {
        let (mut fitted, syntax) = (self.clone(), self.parsing.syntax()?);
        let mut written = lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
        let Some(first) = written.clone().next() else { return Ok((fitted, 0)) };
        let objects = written.clone().filter(|line| line.starts_with('{')).count();
        let is_json = first.starts_with('{') || 2 * objects >= written.clone().count();
        let is_document =
            ["[", "{", "[]"].contains(&first) || first.starts_with("[{") || first.starts_with("[ {");
        let (skipped, rows) = match syntax {
            Syntax::Auto | Syntax::Json
                if is_document && (first != "{" || !written.any(|it| json::object(it).is_ok())) =>
            {
                return Err(
                    "it is one JSON document, not an object on each line; convert it with `jq -c`".to_owned()
                );
            }
            Syntax::Json => return Ok((fitted, 0)),
            Syntax::Auto if is_json => return Ok((fitted, 0)),
            Syntax::Auto | Syntax::Csv | Syntax::Tsv => fitted.fit_table(lines, syntax)?,
            Syntax::Regex | Syntax::Clf | Syntax::Text => (0, lines.iter().cloned().enumerate().collect()),
        };
        fitted.learn(&rows)?;
        Ok((fitted, skipped))
    }

    /// Whether these first lines could be all that is above a table's records.
    pub fn awaits_records<'a>(&self, lines: impl Iterator<Item = &'a str>) -> bool {
        let may_be_a_table = matches!(self.parsing.syntax(), Ok(Syntax::Auto | Syntax::Csv | Syntax::Tsv));
        match Vec::from_iter(lines.map(str::trim).filter(|line| !line.is_empty()).take(2))[..] {
            [] => true,
            [only] => may_be_a_table && self.parsing.columns.is_none() && !only.starts_with('{'),
            _ => false,
        }
    }

    /// Each record of a short file, or why it cannot be read.
    pub fn decode_file(&self, text: &str) -> Result<Vec<Result<Vec<Value>, String>>, String> {
        let lines = Vec::from_iter(text.lines().map(str::to_owned));
        let (fitted, skipped) = self.fit(&lines)?;
        let records = match fitted.shape {
            Shape::Table { delimiter, .. } => {
                rows(&lines, skipped, delimiter).into_iter().map(|row| row.text).collect()
            }
            _ => lines,
        };
        Ok(records.iter().filter_map(|record| fitted.decode(record).transpose()).collect())
    }

    /// Returns how many lines come before the records, and each record with its first line.
    fn fit_table(
        &mut self,
        lines: &[String],
        syntax: Syntax,
    ) -> Result<(usize, Vec<(usize, String)>), String> {
        if lines.iter().take(HEADER_WITHIN_ROWS).filter(|line| line.contains('\0')).count() * 2
            > lines.len().min(HEADER_WITHIN_ROWS)
        {
            return Err("it is not text; save it as CSV, or set its `encoding`".to_owned());
        }
        let hint =
            lines[0].trim().trim_matches('"').strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let hint = hint.filter(u8::is_ascii).or(lines[0].starts_with("sep=\t").then_some(b'\t'));
        let start = self.parsing.header.map_or(usize::from(hint.is_some()), |line| line as usize - 1);
        let given =
            self.parsing.delimiter.map(|it| it.0).or((syntax == Syntax::Tsv).then_some(b'\t')).or(hint);
        let delimiter = given.unwrap_or_else(|| best_delimiter(lines, start));
        let mut rows = rows(lines, start, delimiter);
        let at = match (&self.parsing.columns, self.parsing.header) {
            (_, Some(line)) if start >= lines.len() => {
                return Err(format!("it has no line {line}, for its `header`"));
            }
            (_, Some(_)) => Some(0),
            (Some(_), None) => None,
            (None, None) => Some(self.find_header(&rows)?),
        };
        let header = at.filter(|&at| at < rows.len()).and_then(|at| rows.drain(..=at).next_back());
        let skipped = header.as_ref().map_or(start, |header| header.lines.end);
        let names = self.parsing.columns.clone().or(header.map(|header| column_names(header, &rows)));
        let names = names.unwrap_or_default();
        if names.len() > MOST_COLUMNS {
            return Err(format!("it has more columns than the limit of {MOST_COLUMNS}"));
        }
        self.set_table(delimiter, names).map_err(|why| format!("in the header, line {skipped}: {why}"))?;
        Ok((skipped, rows.into_iter().map(|row| (row.lines.start, row.text)).collect()))
    }

    fn find_header(&self, all: &[Row]) -> Result<usize, String> {
        let rows = &all[..all.len().min(HEADER_WITHIN_ROWS)];
        let names_a_field = |row: &Row| {
            let has = |column: &crate::decoder::Column| {
                row.cells.iter().any(|cell| is_same_name(cell, &column.name))
            };
            !self.columns.is_empty() && self.columns.iter().all(has)
        };
        if let Some(at) = rows.iter().position(names_a_field) {
            return Ok(at);
        }
        let usual = commonest(all.iter().filter(|row| row.filled() > 0).map(|row| row.cells.len())).0;
        let widest = rows.iter().filter(|row| row.cells.len() <= usual).map(Row::width).max().unwrap_or(0);
        // A title fills few cells, even if it is padded to the table's width.
        let is_wide = |row: &Row| match row.cells[0].starts_with('#') {
            true => row.cells.len() == usual && row.filled() >= widest,
            false => row.filled() + usize::from(row.cells[0].is_empty()) > widest / 2 && row.filled() > 0,
        };
        let first_wide =
            rows.iter().position(|row| is_wide(row) && row.cells.len() + 1 >= usual).unwrap_or(0);
        let is_doubtful =
            rows.get(first_wide).is_some_and(|row| row.figures() > 0 || row.cells.len() != usual);
        // `Exported,2026-01-31` or `Sales, Q1` must not pass for a header, where a better one follows.
        let is_better = |&at: &usize| {
            let is_above_figures =
                rows[at].figures() == 0 && rows.get(at + 1).is_some_and(|it| it.figures() > 0);
            let is_set_off = rows[at - 1].filled() == 0 || rows[at - 1].cells[0].ends_with(':');
            is_above_figures
                && is_wide(&rows[at])
                && (is_doubtful || is_set_off)
                && rows[..at].iter().all(|row| row.width() <= 2.max(usual.saturating_sub(1)))
        };
        let at = (first_wide + 1..rows.len().min(DETAILS_WITHIN_ROWS)).find(is_better).unwrap_or(first_wide);
        match rows.get(at) {
            Some(row) if row.looks_like_values(rows.get(at + 1)) => Err(format!(
                "line {} looks like values and not a header; name the `columns`, or set `header: {0}`",
                row.lines.start + 1
            )),
            _ => Ok(at),
        }
    }

    fn learn(&mut self, records: &[(usize, String)]) -> Result<(), String> {
        let rows =
            Vec::from_iter(records.iter().filter_map(|(line, text)| Some((line, self.cells(text).ok()??))));
        let delimiter =
            if let Shape::Table { delimiter, .. } = self.shape { delimiter } else { NO_DELIMITER };
        let texts = Vec::from_iter(
            self.columns.iter().filter(|it| it.cell.is_text()).flat_map(|it| it.positions.clone()),
        );
        let cells =
            rows.iter().flat_map(|(_, cells)| cells.iter().enumerate()).filter(|(at, _)| !texts.contains(at));
        // Where commas separate cells, one within a cell says nothing of other columns.
        let decimal = verdict(cells.filter_map(|(_, cell)| number::evidence(cell.trim())))
            .filter(|&mark| mark == Decimal::Point || delimiter != b',');
        for column in &mut self.columns {
            let sample = Vec::from_iter(rows.iter().map(|(_, cells)| column.text(cells).into_owned()));
            column.cell.learn(&sample, decimal);
            // Semicolons are what a spreadsheet writes where the decimal mark is a comma.
            column.cell.doubts_points |= delimiter == b';';
            let mut doubts = rows.iter().zip(&sample).filter_map(|((line, _), text)| {
                Some((*line + 1, text, column.cell.read(text).err().filter(|misread| misread.is_ambiguous)?))
            });
            // One odd value among many is a bad record, and no reason to stop.
            if let Some((line, text, misread)) = doubts.next()
                && (doubts.next().is_some() || sample.len() < FEW_ROWS)
            {
                return Err(format!("line {line}: {}", column.complain(text, &misread)));
            }
        }
        Ok(())
    }
}

fn rows(lines: &[String], mut start: usize, delimiter: u8) -> Vec<Row> {
    let mut rows = Vec::new();
    while let Some(first) = lines.get(start) {
        let (mut text, mut end) = (first.clone(), start + 1);
        let mut is_open = csv::split(&text, delimiter).is_none();
        while is_open && let Some(line) = lines.get(end) {
            text.extend(["\n", line]);
            is_open = !line.contains('"') || csv::split(&text, delimiter).is_none();
            end += 1;
        }
        if is_open {
            (text, end) = (first.clone(), start + 1);
        }
        let cells =
            csv::split(&text, delimiter).map(|cells| cells.iter().map(|it| it.trim().to_owned()).collect());
        rows.push(Row { lines: start..end, cells: cells.unwrap_or_else(|| vec![text.clone()]), text });
        start = end;
    }
    rows
}

/// The value that comes most often, the greatest if several do, and how often.
fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}

/// The one that splits the most rows into the same number of cells.
fn best_delimiter(lines: &[String], start: usize) -> u8 {
    let fit = |&&delimiter: &&u8| {
        let rows = Vec::from_iter(rows(lines, start, delimiter).into_iter().filter(|row| row.filled() > 0));
        let (width, count) = commonest(rows.iter().map(|row| row.cells.len()).filter(|&width| width > 1));
        let has_header =
            rows.iter().find(|row| row.cells.len() == width).is_some_and(|row| row.figures() < width);
        // A quote that does not enclose its cell shows that the row is split in the wrong places.
        let clean = rows
            .iter()
            .filter(|row| row.cells.len() == width && !row.cells.iter().any(|it| it.starts_with('"')));
        (2 * count >= rows.len().min(HEADER_WITHIN_ROWS) || rows.len() < FEW_ROWS)
            .then(|| (count > 0 && has_header, count, clean.count()))
    };
    let best = DELIMITERS
        .iter()
        .rev()
        .max_by_key(fit)
        .filter(|best| fit(best).is_some_and(|(_, count, _)| count > 0));
    // A single column of decimal commas splits into numbers, under a header that does not split.
    let is_one_column = |best: &&u8| {
        let rows = rows(lines, start, **best);
        let mut filled = rows.iter().filter(|row| row.filled() > 0);
        filled.next().is_some_and(|header| header.cells.len() == 1 && header.figures() == 0)
            && filled.all(|row| number::evidence(row.text.trim()).is_some() || row.cells.len() == 1)
    };
    best.filter(|best| !is_one_column(best)).copied().unwrap_or(NO_DELIMITER)
}

/// Columns at the end that have neither a name nor values come from a delimiter after each row.
fn column_names(mut header: Row, rows: &[Row]) -> Vec<String> {
    let widths = rows.iter().filter(|row| row.cells.len() == header.cells.len()).map(Row::width);
    header.cells.truncate(widths.max().unwrap_or(0).max(header.width()));
    header.cells
}
