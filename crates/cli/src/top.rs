//! `pampero top`.

use anyhow::Result;
use pampero_client::terminal::{duration, printable, say, table};
use pampero_client::{Client, NoSuchTopology};
use pampero_local::parse_duration;
use pampero_monitor::view::{self, ComponentView, Spread, TopologyView, WorkerView};
use pampero_monitor::why::Severity;
use pampero_monitor::words::{amount, number, percent, time};
use pampero_topology::{InvalidInput, Kind};
use pampero_worker::nobody_reads;
use std::io::{IsTerminal, Write, stdout};
use std::time::Duration;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const PROBLEMS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct TopArgs {
    /// Show this topology's components, and not every topology
    name: Option<String>,
    /// Stop after this many updates [default: 1, or on a terminal no end]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// The time between updates
    #[arg(short, long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
    interval: Duration,
    /// Print a line of JSON for each update
    #[arg(long)]
    json: bool,
}

async fn look(client: &mut Client, name: Option<&str>) -> Result<Vec<TopologyView>> {
    let Some(name) = name else {
        let mut views = Vec::new();
        for topology in client.list().await? {
            match client.measure(&topology.name).await {
                Err(error) if error.is::<NoSuchTopology>() => {}
                scene => views.push(view::topology(&scene?)),
            }
        }
        return Ok(views);
    };
    Ok(vec![view::topology(&client.measure(name).await?)])
}

pub async fn run(mut client: Client, args: TopArgs) -> Result<()> {
    if args.interval < SHORTEST_INTERVAL {
        return Err(InvalidInput::new(format!("--interval is {SHORTEST_INTERVAL:?} at least")).into());
    }
    let is_live = stdout().is_terminal() && args.count.is_none() && !args.json;
    for update in 0..args.count.unwrap_or(if is_live { u64::MAX } else { 1 }) {
        if update > 0 {
            tokio::time::sleep(args.interval).await;
        }
        let views = match look(&mut client, args.name.as_deref()).await {
            // A change of leader should not end the view.
            Err(error) if is_live && update > 0 && !error.is::<NoSuchTopology>() => {
                redraw(&format!("{error:#}"))?;
                continue;
            }
            views => views?,
        };
        let text = match (args.name.is_some().then(|| views.first()).flatten(), args.json) {
            (Some(one), true) => serde_json::to_string(one)?,
            (None, true) => serde_json::to_string(&views)?,
            (Some(one), false) => components(one),
            (None, false) => topologies(&views),
        };
        match is_live {
            true => redraw(&text)?,
            false => say(format_args!("{}{text}", if update > 0 && !args.json { "\n" } else { "" }))?,
        }
        if nobody_reads(stdout()) {
            break;
        }
    }
    Ok(())
}

/// Writes over the last update. It changes none of the terminal's modes, so an interrupt leaves nothing to undo.
fn redraw(text: &str) -> std::io::Result<()> {
    let size = rustix::termios::tcgetwinsize(stdout()).ok().filter(|size| size.ws_row > 2 && size.ws_col > 1);
    let (rows, columns) =
        size.map_or((usize::MAX, usize::MAX), |size| (size.ws_row.into(), size.ws_col.into()));
    let fit = |line: &str| match line.chars().count() < columns {
        true => line.to_owned(),
        false => String::from_iter(line.chars().take(columns - 2).chain(['…'])),
    };
    let mut lines = Vec::from_iter(text.lines().map(fit));
    if lines.len() >= rows {
        let left_out = lines.split_off(rows - 2).len();
        lines.push(format!("… {left_out} more lines; -n 1 prints all"));
    }
    let mut out = stdout().lock();
    write!(out, "\x1b[H{}\x1b[K\n\x1b[J", lines.join("\x1b[K\n")).and_then(|()| out.flush())
}

fn percentile(spread: Option<&Spread>, which: fn(&Spread) -> f64) -> String {
    spread.map_or("-".to_owned(), |spread| time(which(spread) / 1000.0))
}

fn problems(topology: &TopologyView) -> impl Iterator<Item = String> {
    topology.findings.iter().filter(|it| it.severity == Severity::Problem).map(|it| printable(&it.summary))
}

fn topologies(all: &[TopologyView]) -> String {
    let row = |it: &TopologyView| {
        let (rates, cpu) = (&it.spouts.per_second, it.workers.iter().filter_map(|worker| worker.cpu_cores));
        let mut row = vec![it.name.clone(), it.status.to_string()];
        row.extend([rates.emitted, rates.acked, rates.failed].map(amount));
        row.extend([number(it.spouts.pending), percentile(it.spouts.latency_ms.as_ref(), |it| it.p99)]);
        row.push(percent(cpu.fold(0.0, |sum, cores| sum + cores)));
        row
    };
    let header = ["NAME", "STATUS", "EMITTED/S", "ACKED/S", "FAILED/S", "PENDING", "P99", "CPU"];
    let troubles = all.iter().filter_map(|it| Some(format!("\n{}: {}", it.name, problems(it).next()?)));
    let troubles = String::from_iter(troubles);
    format!(
        "{}{}{troubles}",
        table(&header, 2, all.iter().map(row)),
        if troubles.is_empty() { "" } else { "\n" }
    )
}

fn components(topology: &TopologyView) -> String {
    let row = |ComponentView { name, kind, executors, is_bottleneck, summary: it, .. }: &ComponentView| {
        let of_bolt = |text| if *kind == Kind::Bolt { text } else { "-".to_owned() };
        vec![
            format!("{name}{}", if *is_bottleneck { " <" } else { "" }),
            executors.to_string(),
            of_bolt(amount(it.per_second.executed)),
            amount(it.per_second.emitted),
            amount(it.per_second.failed),
            percent(it.capacity),
            percent(it.blocked()),
            of_bolt(percent(it.queue_fill)),
            number(it.pending),
            percentile(it.latency_ms.as_ref(), |it| it.p99),
        ]
    };
    let worker = |WorkerView { status, cpu_cores, memory_bytes }: &WorkerView| {
        let memory = memory_bytes.map(|bytes| format!("{} MiB", number(bytes >> 20)));
        let mut row = vec![
            status.index.to_string(),
            format!("{}:{}", status.host, status.port),
            status.state.to_string(),
        ];
        row.push(status.restarts.to_string());
        row.extend([cpu_cores.map(percent), memory].map(|it| it.unwrap_or("-".to_owned())));
        row
    };
    let TopologyView { name, status, .. } = topology;
    let mut heading = vec![format!("{name}: {status}, up {}", duration(topology.uptime_ms))];
    heading.extend(problems(topology).take(PROBLEMS_SHOWN));
    heading.extend((heading.len() > 1).then(|| format!("`pampero why {name}` says more.")));
    let header =
        ["COMPONENT", "EXEC", "IN/S", "OUT/S", "FAIL/S", "BUSY", "BLOCKED", "QUEUE", "PENDING", "P99"];
    let workers = table(
        &["WORKER", "ADDRESS", "STATE", "RESTARTS", "CPU", "MEMORY"],
        3,
        topology.workers.iter().map(worker),
    );
    [heading.join("\n"), table(&header, 1, topology.components.iter().map(row)), workers].join("\n\n")
}
