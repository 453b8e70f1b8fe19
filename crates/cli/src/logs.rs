//! `pampero logs`.

use anyhow::{Result, anyhow};
use pampero_client::terminal::{note, number, printable, say, warn};
use pampero_client::{Client, LogCursor, NoSuchTopology};
use pampero_proto::v1::LogKind;
use pampero_topology::InvalidInput;
use pampero_topology::status::{Status, TopologyStatus, WorkerState};
use pampero_worker::nobody_reads;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct LogsArgs {
    /// The topology's name
    name: String,
    /// Only this worker, numbered from 0 as in `describe`
    #[arg(long, value_name = "N")]
    worker: Option<u32>,
    /// Only the last N lines of each log, up to 1 MiB
    #[arg(short = 'n', long, value_name = "N")]
    lines: Option<u32>,
    /// Go on printing what is written, through restarts and moves, until the topology ends
    #[arg(short, long)]
    follow: bool,
    /// Print a JSON object for each line
    #[arg(long)]
    json: bool,
}

/// A worker, its supervisor and one of its files. A worker that moves has new files on its new host.
type Key = (u32, String, LogKind);

struct Source {
    cursor: LogCursor,
    address: String,
    is_failing: bool,
    /// Whether its worker has moved away.
    has_left: bool,
}

struct Printer {
    args: LogsArgs,
    sources: BTreeMap<Key, Source>,
    /// What the last heading named.
    shown: Option<Key>,
}

impl Printer {
    /// Files that appear after the start are read whole.
    fn track(&mut self, topology: &TopologyStatus, last_lines: Option<u32>) {
        self.sources.values_mut().for_each(|source| source.has_left = true);
        for worker in
            topology.workers.iter().filter(|it| self.args.worker.is_none_or(|index| index == it.index))
        {
            for kind in [LogKind::Log, LogKind::Output] {
                let fresh = || Source {
                    cursor: LogCursor::new(&topology.id, worker, kind, last_lines),
                    address: String::new(),
                    is_failing: false,
                    has_left: false,
                };
                let source =
                    self.sources.entry((worker.index, worker.supervisor.clone(), kind)).or_insert_with(fresh);
                (source.address, source.has_left) = (format!("{}:{}", worker.host, worker.port), false);
            }
        }
        // A host that is gone would slow every poll.
        self.sources.retain(|_, source| !(source.has_left && source.is_failing));
    }

    /// Returns whether every file could be read. A line that has not ended is printed only the `last` time.
    async fn print(&mut self, client: &mut Client, is_last: bool) -> Result<bool> {
        let (mut silent, is_terminal) = (None, std::io::stdout().is_terminal());
        for (key @ (worker, _, kind), source) in &mut self.sources {
            let stream = if *kind == LogKind::Log { "log" } else { "output" };
            let mut print = |bytes: Vec<u8>| {
                if !self.args.json
                    && !bytes.is_empty()
                    && self.shown.replace(key.clone()).as_ref() != Some(key)
                {
                    say(format_args!("==> worker {worker} on {}, {stream} <==", source.address))?;
                }
                String::from_utf8_lossy(&bytes).lines().try_for_each(|line| match self.args.json {
                    true => say(json!({"worker": worker, "stream": stream, "line": line})),
                    false if is_terminal => say(printable(line)),
                    false => say(line),
                })
            };
            if silent == Some((worker, &key.1)) {
                source.is_failing = true;
                continue;
            }
            let read = source.cursor.read_to_the_end(client, &mut print).await;
            if is_last {
                print(source.cursor.rest())?;
            }
            if let missed @ 1.. = std::mem::take(&mut source.cursor.missed) {
                note(format_args!(
                    "{} bytes of worker {worker}'s {stream} have been rotated away",
                    number(missed)
                ));
            }
            // One host that is down should not hide the logs of the others.
            let was_failing = std::mem::replace(&mut source.is_failing, read.is_err());
            if let Err(error) = read {
                silent = Some((worker, &key.1));
                if !was_failing {
                    warn(format_args!("{error:#}"));
                }
            }
        }
        Ok(silent.is_none())
    }
}

pub async fn run(mut client: Client, args: LogsArgs) -> Result<()> {
    let first = client.describe(&args.name).await?;
    let mut printer = Printer { args, sources: BTreeMap::new(), shown: None };
    printer.track(&first, printer.args.lines);
    if let Some(index) = printer.args.worker.filter(|_| printer.sources.is_empty()) {
        let why = format!("`{}` has no worker {index}; `pampero describe` lists them", first.name);
        return Err(InvalidInput::new(why).into());
    }
    let has_ended = |it: &TopologyStatus| {
        it.id != first.id
            || it.status == Status::Finished && it.workers.iter().all(|it| it.state == WorkerState::Stopped)
    };
    let mut is_cut_off = false;
    while printer.args.follow && !nobody_reads(std::io::stdout()) {
        match client.describe(&first.name).await {
            Ok(topology) if !has_ended(&topology) => {
                is_cut_off = false;
                printer.track(&topology, None);
                printer.print(&mut client, false).await?;
            }
            Err(error) if !error.is::<NoSuchTopology>() => {
                if !std::mem::replace(&mut is_cut_off, true) {
                    warn(format_args!("{error:#}"));
                }
            }
            _ => break,
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    printer
        .print(&mut client, true)
        .await?
        .then_some(())
        .ok_or_else(|| anyhow!("some logs could not be read"))
}
