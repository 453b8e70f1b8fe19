//! Checks answers against a plain, sequential reading of the rules, which shares no logic with the topology.

mod compare;
mod input;
mod model;
mod past;

pub use compare::{Findings, compare};
pub use input::Record;
pub use past::Past;

use crate::terminal::{self, say};
use crate::text;
use pampero::{InvalidInput, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The records: a file, plain or gzipped, or `-`
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// The answers to check, in any order
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The toll history, as CSV or compact
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// The segment history, as CSV or compact
    #[arg(long, value_name = "FILE")]
    segments: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let is_shared = [&self.input, &self.output].iter().all(|path| *path == Path::new("-"));
        ensure!(!is_shared, InvalidInput::new("only one of --input and --output can be `-`"));
        let (input, output) = (text::open(&self.input)?, text::open(&self.output)?);
        let past = Past::read(self.history.as_deref(), self.segments.as_deref())?;
        let findings = compare((input, &self.input), (output, &self.output), past)?;
        say(&findings);
        Ok(terminal::verdict(findings.has_passed()))
    }
}
