use crate::Config;
use crate::cache::Cache;
use crate::folder::Folder;
use crate::logs::Logs;
use crate::slot::WorkerKey;
use anyhow::Result;
use pampero_proto::v1::{Heartbeat, Orders, Peer, WorkerReport};
use pampero_proto::{net, v1};
use pampero_store::{Assignment, ClusterState, LeaderRecord, Mirror, Placed};
use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::path::PathBuf;
use tokio::sync::{Notify, watch};

/// What the parts of a supervisor share.
pub struct Host {
    pub config: Config,
    pub folder: Folder,
    /// Read at the start, since an upgrade may replace the file and change what the kernel reports.
    pub own_executable: PathBuf,
    pub cache: Cache,
    pub logs: Logs,
    pub assignments: Mirror<Assignment>,
    pub leader: Mirror<LeaderRecord>,
    /// The offered ports, and any others that the last supervisor had workers in.
    pub ports: BTreeMap<u16, Port>,
    /// Signalled when a port's report has news that nimbus should not wait a second for.
    pub news: Notify,
}

pub struct Port {
    pub heartbeat: watch::Sender<Heartbeat>,
    pub report: watch::Sender<Option<WorkerReport>>,
}

impl Host {
    pub fn new(state: &ClusterState, config: Config, folder: Folder) -> Result<Self> {
        let port =
            |number| (number, Port { heartbeat: watch::Sender::default(), report: watch::Sender::default() });
        let ports: BTreeMap<u16, Port> =
            config.slots.iter().copied().chain(folder.recorded_ports()).map(port).collect();
        let (cache, logs) = (Cache::open(folder.cache())?, Logs::new(folder.workers()));
        let (assignments, leader) = (state.assignments(), state.leader());
        let own_executable = std::env::current_exe()?;
        Ok(Self {
            config,
            folder,
            own_executable,
            cache,
            logs,
            assignments,
            leader,
            ports,
            news: Notify::new(),
        })
    }

    pub fn leader_address(&self) -> Option<String> {
        Some(self.leader.borrow().as_ref()?.get("")?.address.clone())
    }

    fn is_ours(&self, placed: &Placed) -> bool {
        placed.supervisor == self.folder.id
    }

    /// The worker assigned to a port. The outer `None` means that the assignments are not known yet.
    pub fn wanted(&self, port: u16) -> Option<Option<WorkerKey>> {
        let key = |assignment: &Assignment| {
            let index =
                assignment.workers.iter().position(|placed| self.is_ours(placed) && placed.port == port)?;
            Some(WorkerKey {
                topology_id: assignment.topology_id.clone(),
                index,
                epoch: assignment.workers[index].epoch,
            })
        };
        Some(self.assignments.borrow().as_ref()?.values().find_map(key))
    }

    pub fn assignment(&self, topology_id: &str) -> Option<Assignment> {
        self.assignments
            .borrow()
            .as_ref()?
            .values()
            .find(|assignment| assignment.topology_id == topology_id)
            .cloned()
    }

    /// `None` if that placement is no longer assigned.
    pub fn orders(&self, key: &WorkerKey) -> Option<Orders> {
        let assignment = self.assignment(&key.topology_id)?;
        assignment.workers.get(key.index).filter(|placed| placed.epoch == key.epoch)?;
        let peer = |placed: Placed| Peer {
            address: net::address(&placed.host, placed.port),
            epoch: placed.epoch,
            executors: placed.executors.into_iter().map(Into::into).collect(),
        };
        Some(Orders {
            topology_id: assignment.topology_id,
            definition_path: self.cache.path(&assignment.definition).to_string_lossy().into_owned(),
            index: key.index as u32,
            workers: assignment.workers.into_iter().map(peer).collect(),
            mode: v1::Mode::from(assignment.mode).into(),
        })
    }

    /// Removes the uploads and old logs that no assignment here refers to.
    pub async fn keep_tidy(&self) -> Infallible {
        let mut assignments = self.assignments.clone();
        while assignments.changed().await.is_ok() {
            let Some(all) = assignments.borrow_and_update().clone() else { continue };
            let ours = || {
                all.values().filter(|assignment| assignment.workers.iter().any(|placed| self.is_ours(placed)))
            };
            self.cache.sweep(&ours().flat_map(Assignment::uploads).collect());
            self.logs
                .sweep(&ours().map(|assignment| assignment.topology_id.as_str()).collect::<HashSet<_>>());
        }
        std::future::pending().await
    }
}
