//! Admits topologies, places their workers on supervisors' slots, and follows them to their end.
//!
//! `cluster` makes every decision, with no I/O. `term` stores those decisions while this nimbus
//! leads, and `api` and `supervision` are the two gRPC services.

mod api;
mod cluster;
mod scheduler;
mod supervision;
mod term;
mod uploads;

use anyhow::{Context, Result};
use pampero_proto::net;
use pampero_proto::v1::nimbus_server::NimbusServer;
use pampero_proto::v1::supervision_server::SupervisionServer;
use pampero_store::{ClusterState, LeaderRecord, StoreError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use term::Term;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::Status;
use uploads::Depot;

const CAMPAIGN_INTERVAL: Duration = Duration::from_millis(250);

pub struct Config {
    pub listener: TcpListener,
    /// The `HOST:PORT` at which supervisors reach the listener.
    pub advertise: String,
    pub dir: PathBuf,
}

/// What the services share.
#[derive(Clone)]
struct Nimbus {
    /// The current term, or why this nimbus is not leading.
    role: watch::Sender<Result<Arc<Term>, String>>,
    depot: Arc<Depot>,
    address: String,
}

/// Serves, as the leader or as a standby, until `stop` is done.
pub async fn run(state: ClusterState, config: Config, stop: impl Future<Output = ()>) -> Result<()> {
    let depot = Arc::new(Depot::open(config.dir.join("uploads"))?);
    let nimbus = Nimbus {
        role: watch::Sender::new(Err("it is starting".to_owned())),
        depot,
        address: config.advertise,
    };
    let serving = net::server()
        .add_service(NimbusServer::new(nimbus.clone()))
        .add_service(
            SupervisionServer::new(nimbus.clone()).max_decoding_message_size(net::MOST_MESSAGE_BYTES),
        )
        .serve_with_incoming(net::incoming(config.listener));
    let mut leadership = None;
    let outcome = tokio::select! {
        served = serving => served.context("nimbus cannot serve"),
        unreadable = nimbus.keep_campaigning(&state, &mut leadership) => Err(unreadable.into()),
        () = stop => Ok(()),
    };
    nimbus.stand_by("it is stopping".to_owned());
    if let Some(leadership) = leadership {
        leadership.resign().await;
    }
    outcome
}

impl Nimbus {
    /// Returns only if the store holds something unreadable.
    async fn keep_campaigning(
        &self,
        state: &ClusterState,
        held: &mut Option<pampero_store::Leadership>,
    ) -> StoreError {
        let record = LeaderRecord { address: self.address.clone() };
        loop {
            let ended = match state.campaign(&record).await {
                Ok(Ok(leadership)) => Err(term::lead(self, state, held.insert(leadership)).await),
                Ok(Err(Some(leader))) if leader == record => {
                    Ok("the lease of the last nimbus here has not ended".to_owned())
                }
                Ok(Err(Some(leader))) => Ok(format!("the nimbus at {} leads", leader.address)),
                Ok(Err(None)) => Ok("another nimbus leads".to_owned()),
                Err(error) => Err(error),
            };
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

    fn stand_by(&self, why: String) {
        if self.role.borrow().as_ref().err() != Some(&why) {
            tracing::info!("not leading: {why}");
            if let Ok(term) = self.role.send_replace(Err(why)) {
                term.ended.cancel();
            }
        }
    }

    fn term(&self) -> Result<Arc<Term>, Status> {
        self.role.borrow().clone().map_err(|why| not_leading(&why))
    }
}

fn not_leading(why: &str) -> Status {
    let mut status = Status::unavailable(format!("not leading: {why}"));
    status.metadata_mut().insert(net::STANDBY_HEADER, tonic::metadata::MetadataValue::from_static("true"));
    status
}
