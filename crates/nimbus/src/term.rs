//! One stretch of leadership: a loop that stores what the cluster decides, a change at a time.

use crate::access::{audit, confined_user};
use crate::cluster::{Cluster, Command, Event, Refusal};
use crate::histories::{self, Histories};
use crate::supervision::Lines;
use crate::taps::Tappers;
use crate::tickets::Tickets;
use crate::{Nimbus, not_leading};
use futures_util::future::OptionFuture;
use pampero_proto::net::Caller;
use pampero_store::{Change, ClusterState, Leadership, StoreError};
use pampero_topology::status::unix_ms;
use parking_lot::Mutex;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;

const COMMANDS_WAITING: usize = 64;
const TICK: Duration = Duration::from_millis(250);
/// Reports come all the time in a large cluster, and few change anything. After looking in vain for something
/// to do, the leader lets them gather for this many times as long.
const REST_AFTER_LOOKING: u32 = 19;
const SHORTEST_REST: Duration = Duration::from_millis(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

type Reply = oneshot::Sender<Result<Result<(), Refusal>, StoreError>>;

pub struct Term {
    cluster: Mutex<Cluster>,
    /// Its time is the wall clock as of its start, and never steps.
    began: (u64, Instant),
    pub lines: Lines,
    pub histories: Histories,
    pub tickets: Tickets,
    pub tappers: Tappers,
    pub ended: CancellationToken,
    commands: mpsc::Sender<(Caller, Command, Reply)>,
    news: Notify,
}

impl Term {
    pub fn now_ms(&self) -> u64 {
        self.began.0 + self.began.1.elapsed().as_millis() as u64
    }

    pub fn ask<T>(&self, question: impl FnOnce(&Cluster, u64) -> T) -> T {
        question(&self.cluster.lock(), self.now_ms())
    }

    pub fn observe(&self, event: Event) {
        self.cluster.lock().observe(self.now_ms(), event);
        self.news.notify_one();
    }

    pub async fn run(&self, caller: Caller, command: Command) -> Result<Result<(), Refusal>, Status> {
        let (reply, answer) = oneshot::channel();
        self.commands.send((caller, command, reply)).await.ok();
        answer.await.unwrap_or(Err(StoreError::Deposed)).map_err(|why| not_leading(&why.to_string(), None))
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
    let (topologies, drained) = (state.topologies().await?, state.drained().await?);
    let (archives, clearances) = (state.read_archives().await?, state.read_clearances().await?);
    supervisors.wait_for(Option::is_some).await.ok();
    let began = (unix_ms(), Instant::now());
    let (commands, mut waiting) = mpsc::channel(COMMANDS_WAITING);
    let term = Arc::new(Term {
        cluster: Mutex::new(Cluster::new(began.0, topologies, drained).with_sharing(archives, clearances)),
        began,
        lines: Lines::default(),
        histories: Histories::default(),
        tickets: Tickets::default(),
        tappers: Tappers::default(),
        ended: CancellationToken::new(),
        commands,
        news: Notify::new(),
    });
    term.observe(Event::Registered(supervisors.borrow().clone().unwrap_or_default()));
    nimbus.role.send_replace(Ok(term.clone())).ok();
    nimbus.show_health(true, true).await;
    tracing::info!(address = nimbus.address, "leading");

    tokio::spawn(histories::keep(term.clone(), nimbus.depot.clone()));
    let mut writer = Writer { nimbus, term: &term, leadership, troubled: false };
    let (mut tick, mut sweep) = (interval(TICK), interval(SWEEP_INTERVAL));
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut rests_until = None;
    loop {
        let news = async {
            OptionFuture::from(rests_until.take().map(sleep_until)).await;
            term.news.notified().await;
        };
        tokio::select! {
            Some((caller, command, reply)) = waiting.recv() => {
                let outcome = writer.carry_out(&caller, &command).await;
                reply.send(outcome.clone()).ok();
                outcome.map(drop)?;
            }
            Ok(()) = supervisors.changed() => term.observe(Event::Registered(supervisors.borrow().clone().unwrap_or_default())),
            _ = sweep.tick() => writer.sweep(),
            _ = tick.tick() => {}
            () = news => {}
        }
        let began = Instant::now();
        if let Some((change, why)) = term.ask(Cluster::reconcile) {
            let is_saving = matches!(change, Change::Positions { .. });
            writer.store(change, why).await?;
            // A cluster's topologies save these one after another, and that changes no plan.
            while is_saving
                && waiting.is_empty()
                && began.elapsed() < TICK
                && let Some(change) = term.ask(Cluster::positions_due)
            {
                writer.store(change, why).await?;
            }
        } else {
            let rest = began.elapsed() * REST_AFTER_LOOKING;
            rests_until = (rest >= SHORTEST_REST).then(|| (Instant::now() + rest).into());
        }
    }
}

struct Writer<'a> {
    nimbus: &'a Nimbus,
    term: &'a Term,
    leadership: &'a Leadership,
    /// Whether the last write of positions failed.
    troubled: bool,
}

impl Writer<'_> {
    async fn carry_out(
        &mut self,
        caller: &Caller,
        command: &Command,
    ) -> Result<Result<(), Refusal>, StoreError> {
        let why = match command {
            Command::Submit { .. } => "submitted",
            Command::SetActive { active: true, .. } => "activated",
            Command::SetActive { .. } => "deactivated",
            Command::Replace(_) => "draining, to be replaced",
            Command::Savepoint { .. } => "asked for a savepoint",
            Command::Kill { .. } => "draining, to stop",
            Command::Rebalance(_) => "draining, to rebalance",
            Command::Grant(_) => "changed a clearance",
            Command::ForgetStream(_) => "forgot a stream",
            Command::SetLogLevels(_) => "changed log levels",
            Command::Drain { drained: true, .. } => "draining a supervisor",
            Command::Drain { .. } => "a supervisor takes workers again",
        };
        let decision = self.term.ask(|cluster, now| {
            confined_user(caller).map_or(Ok(()), |user| cluster.authorize(user, command))?;
            cluster.decide(now, command)
        });
        match decision {
            Ok(Some(change)) => {
                let stored = self.store(change, why).await;
                audit(caller, command, if stored.is_ok() { "changed" } else { "perhaps changed" });
                stored.map(Ok)
            }
            Err(refusal @ Refusal::Forbidden(_)) => {
                audit(caller, command, "denied");
                Ok(Err(refusal))
            }
            decision => Ok(decision.map(drop)),
        }
    }

    async fn store(&mut self, change: Change, why: &str) -> Result<(), StoreError> {
        match (self.leadership.write(&change).await, &change) {
            // Positions that are applied late are merely old, so the term can go on.
            (Err(StoreError::Unavailable(why)), Change::Positions { topology_id, .. }) => {
                if !std::mem::replace(&mut self.troubled, true) {
                    tracing::warn!("spouts' positions are not being saved: {why}");
                }
                self.term.cluster.lock().put_positions_off(self.term.now_ms(), topology_id);
                return Ok(());
            }
            (Err(failed), _) => return Err(failed),
            (Ok(()), Change::Positions { .. }) => self.troubled = false,
            (Ok(()), Change::Topology { name, .. }) => tracing::info!(topology = name, "{why}"),
            (Ok(()), Change::Archive { stream, .. }) => tracing::info!(stream, "{why}"),
            (Ok(()), Change::Clearance { user, .. }) => tracing::info!(user, "{why}"),
            (Ok(()), Change::Drained { supervisor, .. }) => tracing::info!(supervisor, "{why}"),
        }
        let frees_uploads = matches!(change, Change::Topology { .. });
        self.term.observe(Event::Stored(change));
        if frees_uploads {
            self.sweep();
        }
        Ok(())
    }

    fn sweep(&self) {
        self.nimbus.depot.sweep(&self.term.ask(|cluster, _| cluster.uploads_in_use()));
    }
}
