//! Finds the L-rating: the most expressways that this machine answers correctly and in time.

mod plot;
mod report;
mod search;
mod topology;
mod trial;
mod usage;

use crate::generate::{FULL_SECONDS, MOST_EXPRESSWAYS, Past, Scenario};
use crate::terminal::{note, say};
use crate::text::cannot_write;
use bytesize::ByteSize;
use pampero::{Guarantee, InvalidInput, Result};
use search::Search;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

const PEAK_SECONDS: i64 = 600;
/// For the sampled answers and the log.
const SPARE_DISK: ByteSize = ByteSize::gib(1);

#[derive(clap::Args)]
pub struct Args {
    /// Try just these, until one fails [default: double from 16, then bisect]
    #[arg(long, short = 'L', value_name = "L[,L]", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(i64).range(1..=MOST_EXPRESSWAYS))]
    expressways: Vec<i64>,
    /// Feed all of each run in real time, and not only its peak
    #[arg(long)]
    full: bool,
    /// How many seconds at the end are fed in real time
    #[arg(long, value_name = "N", default_value_t = PEAK_SECONDS, conflicts_with = "full")]
    #[arg(value_parser = clap::value_parser!(i64).range(1..=FULL_SECONDS))]
    window: i64,
    #[command(flatten)]
    scenario: Scenario,
    /// The number of worker processes
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=1000))]
    workers: u32,
    /// at-least-once or at-most-once; a socket cannot rewind, as exactly-once needs
    #[arg(long, value_name = "G", default_value = "at-least-once", value_parser = parse_guarantee)]
    guarantee: Guarantee,
    /// The folder for report.md and plot.svg
    #[arg(long, value_name = "DIR", default_value = "linear-road-report")]
    report: PathBuf,
    /// The folder for the histories while a run lasts [default: the temporary folder]
    #[arg(long, value_name = "DIR", default_value_os_t = std::env::temp_dir(), hide_default_value = true)]
    scratch: PathBuf,
}

fn parse_guarantee(text: &str) -> Result<Guarantee, &'static str> {
    text.parse()
        .ok()
        .filter(|it| *it != Guarantee::ExactlyOnce)
        .ok_or("expected at-least-once or at-most-once")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        self.check_disk(self.expressways.iter().copied().max().unwrap_or(search::FIRST))?;
        std::fs::create_dir_all(&self.report).map_err(|why| cannot_write(&self.report, why))?;
        let (mut search, mut trials) = (Search::new(&self.expressways), Vec::new());
        while let Some(expressways) = search.next() {
            let trial =
                self.check_disk(expressways).and_then(|()| trial::run(&self, expressways, &is_interrupted));
            let trial = match trial {
                _ if is_interrupted.load(SeqCst) => Err(pampero::anyhow!("interrupted at L = {expressways}")),
                trial => trial,
            }
            .inspect_err(|_| self.conclude(&trials))?;
            note(format_args!("L = {expressways}: {}", trial.verdict()));
            search.learn(expressways, trial.has_passed());
            trials.push(trial);
            report::write(&self, &trials)?;
        }
        self.conclude(&trials);
        Ok(if trials.iter().any(trial::Trial::has_passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn conclude(&self, trials: &[trial::Trial]) {
        if !trials.is_empty() {
            say(report::headline(self, trials));
            say(format_args!("The report is {}", self.report.join(report::NAME).display()));
        }
    }

    /// The first second that is fed in real time.
    fn paced_from(&self) -> i64 {
        if self.full { 0 } else { (self.scenario.seconds - self.window).max(0) }
    }

    fn check_disk(&self, expressways: i64) -> Result<()> {
        let disk = rustix::fs::statvfs(&self.scratch).map_err(|why| cannot_write(&self.scratch, why))?;
        let free = ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize));
        let needed = SPARE_DISK + Past::new(expressways, self.scenario).compact_bytes();
        let scratch = self.scratch.display();
        let why = format!(
            "L = {expressways} needs {needed} of disk, and {scratch} has {free}; choose another --scratch"
        );
        pampero::ensure!(free >= needed, InvalidInput::new(why));
        Ok(())
    }
}
