//! What a worker is told: its part of the assignment, and its credentials.

use crate::host::Host;
use crate::slot::WorkerKey;
use futures_util::future;
use futures_util::stream::{self, Stream, StreamExt};
use pampero_proto::net;
use pampero_proto::v1::{self, Orders};
use pampero_store::{Assignment, CheckpointOrders, Clearances, Directory, Share};
use pampero_tls::Credentials;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::time::{MissedTickBehavior, interval};
use tokio_stream::wrappers::{IntervalStream, WatchStream};
use tonic::Status;

const RENEWAL_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A worker's orders, at once and whenever they change.
pub fn follow(host: Arc<Host>, key: WorkerKey) -> impl Stream<Item = Result<Orders, Status>> {
    let mut ticks = interval(RENEWAL_CHECK_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let news = stream::select(
        stream::select(
            WatchStream::new(host.assignments.clone()).map(drop),
            WatchStream::new(host.nimbuses.clone()).map(drop),
        ),
        stream::select(
            WatchStream::new(host.archives.clone()).map(drop),
            WatchStream::new(host.clearances.clone()).map(drop),
        ),
    );
    let events = stream::select(news.map(|()| true), IntervalStream::new(ticks).map(|_| false));
    let mut briefing = Briefing { host, key, issued: None, sent: None };
    events.filter_map(move |is_news| {
        future::ready((is_news || briefing.is_renewal_due()).then(|| briefing.next()).flatten())
    })
}

struct Briefing {
    host: Arc<Host>,
    key: WorkerKey,
    issued: Option<Issued>,
    sent: Option<Orders>,
}

struct Issued {
    credentials: v1::Credentials,
    by: Arc<Credentials>,
    /// On the clock that certificates go by.
    renew_at: SystemTime,
}

impl Briefing {
    /// When a third of the certificate's life has passed, or the supervisor's own files have changed.
    fn is_renewal_due(&self) -> bool {
        let is_fresh = |own| {
            self.issued
                .as_ref()
                .is_some_and(|it| Arc::ptr_eq(&it.by, &own) && SystemTime::now() < it.renew_at)
        };
        self.host.config.security.current().is_some_and(|own| !is_fresh(own))
    }

    /// `None` if nothing has changed, or the placement is no longer assigned.
    fn next(&mut self) -> Option<Result<Orders, Status>> {
        let assignment = self.host.assignment(&self.key.topology_id)?;
        assignment.shares.get(self.key.index).filter(|share| share.epoch == self.key.epoch)?;
        if let Err(why) = self.renew(&assignment) {
            return Some(Err(Status::internal(format!("cannot issue the worker's certificate: {why}"))));
        }
        let sharing = if assignment.dealings.is_empty() { None } else { Some(self.sharing(&assignment)?) };
        let orders = self.orders(assignment, sharing);
        (self.sent.replace(orders.clone()).as_ref() != Some(&orders)).then_some(Ok(orders))
    }

    fn renew(&mut self, assignment: &Assignment) -> Result<(), String> {
        if let Some(own) = self.host.config.security.current().filter(|_| self.is_renewal_due()) {
            let life = self.host.config.workers.certificate_life;
            let credentials =
                own.for_worker(&assignment.topology_id, assignment.owner.as_deref(), life)?.into();
            self.issued = Some(Issued { credentials, by: own, renew_at: SystemTime::now() + life / 3 });
        }
        Ok(())
    }

    /// `None` until the records are known.
    fn sharing(&self, assignment: &Assignment) -> Option<v1::SharingOrders> {
        let (all, archives, clearances) =
            (self.host.assignments.borrow(), self.host.archives.borrow(), self.host.clearances.borrow());
        Some(
            Directory::new(all.as_ref()?.values(), archives.as_ref()?, Clearances(clearances.as_ref()?))
                .orders(assignment),
        )
    }

    fn orders(&self, assignment: Assignment, sharing: Option<v1::SharingOrders>) -> Orders {
        let share = |(index, share): (usize, &Share)| v1::Share {
            address: assignment
                .slot_of(index)
                .map(|slot| net::address(&slot.host, slot.port))
                .unwrap_or_default(),
            epoch: share.epoch,
            executors: share.executors.iter().map(|&executor| executor.into()).collect(),
            worker: share.home.worker(index).map(|worker| worker as u32),
        };
        Orders {
            definition_path: self.host.cache.path(&assignment.definition).to_string_lossy().into_owned(),
            index: self.key.index as u32,
            shares: assignment.shares.iter().enumerate().map(share).collect(),
            mode: v1::Mode::from(assignment.mode).into(),
            topology_id: assignment.topology_id,
            executors: assignment.executors,
            sharing,
            tasks_read_singly: assignment.tasks_read_singly,
            checkpoints: assignment.checkpoints.map(|CheckpointOrders { plan, wishes, .. }| {
                v1::CheckpointOrders {
                    folder: plan.folder,
                    version: plan.version,
                    discard: plan.discard,
                    savepoint: wishes.savepoint,
                    on_trial: wishes.on_trial,
                }
            }),
            log_levels: assignment
                .log_levels
                .into_iter()
                .map(|(logger, it)| (logger, it.level.to_string()))
                .collect(),
            nimbuses: self.host.nimbuses.borrow().iter().flat_map(|all| all.keys().cloned()).collect(),
            credentials: self.issued.as_ref().map(|issued| issued.credentials.clone()),
        }
    }
}
