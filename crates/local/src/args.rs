use anyhow::{Context, Result};
use pampero_topology::{Guarantee, Overrides, Params, limits};
use std::time::Duration;

/// The hidden subcommand with which a Rust topology writes its definition to a file. An executable
/// that does not contain this text is not a topology, and is never run.
pub const DEFINITION_COMMAND: &str = "pampero-write-definition";

/// What `check`, `run` and `submit` take.
#[derive(Debug, Clone, clap::Args)]
pub struct TopologyArgs {
    /// Give a parameter a value
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_pair)]
    set: Vec<(String, String)>,
    /// The number of worker processes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::TASKS)))]
    pub workers: Option<u32>,
    /// at-least-once or at-most-once
    #[arg(long, value_name = "G")]
    guarantee: Option<Guarantee>,
    /// Use another name than the topology's own
    #[arg(long)]
    name: Option<String>,
}

#[derive(Debug, Clone, clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub topology: TopologyArgs,
    /// Drain and stop after this long, such as 30s or 5m
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,
}

impl TopologyArgs {
    pub fn params(&self) -> Result<Params> {
        Ok(Params::new(self.set.clone(), std::env::current_dir().context("cannot tell the current folder")?))
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            name: self.name.clone(),
            workers: self.workers,
            guarantee: self.guarantee,
            checkpoints: None,
        }
    }

    /// The same flags, to pass on to a Rust topology.
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags: Vec<String> =
            self.set.iter().map(|(key, value)| format!("--set={key}={value}")).collect();
        flags.extend(self.workers.map(|workers| format!("--workers={workers}")));
        flags.extend(self.guarantee.map(|guarantee| format!("--guarantee={guarantee}")));
        flags.extend(self.name.as_ref().map(|name| format!("--name={name}")));
        flags
    }
}

impl RunArgs {
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags = self.topology.to_flags();
        flags.extend(self.duration.map(|duration| format!("--for={}", humantime::format_duration(duration))));
        flags
    }
}

fn parse_pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as input=book.txt")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// A time with its unit, or a number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|duration| *duration <= limits::DURATION)
        .ok_or("expected a time of up to a year, such as 30s or 5m".to_owned())
}
