//! The `file` spout.
//!
//! `unpack`, `lines` and `records` make records of one file's bytes. Which files a task reads, and what it
//! saves to resume by, is one of three walks: `single`, `batch` and `follow`.

mod batch;
mod bookmark;
mod follow;
mod lines;
mod listing;
mod pipe;
mod records;
mod single;
mod stripes;
mod unpack;

use crate::STDIO;
use crate::pace::{self, Pace};
use anyhow::Context as _;
use pampero_formats::{Decoder, Encoding, Parsing};
use pampero_runtime::{Context, Declarer, Error, Next, Positions, Result, Spout, SpoutOutput};
use pampero_topology::InvalidInput;
use records::Records;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Emits each line of some files as `line`, or with `parse` each record as its fields.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSettings {
    /// A file, a folder, a pattern such as `logs/**/*.csv.gz`, a named pipe, or `-` for standard input.
    path: PathBuf,
    pub parse: Option<Parsing>,
    /// Whether to wait for more lines and new files, through rotation, instead of ending.
    #[serde(default)]
    follow: bool,
    /// The encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    encoding: Option<Encoding>,
    /// Records a second for all its tasks together; 0 for no limit.
    #[serde(default, deserialize_with = "pace::rate")]
    rate: f64,
    /// Fields to add, which say where each record is from.
    #[serde(default)]
    metadata: Vec<Metadata>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Metadata {
    File,
    LineNumber,
}

impl FileSettings {
    /// Takes a relative path from `folder`.
    pub fn place_in(&mut self, folder: &Path) {
        self.path = listing::absolute(&self.path, folder);
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it would read that file, if that were there.
    pub fn takes_in(&self, file: &Path) -> bool {
        listing::takes_in(&self.path, file)
    }

    /// Whether this host has something for it to read, or it is content to wait.
    pub fn finds_input(&self) -> bool {
        self.follow
            || is_stdin(&self.path)
            || self.path.exists()
            || listing::list(&self.path).is_ok_and(|it| !it.is_empty())
    }

    fn decoder(&self) -> Result<Option<Decoder>, String> {
        self.parse.as_ref().map(Parsing::for_files).transpose()
    }
}

fn is_stdin(path: &Path) -> bool {
    [STDIO, "/dev/stdin", "/dev/fd/0"].iter().any(|name| path == Path::new(name))
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    InvalidInput::new(format!("cannot read {}: {why}", path.display())).into()
}

/// How to read each file.
#[derive(Clone)]
struct Manner {
    decoder: Option<Decoder>,
    encoding: Option<Encoding>,
}

/// Goes through a task's share of the input.
trait Walk {
    /// The file that has a record ready, or else when to ask again.
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Result<&mut Records, Next>>;

    fn positions(&mut self, positions: &mut Positions) -> Result<()>;

    /// The task's part of all the records.
    fn share(&self) -> f64;
}

/// The `file` spout: emits each line of a file, a folder or the files that match a pattern as the field
/// `line`. A restarted task goes on after the lines that were acked, or that the last checkpoint covers.
pub struct ReadFile {
    settings: FileSettings,
    walk: Option<Box<dyn Walk>>,
    pace: Pace,
}

impl ReadFile {
    /// Reads a file, or all that match a pattern, into the field `line`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        FileSettings { path: path.into(), ..FileSettings::default() }.into()
    }

    /// Emits no more than this many lines a second; 0 for no limit.
    pub fn rate(mut self, lines_a_second: f64) -> Self {
        self.settings.rate = lines_a_second;
        self
    }

    /// Waits for more lines and new files, through rotation, instead of ending.
    pub fn follow(mut self) -> Self {
        self.settings.follow = true;
        self
    }
}

impl From<FileSettings> for ReadFile {
    fn from(settings: FileSettings) -> Self {
        Self { settings, walk: None, pace: Pace::default() }
    }
}

impl Spout for ReadFile {
    fn declare(&self, declarer: &mut Declarer) {
        let FileSettings { path, metadata, .. } = &self.settings;
        let names =
            metadata.iter().map(|it| if matches!(it, Metadata::File) { "file" } else { "line_number" });
        match self.settings.decoder() {
            Ok(decoder) => declarer
                .fields(decoder.as_ref().map_or(vec!["line"], Decoder::fields).into_iter().chain(names)),
            Err(why) => declarer.refuse(why),
        };
        if is_stdin(path) {
            declarer.single_task("standard input cannot be shared");
        }
        if !single::is_a_pipe(path) {
            declarer.rewinds();
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let FileSettings { path, follow, encoding, rate, .. } = &self.settings;
        let manner =
            Manner { decoder: self.settings.decoder().map_err(InvalidInput::new)?, encoding: *encoding };
        let walk: Box<dyn Walk> = if single::is_a_pipe(path) {
            Box::new(single::Single::of_pipe(path, &manner, context)?)
        } else if *follow {
            Box::new(follow::Follow::open(path, manner, context)?)
        } else if listing::is_many(path) {
            Box::new(batch::Batch::open(path, manner, context)?)
        } else {
            Box::new(single::Single::of_file(path, &manner, context)?)
        };
        (self.pace, self.walk) = (Pace::new(*rate, walk.share())?, Some(walk));
        context.set_pace(self.pace.rate());
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        let saved = self.walk.as_mut().map_or(Ok(()), |walk| walk.positions(positions));
        saved.with_context(|| format!("cannot note the place in {}", self.settings.path.display()))
    }

    fn activate(&mut self) -> Result<()> {
        self.pace.resume();
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let records = match self.walk.as_mut().context("the file is not open")?.next(out)? {
            Ok(records) => records,
            Err(next) => return Ok(next),
        };
        if let Err(wait) = self.pace.take() {
            return Ok(Next::After(wait));
        }
        records.emit(&self.settings.metadata, out);
        Ok(Next::More)
    }
}
