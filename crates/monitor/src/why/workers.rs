//! Workers that are missing or failing, and checkpoints that fail.

use super::{Case, Finding, Severity, Topic};
use crate::words::{number, plural, time};
use pampero_topology::limits;
use pampero_topology::status::{Fault, Status, WorkerState, WorkerStatus};

/// A new leader needs this long to hear from every worker.
const HEARING_MS: u64 = 5000;

fn of_worker(case: &Case<'_>, worker: &WorkerStatus) -> Option<Finding> {
    let (place, restarts) =
        (format!("{} on {}:{}", worker.index, worker.host, worker.port), worker.restarts.into());
    let finding = |severity, component, summary, fault: &Fault| Finding {
        error: Some(fault.message.clone()),
        ..Finding::new(Topic::Workers, severity, component, summary)
    };
    let Some(fault) = &worker.fault else {
        let ago = time(case.scene.usage(worker.index)?.uptime_ms as f64 / 1000.0);
        let summary =
            format!("Worker {place} crashed {ago} ago, and has had {}.", plural(restarts, "restart"));
        return Some(finding(Severity::Note, None, summary, worker.last_crash.as_ref()?));
    };
    // A task's fault begins with its component.
    let named = fault.message.strip_prefix('`').and_then(|rest| Some(rest.split_once('`')?.0));
    let component = named.filter(|name| case.scene.graph.position(name).is_some());
    let summary = component.map_or(format!("Worker {place} is failing."), |name| {
        format!("`{name}` is failing, in worker {place}.")
    });
    Some(finding(Severity::Problem, component, summary, fault))
}

pub fn find(case: &Case<'_>) -> Vec<Finding> {
    let status = &case.scene.status;
    let mut findings = Vec::from_iter(status.workers.iter().filter_map(|worker| of_worker(case, worker)));
    let is_silent = |it: &&WorkerStatus| {
        it.state == WorkerState::Running && it.fault.is_none() && case.scene.usage(it.index).is_none()
    };
    let is_settled = matches!(status.status, Status::Active | Status::Inactive)
        && case.scene.at_ms > case.scene.began_ms + HEARING_MS;
    for WorkerStatus { index, host, port, .. } in
        status.workers.iter().filter(is_silent).filter(|_| is_settled)
    {
        let summary = format!("Worker {index} on {host}:{port} has sent no figures for some seconds.");
        let advice = "It may be paused or starved. Its supervisor restarts it if that lasts.";
        findings.push(Finding::new(Topic::Workers, Severity::Problem, None, summary).with(advice));
    }
    if case.scene.is_incomplete {
        let (readings, metrics) = (number(limits::READINGS_KEPT as u64), number(limits::METRICS_KEPT as u64));
        let why = format!(
            "Nimbus keeps {readings} tasks for a topology, and {metrics} of their own metrics in all."
        );
        findings.push(
            Finding::new(Topic::Workers, Severity::Note, None, "Some metrics are left out.".to_owned())
                .with(why),
        );
    }
    if status.status == Status::Waiting {
        let summary = "Some of its executors have nowhere to run.".to_owned();
        let advice = "The cluster is short of slots, CPU or memory. Start a supervisor, or kill a topology.";
        findings.push(Finding::new(Topic::Workers, Severity::Problem, None, summary).with(advice));
    }
    let note = |summary| Finding::new(Topic::Checkpoints, Severity::Note, None, summary);
    // The coordinator counts from the start of its worker.
    let since = case
        .scene
        .usage(0)
        .map(|it| format!(" in the last {}", time(it.uptime_ms as f64 / 1000.0)))
        .unwrap_or_default();
    if let Some(checkpoints) = &status.checkpoints {
        if checkpoints.rollbacks > 0 {
            let summary =
                format!("It has had {} to a checkpoint{since}.", plural(checkpoints.rollbacks, "rollback"));
            findings.push(Finding { error: Some(checkpoints.last_rollback.clone()), ..note(summary) });
        }
        if checkpoints.failures > 0 {
            let summary = format!("It has had {}{since}.", plural(checkpoints.failures, "failed checkpoint"));
            findings.push(note(summary).with("The log of worker 0 says why."));
        }
    }
    findings
}
