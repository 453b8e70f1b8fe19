//! The records of one file or pipe.

use super::lines::{LineError, Lines, Place};
use super::unpack::{Bytes, unpack};
use super::{Manner, Metadata, unreadable};
use anyhow::anyhow;
use pampero_formats::{Borrowed, Decoder};
use pampero_runtime::{Result, SpoutOutput, Tracking};
use pampero_topology::{Value, limits};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

pub const SAMPLE_LINES: usize = 1000;
/// How many lines and bytes show what a file is like. The second size is for one that leaves a doubt.
const SAMPLES: [(usize, u64); 2] = [(SAMPLE_LINES, 4 << 20), (200_000, 32 << 20)];

/// A decoder that suits a file, and how many lines come before its records.
pub type Fitted = (Decoder, usize);

pub struct Records {
    pub path: PathBuf,
    /// Whether the text is the file's own bytes.
    pub is_plain: bool,
    lines: Lines<Bytes>,
    /// `None` where a line is a record.
    table: Option<Box<Rows>>,
    /// Whether the current record has yet to be emitted.
    is_owed: bool,
    has_warned: bool,
}

/// Records that may have several lines.
struct Rows {
    fitted: Fitted,
    /// A pipe can be read only once, so it is fitted to what is read ahead.
    is_fitted: bool,
    /// Lines that have been read, each with the place after it.
    ahead: VecDeque<(String, Place)>,
    /// The record, unless it is just the current line.
    text: Option<String>,
    before: Place,
    after: Place,
}

fn text_of(file: &File, manner: &Manner) -> io::Result<(Lines<Bytes>, bool)> {
    let mut reading = file.try_clone()?;
    reading.rewind()?;
    unpack(reading, manner.encoding).map(|(bytes, is_plain)| (Lines::new(bytes), is_plain))
}

/// `is_growing` leaves out a last line that has no end yet.
pub fn fit(path: &Path, file: &File, manner: &Manner, is_growing: bool) -> Result<Option<Fitted>> {
    let Some(decoder) = &manner.decoder else { return Ok(None) };
    let (mut lines, _) = text_of(file, manner).map_err(|why| unreadable(path, why))?;
    let (mut sample, mut doubt) = (Vec::new(), None);
    lines.is_growing = is_growing;
    for (most_lines, most_bytes) in SAMPLES {
        // An error here comes again in its turn, after the lines before it.
        while sample.len() < most_lines
            && lines.after().offset < most_bytes
            && lines.advance().unwrap_or(false)
        {
            sample.push(lines.text().into_owned());
        }
        match decoder.fit(&sample) {
            Ok(fitted) => return Ok(Some(fitted)),
            Err(why) => doubt = doubt.or(Some(why)),
        }
    }
    Err(unreadable(path, doubt.unwrap_or_default()))
}

impl Records {
    pub fn of_file(
        path: &Path,
        file: &File,
        manner: &Manner,
        fitted: Option<Fitted>,
        place: Place,
    ) -> Result<Self> {
        let open = || -> Result<_, LineError> {
            let (mut lines, is_plain) = text_of(file, manner)?;
            if place.offset == 0 {
                return Ok((lines, is_plain));
            }
            let (terminator, mut reading) = (lines.start()?, file.try_clone()?);
            reading.seek(SeekFrom::Start(if is_plain { place.offset } else { 0 }))?;
            if is_plain {
                return Ok((Lines::resume(Box::new(reading), terminator, place), true));
            }
            let (mut bytes, _) = unpack(reading, manner.encoding)?;
            io::copy(&mut bytes.by_ref().take(place.offset), &mut io::sink())?;
            Ok((Lines::resume(bytes, terminator, place), false))
        };
        let (lines, is_plain) = open().map_err(|why| unreadable(path, why))?;
        Ok(Self { is_plain, ..Self::new(path, lines, fitted, true) })
    }

    pub fn of_pipe(path: &Path, pipe: Bytes, manner: &Manner) -> Self {
        Self::new(path, Lines::new(pipe), manner.decoder.clone().map(|decoder| (decoder, 0)), false)
    }

    fn new(path: &Path, lines: Lines<Bytes>, fitted: Option<Fitted>, is_fitted: bool) -> Self {
        let (before, after) = (lines.after(), lines.after());
        let rows = |fitted| Rows { fitted, is_fitted, ahead: VecDeque::new(), text: None, before, after };
        Self {
            path: path.to_owned(),
            table: fitted.map(rows).map(Box::new),
            lines,
            is_plain: false,
            is_owed: false,
            has_warned: false,
        }
    }

    /// More may be written, so a last line or row that is not whole is left for later.
    pub fn growing(mut self, is_growing: bool) -> Self {
        self.lines.is_growing = is_growing;
        self
    }

    pub fn is_growing(&self) -> bool {
        self.lines.is_growing
    }

    /// The place after all that has been emitted or passed over.
    pub fn place(&self) -> Place {
        match (&self.table, self.is_owed) {
            (None, true) => self.lines.before(),
            (None, false) => self.lines.after(),
            (Some(rows), true) => rows.before,
            (Some(rows), false) => rows.after,
        }
    }

    /// The number of the current record's first line.
    #[inline]
    fn number(&self) -> u64 {
        self.table.as_ref().map_or_else(|| self.lines.number(), |rows| rows.before.lines + 1)
    }

    /// Whether some lines of a pipe are waiting for more, before its format is settled.
    pub fn is_sampling(&self) -> bool {
        let has_records =
            |rows: &Rows| !rows.fitted.0.awaits_records(rows.ahead.iter().map(|(line, _)| line.as_str()));
        self.table.as_deref().is_some_and(|rows| !rows.is_fitted && has_records(rows))
    }

    /// Settles a pipe's format by the lines so far.
    pub fn end_sample(&mut self) -> Result<(), LineError> {
        self.table.as_mut().map_or(Ok(()), |rows| rows.fit())
    }

    /// Moves to the next record whose line is `wanted`, unless one is still to be emitted. False at the end.
    #[inline]
    pub fn advance(&mut self, wanted: impl Fn(u64) -> bool) -> Result<bool, LineError> {
        while !self.is_owed {
            let found = match &mut self.table {
                None => self.lines.advance()?,
                Some(rows) => rows.advance(&mut self.lines, &self.path)?,
            };
            if !found {
                return Ok(false);
            }
            self.is_owed = wanted(self.number());
        }
        Ok(true)
    }

    #[inline]
    pub fn emit(&mut self, metadata: &[Metadata], out: &mut SpoutOutput) {
        self.is_owed = false;
        let gathered = self.table.as_ref().and_then(|rows| rows.text.as_deref());
        let (text, mut values) = (gathered.map_or_else(|| self.lines.text(), Cow::Borrowed), Borrowed::new());
        let emitted = match &self.table {
            None if metadata.is_empty() => out.emit([&text]),
            None => self.emit_with(vec![Value::from(&*text)], metadata, out),
            Some(rows) if metadata.is_empty() && rows.fitted.0.decode_borrowed(&text, &mut values) => {
                out.emit(values.as_slice())
            }
            Some(rows) => match rows.fitted.0.decode(&text) {
                Ok(values) => values.map_or(Ok(()), |values| self.emit_with(values, metadata, out)),
                Err(why) if rows.ahead.is_empty() && self.lines.is_unended() => {
                    Err(anyhow!("{why}; the file ends within this line, and may have been cut off"))
                }
                Err(why) => Err(anyhow!(why)),
            },
        };
        drop(values);
        if let Err(why) = emitted {
            let (file, line) = (self.path.display().to_string(), self.number());
            let why = why.context(format!("{file}, line {line}"));
            let record = [("file", file.into()), ("line", line.into()), ("text", text.into_owned().into())];
            out.set_aside(Tracking::Replay, record.map(|(name, value)| (name.to_owned(), value)).into(), why);
        }
        if let Some(line) = self.lines.first_foreign().filter(|_| !self.has_warned) {
            self.has_warned = true;
            let path = self.path.display();
            let advice = "so such lines are read as Windows-1252; for another, set `encoding`";
            out.report(anyhow!("line {line} of {path} is not valid UTF-8, {advice}"));
        }
    }

    fn emit_with(&self, mut values: Vec<Value>, metadata: &[Metadata], out: &mut SpoutOutput) -> Result<()> {
        values.extend(metadata.iter().map(|wanted| match wanted {
            Metadata::File => self.path.display().to_string().into(),
            Metadata::LineNumber => Value::from(self.number()),
        }));
        out.emit(&values)
    }
}

impl Rows {
    fn pull(&mut self, lines: &mut Lines<Bytes>) -> Result<bool, LineError> {
        let found = lines.advance()?;
        self.ahead.extend(found.then(|| (lines.text().into_owned(), lines.after())));
        Ok(found)
    }

    fn fit(&mut self) -> Result<(), LineError> {
        let sample = Vec::from_iter(self.ahead.iter().map(|(line, _)| line.clone()));
        (self.fitted, self.is_fitted) = (self.fitted.0.fit(&sample).map_err(io::Error::other)?, true);
        Ok(())
    }

    fn advance(&mut self, lines: &mut Lines<Bytes>, path: &Path) -> Result<bool, LineError> {
        while !self.is_fitted {
            if self.ahead.len() >= SAMPLE_LINES
                || lines.after().offset >= SAMPLES[0].1
                || !self.pull(lines)?
            {
                self.fit()?;
            }
        }
        if self.ahead.is_empty() && self.after.lines >= self.fitted.1 as u64 && !self.fitted.0.spans_lines() {
            let found = lines.advance()?;
            if found {
                // Copying the place whole would wait for the stores that have just made it.
                let before = self.after;
                (self.before, self.text) = (before, None);
                self.after = Place { offset: lines.after().offset, lines: before.lines + 1 };
            }
            return Ok(found);
        }
        loop {
            if self.ahead.is_empty() && !self.pull(lines)? {
                return Ok(false);
            }
            let lines_above = self.fitted.1 as u64;
            let is_above = self.after.lines < lines_above;
            let Some(taken) = (if is_above { Some(1) } else { self.gather(lines)? }) else {
                return Ok(false);
            };
            (self.before, self.after) = (self.after, self.ahead[taken - 1].1);
            self.ahead.drain(..taken);
            if !is_above {
                return Ok(true);
            } else if self.after.lines == lines_above && lines_above > 1 {
                tracing::warn!(
                    "the records of {} are taken to begin after line {lines_above}; if not, set `header`",
                    path.display()
                );
            }
        }
    }

    /// Whether the lines after an open quote end in whole rows, so that its close is not worth waiting for.
    fn has_moved_on(&self) -> bool {
        self.ahead
            .iter()
            .skip(1)
            .rev()
            .take_while(|(line, _)| self.fitted.0.looks_like_a_row(line))
            .nth(2)
            .is_some()
    }

    /// Puts the next record in `text`, and returns how many lines it has. `None` if it is still being written.
    fn gather(&mut self, lines: &mut Lines<Bytes>) -> Result<Option<usize>, LineError> {
        let mut text = self.text.take().unwrap_or_default();
        text.clone_from(&self.ahead[0].0);
        let (mut taken, mut is_open) = (1, self.fitted.0.continues(&text));
        while is_open && taken < Decoder::MOST_LINES_IN_A_ROW && text.len() <= limits::TUPLE_BYTES {
            if taken == self.ahead.len() && !self.pull(lines)? {
                match lines.is_growing && !self.has_moved_on() {
                    true => return Ok(None),
                    false => break,
                }
            }
            let line = &self.ahead[taken].0;
            text.extend(["\n", line]);
            (taken, is_open) = (taken + 1, !line.contains('"') || self.fitted.0.continues(&text));
        }
        // A stray quote costs its own line, and no more.
        if taken > 1 && !self.fitted.0.has_every_column(&text) {
            text.clone_from(&self.ahead[0].0);
            taken = 1;
        }
        self.text = Some(text);
        Ok(Some(taken))
    }
}
