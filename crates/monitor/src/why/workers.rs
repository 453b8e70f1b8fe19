//! Workers that are missing or failing, and checkpoints that fail.

use super::{Case, Finding, Severity, Topic};
use crate::words::plural;
use pampero_topology::status::{Status, WorkerStatus};

fn of_worker(worker: &WorkerStatus) -> Option<Finding> {
    let WorkerStatus { index, host, port, restarts, .. } = worker;
    let (severity, how, fault) = match (&worker.fault, &worker.last_crash) {
        (Some(fault), _) => (Severity::Problem, "is failing".to_owned(), fault),
        (None, crash) => (
            Severity::Note,
            format!("has crashed, and had {}", plural((*restarts).into(), "restart")),
            crash.as_ref()?,
        ),
    };
    let summary = format!("Worker {index} on {host}:{port} {how}.");
    Some(Finding {
        error: Some(fault.message.clone()),
        ..Finding::new(Topic::Workers, severity, None, summary)
    })
}

pub fn find(case: &Case<'_>) -> Vec<Finding> {
    let status = &case.scene.status;
    let mut findings = Vec::from_iter(status.workers.iter().filter_map(of_worker));
    if status.status == Status::Waiting {
        let summary = "Some of its executors have nowhere to run.".to_owned();
        let advice = "The cluster is short of slots, CPU or memory. Start a supervisor, or kill a topology.";
        findings.push(Finding::new(Topic::Workers, Severity::Problem, None, summary).with(advice));
    }
    let note = |summary| Finding::new(Topic::Checkpoints, Severity::Note, None, summary);
    if let Some(checkpoints) = &status.checkpoints {
        if checkpoints.rollbacks > 0 {
            let summary =
                format!("It has had {} to a checkpoint.", plural(checkpoints.rollbacks, "rollback"));
            findings.push(Finding { error: Some(checkpoints.last_rollback.clone()), ..note(summary) });
        }
        if checkpoints.failures > 0 {
            let summary = format!("It has had {}.", plural(checkpoints.failures, "failed checkpoint"));
            findings.push(note(summary).with("The log of worker 0 says why."));
        }
    }
    findings
}
