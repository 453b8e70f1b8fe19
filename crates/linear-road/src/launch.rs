//! `run` and `submit`, which turn their flags into the topology's parameters.

use crate::endpoint::{Endpoint, Input};
use crate::history::{self, Kind, Table};
use crate::terminal::note;
use crate::{text, topology};
use pampero::{InvalidInput, Result, cli, ensure};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
struct Settings {
    /// The records: a file, plain or gzipped, `-`, tcp://HOST:PORT to connect to, or kafka://HOST:PORT/TOPIC
    #[arg(long, value_name = "FILE|URL")]
    input: Input,
    /// Where the answers go: a file, `-`, or tcp://HOST:PORT
    #[arg(long, value_name = "FILE|URL")]
    output: Endpoint,
    /// The toll history, as CSV or compact
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// The segment history, as CSV or compact
    #[arg(long, value_name = "FILE")]
    segments: Option<PathBuf>,
    /// Tasks for each bolt [default: the workers, and at least 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    parallelism: Option<u32>,
    /// The time from one checkpoint to the next [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    checkpoint_interval: Option<Duration>,
}

impl Settings {
    fn params(&self, workers: Option<u32>) -> Result<Vec<(&'static str, String)>> {
        let why = "workers have no standard input; give a file, or tcp://HOST:PORT";
        ensure!(
            workers.is_none() || !self.input.lines().is_some_and(Endpoint::is_standard),
            InvalidInput::new(why)
        );
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let params = [
            ("input", Some(self.input.to_string())),
            ("output", Some(self.output.to_string())),
            ("history", path(&self.history)),
            ("segments", path(&self.segments)),
            ("parallelism", self.parallelism.or(workers.filter(|&it| it > 1)).map(|it| it.to_string())),
            (
                "checkpoint_interval",
                self.checkpoint_interval.map(|it| humantime::format_duration(it).to_string()),
            ),
        ];
        Ok(params.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }

    fn check_output(&self) -> Result<()> {
        let Some(output) = self.output.file() else { return Ok(()) };
        let is_gzip = output.extension().is_some_and(|ending| ending == "gz");
        ensure!(!is_gzip, text::cannot_write(output, "answers are plain text; pipe `--output -` to gzip"));
        let inputs =
            [self.input.lines().and_then(Endpoint::path), self.history.as_deref(), self.segments.as_deref()];
        Ok(text::keep_apart(output, inputs.into_iter().flatten())?)
    }

    /// Before the output is emptied. A pipe is left alone, since reading would take from it.
    fn check_input(&self) -> Result<()> {
        let input = self
            .input
            .lines()
            .and_then(Endpoint::file)
            .filter(|path| !path.exists() || path.is_file() || path.is_dir());
        Ok(input.map(text::open).transpose().map(drop)?)
    }

    /// Once here, instead of in every task.
    fn import_histories(&mut self, folder: &Path) -> Result<()> {
        for (kind, path) in [(Kind::Tolls, &mut self.history), (Kind::Segments, &mut self.segments)] {
            let Some(path) = path else { continue };
            if !history::is_compact(path) {
                let csv = std::mem::replace(path, folder.join(kind.to_string()));
                history::import(kind, &csv, path)?.warning.into_iter().for_each(note);
            }
            Table::open(kind, path)?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten, next_help_heading = "Engine")]
    run: cli::Run,
}

impl RunArgs {
    pub fn run(self) -> Result<ExitCode> {
        let Self { mut settings, run } = self;
        settings.check_input()?;
        settings.check_output()?;
        let imports = tempfile::Builder::new().prefix("linear-road-").tempdir()?;
        settings.import_histories(imports.path())?;
        let params = settings.params(run.workers())?;
        let run = params.into_iter().fold(run, |run, (key, value)| run.set(key, value));
        Ok(settings.output.file().into_iter().fold(run, cli::Run::emptying).start(topology::build))
    }
}

#[derive(clap::Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten, next_help_heading = "Engine")]
    submit: cli::Submit,
}

impl SubmitArgs {
    pub fn run(self) -> Result<ExitCode> {
        self.settings.check_output()?;
        let params = self.settings.params(self.submit.workers().or(Some(1)))?;
        let submit = params.into_iter().fold(self.submit, |submit, (key, value)| submit.set(key, value));
        Ok(submit.start(topology::build))
    }
}
