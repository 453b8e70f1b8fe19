//! One stretch of leadership: a loop that stores what the cluster decides, a change at a time.

use crate::cluster::{Change, Cluster, Command, Event, Refusal};
use crate::supervision::Lines;
use crate::{Nimbus, not_leading};
use pampero_store::{ClusterState, Leadership, StoreError};
use pampero_topology::status::{TopologyStatus, unix_ms};
use parking_lot::Mutex;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use tonic::Status;

const COMMANDS_WAITING: usize = 64;
const TICK: Duration = Duration::from_millis(250);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

type Reply = oneshot::Sender<Result<Result<TopologyStatus, Refusal>, StoreError>>;

pub struct Term {
    pub cluster: Mutex<Cluster>,
    pub lines: Lines,
    pub ended: CancellationToken,
    commands: mpsc::Sender<(Command, Reply)>,
    news: Notify,
}

impl Term {
    pub fn observe(&self, event: Event) {
        self.cluster.lock().observe(event);
        self.news.notify_one();
    }

    pub async fn run(&self, command: Command) -> Result<Result<TopologyStatus, Refusal>, Status> {
        let (reply, answer) = oneshot::channel();
        self.commands.send((command, reply)).await.ok();
        answer.await.unwrap_or(Err(StoreError::Deposed)).map_err(|why| not_leading(&why.to_string()))
    }
}

/// Leads until the lease is lost or a write fails. A failed write may still be applied later, and
/// only a new term, with a new fence and a fresh reading of the store, rules that out.
pub async fn lead(nimbus: &Nimbus, state: &ClusterState, leadership: &Leadership) -> StoreError {
    tokio::select! {
        lost = leadership.hold() => lost,
        Err(failed) = serve(nimbus, state, leadership) => failed,
    }
}

async fn serve(
    nimbus: &Nimbus,
    state: &ClusterState,
    leadership: &Leadership,
) -> Result<Infallible, StoreError> {
    let mut supervisors = state.supervisors();
    let cluster = Mutex::new(Cluster::new(unix_ms(), state.topologies().await?));
    supervisors.wait_for(Option::is_some).await.ok();
    let (commands, mut waiting) = mpsc::channel(COMMANDS_WAITING);
    let term = Arc::new(Term {
        cluster,
        lines: Lines::default(),
        ended: CancellationToken::new(),
        commands,
        news: Notify::new(),
    });
    term.observe(Event::Registered(supervisors.borrow().clone().unwrap_or_default()));
    nimbus.role.send_replace(Ok(term.clone())).ok();
    tracing::info!(address = nimbus.address, "leading");

    let writer = Writer { nimbus, term: &term, leadership };
    let (mut tick, mut sweep) = (interval(TICK), interval(SWEEP_INTERVAL));
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some((command, reply)) = waiting.recv() => {
                let outcome = writer.carry_out(&command).await;
                reply.send(outcome.clone()).ok();
                outcome.map(drop)?;
            }
            Ok(()) = supervisors.changed() => term.observe(Event::Registered(supervisors.borrow().clone().unwrap_or_default())),
            _ = sweep.tick() => writer.sweep(),
            _ = tick.tick() => {}
            () = term.news.notified() => {}
        }
        let due = term.cluster.lock().reconcile(unix_ms());
        if let Some((change, why)) = due {
            writer.store(change, why).await?;
        }
    }
}

struct Writer<'a> {
    nimbus: &'a Nimbus,
    term: &'a Term,
    leadership: &'a Leadership,
}

impl Writer<'_> {
    async fn carry_out(&self, command: &Command) -> Result<Result<TopologyStatus, Refusal>, StoreError> {
        let decision = self.term.cluster.lock().decide(unix_ms(), command);
        let why = match command {
            Command::Submit { .. } => "submitted",
            Command::SetMode { mode: pampero_topology::Mode::Active, .. } => "activated",
            Command::SetMode { .. } => "deactivated",
            Command::Kill { .. } => "draining",
        };
        match decision {
            Ok(Some(change)) => self.store(change, why).await?,
            Ok(None) => {}
            Err(refusal) => return Ok(Err(refusal)),
        }
        Ok(self.term.cluster.lock().describe(unix_ms(), command.topology()))
    }

    async fn store(&self, change: Change, why: &str) -> Result<(), StoreError> {
        self.leadership.write(&change.name, change.stored.as_ref()).await?;
        tracing::info!(topology = change.name, "{why}");
        self.term.observe(Event::Stored(Box::new(change)));
        self.sweep();
        Ok(())
    }

    fn sweep(&self) {
        let in_use = self.term.cluster.lock().uploads_in_use();
        self.nimbus.depot.sweep(&in_use);
    }
}
