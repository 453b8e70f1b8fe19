//! `pampero run`, and what a Rust topology does when it is run by itself.

use crate::process::Interrupts;
use crate::shelf::Shelf;
use crate::{LocalCluster, RunArgs, alone};
use anyhow::{Context, Result, anyhow};
use futures_util::future::OptionFuture;
use pampero_client::terminal::{self, note, summary};
use pampero_client::{Client, Ending, Follower, Show, Submission};
use pampero_multilang::resources;
use pampero_runtime::checkpoint::{Keeping, OwnRegistry};
use pampero_runtime::{Engine, Placement, Provisions, Topology};
use pampero_storage::AnyStorage;
use pampero_store::{ClusterState, MemoryStore};
use pampero_tls::Security;
use pampero_topology::status::{ComponentStatus, Fault, Stage};
use pampero_topology::{
    Checkpointing, Definition, Graph, InvalidInput, Mode, Params, Program, Resources, Start, Wishes,
};
use pampero_worker::nobody_reads;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

/// Runs until the input ends, `--for` is over, or the user interrupts. `program` is how a worker
/// process finds the topology's code.
pub async fn run(mut topology: Topology, program: Program, params: Params, args: &RunArgs) -> Result<()> {
    let mut interrupts = Interrupts::listen()?;
    let (mut graph, asked, discard) =
        (topology.graph().clone(), args.start.start(&params), args.start.discard_state.clone());
    alone::check(&graph)?;
    let opening = (graph.clone(), discard.clone());
    let shelf = spawn_blocking(move || Shelf::open(&opening.0, asked, &opening.1)).await??;
    if shelf.as_ref().is_none_or(|shelf| shelf.start == Start::Fresh) {
        for path in args.emptied.iter().filter(|path| path.is_file()) {
            std::fs::File::create(path)
                .map_err(|why| InvalidInput::new(format!("cannot write {}: {why}", path.display())))?;
        }
    }
    // Calls come through a nimbus, and it says where streams are.
    let outcome = if args.topology.workers.is_none()
        && graph.functions().next().is_none()
        && !alone::shares_streams(&graph)
    {
        let resources = args.topology.resources.as_deref().map(resources::find).transpose()?;
        topology.provide(Provisions { resources, ..Provisions::default() });
        let keeping = shelf.as_ref().map(|shelf| Keeping {
            plan: Checkpointing { discard, ..Checkpointing::new(&shelf.store, &graph.name, shelf.run) },
            wishes: Wishes::default(),
            storage: Arc::new(AnyStorage::default()),
            registry: Arc::new(OwnRegistry::new(shelf.start.clone())),
        });
        in_process(topology, keeping, args.duration, &mut interrupts).await
    } else {
        graph.workers = args.topology.workers.unwrap_or(1);
        graph.checkpoints = shelf.as_ref().map(|shelf| shelf.store.clone());
        let start = shelf.as_ref().map(|shelf| shelf.start.clone());
        let discard = if start == Some(Start::Fresh) { Vec::new() } else { discard };
        let archive = args.topology.resources.as_deref().map(resources::pack).transpose()?;
        let (resources, definition) =
            (archive.as_deref().map(Into::into), Definition::new(graph, program, params));
        let mut submission = Submission { start, discard, resources, ..Submission::new(definition) };
        submission.request_id = shelf.as_ref().map_or(submission.request_id, |shelf| shelf.run);
        with_workers(submission, args.duration, &mut interrupts).await
    };
    if let Some(shelf) = shelf
        && let Err(why) = spawn_blocking(move || shelf.tidy()).await?
    {
        tracing::warn!("old checkpoints are not removed: {why:#}");
    }
    outcome
}

async fn told_to_stop(duration: Option<Duration>, interrupts: &mut Interrupts) {
    tokio::select! {
        Some(()) = OptionFuture::from(duration.map(sleep)) => {}
        () = interrupts.next() => note("draining; interrupt again to stop at once"),
    }
}

async fn in_process(
    topology: Topology,
    checkpoints: Option<Keeping>,
    duration: Option<Duration>,
    interrupts: &mut Interrupts,
) -> Result<()> {
    let (graph, placement, began) =
        (topology.graph().clone(), Placement { checkpoints, ..Placement::alone(&topology) }, Instant::now());
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    let engine = Engine::start(topology, &placement, move || notify.notify_one())?;
    let outcome = drive(&engine, &changed, &graph, duration, interrupts).await;
    let stopped = engine.stop();
    if outcome.is_err() && nobody_reads(std::io::stdout()) {
        return stopped;
    }
    let ended = outcome?;
    let mut components = ComponentStatus::all_of(&graph);
    ComponentStatus::add(&mut components, &engine.progress());
    summary(&graph.name, ended, began.elapsed().as_millis() as u64, &components);
    stopped
}

/// Returns how it ended, for the summary.
async fn drive(
    engine: &Engine,
    changed: &Notify,
    graph: &Graph,
    duration: Option<Duration>,
    interrupts: &mut Interrupts,
) -> Result<&'static str> {
    let to_the_end = async {
        reach(engine, changed, Stage::Running).await?;
        engine.set_mode(Mode::Active);
        reach(engine, changed, Stage::Finished).await
    };
    tokio::select! {
        finished = to_the_end => return finished.map(|()| "finished"),
        () = told_to_stop(duration, interrupts) => engine.set_mode(Mode::Draining),
    }
    tokio::select! {
        drained = reach(engine, changed, Stage::Drained) => drained.map(|()| "stopped"),
        () = sleep(graph.drain_time()) => Ok("stopped with tuples in flight"),
        () = interrupts.next() => Ok("stopped with tuples in flight"),
    }
}

/// A fault that is not the user's is waited out on the way to the end of the input, and an outage at the start too.
async fn reach(engine: &Engine, changed: &Notify, stage: Stage) -> Result<()> {
    let mut logged = None;
    let waits_for = |fault: &Fault| stage == Stage::Finished || (stage == Stage::Running && fault.outage);
    loop {
        let progress = engine.progress();
        match &progress.fault {
            Some(fault) if fault.invalid_input => return Err(InvalidInput::new(&fault.message).into()),
            Some(fault) if !waits_for(fault) || nobody_reads(std::io::stdout()) => {
                return Err(anyhow!(fault.message.clone()));
            }
            Some(fault) if progress.fault != logged => tracing::warn!("{}; trying again", fault.message),
            _ if progress.stage >= stage => return Ok(()),
            _ => {}
        }
        logged = progress.fault;
        changed.notified().await;
    }
}

async fn with_workers(
    mut submission: Submission,
    duration: Option<Duration>,
    interrupts: &mut Interrupts,
) -> Result<()> {
    let dir = tempfile::Builder::new()
        .prefix("pampero-run-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = Client::new(vec![listener.local_addr()?.to_string()], Security::default());
    let state = ClusterState::open(Arc::new(MemoryStore::default()), "", Duration::ZERO).await?;
    let graph = &mut submission.definition.graph;
    graph.workers = graph.workers.min(graph.executors());
    let cluster = LocalCluster {
        state,
        site: crate::http::for_run(graph, listener.local_addr()?).await?,
        listener,
        mount: None,
        supervisors: 1,
        slots_each: graph.workers as usize,
        // A trial run is not refused for what the topology needs in production.
        capacity_each: Resources { millicores: u64::MAX, memory_mib: u64::MAX },
        dir: dir.path().to_owned(),
        variables: Vec::new(),
    };
    let work = async {
        for clearance in alone::clearances(&submission.definition.graph) {
            client.grant(clearance).await?;
        }
        let submitted = client.submit(&submission).await?;
        let name = submitted.name.clone();
        let mut following =
            std::pin::pin!(Follower::new(client.clone(), submitted, Show::Logs).until_it_ends());
        tokio::select! {
            ending = &mut following => {
                if let Ending::Finished(last) = ending? {
                    summary(&name, "finished", last.uptime_ms, &last.components);
                }
                return Ok(());
            }
            () = told_to_stop(duration, interrupts) => {}
        }
        let workers = client.describe(&name).await?.workers;
        let fault =
            workers.iter().find_map(|worker| Some(terminal::fault(worker, worker.fault.as_ref()?, false)));
        let mut impatient = client.clone();
        let kill = async {
            tokio::select! {
                last = client.kill(&name, None, true) => last,
                () = interrupts.next() => impatient.kill(&name, Some(Duration::ZERO), true).await,
            }
        };
        let (last, _) = tokio::try_join!(kill, following)?;
        summary(&name, "stopped", last.uptime_ms, &last.components);
        fault.map_or(Ok(()), |fault| Err(anyhow!(fault)))
    };
    cluster.run_while(work).await
}
