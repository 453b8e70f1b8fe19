//! A started worker's loop: follow orders, watch the links, report.

use crate::control::Control;
use anyhow::Result;
use pampero_proto::v1::Orders;
use pampero_runtime::Engine;
use pampero_topology::Mode;
use pampero_topology::status::{Fault, Progress, Stage};
use pampero_transport::{Links, Mesh, Peer, Roster};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// Changes that come closer together than this share a report.
const REPORT_GAP: Duration = Duration::from_millis(2);
/// How long a peer may be out of reach before that counts as a fault.
const LINK_PATIENCE: Duration = Duration::from_secs(20);

pub struct Running<'a> {
    engine: &'a Engine,
    orders: Orders,
    control: Control,
    mode: Mode,
    /// Whether all the peers have been connected at once. The spouts wait for that, so that their
    /// first trees do not time out while another worker is still being fetched.
    joined: bool,
    down_since: BTreeMap<usize, Instant>,
    /// The last one logged.
    fault: Option<Fault>,
}

impl<'a> Running<'a> {
    pub fn new(engine: &'a Engine, orders: Orders, control: Control) -> Self {
        Self {
            engine,
            orders,
            control,
            mode: Mode::Inactive,
            joined: false,
            down_since: BTreeMap::new(),
            fault: None,
        }
    }

    pub async fn run(mut self, listener: TcpListener, changed: &Notify) -> Result<()> {
        let roster = watch::Sender::new(self.roster());
        let mesh = Mesh::new(self.engine.network(), roster.subscribe());
        let mut down = mesh.down();
        let mut serving = tokio::spawn(mesh.run(listener));
        loop {
            self.review(&down.borrow_and_update());
            tokio::time::sleep(REPORT_GAP).await;
            tokio::select! {
                orders = self.control.next_orders() => {
                    self.orders = orders?;
                    roster.send_replace(self.roster());
                }
                served = &mut serving => return served?,
                _ = down.changed() => {}
                () = changed.notified() => {}
                () = tokio::time::sleep(REPORT_INTERVAL) => {}
            }
        }
    }

    fn roster(&self) -> Roster {
        let workers =
            self.orders.workers.iter().map(|peer| Peer { address: peer.address.clone(), epoch: peer.epoch });
        Roster {
            topology_id: self.orders.topology_id.clone(),
            this_worker: self.orders.index as usize,
            workers: workers.collect(),
        }
    }

    fn review(&mut self, down: &Links) {
        let mut progress = self.engine.progress();
        self.watch_links(down, &mut progress);
        let mode = match self.orders.mode().into() {
            Mode::Active if !self.joined => Mode::Inactive,
            mode => mode,
        };
        if std::mem::replace(&mut self.mode, mode) != mode {
            self.engine.set_mode(mode);
        }
        if self.fault != progress.fault {
            self.fault.clone_from(&progress.fault);
            self.fault.iter().for_each(|fault| tracing::warn!("{}", fault.message));
        }
        self.control.report(progress);
    }

    fn watch_links(&mut self, down: &Links, progress: &mut Progress) {
        self.down_since.retain(|peer, _| down.contains_key(peer));
        for (&peer, why) in down {
            let address = self.orders.workers.get(peer).map_or("", |peer| &peer.address);
            let since = self.down_since.entry(peer).or_insert_with(|| {
                if self.joined
                    && self.mode != Mode::Draining
                    && progress.figures.iter().any(|it| it.pending > 0)
                {
                    tracing::warn!(peer, address, "lost a peer, so pending tuples will be replayed: {why}");
                } else {
                    tracing::debug!(peer, address, "no link to a peer: {why}");
                }
                Instant::now()
            });
            if since.elapsed() > LINK_PATIENCE {
                let advice = "check --advertise and that the hosts can reach each other's slots";
                let message = format!("no link to worker {peer} at {address}: {why}; {advice}");
                progress.fault.get_or_insert(Fault {
                    message,
                    invalid_input: false,
                    log_tail: String::new(),
                });
            }
        }
        self.joined |= down.is_empty();
        if !self.joined {
            progress.stage = Stage::Opening;
        }
    }
}
