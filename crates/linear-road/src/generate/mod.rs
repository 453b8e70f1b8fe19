//! Seeded traffic and histories, at the volumes of the benchmark's own simulator.

mod expressway;
mod past;
mod reporter;
mod traffic;

pub use past::Past;
pub use traffic::{Neighbourhood, Traffic};

use crate::history::DAYS;
use crate::terminal::{count, note};
use crate::text::{Sink, cannot_write};
use itertools::Itertools;
use pampero::{InvalidInput, Result, ensure};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const FULL_SECONDS: i64 = 10_800;
pub const MOST_EXPRESSWAYS: i64 = 10_000;

/// What decides the records and histories, apart from the number of expressways.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Scenario {
    /// The same seed gives the same data
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// How long the traffic lasts
    #[arg(long, value_name = "N", default_value_t = FULL_SECONDS)]
    #[arg(value_parser = clap::value_parser!(i64).range(1..=FULL_SECONDS))]
    pub seconds: i64,
    /// How far back the histories go
    #[arg(long, value_name = "N", default_value_t = DAYS, value_parser = clap::value_parser!(i64).range(1..=DAYS))]
    pub days: i64,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("files").required(true).multiple(true)))]
pub struct Args {
    /// The number of expressways
    #[arg(long, short = 'L', value_name = "L", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(i64).range(1..=MOST_EXPRESSWAYS))]
    expressways: i64,
    /// Write the records here; `-` is standard output, and a name that ends in .gz is gzipped
    #[arg(long, value_name = "FILE", group = "files")]
    output: Option<PathBuf>,
    /// Write the toll history here
    #[arg(long, value_name = "FILE", group = "files")]
    history: Option<PathBuf>,
    /// Write the segment history here
    #[arg(long, value_name = "FILE", group = "files")]
    segments: Option<PathBuf>,
    /// Write the histories in the compact form, not as CSV
    #[arg(long)]
    compact: bool,
    #[command(flatten)]
    scenario: Scenario,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let files = [&self.output, &self.history, &self.segments].into_iter().flatten();
        ensure!(
            files.flat_map(std::path::absolute).all_unique(),
            InvalidInput::new("two of the files have one name")
        );
        let (past, histories) = (Past::new(self.expressways, self.scenario), [&self.history, &self.segments]);
        match self.compact {
            true => past.write_compact(histories.map(Option::as_deref), &|_| Ok(()))?,
            false => past.write_csv(histories.map(Option::as_deref))?,
        }
        self.output.as_deref().map_or(Ok(()), |path| self.write_records(path))
    }

    fn write_records(&self, path: &Path) -> Result<()> {
        let mut sink = Sink::create(path)?;
        let mut traffic = Traffic::new(Neighbourhood::all(self.expressways), self.scenario);
        match traffic.send_all(|_, lines| sink.write_lines(lines)).and_then(|()| sink.finish()) {
            Ok(()) => note(format_args!("wrote {} records", count(traffic.ledger.records))),
            Err(why) if why.kind() == ErrorKind::BrokenPipe => {}
            Err(why) => return Err(cannot_write(path, why).into()),
        }
        Ok(())
    }
}

/// Random bits that depend on these numbers alone.
#[inline]
fn noise(seed: u64, number: i64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), seed)
}
