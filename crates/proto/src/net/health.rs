//! gRPC's standard health service, as the daemons serve it, and one daemon's look at another.

use super::{Expect, connect_to_whom, explain};
use crate::v1::Probe;
use futures_util::future::join_all;
use pampero_tls::{Identity, Security};
use std::io::ErrorKind;
use std::time::Duration;
use tokio::net::TcpStream;
use tonic::Code;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{HealthCheckRequest, health_check_response};
use tonic_health::server::{HealthReporter, health_reporter};

/// Serving while the daemon can do its work.
pub const READY: &str = "";
/// Serving while it runs, whatever else is down.
pub const LIVE: &str = "live";
/// Serving on the nimbus that leads.
pub const LEADING: &str = "pampero.v1.Nimbus";

const CHECK_TIMEOUT: Duration = Duration::from_secs(4);

pub fn is_health_method(method: &str) -> bool {
    method.starts_with("grpc.health.v1.Health/")
}

#[derive(Clone)]
pub struct Health(HealthReporter);

impl Health {
    /// The daemon's id is a service too, so that a caller can tell whom it has reached.
    pub async fn new(id: &str) -> (Self, Routes) {
        let (reporter, service) = health_reporter();
        let health = Self(reporter);
        for (service, serving) in [(READY, false), (LIVE, true), (id, true)] {
            health.set(service, serving).await;
        }
        (health, Routes::new(service))
    }

    pub async fn set(&self, service: &str, serving: bool) {
        self.0
            .set_service_status(
                service,
                if serving { ServingStatus::Serving } else { ServingStatus::NotServing },
            )
            .await;
    }
}

pub struct Answer {
    /// `None` if the daemon has no such service.
    pub serving: Option<bool>,
    /// `None` without TLS.
    pub identity: Option<Identity>,
}

pub async fn check(address: &str, service: &str, security: &Security) -> Result<Answer, String> {
    let ask = async {
        let (line, identity) = connect_to_whom(address, security, Expect::Daemon).await?;
        let serving = match HealthClient::new(line)
            .check(HealthCheckRequest { service: service.to_owned() })
            .await
        {
            Ok(answer) => Some(answer.get_ref().status() == health_check_response::ServingStatus::Serving),
            Err(status) if status.code() == Code::NotFound => None,
            Err(status) => return Err(explain(&status)),
        };
        Ok(Answer { serving, identity })
    };
    tokio::time::timeout(CHECK_TIMEOUT, ask)
        .await
        .unwrap_or_else(|_| Err(format!("no answer in {CHECK_TIMEOUT:?}")))
}

/// Dials a daemon at its advertised address, and returns its identity if there is TLS.
pub async fn probe(
    Probe { id, address, slots }: &Probe,
    security: &Security,
) -> Result<Option<Identity>, String> {
    let (answer, slots) =
        tokio::join!(check(address, id, security), join_all(slots.iter().map(|slot| knock(slot))));
    match answer.map_err(|why| format!("{address}: {why}"))? {
        Answer { serving: None, .. } => Err(format!("{address}: another daemon answers there")),
        Answer { identity, .. } => slots.into_iter().collect::<Result<(), _>>().map(|()| identity),
    }
}

/// A free slot refuses connections. Silence means a firewall.
async fn knock(slot: &str) -> Result<(), String> {
    match tokio::time::timeout(CHECK_TIMEOUT, TcpStream::connect(slot)).await {
        Ok(Err(why)) if why.kind() != ErrorKind::ConnectionRefused => Err(format!("its slot {slot}: {why}")),
        Ok(_) => Ok(()),
        Err(_) => Err(format!("its slot {slot}: no answer in {CHECK_TIMEOUT:?}")),
    }
}
