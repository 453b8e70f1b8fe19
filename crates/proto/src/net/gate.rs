//! What every call passes before it reaches a service.

use super::{protocol, relay};
use pampero_tls::{Identity, Role, Security};
use rustls::pki_types::CertificateDer;
use std::net::SocketAddr;
use std::sync::Arc;
use tonic::codegen::http;
use tonic::metadata::MetadataMap;
use tonic::{Request, Status};

/// Whether a certificate's holder may call a method, which is given as `PACKAGE.SERVICE/METHOD`.
pub type Access = Arc<dyn Fn(&Identity, &str) -> bool + Send + Sync>;

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    pub chain: Arc<[CertificateDer<'static>]>,
}

/// Who made a call.
#[derive(Debug, Clone)]
pub struct Caller {
    /// `None` without TLS, where anyone may do anything.
    pub identity: Option<Identity>,
    pub address: SocketAddr,
    chain: Arc<[CertificateDer<'static>]>,
}

impl Caller {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(unknown_caller)
    }

    pub(super) fn at(Peer { address, chain }: Peer, security: &Security) -> Result<Self, String> {
        let identity = identify(&chain, security).map_err(|why| format!("the caller is refused: {why}"))?;
        Ok(Self { identity, address, chain })
    }

    /// Its certificates, in DER.
    pub fn chain(&self) -> Vec<Vec<u8>> {
        self.chain.iter().map(|certificate| certificate.to_vec()).collect()
    }

    /// Logs the denial, and returns what to tell the caller.
    pub(super) fn deny_role(&self, identity: &Identity, action: &str) -> String {
        tracing::info!(target: "audit", user = identity.name, role = %identity.role, from = %self.address, action, "denied");
        format!("permission denied: {identity} has the wrong role for that")
    }

    /// For a stream that stays open: it is an error if the certificate is no longer good.
    pub fn check_again(&self, security: &Security) -> Result<(), String> {
        identify(&self.chain, security).map(drop)
    }
}

fn identify(chain: &[CertificateDer<'_>], security: &Security) -> Result<Option<Identity>, String> {
    security.current().map(|own| own.verify(chain)).transpose().map_err(|why| pampero_tls::explain(&why))
}

fn unknown_caller() -> Status {
    Status::unauthenticated("the caller is not known")
}

/// The certificate is checked for each call, since it may have expired or been revoked while the
/// connection was open. Only a nimbus can make a call for someone else.
pub fn admit<B>(request: &mut http::Request<B>, security: &Security, access: &Access) -> Result<(), Status> {
    let peer = request.extensions().get().cloned().ok_or_else(unknown_caller)?;
    let caller = Caller::at(peer, security).map_err(Status::unauthenticated)?;
    let metadata = MetadataMap::from_headers(request.headers().clone());
    protocol::check(&metadata)?;
    let caller = match relay::principal(&metadata)
        .filter(|_| caller.identity.as_ref().is_none_or(|it| it.role == Role::Nimbus))
    {
        Some(peer) => Caller::at(peer, security).map_err(Status::unauthenticated)?,
        None => caller,
    };
    let method = request.uri().path().trim_start_matches('/');
    if let Some(identity) = caller.identity.as_ref().filter(|identity| !access(identity, method)) {
        let action = method.rsplit('/').next().unwrap_or_default().to_lowercase();
        return Err(Status::permission_denied(caller.deny_role(identity, &action)));
    }
    request.extensions_mut().insert(caller);
    Ok(())
}
