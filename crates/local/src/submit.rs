//! `pampero submit`, and what a Rust topology does to submit itself.

use crate::{StartArgs, TopologyArgs};
use anyhow::{Error, Result, anyhow, bail};
use pampero_client::terminal::{self, explaining, note, plural, say, summary};
use pampero_client::{Client, Ending, Follower, Replaced, Show, Submission};
use pampero_topology::InvalidInput;
use pampero_topology::status::{Fault, Status, TopologyStatus};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct SubmitArgs {
    #[command(flatten)]
    pub topology: TopologyArgs,
    /// Stay until the topology has finished, and show its errors and what it writes to `-`
    #[arg(long)]
    wait: bool,
    /// Start the workers, but not the spouts until `pampero activate`
    #[arg(long)]
    inactive: bool,
    #[command(flatten)]
    start: StartArgs,
    /// Take the place of the running topology of this name, with its state and positions
    #[arg(long, conflicts_with_all = ["resume", "fresh", "from", "inactive"])]
    replace: bool,
    /// With --replace: say what would become of the state, and change nothing
    #[arg(long, requires = "replace", conflicts_with = "wait")]
    dry_run: bool,
    /// With --replace: go ahead even if the readers of its streams could not go on
    #[arg(long, requires = "replace")]
    force: bool,
}

pub async fn submit(mut client: Client, submission: Submission, args: SubmitArgs) -> Result<()> {
    let (start, discard) = (args.start.start(&submission.definition.params), args.start.discard_state);
    let archive = args.topology.resources.as_deref().map(pampero_multilang::resources::pack).transpose()?;
    let resources = archive.as_deref().map(Into::into);
    let submission = Submission { inactive: args.inactive, start, discard, resources, ..submission };
    let name = submission.definition.graph.name.clone();
    let (submitted, receipt) = if args.replace {
        let Some(replaced) = replace(&mut client, &submission, args.dry_run, args.force).await? else {
            return Ok(());
        };
        replaced
    } else {
        let submitted = client.submit(&submission).await?;
        see_it_restored(&mut client, &submitted).await?;
        let workers = plural(submitted.wanted_workers as usize, "worker");
        (submitted, format!("submitted `{name}` to {workers}"))
    };
    if !args.wait {
        return Ok(say(receipt)?);
    }
    note(receipt);
    match Follower::new(client, submitted, Show::Errors).until_it_ends().await? {
        Ending::Finished(last) => summary(&name, "finished", last.uptime_ms, &last.components),
        Ending::Gone => bail!("`{name}` was killed or replaced before it was seen to finish"),
        Ending::Unheard => note(format_args!("standard output has closed; `{name}` carries on")),
    }
    Ok(())
}

fn as_error(fault: &Fault, message: String) -> Error {
    if fault.invalid_input { InvalidInput::new(message).into() } else { anyhow!(message) }
}

/// Returns the topology and a receipt, unless it was a dry run.
async fn replace(
    client: &mut Client,
    submission: &Submission,
    dry_run: bool,
    force: bool,
) -> Result<Option<(TopologyStatus, String)>> {
    let name = &submission.definition.graph.name;
    let why = format!("waiting for `{name}` to drain and start anew; that goes on if this is interrupted");
    let Replaced { topology, notes, savepoint, failure } =
        explaining(why, client.replace(submission, dry_run, force)).await?;
    if let Some(fault) = failure {
        let log = String::from_iter(fault.log_tail.lines().flat_map(|line| ["\n  | ", line]));
        return Err(as_error(
            &fault,
            format!(
                "the new version of `{name}` did not start, so the old one is back: {}{log}",
                fault.message
            ),
        ));
    }
    let Some(topology) = topology else {
        notes.iter().try_for_each(say)?;
        return Ok(say(format!("`{name}` can be replaced; nothing has changed")).map(|()| None)?);
    };
    notes.iter().for_each(note);
    let savepoint = savepoint.map(|location| format!("; the old version's savepoint is {location}"));
    Ok(Some((topology, format!("replaced `{name}`{}", savepoint.unwrap_or_default()))))
}

/// Only a topology's workers can tell whether they share its store, and whether the saved state fits.
/// So one with checkpoints is watched until it has started, and taken back if it never could.
async fn see_it_restored(client: &mut Client, submitted: &TopologyStatus) -> Result<()> {
    let name = &submitted.name;
    let watch = async {
        while submitted.checkpoints.is_some() {
            let now = client.describe(name).await?;
            let faults = now.workers.iter().filter_map(|worker| Some((worker, worker.fault.as_ref()?)));
            match faults.max_by_key(|(_, fault)| fault.invalid_input) {
                _ if now.started
                    || now.id != submitted.id
                    || matches!(now.status, Status::Waiting | Status::Killed) =>
                {
                    break;
                }
                Some((worker, fault)) => {
                    let mut message = terminal::fault(worker, fault, true);
                    match fault.invalid_input {
                        true => drop(client.kill(name, Some(Duration::ZERO), true).await?),
                        false => {
                            message += &format!(
                                "\n`{name}` is still being retried; stop it with `pampero kill {name}`"
                            )
                        }
                    }
                    return Err(as_error(fault, message));
                }
                None => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
        Ok(())
    };
    explaining(format!("waiting for `{name}` to start; that goes on if this is interrupted"), watch).await
}
