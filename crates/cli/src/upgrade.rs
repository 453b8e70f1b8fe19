//! The commands that carry state from one version to the next: `savepoint`, and parts of `submit`.

use crate::inspect::Format;
use crate::operate::explaining;
use anyhow::{Error, Result, anyhow};
use pampero_client::terminal::{self, note, say};
use pampero_client::{Client, Replaced, Submission};
use pampero_topology::InvalidInput;
use pampero_topology::status::{Fault, Status, TopologyStatus};
use serde_json::json;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(50);

pub async fn savepoint(mut client: Client, name: &str, format: Format) -> Result<()> {
    let why = format!(
        "waiting for `{name}` to write the savepoint; that goes on if this is interrupted. If `pampero describe {name}` \
         shows it failing, it has to recover first"
    );
    let location = explaining(why, client.savepoint(name)).await?;
    format.show(&json!({"location": location}), |_| location.clone())
}

fn as_error(fault: &Fault, message: String) -> Error {
    if fault.invalid_input { InvalidInput::new(message).into() } else { anyhow!(message) }
}

/// Returns the topology and a receipt, unless it was a dry run.
pub async fn replace(
    client: &mut Client,
    submission: &Submission,
    dry_run: bool,
) -> Result<Option<(TopologyStatus, String)>> {
    let name = &submission.definition.graph.name;
    let why = format!("waiting for `{name}` to drain and start anew; that goes on if this is interrupted");
    let Replaced { topology, notes, savepoint, failure } =
        explaining(why, client.replace(submission, dry_run)).await?;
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
pub async fn see_it_restored(client: &mut Client, submitted: &TopologyStatus) -> Result<()> {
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
                        true => drop(client.kill(name, Some(Duration::ZERO)).await?),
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
