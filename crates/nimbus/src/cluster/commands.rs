//! What clients ask for.

use super::{Cluster, Grant, Rebalance, Replace, SetLogLevels, Starting};
use crate::scheduler;
use pampero_store::{Assignment, Change, Phase, Stored, TopologyRecord};
use pampero_topology::status::ComponentStatus;
use pampero_topology::{Graph, Resources, UploadId, limits, unknown};

#[derive(Debug, Clone)]
pub enum Command {
    Submit {
        id: String,
        owner: Option<String>,
        graph: Graph,
        definition: UploadId,
        attachments: Vec<UploadId>,
        active: bool,
        starting: Box<Starting>,
    },
    Replace(Box<Replace>),
    Savepoint {
        name: String,
        location: String,
    },
    SetActive {
        name: String,
        active: bool,
    },
    Kill {
        name: String,
        wait_ms: Option<u64>,
        force: bool,
    },
    Rebalance(Rebalance),
    SetLogLevels(SetLogLevels),
    Drain {
        supervisor: String,
        drained: bool,
    },
    Grant(Grant),
    ForgetStream(String),
}

impl Command {
    /// The name of the topology that it concerns.
    pub fn topology(&self) -> Option<&str> {
        match self {
            Self::Submit { graph, .. } | Self::Rebalance(Rebalance { graph, .. }) => Some(&graph.name),
            Self::Replace(replace) => Some(&replace.graph.name),
            Self::SetActive { name, .. } | Self::Kill { name, .. } | Self::Savepoint { name, .. } => {
                Some(name)
            }
            Self::SetLogLevels(request) => Some(&request.name),
            Self::Drain { .. } | Self::Grant(_) | Self::ForgetStream(_) => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error("permission denied: {0}")]
    Forbidden(String),
    #[error("{0}; add --force to go ahead")]
    HasReaders(String),
    #[error(
        "`{0}` is already running; add --replace, stop it with `pampero kill {0}`, or submit under another --name"
    )]
    AlreadyRunning(String),
    #[error("`{0}` is being killed; wait until `pampero list` no longer shows it")]
    BeingKilled(String),
    #[error("`{0}` has finished; submit it again to run it")]
    Finished(String),
    #[error("too few slots: `{name}` needs {needed} and {free} are free on {supervisors} supervisors; {}", advice(*.supervisors, *.needed))]
    TooFewSlots { name: String, needed: usize, free: usize, supervisors: usize },
    #[error(
        "too little room: a worker of `{name}` needs {needs}, and no supervisor with a free slot has that left (see \
         `pampero cluster`); use more workers, lower `cpu` or `memory`, or raise a supervisor's --cpu or --memory"
    )]
    TooLittleRoom { name: String, needs: Resources },
    #[error(
        "`{name}` would have nowhere to run without {supervisor}; start another supervisor, or kill `{name}`"
    )]
    Stranded { name: String, supervisor: String },
}

impl Refusal {
    /// Whether a supervisor that is just starting might lift it.
    pub fn is_for_want_of_room(&self) -> bool {
        matches!(self, Self::TooFewSlots { .. } | Self::TooLittleRoom { .. } | Self::Stranded { .. })
    }
}

fn advice(supervisors: usize, needed: usize) -> &'static str {
    match (supervisors, needed) {
        (1.., 1) => "kill a topology, or start another supervisor",
        (0, _) => "start one with `pampero supervisor`, on the same etcd as nimbus",
        _ => "lower --workers, kill a topology, or start another supervisor",
    }
}

impl Cluster {
    /// Whether someone who is no admin may give a command.
    pub fn authorize(&self, user: &str, command: &Command) -> Result<(), Refusal> {
        if let Command::ForgetStream(stream) = command
            && self.archives.get(stream).is_none_or(|it| it.owner.as_deref() == Some(user))
        {
            return Ok(());
        }
        let Some(name) = command.topology() else {
            return Err(Refusal::Forbidden("only an admin can change the cluster".to_owned()));
        };
        let (kept, graph) = match command {
            Command::Submit { graph, starting, .. } => (starting.at_stake(), Some(graph)),
            Command::Replace(replace) => {
                (None, Some(&replace.graph).filter(|it| it.priority != replace.running.1.priority))
            }
            _ => (None, None),
        };
        let owners = self
            .topologies
            .get(name)
            .map(|stored| &stored.record.owner)
            .into_iter()
            .chain(kept.map(|kept| &kept.owner));
        let owner = owners.map(Option::as_deref).find(|owner| *owner != Some(user));
        Err(Refusal::Forbidden(match (owner, graph) {
            (Some(None), _) => format!("`{name}` was submitted without TLS, so only an admin can change it"),
            (Some(Some(owner)), _) => format!("`{name}` belongs to {owner}, not to {user}"),
            (_, Some(graph)) if graph.priority > 0 => {
                "a priority above 0 takes slots from others, so only an admin can give it".to_owned()
            }
            _ => return Ok(()),
        }))
    }
    /// The change that carries a command out, or `None` if it has been carried out already.
    pub fn decide(&self, now_ms: u64, command: &Command) -> Result<Option<Change>, Refusal> {
        let (name, stored) = match command {
            Command::Submit { id, graph, .. }
                if self.topologies.get(&graph.name).is_some_and(|it| it.record.id == *id) =>
            {
                return Ok(None);
            }
            Command::Submit { id, owner, graph, definition, attachments, active, starting } => {
                self.check_name_is_free(now_ms, &graph.name)?;
                self.check_functions_are_free(graph)?;
                let checkpoints = self.checkpoint_orders(graph, starting)?;
                let dealings = self.admit_dealings(
                    now_ms,
                    graph,
                    owner.as_deref(),
                    checkpoints.as_ref().map(|it| &it.plan),
                )?;
                let record = TopologyRecord {
                    labels: dealings.labels.clone(),
                    ..new_record(now_ms, id, owner.clone(), graph, *active)
                };
                let assignment = Assignment {
                    topology_id: id.clone(),
                    owner: owner.clone(),
                    definition: definition.clone(),
                    attachments: attachments.clone(),
                    reserve: Vec::new(),
                    mode: record.mode(),
                    executors: graph.components.iter().map(|component| component.executors).collect(),
                    shares: scheduler::partition(graph, &[]),
                    checkpoints,
                    dealings,
                    functions: graph.functions().cloned().collect(),
                    log_levels: Default::default(),
                    tasks_read_singly: self.tasks_read_singly(graph),
                };
                (&graph.name, self.admit(now_ms, &graph.name, record, assignment)?)
            }
            Command::SetActive { name, active } => {
                let mut stored = self.find_running(name)?.0.clone();
                stored.record.active = *active;
                (name, stored)
            }
            Command::Kill { name, wait_ms, force } => {
                if let Some((_, running)) = self.find_running(name).ok().filter(|_| !force) {
                    self.check_readers(running, None)?;
                }
                (name, kill(self.find(name)?.clone(), *wait_ms))
            }
            Command::Grant(grant) => return self.grant(grant),
            Command::ForgetStream(stream) => return self.forget_stream(stream).map(Some),
            Command::Replace(replace) => (&replace.graph.name, self.replace(now_ms, replace)?),
            Command::Savepoint { name, location } => (name, self.ask_for_savepoint(name, location)?),
            Command::Rebalance(rebalance) => (&rebalance.graph.name, self.rebalance(now_ms, rebalance)?),
            Command::SetLogLevels(request) => (&request.name, self.set_log_levels(now_ms, request)?),
            Command::Drain { supervisor, drained } => {
                if *drained {
                    self.check_can_empty(now_ms, supervisor)?;
                }
                let change = Change::Drained { supervisor: supervisor.clone(), drained: *drained };
                return Ok((self.drained.contains(supervisor) != *drained).then_some(change));
            }
        };
        Ok((Some(&stored) != self.topologies.get(name)).then(|| self.change(name, stored)))
    }

    pub(super) fn find(&self, name: &str) -> Result<&Stored, Refusal> {
        self.topologies
            .get(name)
            .ok_or_else(|| Refusal::NotFound(unknown("topology", name, self.topologies.keys())))
    }

    pub fn find_running(&self, name: &str) -> Result<(&Stored, &Assignment), Refusal> {
        let stored = self.find(name)?;
        match (&stored.record.phase, &stored.assignment) {
            (Phase::Live | Phase::Rebalancing { .. }, Some(assignment)) => Ok((stored, assignment)),
            (Phase::Finished { .. }, _) => Err(Refusal::Finished(name.to_owned())),
            _ => Err(Refusal::BeingKilled(name.to_owned())),
        }
    }
}

fn new_record(now_ms: u64, id: &str, owner: Option<String>, graph: &Graph, active: bool) -> TopologyRecord {
    TopologyRecord {
        id: id.to_owned(),
        owner,
        guarantee: graph.guarantee,
        priority: graph.priority,
        submitted_ms: now_ms,
        drain_ms: graph.drain_time().as_millis() as u64,
        started: false,
        active,
        workers: graph.workers,
        last_rebalance: None,
        left_pending: 0,
        components: ComponentStatus::all_of(graph),
        checkpoints: graph.has_checkpoints().then(Default::default),
        replacement: None,
        labels: Default::default(),
        phase: Phase::Live,
    }
}

pub(super) fn wait_or_default(record: &TopologyRecord, wait_ms: Option<u64>) -> u64 {
    wait_ms.unwrap_or(record.drain_ms).min(limits::DURATION.as_millis() as u64)
}

/// A second kill with a wait of its own replaces the first one's.
fn kill(mut stored: Stored, wait_ms: Option<u64>) -> Stored {
    if wait_ms.is_some() || !matches!(stored.record.phase, Phase::Killed { .. }) {
        stored.record.phase = Phase::Killed { wait_ms: wait_or_default(&stored.record, wait_ms) };
    }
    stored
}
