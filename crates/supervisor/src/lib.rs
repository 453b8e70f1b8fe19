//! Runs the workers that are assigned to one host.
//!
//! Each port has a [`slot::Slot`], which decides with no I/O, and a `keeper` that carries its
//! decisions out. `control` serves the workers, and `uplink` reports to nimbus.

mod cache;
mod capacity;
mod control;
mod folder;
mod host;
mod keeper;
mod launch;
mod logs;
mod process;
#[doc(hidden)]
pub mod slot;
mod uplink;

use anyhow::{Context, Result};
use folder::Folder;
use futures_util::future::join_all;
use host::Host;
use keeper::Keeper;
use pampero_proto::net;
use pampero_store::{ClusterState, SupervisorRecord};
use pampero_topology::{InvalidInput, Resources};
use std::path::PathBuf;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

pub use capacity::capacity;

pub struct Config {
    /// The name or address at which other workers reach this host. Workers listen on it.
    pub host: String,
    pub slots: Vec<u16>,
    /// What the scheduler may give out.
    pub capacity: Resources,
    pub dir: PathBuf,
    /// Whether workers belong to this process: they run in its folder, and stop if it dies.
    /// Otherwise they carry on, and the next supervisor adopts them.
    pub attached: bool,
}

/// Runs until `stop` is done, and then stops its workers. Workers with no executable of their own
/// are this process's executable, started with the argument `worker`.
pub async fn run(state: ClusterState, config: Config, stop: impl Future<Output = ()>) -> Result<()> {
    let folder = Folder::open(&config.dir)?;
    let host = Arc::new(Host::new(&state, config, folder)?);
    let keepers: Vec<Keeper> = host.ports.keys().map(|&port| Keeper::new(host.clone(), port)).collect();
    for keeper in keepers.iter().filter(|keeper| keeper.is_offered() && !keeper.has_process()) {
        let bound = net::listen(&net::address(&host.config.host, keeper.port())).await;
        bound.map_err(|why| InvalidInput::new(format!("{why} (see --slots and --advertise)")))?;
    }
    let listener = control::listen(&host.folder.socket()).context("cannot make the socket for workers")?;
    tracing::info!(id = host.folder.id, host = host.config.host, slots = ?host.config.slots, "supervisor started");

    let (stopping, stopped) = (CancellationToken::new(), CancellationToken::new());
    let keep = async {
        join_all(keepers.into_iter().map(|keeper| keeper.run(&stopping))).await;
        stopped.cancel();
    };
    let record = SupervisorRecord {
        host: host.config.host.clone(),
        slots: host.config.slots.clone(),
        capacity: host.config.capacity,
    };
    let registered = state.register_supervisor(&host.folder.id, &record, stopped.cancelled());
    let serve = async {
        let outcome = tokio::select! {
            served = control::serve(host.clone(), listener) => served.context("cannot serve workers"),
            () = stop => Ok(()),
        };
        stopping.cancel();
        outcome
    };
    tokio::select! {
        (outcome, (), ()) = async { tokio::join!(serve, keep, registered) } => outcome,
        (never, _) = async { tokio::join!(uplink::run(&host), host.keep_tidy()) } => match never {},
    }
}
