//! What clients ask for.

use super::planning::{Supposing, rehome};
use super::{Cluster, Grant, Rebalance, Replace, SetLogLevels, Starting};
use crate::scheduler::{self, Plan, Welcome};
use pampero_store::{Assignment, Change, Home, Phase, Share, Stored, TopologyRecord};
use pampero_topology::status::{ComponentStatus, SavedPositions, Status};
use pampero_topology::{Graph, Resources, UploadId, choices, limits, unknown};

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

    /// A topology that has finished or has failed to start gives its name up.
    fn check_name_is_free(&self, now_ms: u64, name: &str) -> Result<(), Refusal> {
        match self.describe(now_ms, name).map(|holder| (holder.status, holder.started)) {
            Err(_) | Ok((Status::Finished, _) | (Status::Failing, false)) => Ok(()),
            Ok((Status::Killed, _)) => Err(Refusal::BeingKilled(name.to_owned())),
            Ok(_) => Err(Refusal::AlreadyRunning(name.to_owned())),
        }
    }

    /// Nimbus's time and memory go mostly to readings, so a cluster has only so many.
    fn tasks_read_singly(&self, graph: &Graph) -> Option<u32> {
        let single = |tasks: u32| tasks.min(limits::TASKS_READ_SINGLY);
        let has_usual =
            |stored: &&Stored| stored.assignment.as_ref().is_some_and(|it| it.tasks_read_singly.is_none());
        let others = self.topologies.values().filter(has_usual);
        let taken: u32 = others.map(|it| single(it.record.components.iter().map(|it| it.tasks).sum())).sum();
        (taken + single(graph.tasks()) > limits::TASKS_READ_SINGLY_IN_ALL)
            .then_some(limits::TASKS_READ_SINGLY_IN_A_CROWD)
    }

    /// If others have to make room for it, it has no homes until they have.
    fn admit(
        &self,
        now_ms: u64,
        name: &str,
        record: TopologyRecord,
        mut assignment: Assignment,
    ) -> Result<Stored, Refusal> {
        let mut stored =
            Stored { record, assignment: Some(assignment.clone()), positions: SavedPositions::new() };
        let plan =
            self.plan_with_slots(now_ms, name, &stored, &assignment.shares, assignment.shares.len())?;
        if !plan.waits {
            rehome(&mut assignment, None, &plan.homes);
            stored.assignment = Some(assignment);
        }
        Ok(stored)
    }

    /// The plan for a topology if it gives every share a home, and at least `needed` a slot.
    pub(super) fn plan_with_slots(
        &self,
        now_ms: u64,
        name: &str,
        stored: &Stored,
        shares: &[Share],
        needed: usize,
    ) -> Result<Plan, Refusal> {
        let plan =
            self.plans(now_ms, Supposing { topology: Some((name, stored)), drained: None }).remove(name);
        let homes = plan.as_ref().map_or(&[][..], |plan| &plan.homes);
        let (slots, homeless) =
            (homes.iter().filter(|home| home.own().is_some()).count(), homes.contains(&Home::Nowhere));
        let unplaced = shares
            .iter()
            .enumerate()
            .find(|(index, _)| homes.get(*index).is_none_or(|home| home.own().is_none()));
        let needs = unplaced.map(|(_, share)| share.needs).unwrap_or_default();
        if let Some(plan) = plan.filter(|_| slots >= needed && !homeless) {
            return Ok(plan);
        }
        // Slots that it could take from lower priorities count as free.
        let others = self
            .topologies
            .iter()
            .filter(|(other, it)| *other != name && it.record.priority >= stored.record.priority);
        let sites = self.sites(now_ms, others.filter_map(|(_, it)| it.assignment.as_ref()));
        let sites = Vec::from_iter(sites.into_iter().filter(|site| site.welcome >= Welcome::Fresh));
        let (name, free) = (name.to_owned(), sites.iter().map(|site| site.free_ports.len()).sum::<usize>());
        Err(match free < needed || needs == Resources::default() {
            true => Refusal::TooFewSlots { name, needed, free, supervisors: sites.len() },
            false => Refusal::TooLittleRoom { name, needs },
        })
    }

    /// The id of the supervisor that a user means.
    pub fn find_supervisor(&self, typed: &str) -> Result<String, Refusal> {
        let on_host = Vec::from_iter(
            self.registered.iter().filter(|(_, it)| it.host == typed).map(|(id, _)| id.as_str()),
        );
        match on_host.as_slice() {
            _ if self.registered.contains_key(typed) || self.drained.contains(typed) => Ok(typed.to_owned()),
            [only] => Ok((*only).to_owned()),
            [] => Err(Refusal::Invalid(unknown("supervisor", typed, self.registered.keys()))),
            several => {
                Err(Refusal::Invalid(format!("{typed} has several supervisors; give {}", choices(several))))
            }
        }
    }

    /// It is an error if a topology has no other place to go.
    pub fn check_can_empty(&self, now_ms: u64, supervisor: &str) -> Result<(), Refusal> {
        let plans = self.plans(now_ms, Supposing { topology: None, drained: Some(supervisor) });
        let is_there = |home: &Home| home.own().is_some_and(|slot| slot.supervisor == supervisor);
        let stays = |name: &&String| match (self.find_running(name), plans.get(name.as_str())) {
            (Err(_), _) => false,
            (Ok(_), Some(plan)) => plan.homes.iter().any(is_there),
            (Ok((_, assignment)), None) => assignment.shares.iter().any(|share| is_there(&share.home)),
        };
        let stranded =
            |name: &String| Err(Refusal::Stranded { name: name.clone(), supervisor: supervisor.to_owned() });
        self.topologies.keys().find(stays).map_or(Ok(()), stranded)
    }

    /// Whether a supervisor is drained and has no workers left. It is an error if that has been undone.
    pub fn is_emptied(&self, supervisor: &str) -> Result<bool, Refusal> {
        if !self.drained.contains(supervisor) {
            return Err(Refusal::Invalid(format!("the drain of {supervisor} was undone")));
        }
        let assigned = self
            .assignments()
            .flat_map(Assignment::workers)
            .any(|(_, _, slot)| slot.supervisor == supervisor);
        Ok(!assigned
            && self
                .lines
                .get(supervisor)
                .map_or(!self.registered.contains_key(supervisor), |it| it.reports.is_empty()))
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
