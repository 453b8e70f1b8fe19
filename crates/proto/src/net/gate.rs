//! What every call passes before it reaches a service.

use super::protocol;
use pampero_tls::{Identity, Security};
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
}

impl Caller {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(unknown_caller)
    }
}

fn unknown_caller() -> Status {
    Status::unauthenticated("the caller is not known")
}

/// The certificate is checked for each call, since it may have expired or been revoked while the
/// connection was open.
pub fn admit<B>(request: &mut http::Request<B>, security: &Security, access: &Access) -> Result<(), Status> {
    let Peer { address, chain } = request.extensions().get().cloned().ok_or_else(unknown_caller)?;
    let identity = security.current().map(|credentials| credentials.verify(&chain)).transpose();
    let identity = identity.map_err(|why| {
        Status::unauthenticated(format!("the caller is refused: {}", pampero_tls::explain(&why)))
    })?;
    protocol::check(&MetadataMap::from_headers(request.headers().clone()))?;
    let method = request.uri().path().trim_start_matches('/');
    if let Some(identity) = identity.as_ref().filter(|identity| !access(identity, method)) {
        tracing::warn!(target: "audit", user = identity.name, role = %identity.role, from = %address, method, "denied");
        let action = method.rsplit('/').next().unwrap_or_default();
        return Err(Status::permission_denied(format!(
            "permission denied: {identity} may not call {action}"
        )));
    }
    request.extensions_mut().insert(Caller { identity, address });
    Ok(())
}
