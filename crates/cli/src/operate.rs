//! The commands that wait for a drain: `kill`, `rebalance` and `drain`.

use crate::inspect::Format;
use anyhow::{Result, anyhow, bail};
use pampero_client::terminal::explaining;
use pampero_client::terminal::{self, note, plural, say, warn};
use pampero_client::{Client, NoSuchTopology, Rebalanced};
use pampero_local::parse_duration;
use pampero_topology::status::{Status, TopologyStatus};
use pampero_topology::{InvalidInput, limits};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(clap::Args)]
pub struct KillArgs {
    /// The topologies' names
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// The longest to wait for tuples in flight [default: the topology's timeout]
    #[arg(short, long, alias = "wait-time-secs", value_name = "SECS", value_parser = parse_duration)]
    wait: Option<Duration>,
    /// Go on after one that cannot be killed, and exit 0 if it is merely not there
    #[arg(short, long)]
    ignore_errors: bool,
    /// Kill it even if other topologies read its streams
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct RebalanceArgs {
    /// The topology's name
    name: String,
    /// The number of worker processes
    #[arg(short = 'n', long, alias = "num-workers", value_name = "WORKERS", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::TASKS)))]
    workers: Option<u32>,
    /// A component's number of executors; repeat it for others
    #[arg(short, long = "executors", alias = "executor", value_name = "COMPONENT=EXECUTORS", value_parser = parse_executors)]
    executors: Vec<(String, u32)>,
    /// The longest to wait for tuples in flight [default: the topology's timeout]
    #[arg(short, long, alias = "wait-time-secs", value_name = "SECS", value_parser = parse_duration)]
    wait: Option<Duration>,
    /// Storm's, and refused with advice.
    #[arg(short, long, hide = true)]
    resources: Option<String>,
    #[arg(short, long, hide = true)]
    topology_conf: Option<String>,
}

#[derive(clap::Args)]
pub struct DrainArgs {
    /// Its id as `pampero cluster` shows it, or its host
    supervisor: String,
    /// Let it take workers again
    #[arg(long)]
    undo: bool,
}

fn parse_executors(text: &str) -> Result<(String, u32), String> {
    let pair = text
        .split_once('=')
        .and_then(|(name, count)| Some((name.trim().to_owned(), count.trim().parse().ok()?)));
    pair.filter(|(_, count)| (1..=limits::TASKS).contains(count))
        .ok_or(format!("expected a component and from 1 to {} executors, such as counts=4", limits::TASKS))
}

pub async fn savepoint(mut client: Client, name: &str, format: Format) -> Result<()> {
    let why = format!(
        "waiting for `{name}` to write the savepoint; that goes on if this is interrupted. If `pampero describe {name}` \
         shows it failing, it has to recover first"
    );
    let location = explaining(why, client.savepoint(name)).await?;
    format.show(&json!({"location": location}), |_| location.clone())
}

pub async fn kill(
    mut client: Client,
    KillArgs { names, wait, ignore_errors, force }: KillArgs,
) -> Result<()> {
    let mut outcome = Ok(());
    for name in &names {
        match kill_one(&mut client, name, wait, force).await {
            Err(error) if ignore_errors => {
                warn(format_args!("{error:#}"));
                if !error.is::<NoSuchTopology>() {
                    outcome = Err(anyhow!("not every topology was killed"));
                }
            }
            killed => killed?,
        }
    }
    outcome
}

async fn kill_one(client: &mut Client, name: &str, wait: Option<Duration>, force: bool) -> Result<()> {
    let why = format!(
        "waiting for `{name}` to drain and stop; `pampero kill {name} -w 0` does not wait for tuples"
    );
    let killed = explaining(why, client.kill(name, wait, force)).await?;
    if let Some(last) = killed.checkpoints.as_ref().filter(|last| last.number > 0) {
        note(format_args!("its last checkpoint is {}; `submit --resume` goes on from there", last.location));
    } else if let pending @ 1.. =
        killed.components.iter().map(|component| component.figures.pending).sum::<u64>()
    {
        warn(format_args!("it stopped with {} not acked", plural(pending as usize, "tuple")));
    }
    for worker in killed.workers {
        warn(format_args!(
            "worker {} on {}:{} may still be running; it stops when it reaches nimbus or its supervisor {}",
            worker.index, worker.host, worker.port, worker.supervisor
        ));
    }
    Ok(say(format!("killed `{name}`"))?)
}

pub async fn rebalance(mut client: Client, args: RebalanceArgs) -> Result<()> {
    let RebalanceArgs { name, workers, executors, wait, resources, topology_conf } = args;
    let resources = resources.map(|_| "resources (-r); change the components' `cpu` and `memory`");
    if let Some(advice) =
        resources.or(topology_conf.map(|_| "settings (-t); change them in the topology or with --set"))
    {
        let why = format!("a rebalance does not change {advice}, and use `pampero submit --replace`");
        return Err(InvalidInput::new(why).into());
    }
    let mut by_name = BTreeMap::new();
    if let Some((twice, _)) =
        executors.into_iter().find(|(name, count)| by_name.insert(name.clone(), *count).is_some())
    {
        return Err(InvalidInput::new(format!("-e gives `{twice}` twice")).into());
    }
    let before = client.describe(&name).await?;
    let why =
        format!("waiting for `{name}` to drain and resume; the rebalance goes on if this is interrupted");
    let Rebalanced { topology: after, stateful, left_pending } =
        explaining(why, client.rebalance(&name, workers, by_name, wait)).await?;
    if workers.is_some_and(|asked| asked > after.wanted_workers) {
        warn(format_args!(
            "`{name}` has only {0} executors, and so no more than {0} workers",
            after.wanted_workers
        ));
    }
    let placement = |it: &TopologyStatus| {
        Vec::from_iter(it.workers.iter().map(|it| (it.host.clone(), it.port, it.executors.clone())))
    };
    let (moved, workers) = (placement(&before) != placement(&after), plural(after.workers.len(), "worker"));
    for component in stateful.iter().filter(|_| moved) {
        warn(format_args!(
            "`{component}` keeps its state in memory, and its restarted tasks begin with none"
        ));
    }
    if moved && left_pending > 0 && after.checkpoints.is_none() {
        let pending = plural(left_pending as usize, "tuple");
        warn(format_args!(
            "it moved with {pending} not acked; a restarted spout repeats all that came after"
        ));
    }
    let fault =
        after.workers.iter().find_map(|worker| Some(terminal::fault(worker, worker.fault.as_ref()?, true)));
    match (after.status, fault) {
        (Status::Killed, _) => bail!("`{name}` was killed meanwhile"),
        (Status::Waiting, _) => {
            bail!("`{name}` is rebalanced, but some of its executors have nowhere to run; start a supervisor")
        }
        (Status::Failing, Some(fault)) => bail!("`{name}` is rebalanced, but failing: {fault}"),
        _ if moved => Ok(say(format!("rebalanced `{name}` onto {workers}"))?),
        _ => Ok(say(format!("`{name}` stays as it is, on {workers}"))?),
    }
}

pub async fn drain(mut client: Client, args: DrainArgs) -> Result<()> {
    let why = "waiting for its workers to move; that goes on if this is interrupted".to_owned();
    let id = explaining(why, client.drain(&args.supervisor, args.undo)).await?;
    Ok(say(match args.undo {
        true => format!("{id} takes workers again"),
        false => format!("drained {id}; `pampero drain {id} --undo` lets it take workers again"),
    })?)
}
