//! Who may call what, and the record of who changed what.

use crate::cluster::{Command, Grant, Rebalance, SetLogLevels};
use pampero_proto::net::Caller;
use pampero_proto::net::health::is_health_method;
use pampero_tls::{Identity, Role};
use pampero_topology::status::TopologyStatus;

/// Whose topology a call concerns is checked later, with the decision.
pub fn may_call(Identity { role, .. }: &Identity, method: &str) -> bool {
    match method.strip_prefix("pampero.v1.").and_then(|method| method.split_once('/')) {
        Some(("Nimbus", "Ping" | "DescribeCluster" | "Examine")) => role.is_person() || role.is_daemon(),
        Some(
            (
                "Nimbus",
                "List" | "Describe" | "ReadLog" | "Measure" | "IssueTicket" | "ListStreams"
                | "ListClearances",
            )
            | ("Drpc", "Call")
            | ("Sources", "List" | "Query"),
        ) => role.is_person(),
        Some((
            "Nimbus",
            "Upload" | "Submit" | "Activate" | "Deactivate" | "Kill" | "Rebalance" | "Replace" | "Savepoint"
            | "SetLogLevels" | "Tap" | "ForgetStream",
        )) => {
            matches!(role, Role::User | Role::Admin)
        }
        Some(("Nimbus", _) | ("Sources", "Edit")) => *role == Role::Admin,
        Some(("Supervision", "Attend")) => *role == Role::Supervisor,
        Some(("Supervision", "Download")) => role.is_daemon(),
        Some(("Supervision", "CheckPlacement") | ("Drpc", "Serve") | ("Sources", "Discover" | "Refine")) => {
            *role == Role::Worker
        }
        Some(("Standby", _)) => *role == Role::Nimbus,
        _ => is_health_method(method) && (role.is_person() || role.is_daemon()),
    }
}

/// The caller's name, if it may change only its own topologies.
pub fn confined_user(caller: &Caller) -> Option<&str> {
    caller
        .identity
        .as_ref()
        .filter(|identity| identity.role != Role::Admin)
        .map(|identity| identity.name.as_str())
}

/// Tuples are for the topology's owner and for admins.
pub fn may_see_tuples(caller: &Caller, topology: &TopologyStatus) -> bool {
    let is_owner = |it: &Identity| it.role == Role::User && topology.owner.as_ref() == Some(&it.name);
    caller.identity.as_ref().is_none_or(|identity| identity.role == Role::Admin || is_owner(identity))
}

pub fn audit(caller: &Caller, command: &Command, outcome: &str) {
    let (action, detail) = match command {
        Command::Submit { id, definition, .. } => {
            ("submit", Some(format!("id {id}, definition {definition}")))
        }
        Command::SetActive { active: true, .. } => ("activate", None),
        Command::SetActive { .. } => ("deactivate", None),
        Command::Replace(replace) => ("replace", Some(format!("definition {}", replace.definition))),
        Command::Savepoint { location, .. } => ("savepoint", Some(location.clone())),
        Command::Kill { force, .. } => ("kill", force.then(|| "forced".to_owned())),
        Command::Grant(Grant { clearance, revoke }) => {
            let downgrader =
                clearance.downgrader.as_ref().map(|it| format!(", to remove in {it}")).unwrap_or_default();
            (
                if *revoke { "revoke" } else { "grant" },
                Some(format!("{}: {}{downgrader}", clearance.user, clearance.labels.join(" "))),
            )
        }
        Command::ForgetStream(stream) => ("forget-stream", Some(stream.clone())),
        Command::Rebalance(Rebalance { workers, executors, .. }) => {
            let executors = executors.iter().map(|(component, count)| format!("{component}={count}"));
            let asked =
                Vec::from_iter(workers.map(|count| format!("workers {count}")).into_iter().chain(executors));
            ("rebalance", Some(asked.join(", ")))
        }
        Command::SetLogLevels(SetLogLevels { set, reset, .. }) => {
            let set = set.iter().map(|(logger, (level, _))| format!("{logger}={level}"));
            (
                "log-level",
                Some(Vec::from_iter(set.chain(reset.iter().map(|it| format!("reset {it}")))).join(", ")),
            )
        }
        Command::Drain { supervisor, drained } => {
            (if *drained { "drain" } else { "undo-drain" }, Some(supervisor.clone()))
        }
    };
    record(caller, action, command.topology(), detail, outcome);
}

/// Only a call that is denied is worth a line.
pub fn audit_call(caller: &Caller, topology: &str, function: &str) {
    record(caller, "call", Some(topology), Some(function.to_owned()), "denied");
}

pub fn record(caller: &Caller, action: &str, topology: Option<&str>, detail: Option<String>, outcome: &str) {
    let user = caller.identity.as_ref().map_or("(no TLS)", |identity| &identity.name);
    let role = caller.identity.as_ref().map(|identity| tracing::field::display(identity.role));
    tracing::info!(target: "audit", user, role, from = %caller.address, action, topology, detail, "{outcome}");
}
