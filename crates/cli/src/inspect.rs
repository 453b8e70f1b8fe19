//! What `list`, `describe`, `get-errors` and `cluster` print.

use anyhow::Result;
use pampero_client::terminal::{self, duration, number, plural, say, table};
use pampero_topology::Kind;
use pampero_topology::status::{
    CheckpointStatus, ClusterStatus, Status, SupervisorStatus, TopologyStatus, WorkerStatus,
};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Format {
    pub fn show<T: serde::Serialize>(self, result: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        Ok(say(if self.json {
            serde_json::to_string_pretty(result)?
        } else {
            terminal::printable(&text(result))
        })?)
    }
}

/// "2", or "1 of 2" while it is short of slots.
fn workers(topology: &TopologyStatus) -> String {
    match (topology.workers.len(), topology.wanted_workers as usize) {
        (has, wanted) if has < wanted && topology.status != Status::Killed => format!("{has} of {wanted}"),
        (has, _) => has.to_string(),
    }
}

fn owner(topology: &TopologyStatus) -> &str {
    topology.owner.as_deref().unwrap_or("-")
}

pub fn list(topologies: &[TopologyStatus]) -> String {
    let row = |topology: &TopologyStatus| {
        let spouts = || topology.components.iter().filter(|component| component.kind == Kind::Spout);
        vec![
            topology.name.clone(),
            owner(topology).to_owned(),
            topology.status.to_string(),
            duration(topology.uptime_ms),
            workers(topology),
            number(spouts().map(|spout| spout.figures.emitted).sum()),
            number(spouts().map(|spout| spout.figures.acked).sum()),
            number(spouts().map(|spout| spout.figures.failed).sum()),
        ]
    };
    table(
        &["NAME", "OWNER", "STATUS", "UPTIME", "WORKERS", "EMITTED", "ACKED", "FAILED"],
        3,
        topologies.iter().map(row),
    )
}

fn time(ms: u64) -> String {
    // The formatter fails beyond the year 9999.
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(ms.min(253_402_300_799_000)))
        .to_string()
}

fn checkpoints(status: &CheckpointStatus) -> String {
    let CheckpointStatus { number: last, location, rollbacks, last_rollback, .. } = status;
    let mut text = match last {
        0 => "\nCheckpoint: none yet".to_owned(),
        _ => format!(
            "\nCheckpoint: {last}, as of {}; {} bytes, {} of them new, in {}\n            {location}",
            time(status.at_ms),
            number(status.bytes),
            number(status.written_bytes),
            duration(status.took_ms)
        ),
    };
    if status.failures > 0 {
        text += &format!("\nFailed:     {}", plural(status.failures as usize, "checkpoint"));
    }
    if *rollbacks > 0 {
        text += &format!("\nRollbacks:  {}; the last because {last_rollback}", number(*rollbacks));
    }
    text
}

pub fn describe(topology: &TopologyStatus) -> String {
    let TopologyStatus { name, id, status, guarantee, priority, .. } = topology;
    let advice = if *status == Status::Waiting {
        " for slots, CPU or memory; start a supervisor, or kill a topology"
    } else {
        ""
    };
    let (owner, workers) = (owner(topology), workers(topology));
    let checkpoints = topology.checkpoints.as_ref().map(checkpoints).unwrap_or_default();
    let (submitted, uptime) = (time(topology.submitted_ms), duration(topology.uptime_ms));
    let row = |worker: &WorkerStatus| {
        vec![
            worker.index.to_string(),
            format!("{}:{}", worker.host, worker.port),
            worker.supervisor.clone(),
            worker.state.to_string(),
            worker.pid.map_or("-".to_owned(), |pid| pid.to_string()),
            worker.restarts.to_string(),
            worker.executors.len().to_string(),
        ]
    };
    let mut sections = vec![
        format!(
            "Name:       {name} ({id})\nOwner:      {owner}\nStatus:     {status}{advice}\nGuarantee:  {guarantee}\nPriority:   {priority}\nWorkers:    {workers}\nSubmitted:  {submitted}\nUptime:     {uptime}{checkpoints}"
        ),
        terminal::figures(&topology.components),
        table(
            &["WORKER", "ADDRESS", "SUPERVISOR", "STATE", "PID", "RESTARTS", "EXECUTORS"],
            4,
            topology.workers.iter().map(row),
        ),
    ];
    sections.extend(troubles(topology));
    sections.join("\n\n")
}

fn faults(topology: &TopologyStatus) -> impl Iterator<Item = String> {
    topology.workers.iter().filter_map(|worker| match (&worker.fault, &worker.last_crash) {
        (Some(fault), _) => Some(terminal::fault(worker, fault, true)),
        (None, crash) => Some(format!("Last crash of {}", terminal::fault(worker, crash.as_ref()?, true))),
    })
}

fn troubles(topology: &TopologyStatus) -> Vec<String> {
    let mut sections = Vec::from_iter(faults(topology));
    if !topology.errors.is_empty() {
        let lines = topology.errors.iter().map(|error| {
            let times =
                if error.count > 1 { format!(", {} times", number(error.count)) } else { String::new() };
            format!(
                "\n  {} `{}` (task {}{times}): {}",
                time(error.at_ms),
                error.component,
                error.task,
                error.message
            )
        });
        sections.push(format!("Latest errors:{}", lines.collect::<String>()));
    }
    sections
}

/// The JSON begins with Storm's keys, which have each component's last error.
pub fn errors(topology: &TopologyStatus, format: Format) -> Result<()> {
    let TopologyStatus { name, errors, .. } = topology;
    let last = BTreeMap::from_iter(errors.iter().map(|error| (&error.component, &error.message)));
    let faults = Vec::from_iter(faults(topology));
    let report = json!({"Topology Name": name, "Comp-Errors": last, "errors": errors, "faults": faults});
    format.show(&report, |_| match troubles(topology).as_slice() {
        [] => format!("`{name}` has no errors"),
        sections => sections.join("\n\n"),
    })
}

pub fn cluster(cluster: &ClusterStatus) -> String {
    let ClusterStatus { leader, version, standbys, supervisors, .. } = cluster;
    let free = |supervisor: &SupervisorStatus| {
        supervisor.slots.iter().filter(|slot| !supervisor.used_slots.contains(slot)).count()
    };
    let row = |supervisor: &SupervisorStatus| {
        let SupervisorStatus { capacity, reserved, .. } = supervisor;
        let state = match supervisor {
            SupervisorStatus { connected: false, .. } => "not reporting",
            SupervisorStatus { drained: true, used_slots, .. } if used_slots.is_empty() => "drained",
            SupervisorStatus { drained: true, .. } => "draining",
            SupervisorStatus { avoided: true, .. } => "avoided",
            _ => "connected",
        };
        vec![
            supervisor.id.clone(),
            supervisor.host.clone(),
            state.to_owned(),
            supervisor.slots.len().to_string(),
            free(supervisor).to_string(),
            format!("{} of {}", reserved.millicores as f64 / 1000.0, capacity.millicores as f64 / 1000.0),
            format!("{} of {}", number(reserved.memory_mib), number(capacity.memory_mib)),
        ]
    };
    let free_slots =
        plural(supervisors.iter().filter(|it| it.connected && !it.drained).map(free).sum(), "free slot");
    let table = table(
        &["SUPERVISOR", "HOST", "STATE", "SLOTS", "FREE", "CORES", "MIB"],
        3,
        supervisors.iter().map(row),
    );
    let standbys =
        if standbys.is_empty() { String::new() } else { format!(" Standing by: {}.", standbys.join(", ")) };
    format!(
        "Nimbus {version} leads at {leader}, with {} and {free_slots}.{standbys}\n\n{table}",
        plural(supervisors.len(), "supervisor")
    )
}
