//! The process that runs a share of a topology, and more while slots are short. It takes orders
//! from its supervisor, runs an engine for each share, connects them to their peers, and reports
//! how they are doing. It never talks to etcd.

mod control;
mod drpc;
mod log_levels;
mod readings;
mod registry;
mod running;
mod share;
mod taps;

use anyhow::{Context as _, Result, anyhow};
use control::Control;
use pampero_multilang::resources;
use pampero_proto::net;
use pampero_runtime::{Provisions, Topology};
use pampero_topology::{Definition, InvalidInput};
use running::Running;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

pub use log_levels::LogFilter;

/// What a supervisor starts a worker with.
#[derive(Debug, Clone, clap::Args)]
pub struct WorkerArgs {
    /// The supervisor's socket
    #[arg(long)]
    supervisor: PathBuf,
    /// The slot to run in
    #[arg(long)]
    port: u16,
    /// The topology's own folder on this host
    #[arg(long)]
    folder: PathBuf,
    /// Stop when the supervisor does, instead of waiting for the next one
    #[arg(long)]
    attached: bool,
}

/// Runs until SIGTERM, or until the worker is disowned, replaced or hung. `build` makes the topology
/// that a definition describes.
pub async fn run(args: WorkerArgs, build: impl FnOnce(&Definition) -> Result<Topology>) -> Result<()> {
    let mut control = Control::start(args.clone());
    let orders = control.next_orders().await?;
    log_levels::follow(&orders.log_levels);
    let path = &orders.definition_path;
    let definition =
        Definition::from_bytes(&std::fs::read(path).with_context(|| format!("cannot read {path}"))?)?;
    let mut topology = build(&definition)?;
    if let Some(difference) = definition.graph.difference(topology.graph()) {
        let advice = "build the graph from the parameters alone, not from the host, the clock or chance";
        return Err(InvalidInput::new(format!(
            "this worker built another graph than was submitted: {difference}; {advice}"
        ))
        .into());
    }

    topology.resize(&orders.executors)?;
    orders
        .sharing
        .iter()
        .flat_map(|it| &it.admissions)
        .for_each(|it| topology.inherit(&it.component, &it.labels));
    // The supervisor keeps all uploads in one folder.
    let archive = definition.resources.map(|id| Path::new(path).with_file_name(id.to_string()));
    let unpack =
        move || archive.map(|it| resources::unpack(&it, &args.folder.join(".resources"))).transpose();
    let resources = tokio::task::spawn_blocking(unpack).await??;
    let provisions = Provisions { id: Some(orders.topology_id.clone()), resources, commons: None };

    let address =
        &orders.shares.get(orders.index as usize).context("the orders leave this worker out")?.address;
    let listener =
        net::listen(address).await.map_err(|why| anyhow!("{why} (see the supervisor's --slots)"))?;
    tracing::info!(topology = orders.topology_id, worker = orders.index, port = args.port, "worker started");
    Running::new(topology, provisions, orders, control)?.run(listener).await
}

/// Whether a stream is a pipe whose reader has gone, as under `| head`.
pub fn nobody_reads(stream: impl AsFd) -> bool {
    let mut watched = [PollFd::new(&stream, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
