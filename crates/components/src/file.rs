use crate::STDIO;
use crate::lines::{LineError, Lines};
use crate::pipe::Pipe;
use crate::stripes::Stripes;
use anyhow::{Context as _, anyhow};
use pampero_runtime::{Context, Declarer, Error, Next, Positions, Result, Spout, SpoutOutput};
use pampero_topology::InvalidInput;
use serde::Deserialize;
use std::borrow::Cow;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// After a pause, a limited rate catches up by this much at most.
const MOST_CATCH_UP: Duration = Duration::from_millis(100);
const SLOWEST_RATE: f64 = 1e-6;

/// The settings of `file`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSettings {
    /// The file, on the worker's host.
    pub path: PathBuf,
    /// Lines a second, for all tasks together; 0 for no limit.
    #[serde(default, deserialize_with = "rate")]
    rate: f64,
}

fn rate<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    checked_rate(f64::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn checked_rate(rate: f64) -> Result<f64, InvalidInput> {
    if rate == 0.0 || (SLOWEST_RATE..f64::INFINITY).contains(&rate) {
        return Ok(rate);
    }
    Err(InvalidInput::new(format!("{rate} is not a rate; give lines a second, or 0 for no limit")))
}

/// The `file` spout: emits each line of a text file as the field `line`, and then ends.
/// Its tasks take the lines in turn. A restarted task goes on after the lines that were acked,
/// or that the last checkpoint covers.
pub struct ReadFile {
    settings: FileSettings,
    open: Option<Reading>,
}

struct Source {
    lines: Lines<Box<dyn Read>>,
    /// `None` for a pipe, which has no position.
    file: Option<File>,
    stripes: Stripes,
    /// Whether there was a saved position, in a file with other content.
    replaced: bool,
}

struct Reading {
    source: Source,
    /// Whether the current line is this task's, and has not been emitted.
    owed: bool,
    /// The time between this task's lines, and when the next is due.
    pace: Option<(Duration, Instant)>,
    warned_of_encoding: bool,
}

impl ReadFile {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        FileSettings { path: path.into(), rate: 0.0 }.into()
    }

    /// Emits no more than this many lines a second; 0 for no limit.
    pub fn rate(mut self, lines_a_second: f64) -> Self {
        self.settings.rate = lines_a_second;
        self
    }
}

impl From<FileSettings> for ReadFile {
    fn from(settings: FileSettings) -> Self {
        Self { settings, open: None }
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    InvalidInput::new(format!("cannot read {}: {why}", path.display())).into()
}

fn open_file(file: File, (stripes, replaced): (Stripes, bool)) -> Result<Source, LineError> {
    let (terminator, mut reading) = (Lines::new(&file).start()?, file.try_clone()?);
    let place = stripes.start().unwrap_or_default();
    reading.seek(SeekFrom::Start(place.offset))?;
    let reading = Box::new(reading) as Box<dyn Read>;
    let lines =
        if place.offset == 0 { Lines::new(reading) } else { Lines::resume(reading, terminator, place) };
    Ok(Source { lines, file: Some(file), stripes, replaced })
}

fn open_source(path: &Path, context: &Context) -> Result<Source> {
    let missing = |why| unreadable(path, format!("{why}; check the path"));
    // A worker process has /dev/null there, which would pass for an empty input.
    let is_stdin = ["/dev/stdin", "/dev/fd/0"].iter().any(|name| path == Path::new(name));
    if path == Path::new(STDIO)
        || (is_stdin && path.canonicalize().is_ok_and(|real| real == Path::new("/dev/null")))
    {
        return Err(unreadable(
            path,
            "give a file or a named pipe, or /dev/stdin under `run` without --workers",
        ));
    }
    let kind = path.metadata().map_err(missing)?.file_type();
    if kind.is_file() {
        let file = File::open(path).map_err(missing)?;
        let stripes =
            Stripes::new(Some(&file), &context.positions()?, context.task_index(), context.task_count());
        open_file(file, stripes).map_err(|why| unreadable(path, why))
    } else if kind.is_dir() {
        Err(unreadable(path, "it is a folder; give the path of a file"))
    } else if context.task_count() > 1 {
        Err(unreadable(path, "several tasks cannot share a pipe; set the parallelism to 1"))
    } else {
        let pipe = Box::new(Pipe::open(path.to_owned(), context.waker())?);
        Ok(Source {
            lines: Lines::new(pipe),
            file: None,
            stripes: Stripes::new(None, &Default::default(), 0, 1).0,
            replaced: false,
        })
    }
}

impl Spout for ReadFile {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["line"]);
        if self.settings.path.metadata().ok().is_none_or(|it| it.is_file() || it.is_dir()) {
            declarer.rewinds();
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let (path, rate) = (&self.settings.path, checked_rate(self.settings.rate)?);
        let source = open_source(path, context)?;
        let interval = (rate > 0.0).then(|| Duration::from_secs_f64(1.0 / (rate * source.stripes.share())));
        self.open = Some(Reading {
            source,
            owed: false,
            pace: interval.map(|interval| (interval, Instant::now())),
            warned_of_encoding: false,
        });
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        let Some(Reading { source: Source { lines, file: Some(file), stripes, .. }, owed, .. }) = &self.open
        else {
            return Ok(());
        };
        let saved = stripes.save(file, if *owed { lines.before() } else { lines.after() }, positions);
        saved.with_context(|| format!("cannot note the place in {}", self.settings.path.display()))
    }

    fn activate(&mut self) -> Result<()> {
        if let Some(Reading { pace: Some((_, due)), .. }) = &mut self.open {
            *due = Instant::now().max(*due);
        }
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let (path, reading) = (&self.settings.path, self.open.as_mut().context("the file is not open")?);
        if std::mem::take(&mut reading.source.replaced) {
            out.report(anyhow!(
                "{} has changed since the task last ran, so it is read from the top",
                path.display()
            ));
        }
        if reading.source.stripes.is_empty() {
            return Ok(Next::Done);
        }
        while !reading.owed {
            match reading.source.lines.advance() {
                Ok(true) => reading.owed = reading.source.stripes.owes(reading.source.lines.number()),
                Ok(false) => return Ok(Next::Done),
                // The pipe wakes the task when more has come.
                Err(LineError::Io(why)) if why.kind() == ErrorKind::WouldBlock => {
                    return Ok(Next::After(Duration::MAX));
                }
                Err(why) => return Err(unreadable(path, why)),
            }
        }
        if let Some((interval, due)) = &mut reading.pace {
            let now = Instant::now();
            if *due > now {
                return Ok(Next::After(*due - now));
            }
            *due = now.checked_sub(MOST_CATCH_UP).map_or(*due, |earliest| earliest.max(*due)) + *interval;
        }
        let (line, number) = (reading.source.lines.text(), reading.source.lines.number());
        if matches!(line, Cow::Owned(_)) && !std::mem::replace(&mut reading.warned_of_encoding, true) {
            out.report(anyhow!(
                "line {number} of {} is not valid UTF-8; here and in later lines the bad bytes become U+FFFD. \
                 If the file has another encoding, convert it first: `iconv -f WINDOWS-1252 -t UTF-8`",
                path.display()
            ));
        }
        out.emit([line]).map_err(|why| unreadable(path, format!("line {number}: {why}")))?;
        reading.owed = false;
        Ok(Next::More)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads that many lines of `before`, and returns the numbered lines that follow in `after`.
    fn resumed(before: &str, read: usize, after: &str) -> (Vec<String>, bool) {
        let open = |text: &str, saved| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            let stripes = Stripes::new(Some(file.as_file()), &saved, 0, 1);
            open_file(file.reopen().unwrap(), stripes).unwrap()
        };
        let mut first = open(before, Default::default());
        (0..read).for_each(|_| assert!(first.lines.advance().unwrap()));
        let saved =
            crate::bookmark::Bookmark::new(first.file.as_ref().unwrap(), first.lines.after()).unwrap();
        let Source { mut lines, replaced, .. } = open(after, [("0/1".to_owned(), saved)].into());
        let next = || lines.advance().unwrap().then(|| format!("{}{}", lines.number(), lines.text()));
        (std::iter::from_fn(next).collect(), replaced)
    }

    #[test]
    fn reading_resumes_at_any_line_whatever_the_line_ends() {
        for text in ["a\n\né\nd", "\u{feff}a\r\n\r\né\r\nd\r\n", "a\r\ré\rd\r"] {
            for read in 0..=4 {
                assert_eq!(
                    resumed(text, read, text).0,
                    ["1a", "2", "3é", "4d"][read..],
                    "{text:?} after {read}"
                );
            }
        }
    }

    #[test]
    fn a_file_that_has_grown_is_resumed_and_one_that_has_changed_is_read_from_the_top() {
        assert_eq!(resumed("a\nb\n", 2, "a\nb\nc\n"), (vec!["3c".into()], false));
        assert_eq!(resumed("a\nb\n", 1, "x\nb\n"), (vec!["1x".into(), "2b".into()], true));
        assert_eq!(resumed("a\nb\n", 2, "a\n"), (vec!["1a".into()], true));
    }
}
