//! One share that this worker runs: its engine and its links.

use crate::drpc::Lines;
use crate::{WorkerArgs, registry};
use anyhow::Result;
use pampero_proto::v1::{Offer, Orders};
use pampero_runtime::drpc::Wicket;
use pampero_runtime::{Engine, Placement, Topology};
use pampero_tls::Security;
use pampero_topology::status::{Fault, Progress, SavedPositions, Stage};
use pampero_topology::{Mode, Wishes};
use pampero_transport::{Mesh, Peer, Roster, Switchboard};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Notify, watch};

/// How long a peer may be out of reach before that counts as a fault.
const LINK_PATIENCE: Duration = Duration::from_secs(20);

pub struct Share {
    pub engine: Engine,
    pub mesh: Mesh,
    pub epoch: u64,
    roster: watch::Sender<Roster>,
    mode: Mode,
    wishes: Option<Wishes>,
    /// Whether all the peers have been connected at once. The spouts wait for that, so that their
    /// first trees do not time out while another worker is still being fetched.
    joined: bool,
    down_since: BTreeMap<usize, Instant>,
    /// For each task that serves a function.
    lines: Option<Vec<Lines>>,
}

fn roster(orders: &Orders, this_share: usize) -> Roster {
    let shares = orders.shares.iter().map(|peer| Peer { address: peer.address.clone(), epoch: peer.epoch });
    Roster { topology_id: orders.topology_id.clone(), this_share, shares: shares.collect() }
}

impl Share {
    pub fn start(
        topology: Topology,
        orders: &Orders,
        index: usize,
        positions: SavedPositions,
        args: &WorkerArgs,
        switchboard: &Switchboard,
        changed: &Arc<Notify>,
    ) -> Result<Self> {
        let epoch = orders.shares[index].epoch;
        let checkpoints = orders.checkpoints.as_ref().map(|orders| registry::keeping(orders, args, epoch));
        let shares = orders.shares.iter().map(|it| it.executors.iter().map(|&range| range.into()).collect());
        let (placement, notify) = (
            Placement { shares: shares.collect(), this_share: index, positions, checkpoints },
            changed.clone(),
        );
        let engine = Engine::start(topology, &placement, move || notify.notify_one())?;
        let roster = watch::Sender::new(roster(orders, index));
        let mesh = switchboard.join(engine.network(), roster.subscribe(), changed.clone());
        Ok(Self {
            engine,
            mesh,
            epoch,
            roster,
            mode: Mode::Inactive,
            wishes: None,
            joined: false,
            down_since: BTreeMap::new(),
            lines: None,
        })
    }

    /// Follows the orders, and says how it is doing.
    pub fn review(&mut self, orders: &Orders, security: &Security) -> Progress {
        self.keep_lines(orders, security);
        self.roster.send_if_modified(|known| {
            let latest = roster(orders, known.this_share);
            std::mem::replace(known, latest) != *known
        });
        let mut progress = self.engine.progress();
        self.watch_links(orders, &mut progress);
        let mode = match orders.mode().into() {
            Mode::Active if !self.joined => Mode::Inactive,
            mode => mode,
        };
        if std::mem::replace(&mut self.mode, mode) != mode {
            self.engine.set_mode(mode);
        }
        if let Some(wishes) =
            orders.checkpoints.as_ref().map(registry::wishes).filter(|it| Some(it) != self.wishes.as_ref())
        {
            self.engine.set_wishes(self.wishes.insert(wishes).clone());
        }
        progress
    }

    fn keep_lines(&mut self, orders: &Orders, security: &Security) {
        let (share, epoch) = (self.roster.borrow().this_share as u32, self.epoch);
        let lines = |wicket: Arc<Wicket>| {
            let (topology_id, function) = (orders.topology_id.clone(), wicket.function.name.clone());
            Lines::new(wicket, Offer { topology_id, function, share, epoch }, security.clone())
        };
        let all = self.lines.get_or_insert_with(|| self.engine.wickets().map(lines).collect());
        all.iter_mut().for_each(|lines| lines.review(&orders.nimbuses));
    }

    fn watch_links(&mut self, orders: &Orders, progress: &mut Progress) {
        let down = self.mesh.links().down;
        self.down_since.retain(|peer, _| down.contains_key(peer));
        for (&peer, why) in &down {
            let address = orders.shares.get(peer).map_or("", |peer| &peer.address);
            let since = self.down_since.entry(peer).or_insert_with(|| {
                if self.joined
                    && orders.checkpoints.is_none()
                    && self.mode != Mode::Draining
                    && progress.figures.iter().any(|it| it.pending > 0)
                {
                    tracing::warn!(peer, address, "lost a peer, so pending tuples will be replayed: {why}");
                } else {
                    tracing::debug!(peer, address, "no link to a peer: {why}");
                }
                Instant::now()
            });
            if since.elapsed() > LINK_PATIENCE && !address.is_empty() {
                let advice = "check --advertise and that the hosts can reach each other's slots";
                progress.fault.get_or_insert(Fault::new(format!(
                    "no link to worker {peer} at {address}: {why}; {advice}"
                )));
            }
        }
        self.joined |= down.is_empty();
        if !self.joined {
            progress.stage = Stage::Opening;
        }
    }
}
