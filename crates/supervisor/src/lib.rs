//! Runs the workers that are assigned to one host.
//!
//! Each port has a [`slot::Slot`], which decides with no I/O, and a `keeper` that carries its
//! decisions out. `control` serves the workers, and `uplink` reports to nimbus.

mod cache;
mod capacity;
mod confine;
mod control;
mod folder;
mod host;
mod keeper;
mod launch;
mod log_file;
mod log_writer;
mod logs;
mod orders;
mod process;
#[doc(hidden)]
pub mod slot;
mod taps;
mod uplink;

use anyhow::{Context, Result};
use folder::Folder;
use futures_util::future::join_all;
use host::Host;
use keeper::Keeper;
use pampero_proto::net;
use pampero_proto::net::health::{Health, is_health_method};
use pampero_store::{ClusterState, SupervisorRecord, Version};
use pampero_tls::{Identity, Security};
use pampero_topology::{InvalidInput, Resources};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

pub use capacity::capacity;
pub use confine::{Confinement, WorkerUser};
pub use log_writer::{LOG_WRITER_COMMAND, write_logs};

pub struct Config {
    /// The name or address at which other workers reach this host. Workers listen on it.
    pub host: String,
    pub slots: Vec<u16>,
    /// 0 takes a free one.
    pub health_port: u16,
    /// What the scheduler may give out.
    pub capacity: Resources,
    pub dir: PathBuf,
    pub security: Security,
    pub workers: WorkerSettings,
}

#[derive(Clone, Default)]
pub struct WorkerSettings {
    /// Whether workers belong to this process: they run in its folder, and stop if it dies.
    /// Otherwise they carry on, and the next supervisor adopts them.
    pub attached: bool,
    pub confinement: Confinement,
    /// The most that is kept of each worker's log, and of its output. `None` keeps all.
    pub log_bytes: Option<u64>,
    pub certificate_life: Duration,
    /// Added to their environment.
    pub variables: Vec<(String, String)>,
}

pub enum Stop {
    WithWorkers,
    /// Leaves the workers and the lease for the next supervisor.
    Alone,
}

/// Runs until `stop` is done. Workers with no executable of their own are this process's executable,
/// started with the argument `worker`; and so are their log writers, with [`LOG_WRITER_COMMAND`].
pub async fn run(state: ClusterState, config: Config, stop: impl Future<Output = Stop>) -> Result<()> {
    let folder = Folder::open(&config.dir)?;
    let host = Arc::new(Host::new(&state, config, folder)?);
    let Host { config, folder, .. } = &*host;
    config.workers.confinement.prepare(folder, &host.own_executable).await?;
    let keepers: Vec<Keeper> = host.ports.keys().map(|&port| Keeper::new(host.clone(), port)).collect();
    let bind = async |port, flag| {
        let bound = net::listen(&net::address(&config.host, port)).await;
        bound.map_err(|why| InvalidInput::new(format!("{why} (see {flag} and --advertise)")))
    };
    for keeper in keepers.iter().filter(|keeper| keeper.is_offered() && !keeper.has_process()) {
        bind(keeper.port(), "--slots").await?;
    }
    let health_listener = bind(config.health_port, "--health-port").await?;
    let record = SupervisorRecord {
        host: config.host.clone(),
        slots: config.slots.clone(),
        capacity: config.capacity,
        health_port: health_listener.local_addr()?.port(),
        version: Version::current(),
        started_ms: pampero_topology::status::unix_ms(),
    };
    let listener = control::listen(&host).context("cannot make the socket for workers")?;
    let (health, routes) = Health::new(&folder.id).await;
    tracing::info!(id = folder.id, host = config.host, slots = ?config.slots, health_port = record.health_port, "supervisor started");

    let [stopping, stopped, leaving] = [(); 3].map(|()| CancellationToken::new());
    let keep = async {
        join_all(keepers.into_iter().map(|keeper| keeper.run(&stopping))).await;
        stopped.cancel();
    };
    let registered = state.register_supervisor(&folder.id, &record, stopped.cancelled());
    let serve = async {
        let outcome = tokio::select! {
            served = control::serve(host.clone(), listener) => served.context("cannot serve workers").map(|()| Stop::WithWorkers),
            served = net::serve(health_listener, config.security.clone(), Arc::new(may_call), routes) => {
                served.context("cannot serve health").map(|()| Stop::WithWorkers)
            }
            how = stop => Ok(how),
        };
        if let Ok(Stop::Alone) = outcome {
            leaving.cancel()
        } else {
            stopping.cancel()
        }
        outcome.map(drop)
    };
    tokio::select! {
        (outcome, (), ()) = async { tokio::join!(serve, keep, registered) } => outcome,
        (never, _) = async { tokio::join!(uplink::run(&host, &health), host.keep_tidy()) } => match never {},
        () = leaving.cancelled() => {
            tracing::info!("leaving the workers to the next supervisor");
            Ok(())
        }
    }
}

/// For a supervisor that is told to stop before it has started: stops the last one's workers.
pub async fn stop_left_workers(dir: &Path) -> Result<()> {
    let folder = Folder::open(dir)?;
    let left = folder.recorded_ports().into_iter().filter_map(|port| folder.left_worker(port));
    join_all(left.map(|(worker, _)| worker.stop(slot::STOP_PATIENCE))).await;
    Ok(())
}

fn may_call(Identity { role, .. }: &Identity, method: &str) -> bool {
    is_health_method(method) && (role.is_person() || role.is_daemon())
}
