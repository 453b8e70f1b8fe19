use anyhow::{Context, Result};
use pampero_client::terminal::warn;
use pampero_topology::conf::text;
use pampero_topology::{Guarantee, InvalidInput, Overrides, Params, Start, limits};
use serde_json::Value;
use std::path::PathBuf;
use std::time::Duration;

/// The hidden subcommand with which a Rust topology writes its definition to a file. An executable
/// that does not contain this text is not a topology, and is never run.
pub const DEFINITION_COMMAND: &str = "pampero-write-definition";

pub const DEFAULT_NIMBUS: &str = "127.0.0.1:6627";

pub const NIMBUS_KEYS: [&str; 2] = ["nimbus.seeds", "nimbus.thrift.port"];

/// What `check`, `run` and `submit` take.
#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct TopologyArgs {
    /// Give a parameter a value
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_pair)]
    pub set: Vec<(String, String)>,
    /// The number of worker processes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::TASKS)))]
    pub workers: Option<u32>,
    /// at-least-once, at-most-once or exactly-once
    #[arg(long, value_name = "G")]
    guarantee: Option<Guarantee>,
    /// Take checkpoints, and keep them in this folder or at s3://BUCKET/PREFIX
    #[arg(long, value_name = "DIR|URL")]
    checkpoints: Option<String>,
    /// Use another name than the topology's own
    #[arg(long)]
    name: Option<String>,
    /// The folder that shell components run in [default: `resources` beside a YAML file]
    #[arg(long, value_name = "DIR")]
    pub resources: Option<PathBuf>,
    /// One of Storm's settings, such as topology.workers=2; shell components are given the rest
    #[arg(short = 'c', long = "conf", value_name = "KEY=VALUE", value_parser = parse_conf)]
    pub conf: Vec<(String, Value)>,
}

#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct RunArgs {
    #[command(flatten)]
    pub topology: TopologyArgs,
    /// Drain and stop after this long, such as 30s or 5m
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,
    #[command(flatten)]
    pub start: StartArgs,
    /// Files to empty, unless it starts from a checkpoint.
    #[arg(skip)]
    pub emptied: Vec<PathBuf>,
}

/// What a topology with checkpoints starts from.
#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct StartArgs {
    /// Go on from the last checkpoint under this name, as `run --checkpoints` does anyway
    #[arg(long, group = "start")]
    resume: bool,
    /// Discard the last checkpoint under this name, and start from nothing
    #[arg(long, group = "start")]
    fresh: bool,
    /// Start from a savepoint
    #[arg(long, group = "start", value_name = "SAVEPOINT")]
    from: Option<String>,
    /// Start this component without its saved state or positions; repeat it for others
    #[arg(long, value_name = "COMPONENT", conflicts_with = "fresh")]
    pub discard_state: Vec<String>,
}

impl StartArgs {
    pub fn start(&self, params: &Params) -> Option<Start> {
        let from = self.from.as_ref().map(|typed| Start::From(params.location(typed)));
        from.or(self.resume.then_some(Start::Resume)).or(self.fresh.then_some(Start::Fresh))
    }
}

impl TopologyArgs {
    pub fn params(&self) -> Result<Params> {
        Ok(Params::new(self.set.clone(), std::env::current_dir().context("cannot tell the current folder")?))
    }

    /// Warns of each `-c` that means nothing here. Our own flags beat Storm's.
    pub fn overrides(&self, params: &Params) -> Result<Overrides, InvalidInput> {
        let mut storms = Overrides::default();
        for (key, value) in self.conf.iter().filter(|(key, _)| !NIMBUS_KEYS.contains(&key.as_str())) {
            let warning =
                storms.take_conf(key, value).map_err(|why| InvalidInput::new(format!("-c {why}")))?;
            warning.iter().for_each(warn);
        }
        Ok(Overrides {
            name: self.name.clone().or(storms.name),
            workers: self.workers.or(storms.workers),
            guarantee: self.guarantee.or(storms.guarantee),
            checkpoints: self.checkpoints.as_ref().map(|typed| params.location(typed)),
            ..storms
        })
    }

    /// The same flags, to pass on to a Rust topology.
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags: Vec<String> =
            self.set.iter().map(|(key, value)| format!("--set={key}={value}")).collect();
        flags.extend(self.workers.map(|workers| format!("--workers={workers}")));
        flags.extend(self.guarantee.map(|guarantee| format!("--guarantee={guarantee}")));
        flags.extend(self.checkpoints.as_ref().map(|store| format!("--checkpoints={store}")));
        flags.extend(self.name.as_ref().map(|name| format!("--name={name}")));
        flags.extend(self.resources.as_ref().map(|folder| format!("--resources={}", folder.display())));
        flags.extend(self.conf.iter().map(|(key, value)| format!("--conf={key}={value}")));
        flags
    }
}

impl RunArgs {
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags = self.topology.to_flags();
        flags.extend(self.duration.map(|duration| format!("--for={}", humantime::format_duration(duration))));
        let StartArgs { resume, fresh, from, discard_state } = &self.start;
        flags.extend(
            resume.then(|| "--resume".to_owned()).into_iter().chain(fresh.then(|| "--fresh".to_owned())),
        );
        flags.extend(from.iter().map(|location| format!("--from={location}")));
        flags.extend(discard_state.iter().map(|component| format!("--discard-state={component}")));
        flags
    }
}

fn parse_pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as input=book.txt")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// As in Storm, a value that is not JSON is text.
pub fn parse_conf(text: &str) -> Result<(String, Value), String> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.ok_or("expected KEY=VALUE, such as topology.workers=2")?;
    Ok((key.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

/// Where nimbus is, if Storm's settings say.
pub fn nimbus_in(conf: &[(String, Value)]) -> Result<Option<Vec<String>>, InvalidInput> {
    let [seeds, port] =
        NIMBUS_KEYS.map(|wanted| conf.iter().rfind(|(key, _)| key == wanted).map(|(_, it)| it));
    let hosts = match seeds {
        None if port.is_none() => return Ok(None),
        None => "127.0.0.1".to_owned(),
        Some(Value::Array(hosts)) => Vec::from_iter(hosts.iter().map(text)).join(","),
        // A shell takes the quotes out of ["one","two"].
        Some(hosts) => text(hosts).trim_matches(['[', ']']).to_owned(),
    };
    let port = port.map(|port| format!(":{}", text(port))).unwrap_or_default();
    let addresses = hosts.split(',').map(|host| parse_nimbus(&format!("{}{port}", host.trim())));
    addresses
        .collect::<Result<_, _>>()
        .map(Some)
        .map_err(|why| InvalidInput::new(format!("-c nimbus.seeds: {why}")))
}

/// A time with its unit, or a number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|duration| *duration <= limits::DURATION)
        .ok_or("expected a time of up to a year, such as 30s or 5m".to_owned())
}

/// `HOST[:PORT]`, with or without `http://`.
pub fn parse_nimbus(text: &str) -> Result<String, String> {
    let address = text.trim().trim_start_matches("http://").trim_end_matches('/');
    match address.rsplit_once(':') {
        _ if address.is_empty() || address.contains(['/', ' ']) => {
            Err(format!("expected HOST:PORT, such as {DEFAULT_NIMBUS}"))
        }
        Some((_, port)) if port.parse::<u16>().is_ok() => Ok(address.to_owned()),
        Some((_, port)) if !port.ends_with(']') => Err(format!("`{port}` is not a port")),
        _ => Ok(format!("{address}:6627")),
    }
}
