use crate::Config;
use crate::cache::Cache;
use crate::folder::Folder;
use crate::logs::Logs;
use crate::slot::WorkerKey;
use anyhow::Result;
use pampero_proto::v1::{Heartbeat, WorkerReport};
use pampero_store::{
    ArchiveRecord, Assignment, Clearance, ClusterState, Mirror, NimbusRecord, topology_name,
};
use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::path::PathBuf;
use tokio::sync::{Notify, watch};

/// What the parts of a supervisor share.
pub struct Host {
    pub config: Config,
    pub state: ClusterState,
    pub folder: Folder,
    /// Read at the start, since an upgrade may replace the file and change what the kernel reports.
    pub own_executable: PathBuf,
    pub cache: Cache,
    pub logs: Logs,
    pub assignments: Mirror<Assignment>,
    pub leader: Mirror<NimbusRecord>,
    pub nimbuses: Mirror<NimbusRecord>,
    pub archives: Mirror<ArchiveRecord>,
    pub clearances: Mirror<Clearance>,
    /// The offered ports, and any others that the last supervisor had workers in.
    pub ports: BTreeMap<u16, Port>,
    /// Signalled when a port's report has news that nimbus should not wait a second for.
    pub news: Notify,
}

#[derive(Default)]
pub struct Port {
    pub heartbeat: watch::Sender<Heartbeat>,
    /// The last heartbeat that covered any share, with its topology's id. It outlasts the process,
    /// so that the next one resumes from newer positions than etcd's, and without etcd.
    pub memory: watch::Sender<(String, Heartbeat)>,
    pub report: watch::Sender<Option<WorkerReport>>,
    pub taps: crate::taps::Line,
}

impl Host {
    pub fn new(state: &ClusterState, config: Config, folder: Folder) -> Result<Self> {
        let port = |number| (number, Port::default());
        let ports: BTreeMap<u16, Port> =
            config.slots.iter().copied().chain(folder.recorded_ports()).map(port).collect();
        let (cache, logs) = (Cache::open(folder.cache())?, Logs::new(folder.workers()));
        let (assignments, leader) = (state.assignments(), state.leader());
        let own_executable = std::env::current_exe()?;
        Ok(Self {
            config,
            state: state.clone(),
            folder,
            own_executable,
            cache,
            logs,
            assignments,
            leader,
            nimbuses: state.nimbuses(),
            archives: state.archives(),
            clearances: state.clearances(),
            ports,
            news: Notify::new(),
        })
    }

    pub fn leader_address(&self) -> Option<String> {
        pampero_store::leader_address(&self.leader)
    }

    /// The worker assigned to a port. The outer `None` means that the assignments are not known yet.
    pub fn wanted(&self, port: u16) -> Option<Option<WorkerKey>> {
        Some(WorkerKey::assigned(self.assignments.borrow().as_ref()?.values(), &self.folder.id, port))
    }

    pub fn assignment(&self, topology_id: &str) -> Option<Assignment> {
        let assignments = self.assignments.borrow();
        assignments
            .as_ref()?
            .get(topology_name(topology_id))
            .filter(|it| it.topology_id == topology_id)
            .cloned()
    }

    /// Removes the uploads and old logs that no assignment here refers to.
    pub async fn keep_tidy(&self) -> Infallible {
        let mut assignments = self.assignments.clone();
        while assignments.changed().await.is_ok() {
            let Some(all) = assignments.borrow_and_update().clone() else { continue };
            let ours = || {
                all.values().filter(|assignment| {
                    assignment.workers().any(|(_, _, slot)| slot.supervisor == self.folder.id)
                })
            };
            self.cache.sweep(&ours().flat_map(Assignment::uploads).collect());
            let in_use: HashSet<&str> = ours().map(|assignment| assignment.topology_id.as_str()).collect();
            self.logs.sweep(&in_use, self.config.workers.log_bytes);
        }
        std::future::pending().await
    }
}
