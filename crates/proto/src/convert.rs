//! Between the generated types and the plain ones that the rest of the code uses.

use crate::v1::{self, reply::Outcome};
use pampero_tls::Pem;
use pampero_topology::status::{
    CheckpointStatus, ClusterStatus, ComponentStatus, Fault, Figures, Metric, Progress, RecordedError, Stage,
    Status, SupervisorStatus, TopologyStatus, WorkerState, WorkerStatus,
};
use pampero_topology::{Kind, Mode, Reply, Resources, TaskRange, Trouble};

/// Both ways, for enums whose variants have the same names.
macro_rules! same_variants {
    ($($name:ident { $($variant:ident),+ })+) => {$(
        impl From<$name> for v1::$name {
            fn from(plain: $name) -> Self {
                match plain { $($name::$variant => Self::$variant),+ }
            }
        }

        impl From<v1::$name> for $name {
            fn from(wire: v1::$name) -> Self {
                match wire { $(v1::$name::$variant => Self::$variant),+ }
            }
        }
    )+};
}

pub(crate) use same_variants;

same_variants! {
    Kind { Spout, Bolt }
    Mode { Active, Inactive, Draining }
    Stage { Opening, Running, Drained, Finished }
    Status { Starting, Active, Inactive, Failing, Finished, Killed, Rebalancing, Waiting }
    Trouble { Failed, UnknownFunction, Forbidden, TooLarge, Unavailable, TimedOut, NotTaken }
    WorkerState { Unknown, Starting, Running, Waiting, Stopping, Stopped }
}

impl From<Reply> for v1::Reply {
    fn from(plain: Reply) -> Self {
        let outcome = match plain {
            Reply::Text(text) => Outcome::Text(text),
            Reply::Bytes(bytes) => Outcome::Bytes(bytes),
            Reply::Json(json) => Outcome::Json(json),
            Reply::Trouble(trouble, message) => {
                Outcome::Failure(v1::CallFailure { trouble: v1::Trouble::from(trouble).into(), message })
            }
        };
        Self { outcome: Some(outcome) }
    }
}

impl From<v1::Reply> for Reply {
    fn from(wire: v1::Reply) -> Self {
        match wire.outcome {
            Some(Outcome::Text(text)) => Self::Text(text),
            Some(Outcome::Bytes(bytes)) => Self::Bytes(bytes),
            Some(Outcome::Json(json)) => Self::Json(json),
            Some(Outcome::Failure(failure)) => Self::Trouble(failure.trouble().into(), failure.message),
            None => Trouble::Unavailable.because("the reply is empty"),
        }
    }
}

/// Both ways, for structs whose fields have the same names and types.
macro_rules! same_fields {
    ($($name:ident { $($field:ident),+ })+) => {$(
        impl From<$name> for v1::$name {
            fn from(plain: $name) -> Self {
                Self { $($field: plain.$field),+ }
            }
        }

        impl From<v1::$name> for $name {
            fn from(wire: v1::$name) -> Self {
                Self { $($field: wire.$field),+ }
            }
        }
    )+};
}

same_fields! {
    TaskRange { first, last }
    Figures { emitted, executed, acked, failed, timed_out, dead_lettered, pending, errors, late, set_aside, lag }
    CheckpointStatus {
        number, location, at_ms, bytes, written_bytes, took_ms, completed, failures, attempt, rollbacks,
        last_rollback, restore_ms, savepoint, savepoint_error
    }
    Metric { component, name, reports, sum, last }
    Resources { millicores, memory_mib }
    RecordedError { component, task, message, count, at_ms }
    Fault { message, invalid_input, outage, log_tail }
}

pub(crate) fn each<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn port(wire: u32) -> u16 {
    u16::try_from(wire).unwrap_or_default()
}

impl From<Progress> for v1::Progress {
    fn from(Progress { stage, figures, metrics, errors, fault, positions, checkpoints }: Progress) -> Self {
        let stage = v1::Stage::from(stage).into();
        Self {
            stage,
            figures: each(figures),
            metrics: each(metrics),
            errors: each(errors),
            fault: fault.map(Into::into),
            positions,
            checkpoints: checkpoints.map(Into::into),
        }
    }
}

impl From<v1::Progress> for Progress {
    fn from(wire: v1::Progress) -> Self {
        let stage = wire.stage().into();
        Self {
            stage,
            figures: each(wire.figures),
            metrics: each(wire.metrics),
            errors: each(wire.errors),
            fault: wire.fault.map(Into::into),
            positions: wire.positions,
            checkpoints: wire.checkpoints.map(Into::into),
        }
    }
}

impl From<WorkerStatus> for v1::WorkerStatus {
    fn from(plain: WorkerStatus) -> Self {
        let WorkerStatus {
            index,
            supervisor,
            host,
            port,
            pid,
            state,
            restarts,
            executors,
            fault,
            last_crash,
        } = plain;
        let (port, state) = (port.into(), v1::WorkerState::from(state).into());
        Self {
            index,
            supervisor,
            host,
            port,
            pid,
            state,
            restarts,
            executors: each(executors),
            last_crash: last_crash.map(Into::into),
            fault: fault.map(Into::into),
        }
    }
}

impl From<v1::WorkerStatus> for WorkerStatus {
    fn from(wire: v1::WorkerStatus) -> Self {
        let (port, state) = (port(wire.port), wire.state().into());
        let v1::WorkerStatus { index, supervisor, host, pid, restarts, executors, fault, last_crash, .. } =
            wire;
        Self {
            index,
            supervisor,
            host,
            port,
            pid,
            state,
            restarts,
            executors: each(executors),
            last_crash: last_crash.map(Into::into),
            fault: fault.map(Into::into),
        }
    }
}

impl From<ComponentStatus> for v1::ComponentStatus {
    fn from(ComponentStatus { name, kind, executors, tasks, figures, metrics }: ComponentStatus) -> Self {
        Self {
            name,
            kind: v1::Kind::from(kind).into(),
            executors,
            tasks,
            figures: Some(figures.into()),
            metrics: each(metrics),
        }
    }
}

impl From<v1::ComponentStatus> for ComponentStatus {
    fn from(wire: v1::ComponentStatus) -> Self {
        let (kind, figures) = (wire.kind().into(), wire.figures.unwrap_or_default().into());
        Self {
            name: wire.name,
            kind,
            executors: wire.executors,
            tasks: wire.tasks,
            figures,
            metrics: each(wire.metrics),
        }
    }
}

impl From<TopologyStatus> for v1::TopologyStatus {
    fn from(plain: TopologyStatus) -> Self {
        let (status, guarantee) = (v1::Status::from(plain.status).into(), plain.guarantee.to_string());
        let (workers, components, errors) = (each(plain.workers), each(plain.components), each(plain.errors));
        let TopologyStatus {
            name,
            id,
            started,
            submitted_ms,
            uptime_ms,
            priority,
            wanted_workers,
            owner,
            checkpoints,
            ..
        } = plain;
        Self {
            name,
            id,
            status,
            started,
            guarantee,
            submitted_ms,
            uptime_ms,
            priority,
            wanted_workers,
            owner,
            workers,
            components,
            errors,
            checkpoints: checkpoints.map(Into::into),
        }
    }
}

impl From<v1::TopologyStatus> for TopologyStatus {
    fn from(wire: v1::TopologyStatus) -> Self {
        let (status, guarantee) = (wire.status().into(), wire.guarantee.parse().unwrap_or_default());
        let (workers, components, errors) = (each(wire.workers), each(wire.components), each(wire.errors));
        let v1::TopologyStatus {
            name,
            id,
            started,
            submitted_ms,
            uptime_ms,
            priority,
            wanted_workers,
            owner,
            checkpoints,
            ..
        } = wire;
        Self {
            name,
            id,
            status,
            started,
            guarantee,
            submitted_ms,
            uptime_ms,
            priority,
            wanted_workers,
            owner,
            workers,
            components,
            errors,
            checkpoints: checkpoints.map(Into::into),
        }
    }
}

impl From<SupervisorStatus> for v1::SupervisorStatus {
    fn from(plain: SupervisorStatus) -> Self {
        let (capacity, reserved) = (Some(plain.capacity.into()), Some(plain.reserved.into()));
        let (slots, used_slots) = (each(plain.slots), each(plain.used_slots));
        let SupervisorStatus { id, host, connected, drained, avoided, uptime_ms, .. } = plain;
        Self { id, host, slots, used_slots, connected, drained, avoided, capacity, reserved, uptime_ms }
    }
}

impl From<v1::SupervisorStatus> for SupervisorStatus {
    fn from(wire: v1::SupervisorStatus) -> Self {
        let [capacity, reserved] = [wire.capacity, wire.reserved].map(|it| it.unwrap_or_default().into());
        let [slots, used_slots] = [wire.slots, wire.used_slots].map(|it| it.into_iter().map(port).collect());
        let v1::SupervisorStatus { id, host, connected, drained, avoided, uptime_ms, .. } = wire;
        Self { id, host, slots, used_slots, connected, drained, avoided, capacity, reserved, uptime_ms }
    }
}

impl From<ClusterStatus> for v1::ClusterStatus {
    fn from(ClusterStatus { leader, version, standbys, supervisors, uptimes_ms }: ClusterStatus) -> Self {
        Self { leader, version, standbys, supervisors: each(supervisors), uptimes_ms }
    }
}

impl From<v1::ClusterStatus> for ClusterStatus {
    fn from(
        v1::ClusterStatus { leader, version, standbys, supervisors, uptimes_ms }: v1::ClusterStatus,
    ) -> Self {
        Self { leader, version, standbys, supervisors: each(supervisors), uptimes_ms }
    }
}

impl From<Pem> for v1::Credentials {
    fn from(Pem { ca, certificate, key, revoked, .. }: Pem) -> Self {
        Self { ca, certificate, key, revoked }
    }
}

impl From<v1::Credentials> for Pem {
    fn from(v1::Credentials { ca, certificate, key, revoked }: v1::Credentials) -> Self {
        Self { ca, certificate, key, revoked, issuer: String::new() }
    }
}

/// Leaves the key out.
impl std::fmt::Debug for v1::Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
