//! Calls the leading nimbus for someone who has come by HTTP, to it or to a standby. The calls pass the
//! same gate as a client's, so there is one table of roles and one audit log.

use super::gate::{Caller, Peer};
use super::{Expect, Line, MOST_MESSAGE_BYTES, connect};
use crate::v1::nimbus_client::NimbusClient;
use pampero_tls::Security;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use std::sync::Arc;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

const ADDRESS_HEADER: &str = "pampero-for";
const CERTIFICATE_HEADER: &str = "pampero-for-certificate-bin";

/// Whom a call says that it is made for.
pub(super) fn principal(metadata: &MetadataMap) -> Option<Peer> {
    let address = metadata.get(ADDRESS_HEADER)?.to_str().ok()?.parse().ok()?;
    let chain = metadata.get_all_bin(CERTIFICATE_HEADER).iter().filter_map(|it| it.to_bytes().ok());
    Some(Peer { address, chain: chain.map(|der| CertificateDer::from(der.to_vec())).collect() })
}

pub type RelayedNimbus = NimbusClient<InterceptedService<Line, OnBehalf>>;

#[derive(Clone)]
pub struct OnBehalf(Caller);

impl Interceptor for OnBehalf {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let address = self.0.address.to_string().parse().map_err(|_| Status::internal("not an address"))?;
        request.metadata_mut().insert(ADDRESS_HEADER, address);
        for der in self.0.chain() {
            request.metadata_mut().append_bin(CERTIFICATE_HEADER, MetadataValue::from_bytes(&der));
        }
        Ok(request)
    }
}

#[derive(Clone)]
pub struct Relay {
    own_address: String,
    security: Security,
    leader: Arc<dyn Fn() -> Option<String> + Send + Sync>,
    /// To the last leader. It dials again by itself.
    line: Arc<Mutex<Option<(String, Line)>>>,
}

impl Relay {
    pub fn new(
        own_address: String,
        security: Security,
        leader: impl Fn() -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { own_address, security, leader: Arc::new(leader), line: Arc::default() }
    }

    pub fn security(&self) -> &Security {
        &self.security
    }

    /// Whether the nimbus that serves this site is the leader.
    pub fn is_leading(&self) -> bool {
        (self.leader)().is_some_and(|leader| leader == self.own_address)
    }

    pub(super) async fn line(&self) -> Result<Line, Status> {
        let leader = (self.leader)().ok_or_else(|| Status::unavailable("no nimbus is leading"))?;
        if let Some((_, line)) = self.line.lock().as_ref().filter(|(address, _)| *address == leader) {
            return Ok(line.clone());
        }
        let unreachable =
            |why| Status::unavailable(format!("cannot reach the leading nimbus at {leader}: {why}"));
        let line = connect(&leader, &self.security, Expect::Nimbus).await.map_err(unreachable)?;
        *self.line.lock() = Some((leader, line.clone()));
        Ok(line)
    }

    pub async fn nimbus(&self, caller: &Caller) -> Result<RelayedNimbus, Status> {
        let client = NimbusClient::new(InterceptedService::new(self.line().await?, OnBehalf(caller.clone())));
        Ok(client.max_decoding_message_size(MOST_MESSAGE_BYTES))
    }
}
