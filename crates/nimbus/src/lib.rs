//! Admits topologies, places their workers on supervisors' slots, and follows them to their end.
//!
//! `cluster` makes every decision, with no I/O. `term` stores those decisions while this nimbus
//! leads, `standby` keeps it ready to, and `api` and `supervision` are the gRPC services.
//! `drpc` passes calls on to the topologies that serve them. `histories` and `taps` show what they do.
//! `labels` hides that from those who are not cleared, and `overview` is for services that are mounted here.

mod access;
mod api;
#[doc(hidden)]
pub mod cluster;
mod drpc;
mod examine;
mod histories;
mod labels;
mod overview;
mod scheduler;
mod standby;
mod supervision;
mod taps;
mod term;
mod tickets;
mod uploads;

pub use overview::{Mount, Overview};

use anyhow::{Context, Result};
use axum::http::StatusCode;
use cluster::DefaultStore;
use drpc::Exchange;
use pampero_proto::net;
use pampero_proto::net::health::{self, Health};
use pampero_proto::v1::drpc_server::DrpcServer;
use pampero_proto::v1::nimbus_server::NimbusServer;
use pampero_proto::v1::standby_server::StandbyServer;
use pampero_proto::v1::supervision_server::SupervisionServer;
use pampero_store::{Assignment, ClusterState, Mirror, NimbusRecord, StoreError, Version, leader_address};
use pampero_tls::Security;
use pampero_topology::limits;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use term::Term;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use uploads::Depot;

const CAMPAIGN_INTERVAL: Duration = Duration::from_millis(250);
/// A nimbus that lacks an upload gives the others this long to take a vacant lead.
const HANDICAP: Duration = Duration::from_secs(2);

pub struct Config {
    pub listener: TcpListener,
    /// The `HOST:PORT` at which supervisors reach the listener.
    pub advertise: String,
    /// Where it serves HTTP, if it does.
    pub site: Option<net::Site>,
    pub mount: Option<Mount>,
    pub dir: PathBuf,
    /// The store of topologies that name none. Without it, that is a folder in `dir`, on this host alone.
    pub checkpoints: Option<String>,
    pub security: Security,
}

/// What the services share.
#[derive(Clone)]
struct Nimbus {
    /// The current term, or why this nimbus is not leading.
    role: watch::Sender<Result<Arc<Term>, String>>,
    depot: Arc<Depot>,
    state: ClusterState,
    default_store: DefaultStore,
    address: String,
    http: Option<std::net::SocketAddr>,
    security: Security,
    health: Health,
    leader: Mirror<NimbusRecord>,
    nimbuses: Mirror<NimbusRecord>,
    assignments: Mirror<Assignment>,
    exchange: Arc<Exchange>,
}

/// Serves, as the leader or as a standby, until `stop` is done.
pub async fn run(state: ClusterState, config: Config, stop: impl Future<Output = ()>) -> Result<()> {
    let depot = Arc::new(Depot::open(&config.dir)?);
    let (health, routes) = Health::new(&config.advertise).await;
    health.set(health::LEADING, false).await;
    let own_store = DefaultStore {
        location: std::path::absolute(config.dir.join("checkpoints"))?.to_string_lossy().into_owned(),
        only_on: config.advertise.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']).to_owned()),
    };
    let (assignments, stopped) = (state.assignments(), CancellationToken::new());
    let nimbus = Nimbus {
        state: state.clone(),
        default_store: config
            .checkpoints
            .map_or(own_store, |location| DefaultStore { location, only_on: None }),
        role: watch::Sender::new(Err("it is starting".to_owned())),
        depot,
        address: config.advertise,
        http: config.site.as_ref().map(|site| site.address),
        security: config.security.clone(),
        health,
        leader: state.leader(),
        nimbuses: state.nimbuses(),
        exchange: Exchange::new(assignments.clone(), stopped.clone()),
        assignments,
    };
    let routes = routes
        .add_service(NimbusServer::new(nimbus.clone()))
        .add_service(StandbyServer::new(nimbus.clone()))
        .add_service(DrpcServer::new(nimbus.clone()).max_decoding_message_size(limits::ENCODED_TUPLE_BYTES))
        .add_service(
            SupervisionServer::new(nimbus.clone()).max_decoding_message_size(net::MOST_MESSAGE_BYTES),
        );
    let routes =
        config.mount.into_iter().fold(routes, |routes, mount| mount(routes, Overview(nimbus.clone())));
    let serving = net::serve(config.listener, config.security, Arc::new(access::may_call), routes);
    let record = NimbusRecord {
        address: nimbus.address.clone(),
        version: Version::current(),
        started_ms: pampero_topology::status::unix_ms(),
    };
    let web = async {
        if let Some(site) = config.site {
            site.serve(nimbus.relay(), nimbus.web_routes(), stopped.clone()).await;
        }
    };
    let work = async {
        let mut leadership = None;
        let outcome = tokio::select! {
            served = serving => served.context("nimbus cannot serve"),
            unreadable = nimbus.keep_campaigning(&state, &record, &mut leadership) => Err(unreadable.into()),
            never = nimbus.keep_uploads(&state) => match never {},
            () = stop => Ok(()),
        };
        nimbus.stand_by("it is stopping".to_owned());
        stopped.cancel();
        if let Some(leadership) = leadership {
            leadership.resign().await;
        }
        outcome
    };
    tokio::join!(work, web, state.register_nimbus(&record, stopped.cancelled())).0
}

impl Nimbus {
    fn relay(&self) -> net::Relay {
        let (role, leader, own) = (self.role.subscribe(), self.leader.clone(), self.address.clone());
        let find = move || match role.borrow().is_ok() {
            true => Some(own.clone()),
            false => leader_address(&leader).filter(|leader| *leader != own),
        };
        net::Relay::new(self.address.clone(), self.security.clone(), find)
    }

    fn web_routes(&self) -> axum::Router {
        let nothing = async || {
            net::refusal(StatusCode::NOT_FOUND, "there is nothing here; functions are at /drpc/FUNCTION")
        };
        drpc::routes(self.exchange.clone()).fallback(nothing)
    }

    /// Returns only if the store holds something unreadable.
    async fn keep_campaigning(
        &self,
        state: &ClusterState,
        record: &NimbusRecord,
        held: &mut Option<pampero_store::Leadership>,
    ) -> StoreError {
        loop {
            if !self.missing_uploads().is_empty() && !self.others().is_empty() {
                tokio::time::sleep(HANDICAP).await;
            }
            let ended = match state.campaign(record).await {
                Ok(Ok(leadership)) => Err(term::lead(self, state, held.insert(leadership)).await),
                Ok(Err(Some(leader))) if leader.address == record.address => {
                    Ok("the lease of the last nimbus here has not ended".to_owned())
                }
                Ok(Err(Some(leader))) => Ok(format!("the nimbus at {} leads", leader.address)),
                Ok(Err(None)) => Ok("another nimbus leads".to_owned()),
                Err(error) => Err(error),
            };
            self.show_health(ended.is_ok(), false).await;
            match ended {
                Err(unreadable @ StoreError::Unreadable(_)) => return unreadable,
                ended => self.stand_by(ended.unwrap_or_else(|error| error.to_string())),
            }
            if let Some(leadership) = held.take() {
                leadership.resign().await;
            }
            tokio::time::sleep(CAMPAIGN_INTERVAL).await;
        }
    }

    /// A nimbus is ready if it can read etcd, whether it leads or not.
    async fn show_health(&self, ready: bool, leading: bool) {
        self.health.set(health::READY, ready).await;
        self.health.set(health::LEADING, leading).await;
    }

    fn stand_by(&self, why: String) {
        if self.role.borrow().as_ref().err() != Some(&why) {
            tracing::info!("not leading: {why}");
            if let Ok(term) = self.role.send_replace(Err(why)) {
                term.ended.cancel();
            }
        }
    }

    fn term(&self) -> Result<Arc<Term>, Status> {
        let leader = || leader_address(&self.leader).filter(|leader| *leader != self.address);
        self.role.borrow().clone().map_err(|why| not_leading(&why, leader()))
    }

    /// The addresses of the other nimbuses.
    fn others(&self) -> Vec<String> {
        let all = self.nimbuses.borrow();
        all.iter().flat_map(|all| all.keys()).filter(|address| **address != self.address).cloned().collect()
    }
}

fn not_leading(why: &str, leader: Option<String>) -> Status {
    let mut status = Status::unavailable(format!("not leading: {why}"));
    let leader = leader.and_then(|leader| leader.parse().ok());
    status
        .metadata_mut()
        .insert(net::STANDBY_HEADER, leader.unwrap_or(tonic::metadata::MetadataValue::from_static("")));
    status
}
