//! A started worker's loop: follow orders, watch the shares, report.

use crate::control::Control;
use crate::readings::Reader;
use crate::share::Share;
use crate::{nobody_reads, taps};
use anyhow::{Result, anyhow, bail, ensure};
use pampero_proto::v1::{self, Orders};
use pampero_runtime::{Provisions, Topology};
use pampero_sharing::Commons;
use pampero_tls::Security;
use pampero_topology::Layout;
use pampero_topology::status::{Fault, Figures, Progress, SavedPositions, Stage};
use pampero_transport::Switchboard;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::sleep;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// While the spouts' positions move. What the supervisor has last heard is where a restart resumes.
const BUSY_REPORT_INTERVAL: Duration = Duration::from_millis(250);
/// Changes that come closer together than this share a report.
const REPORT_GAP: Duration = Duration::from_millis(2);

pub struct Running {
    topology: Topology,
    orders: Orders,
    control: Control,
    security: Security,
    switchboard: Switchboard,
    commons: Arc<Commons>,
    changed: Arc<Notify>,
    shares: BTreeMap<u32, Share>,
    /// Guests that have left, while their tasks close.
    leaving: JoinSet<Result<()>>,
    /// As last reported.
    fault: Option<Fault>,
    positions: SavedPositions,
    reader: Reader,
    taps: mpsc::Receiver<taps::Request>,
}

/// Why the loop ended, if it was for no error.
enum Ending {
    Told,
    /// Waiting for the tasks to close would only delay the restart.
    Hung(String),
}

impl Running {
    pub fn new(
        mut topology: Topology,
        provisions: Provisions,
        orders: Orders,
        control: Control,
    ) -> Result<Self> {
        let security = Security::given(orders.credentials.clone().map(Into::into)).map_err(|why| {
            anyhow!("cannot use the credentials from the supervisor: {why}; check the supervisor's own")
        })?;
        let commons = Commons::new(&orders, security.clone());
        topology.provide(Provisions { commons: Some(commons.clone()), ..provisions });
        Ok(Self {
            commons,
            reader: Reader::default(),
            taps: taps::serve(&control.args),
            topology,
            orders,
            control,
            switchboard: Switchboard::new(security.clone()),
            security,
            changed: Arc::default(),
            shares: BTreeMap::new(),
            leaving: JoinSet::new(),
            fault: None,
            positions: SavedPositions::new(),
        })
    }

    pub async fn run(mut self, listener: TcpListener) -> Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let serving = tokio::spawn(self.switchboard.clone().serve(
            listener,
            self.orders.topology_id.clone(),
            self.commons.routes(),
        ));
        let ending = tokio::select! {
            ending = self.keep_reviewing() => ending,
            served = serving => served?.map(|()| Ending::Told),
            _ = terminate.recv() => Ok(Ending::Told),
            _ = interrupt.recv() => Ok(Ending::Told),
        };
        if let Ok(Ending::Hung(why)) = ending {
            bail!(why);
        }
        std::mem::take(&mut self.shares).into_values().for_each(|share| self.stop(share));
        let stopped: Result<()> = self.leaving.join_all().await.into_iter().collect();
        tracing::info!(worker = self.orders.index, "worker stopped");
        ending.and(stopped)
    }

    fn stop(&mut self, Share { engine, .. }: Share) {
        self.leaving.spawn_blocking(move || engine.stop());
    }

    async fn keep_reviewing(&mut self) -> Result<Ending> {
        let mut looked = Instant::now();
        loop {
            let trouble = self.follow_orders().await?;
            let interval = self.report(trouble);
            // A longer gap means that the whole process was paused.
            let elapsed = std::mem::replace(&mut looked, Instant::now()).elapsed().min(2 * REPORT_INTERVAL);
            if let Some(hung) = self.shares.values_mut().find_map(|share| share.engine.find_hang(elapsed)) {
                return Ok(Ending::Hung(hung));
            }
            ensure!(!nobody_reads(std::io::stderr()), "stopping, since the writer of its log has ended");
            sleep(REPORT_GAP).await;
            tokio::select! {
                orders = self.control.next_orders() => self.take(orders?)?,
                Some(left) = self.leaving.join_next() => left??,
                () = self.changed.notified() => {}
                Some((request, reply)) = self.taps.recv() => {
                    reply.send(taps::draw(&request, self.shares.values().map(|share| &share.engine))).ok();
                }
                () = sleep(interval) => {}
            }
        }
    }

    fn take(&mut self, orders: Orders) -> Result<()> {
        crate::log_levels::follow(&orders.log_levels);
        self.commons.follow(&orders);
        let last = std::mem::replace(&mut self.orders, orders).credentials;
        ensure!(
            last.is_some() == self.orders.credentials.is_some(),
            "stopping, since the supervisor has turned TLS on or off"
        );
        // The links that are open do not depend on it.
        if let Some(renewed) = self.orders.credentials.clone().filter(|it| Some(it) != last.as_ref())
            && let Err(why) = self.security.replace(renewed.into())
        {
            tracing::warn!("cannot use the credentials from the supervisor: {why}");
        }
        Ok(())
    }

    /// Starts and stops shares. Returns why one cannot be started yet, if that is so.
    async fn follow_orders(&mut self) -> Result<Option<Fault>> {
        let own = self.orders.index;
        for (index, why) in
            Vec::from_iter(self.shares.iter().filter_map(|(&at, it)| Some((at, it.mesh.links().replaced?))))
        {
            if index == own {
                bail!("stopping: {why}");
            }
            // The orders are out of date, and would start it again.
            self.orders.shares.get_mut(index as usize).into_iter().for_each(|share| share.worker = None);
        }
        let wanted = (0..).zip(&self.orders.shares).filter(|(_, share)| share.worker == Some(own));
        let wanted: BTreeMap<u32, v1::Share> = wanted.map(|(index, share)| (index, share.clone())).collect();
        let is_unwanted =
            |index: &u32, share: &mut Share| wanted.get(index).is_none_or(|it| it.epoch != share.epoch);
        for (index, share) in Vec::from_iter(self.shares.extract_if(.., is_unwanted)) {
            tracing::info!("the executors of worker {index} are leaving");
            self.stop(share);
        }
        for (&index, share) in &wanted {
            if self.shares.contains_key(&index) {
                continue;
            }
            let positions = match self.has_spouts(share) && self.orders.checkpoints.is_none() {
                true => self.control.recall(index, share.epoch).await,
                false => Ok(SavedPositions::new()),
            };
            let positions = match positions {
                Ok(positions) => positions,
                Err(why) => {
                    return Ok(Some(Fault::new(format!("cannot read where its spouts resume: {why}"))));
                }
            };
            if index != own {
                tracing::info!("taking on the executors of worker {index}, which has no slot");
            }
            let (topology, switchboard) = (self.topology.clone(), &self.switchboard);
            self.shares.insert(
                index,
                Share::start(
                    topology,
                    &self.orders,
                    index as usize,
                    positions,
                    &self.control.args,
                    switchboard,
                    &self.changed,
                )?,
            );
        }
        Ok(None)
    }

    fn has_spouts(&self, share: &v1::Share) -> bool {
        let (graph, layout) = (self.topology.graph(), Layout::of(self.topology.graph()));
        share.executors.iter().any(|executor| layout.position_key(graph, executor.first).is_some())
    }

    /// Returns how soon the next report is due.
    fn report(&mut self, trouble: Option<Fault>) -> Duration {
        let stage = if trouble.is_some() { Stage::Opening } else { Stage::Finished };
        let figures = vec![Figures::default(); self.topology.graph().components.len()];
        let mut progress = Progress { stage, figures, fault: trouble, ..Progress::default() };
        self.shares
            .values_mut()
            .for_each(|share| progress.absorb(share.review(&self.orders, &self.security)));
        if self.fault != progress.fault {
            self.fault.clone_from(&progress.fault);
            self.fault.iter().for_each(|fault| tracing::warn!("{}", fault.message));
        }
        let has_moved =
            std::mem::replace(&mut self.positions, progress.positions.clone()) != progress.positions;
        let engines = self.shares.values().map(|share| &share.engine);
        let readings = self.reader.read_if_due(&self.orders, progress.stage, engines);
        self.control.report(
            progress,
            self.shares.iter().map(|(&index, share)| (index, share.epoch)).collect(),
            readings,
        );
        if has_moved { BUSY_REPORT_INTERVAL } else { REPORT_INTERVAL }
    }
}
