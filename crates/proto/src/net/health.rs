//! gRPC's standard health service, as the daemons serve it, and one daemon's look at another.

use super::{DialError, Expect, connect, explain};
use crate::v1::{Certificate, Findings, Target};
use futures_util::future::join_all;
use pampero_tls::Security;
use pampero_topology::status::{ms_since_1970, unix_ms};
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

/// Whether a service is serving, or `None` if the daemon has no such service.
pub async fn check(address: &str, service: &str, security: &Security) -> Result<Option<bool>, DialError> {
    let ask = async {
        let mut client = HealthClient::new(connect(address, security, Expect::Daemon).await?);
        match client.check(HealthCheckRequest { service: service.to_owned() }).await {
            Ok(answer) => {
                Ok(Some(answer.get_ref().status() == health_check_response::ServingStatus::Serving))
            }
            Err(status) if status.code() == Code::NotFound => Ok(None),
            Err(status) => Err(DialError::Refused(explain(&status))),
        }
    };
    let silent = |_| Err(DialError::Unreachable(format!("no answer in {CHECK_TIMEOUT:?}")));
    tokio::time::timeout(CHECK_TIMEOUT, ask).await.unwrap_or_else(silent)
}

/// Dials other daemons at their advertised addresses, and gives an account of this one.
pub async fn probe(targets: &[Target], security: &Security) -> Findings {
    let trouble = async |target: &Target| Some((target.id.clone(), reach(target, security).await.err()?));
    Findings {
        unreachable: join_all(targets.iter().map(trouble)).await.into_iter().flatten().collect(),
        certificate: security.current().map(|own| Certificate {
            expires_ms: ms_since_1970(own.identity.expires),
            flaw: own.flaw().unwrap_or_default(),
            revocations: own.revocations() as u64,
        }),
        now_ms: unix_ms(),
    }
}

async fn reach(Target { id, address, slots }: &Target, security: &Security) -> Result<(), String> {
    let (answer, slots) =
        tokio::join!(check(address, id, security), join_all(slots.iter().map(|slot| knock(slot))));
    Err(match answer {
        Ok(Some(_)) => {
            return slots
                .into_iter()
                .collect::<Result<_, _>>()
                .map_err(|why| format!("{why}; check the firewall"));
        }
        Ok(None) => format!("{address}: another daemon answers there; check its --advertise"),
        Err(DialError::Unreachable(why)) => {
            format!("{address}: {why}; check its --advertise, and the firewall")
        }
        Err(DialError::Refused(why)) => format!("{address}: {why}"),
    })
}

/// A free slot refuses connections. Silence means a firewall.
async fn knock(slot: &str) -> Result<(), String> {
    match tokio::time::timeout(CHECK_TIMEOUT, TcpStream::connect(slot)).await {
        Ok(Err(why)) if why.kind() != ErrorKind::ConnectionRefused => Err(format!("its slot {slot}: {why}")),
        Ok(_) => Ok(()),
        Err(_) => Err(format!("its slot {slot}: no answer in {CHECK_TIMEOUT:?}")),
    }
}
