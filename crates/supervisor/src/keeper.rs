//! Carries out one slot's decisions, and tells it what happens.

use crate::host::Host;
use crate::launch::launch;
use crate::logs;
use crate::process::{Process, Worker};
use crate::slot::{Action, Event, Slot, WorkerKey};
use anyhow::Result;
use futures_util::future::{BoxFuture, FutureExt, OptionFuture};
use pampero_proto::v1::{self, Heartbeat, WorkerReport};
use pampero_topology::InvalidInput;
use pampero_topology::status::Fault;
use rustix::process::Signal;
use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct Keeper {
    host: Arc<Host>,
    port: u16,
    slot: Slot,
    heartbeats: watch::Receiver<Heartbeat>,
    launching: Option<BoxFuture<'static, Result<(Worker, u64)>>>,
    worker: Option<Worker>,
    /// Where the process's part of the log begins.
    log_start: u64,
    progress: Option<v1::Progress>,
    shares: BTreeMap<u32, u64>,
    readings: Option<v1::Readings>,
}

impl Keeper {
    /// Adopts the port's worker, if the last supervisor left one.
    pub fn new(host: Arc<Host>, port: u16) -> Self {
        let heartbeats = host.ports[&port].heartbeat.subscribe();
        let (worker, slot) = match host.folder.left_worker(port) {
            Some((worker, key)) => {
                tracing::info!(
                    port,
                    pid = worker.process.id(),
                    topology = key.topology_id,
                    "adopted a worker"
                );
                (Some(worker), Slot::adopting(Instant::now(), key))
            }
            None => {
                host.folder.clear_slot(port);
                (None, Slot::default())
            }
        };
        let keeper = Self {
            host,
            port,
            slot,
            heartbeats,
            launching: None,
            worker,
            log_start: 0,
            progress: None,
            shares: BTreeMap::new(),
            readings: None,
        };
        keeper.publish();
        keeper
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn is_offered(&self) -> bool {
        self.host.config.slots.contains(&self.port)
    }

    pub fn has_process(&self) -> bool {
        self.worker.is_some()
    }

    fn pid(&self) -> Option<u32> {
        self.worker.as_ref().map(|worker| worker.process.id())
    }

    /// Returns when `stopping` is cancelled and the slot is empty.
    pub async fn run(mut self, stopping: &CancellationToken) {
        let mut assignments = self.host.assignments.clone();
        assignments.mark_changed();
        let mut stopped = false;
        while !stopped || self.slot.tenant().is_some() {
            let deadline = self.slot.deadline().map(|due| tokio::time::sleep_until(due.into()));
            let event = tokio::select! {
                biased;
                () = stopping.cancelled(), if !stopped => {
                    stopped = true;
                    Some(Event::Wanted(None))
                }
                Ok(()) = assignments.changed(), if !stopped => self.host.wanted(self.port).map(Event::Wanted),
                Some(launched) = OptionFuture::from(self.launching.as_mut()) => Some(self.launched(launched)),
                Some(status) = OptionFuture::from(self.worker.as_mut().map(Worker::wait)) => Some(self.exited(status)),
                Ok(()) = self.heartbeats.changed() => self.heard(),
                Some(()) = OptionFuture::from(deadline) => Some(Event::Deadline),
            };
            for action in event.map(|event| self.slot.step(Instant::now(), event)).unwrap_or_default() {
                self.act(action);
            }
            self.publish();
        }
    }

    fn key(&self) -> Option<&WorkerKey> {
        self.slot.tenant().map(|tenant| &tenant.key)
    }

    fn act(&mut self, action: Action) {
        let (host, port) = (self.host.clone(), self.port);
        match (action, &self.worker) {
            (Action::Launch(key), _) => {
                self.launching = Some(async move { launch(&host, port, &key).await }.boxed())
            }
            (Action::AbandonLaunch, _) => self.launching = None,
            (Action::Terminate, Some(worker)) => worker.signal(Signal::TERM),
            (Action::Kill, Some(worker)) => {
                tracing::warn!(port, pid = worker.process.id(), "killing a worker that does not answer");
                worker.signal(Signal::KILL);
            }
            (Action::Terminate | Action::Kill, None) => {}
        }
    }

    fn launched(&mut self, launched: Result<(Worker, u64)>) -> Event {
        self.launching = None;
        let (port, topology) = (self.port, self.key().map(|key| key.topology_id.clone()));
        let (worker, log_start) = match launched {
            Ok(launched) => launched,
            Err(why) => {
                tracing::warn!(port, topology, "cannot start a worker: {why:#}");
                return Event::Gone(Fault {
                    invalid_input: why.is::<InvalidInput>(),
                    ..Fault::new(format!("{why:#}"))
                });
            }
        };
        tracing::info!(port, pid = worker.process.id(), topology, "started a worker");
        let log_writer = worker.log_writer.as_ref().and_then(Process::identity);
        if let Some((key, identity)) = self.key().cloned().zip(worker.process.identity())
            && let Err(why) = self.host.folder.write_slot(port, key, identity, log_writer)
        {
            tracing::warn!(
                port,
                "the next supervisor will restart this worker instead of adopting it: {why:#}"
            );
        }
        (self.worker, self.log_start) = (Some(worker), log_start);
        Event::Launched
    }

    fn exited(&mut self, status: Option<ExitStatus>) -> Event {
        let (port, pid) = (self.port, self.pid());
        (self.worker, self.progress, self.shares, self.readings) = (None, None, BTreeMap::new(), None);
        self.host.folder.clear_slot(port);
        let mut message =
            status.map_or("the worker died".to_owned(), |status| format!("the worker died ({status})"));
        if self
            .slot
            .tenant()
            .is_some_and(|tenant| tenant.state() == pampero_topology::status::WorkerState::Stopping)
        {
            tracing::info!(port, pid, "a worker has stopped");
        } else {
            tracing::warn!(port, pid, "{message}");
        }
        let last_words = self
            .key()
            .map(|key| self.host.logs.since(&key.topology_id, key.index, self.log_start))
            .unwrap_or_default();
        if last_words.contains("version `GLIBC_") {
            message += "; it was built against a newer libc than this host has";
        }
        if let Some(limit) = self.host.config.workers.confinement.memory_bytes
            && last_words.contains("memory allocation of")
        {
            message += &format!("; it reached the supervisor's --worker-memory of {} MiB", limit >> 20);
        }
        Event::Gone(Fault {
            outage: false,
            message,
            invalid_input: status.and_then(|status| status.code()) == Some(2),
            log_tail: logs::tail(&last_words),
        })
    }

    fn heard(&mut self) -> Option<Event> {
        let Heartbeat { pid, progress, shares, readings, .. } = self.heartbeats.borrow_and_update().clone();
        let progress = progress.filter(|_| self.pid() == Some(pid))?;
        let opened = progress.stage() != v1::Stage::Opening;
        (self.progress, self.shares, self.readings) = (Some(progress), shares, readings);
        Some(Event::Heard { opened })
    }

    fn publish(&self) {
        let report = self.slot.tenant().map(|tenant| WorkerReport {
            topology_id: tenant.key.topology_id.clone(),
            index: tenant.key.index as u32,
            epoch: tenant.key.epoch,
            state: v1::WorkerState::from(tenant.state()).into(),
            pid: self.pid(),
            restarts: tenant.restarts,
            progress: self.progress.clone(),
            fault: tenant.fault.clone().map(Into::into),
            last_crash: tenant.last_crash.clone().map(Into::into),
            failures: tenant.failures_in_a_row,
            shares: self.shares.clone(),
            readings: self.readings.clone(),
        });
        let headline = |report: &Option<WorkerReport>| {
            let report = report.as_ref()?;
            Some((
                (report.state, report.shares.clone()),
                report.progress.as_ref().map(|progress| {
                    (
                        progress.stage,
                        progress.fault.is_some(),
                        progress.checkpoints.as_ref().map(|it| it.savepoint.clone()),
                    )
                }),
            ))
        };
        let latest = headline(&report);
        if headline(&self.host.ports[&self.port].report.send_replace(report)) != latest {
            self.host.news.notify_one();
        }
    }
}
