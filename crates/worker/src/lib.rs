//! The process that runs a share of a topology. It takes orders from its supervisor, runs an
//! engine, connects it to its peers, and reports how it is doing. It never talks to etcd.

mod control;
mod running;

use anyhow::{Context as _, Result, anyhow};
use control::Control;
use pampero_proto::net;
use pampero_runtime::{Engine, Placement, Topology};
use pampero_topology::{Definition, InvalidInput};
use running::Running;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

/// What a supervisor starts a worker with.
#[derive(Debug, Clone, clap::Args)]
pub struct WorkerArgs {
    /// The supervisor's socket
    #[arg(long)]
    supervisor: PathBuf,
    /// The slot to run in
    #[arg(long)]
    port: u16,
    /// Stop when the supervisor does, instead of waiting for the next one
    #[arg(long)]
    attached: bool,
}

/// Runs until SIGTERM, or until the supervisor disowns the worker. `build` makes the topology
/// that a definition describes.
pub async fn run(args: WorkerArgs, build: impl FnOnce(&Definition) -> Result<Topology>) -> Result<()> {
    let mut control = Control::start(args.clone());
    let orders = control.next_orders().await?;
    let path = &orders.definition_path;
    let definition =
        Definition::from_bytes(&std::fs::read(path).with_context(|| format!("cannot read {path}"))?)?;
    let topology = build(&definition)?;
    if let Some(difference) = definition.graph.difference(topology.graph()) {
        let advice = "build the graph from the parameters alone, not from the host, the clock or chance";
        return Err(InvalidInput::new(format!(
            "this worker built another graph than was submitted: {difference}; {advice}"
        ))
        .into());
    }

    let this_worker = orders.index as usize;
    let address = &orders.workers.get(this_worker).context("the orders leave this worker out")?.address;
    let listener =
        net::listen(address).await.map_err(|why| anyhow!("{why} (see the supervisor's --slots)"))?;
    let workers = orders
        .workers
        .iter()
        .map(|peer| peer.executors.iter().map(|&range| range.into()).collect())
        .collect();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    let engine = Engine::start(topology, &Placement { workers, this_worker }, move || notify.notify_one())?;
    tracing::info!(topology = orders.topology_id, worker = this_worker, port = args.port, "worker started");

    let outcome = tokio::select! {
        outcome = Running::new(&engine, orders, control).run(listener, &changed) => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    let stopped = engine.stop();
    tracing::info!(worker = this_worker, "worker stopped");
    outcome.and(stopped)
}
