//! Positions and stops from outside, in the forms that people have them.

mod gtfs;
mod postgres;
mod record;
mod stops;
mod table;

pub use record::Record;
pub use table::decode;

use crate::streams::PRIVACY;
use anyhow::Result;
use pampero::{InvalidInput, Secret, TopologyBuilder, components};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::Duration;

#[derive(Clone, Default, clap::Args, Serialize, Deserialize)]
#[group(skip)]
pub struct Feeds {
    /// A CSV file of positions, or a pattern for several; it is followed as it grows
    #[arg(long, value_name = "FILE")]
    gps: Option<String>,
    /// Take old fixes as new ones, for a recording
    #[arg(long)]
    replay: bool,
    /// Replay --gps at so many rows a second
    #[arg(long, value_name = "N", requires = "gps")]
    gps_rate: Option<u32>,
    /// A GTFS-realtime feed of vehicle positions
    #[arg(long, value_name = "FILE|URL")]
    gtfs: Option<String>,
    /// A CSV file of stops, or a database: postgres://USER@HOST/NAME
    #[arg(long, value_name = "FILE|URL")]
    stops: Option<String>,
    /// What to ask the database [default: SELECT * FROM stops]
    #[arg(long, value_name = "SQL", requires = "stops")]
    stops_query: Option<String>,
    /// Where the database's password is, on the worker's host
    #[arg(long, value_name = "env:NAME|file:PATH", requires = "stops")]
    stops_password: Option<String>,
    /// How often to read --gtfs and --stops again [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    poll: Option<Duration>,
}

fn is_url(text: &str) -> bool {
    text.contains("://")
}

impl Feeds {
    pub fn is_replay(&self) -> bool {
        self.replay || self.gps_rate.is_some()
    }

    /// Gives paths in full, and refuses what could never be read.
    pub fn checked(mut self) -> Result<Self, InvalidInput> {
        for path in
            [&mut self.gps, &mut self.gtfs, &mut self.stops].into_iter().flatten().filter(|it| !is_url(it))
        {
            *path = std::path::absolute(&*path).map_err(InvalidInput::new)?.to_string_lossy().into_owned();
            if !path.contains('*') {
                std::fs::metadata(&*path)
                    .map_err(|why| InvalidInput::new(format!("cannot read {path}: {why}")))?;
            }
        }
        if self.gtfs.as_ref().is_some_and(|it| is_url(it) && !it.starts_with("http"))
            || self.gps.as_deref().is_some_and(is_url)
        {
            return Err(InvalidInput::new("--gps takes a file, and --gtfs a file or an http(s) URL"));
        }
        if let Some(stops::Source::File(path)) = self.stops()? {
            stops::check(&path).map_err(|why| InvalidInput::new(format!("{path}: {why:#}")))?;
        }
        Ok(self)
    }

    fn stops(&self) -> Result<Option<stops::Source>, InvalidInput> {
        let Some(place) = self.stops.clone() else { return Ok(None) };
        if !is_url(&place) {
            return Ok(Some(stops::Source::File(place)));
        }
        let password = self.stops_password.as_deref().map(str::parse::<Secret>).transpose()?;
        let query = self.stops_query.clone().unwrap_or("SELECT * FROM stops".to_owned());
        Ok(Some(stops::Source::Database(Box::new(postgres::Database::new(&place, password, query)?))))
    }

    /// Returns the names of the spouts that it has added: those of positions, and those of stops.
    pub fn add(&self, topology: &mut TopologyBuilder) -> Result<[Vec<&'static str>; 2]> {
        let period = self.poll.unwrap_or(Duration::from_secs(2)).max(Duration::from_millis(100));
        let [mut positions, mut stops] = [Vec::new(), Vec::new()];
        if let Some(path) = &self.gps {
            let file = json!({"path": path, "follow": true, "parse": {}, "rate": self.gps_rate.unwrap_or(0)});
            components::spout(topology, "gps-file", "file", file)?.labels([PRIVACY]);
            positions.push("gps-file");
        }
        if let Some(feed) = self.gtfs.clone() {
            topology.spout("gtfs", move || gtfs::Feed::new(&feed, period)).labels([PRIVACY]);
            positions.push("gtfs");
        }
        if let Some(source) = self.stops()? {
            topology
                .spout("stop-list", move || stops::StopList::new(source.clone(), period))
                .labels([PRIVACY]);
            stops.push("stop-list");
        }
        Ok([positions, stops])
    }
}

/// Runs a call to a server on this thread, and gives it up after 10 s.
fn wait_for<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(10), call).await });
    runtime.shutdown_background();
    outcome.map_err(|_| anyhow::anyhow!("it has not answered in 10 s"))?
}
