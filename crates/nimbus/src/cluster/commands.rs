//! What clients ask for.

use super::{Change, Cluster};
use crate::scheduler::{self, Slot};
use pampero_store::{Assignment, Phase, Placed, Stored, TopologyRecord};
use pampero_topology::status::{ComponentStatus, Status};
use pampero_topology::{Graph, Layout, Mode, UploadId, limits, unknown};

#[derive(Debug, Clone)]
pub enum Command {
    Submit { id: String, graph: Graph, definition: UploadId, binary: Option<UploadId>, mode: Mode },
    SetMode { name: String, mode: Mode },
    Kill { name: String, wait_ms: Option<u64> },
}

impl Command {
    pub fn topology(&self) -> &str {
        match self {
            Self::Submit { graph, .. } => &graph.name,
            Self::SetMode { name, .. } | Self::Kill { name, .. } => name,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotFound(String),
    #[error("`{0}` is already running; stop it with `pampero kill {0}`, or submit under another --name")]
    AlreadyRunning(String),
    #[error("`{0}` is being killed; wait until `pampero list` no longer shows it")]
    BeingKilled(String),
    #[error("`{0}` has finished; submit it again to run it")]
    Finished(String),
    #[error("too few slots: `{name}` needs {needed} and {free} are free on {supervisors} supervisors; {}", advice(*.supervisors))]
    TooFewSlots { name: String, needed: u32, free: usize, supervisors: usize },
}

fn advice(supervisors: usize) -> &'static str {
    match supervisors {
        0 => "start one with `pampero supervisor`, on the same etcd as nimbus",
        _ => "lower --workers, kill a topology, or start another supervisor",
    }
}

pub fn topology_id(name: &str, request_id: u64) -> String {
    format!("{name}-{request_id:016x}")
}

impl Cluster {
    /// The change that carries a command out, or `None` if it has been carried out already.
    pub fn decide(&self, now_ms: u64, command: &Command) -> Result<Option<Change>, Refusal> {
        let name = command.topology();
        let stored = match command {
            Command::Submit { id, .. } if self.topologies.get(name).is_some_and(|it| it.record.id == *id) => {
                return Ok(None);
            }
            Command::Submit { id, graph, definition, binary, mode } => {
                self.check_name_is_free(now_ms, name)?;
                let (definition, binary) = (definition.clone(), binary.clone());
                let assignment = Assignment {
                    topology_id: id.clone(),
                    definition,
                    binary,
                    mode: *mode,
                    workers: self.place(graph)?,
                };
                Stored { record: new_record(now_ms, id, graph), assignment: Some(assignment) }
            }
            Command::SetMode { mode, .. } => set_mode(name, self.find(name)?.clone(), *mode)?,
            Command::Kill { wait_ms, .. } => kill(now_ms, self.find(name)?.clone(), *wait_ms),
        };
        Ok((Some(&stored) != self.topologies.get(name))
            .then(|| Change { name: name.to_owned(), stored: Some(stored) }))
    }

    pub(super) fn find(&self, name: &str) -> Result<&Stored, Refusal> {
        self.topologies
            .get(name)
            .ok_or_else(|| Refusal::NotFound(unknown("topology", name, self.topologies.keys())))
    }

    /// A topology that has finished or has failed to start gives its name up.
    fn check_name_is_free(&self, now_ms: u64, name: &str) -> Result<(), Refusal> {
        match self.describe(now_ms, name).map(|holder| (holder.status, holder.started)) {
            Err(_) | Ok((Status::Finished, _) | (Status::Failing, false)) => Ok(()),
            Ok((Status::Killed, _)) => Err(Refusal::BeingKilled(name.to_owned())),
            Ok(_) => Err(Refusal::AlreadyRunning(name.to_owned())),
        }
    }

    fn place(&self, graph: &Graph) -> Result<Vec<Placed>, Refusal> {
        let vacancies = self.vacancies(Some(&graph.name));
        let (free, supervisors) = (vacancies.iter().map(|it| it.ports.len()).sum(), vacancies.len());
        if free < graph.workers as usize {
            return Err(Refusal::TooFewSlots {
                name: graph.name.clone(),
                needed: graph.workers,
                free,
                supervisors,
            });
        }
        let shares = Layout::of(graph).deal(graph.workers);
        let slots = scheduler::choose(vacancies, &[], shares.len());
        let placed = |(Slot { supervisor, host, port }, executors)| Placed {
            supervisor,
            host,
            port,
            epoch: 1,
            executors,
        };
        Ok(slots.into_iter().zip(shares).map(placed).collect())
    }
}

fn new_record(now_ms: u64, id: &str, graph: &Graph) -> TopologyRecord {
    TopologyRecord {
        id: id.to_owned(),
        guarantee: graph.guarantee,
        submitted_ms: now_ms,
        drain_ms: graph.drain_time().as_millis() as u64,
        started: false,
        components: ComponentStatus::all_of(graph),
        phase: Phase::Live,
    }
}

fn set_mode(name: &str, mut stored: Stored, mode: Mode) -> Result<Stored, Refusal> {
    match (&stored.record.phase, &mut stored.assignment) {
        (Phase::Live, Some(assignment)) => assignment.mode = mode,
        (Phase::Finished { .. }, _) => return Err(Refusal::Finished(name.to_owned())),
        _ => return Err(Refusal::BeingKilled(name.to_owned())),
    }
    Ok(stored)
}

/// A second kill with a wait of its own replaces the first one's.
fn kill(now_ms: u64, mut stored: Stored, wait_ms: Option<u64>) -> Stored {
    if wait_ms.is_some() || !matches!(stored.record.phase, Phase::Killed { .. }) {
        let wait_ms = wait_ms.unwrap_or(stored.record.drain_ms).min(limits::DURATION.as_millis() as u64);
        stored.record.phase = Phase::Killed { drain_until_ms: now_ms + wait_ms };
    }
    stored.assignment.iter_mut().for_each(|assignment| assignment.mode = Mode::Draining);
    stored
}
