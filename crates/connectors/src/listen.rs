//! A port that a spout listens on. Like a daemon's, it is on loopback unless it is secured.

use crate::net::{self, CONNECT_TIMEOUT, Pem, Stream};
use pampero_runtime::{Declarer, Result};
use pampero_topology::InvalidInput;
use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use schemars::JsonSchema;
use serde::Deserialize;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const MOST_CONNECTIONS: usize = 512;

/// A port on loopback, or `IP:PORT`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "address"))]
pub struct Port(pub SocketAddr);

impl TryFrom<String> for Port {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let local = text
            .strip_prefix("localhost:")
            .unwrap_or(&text)
            .parse()
            .map(|port| ([127, 0, 0, 1], port).into());
        let address = local.ok().or(text.parse().ok()).filter(|address: &SocketAddr| address.port() > 0);
        address.map(Self).ok_or_else(|| format!("expected a port, or IP:PORT; found `{text}`"))
    }
}

/// Has a listener speak TLS. Paths are absolute, and of PEM files on the worker's host.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "server-tls")]
pub struct ServerTls {
    /// The listener's certificate.
    cert: Pem,
    /// That certificate's key.
    key: Pem,
    /// Only clients with a certificate from these authorities are let in.
    client_ca: Option<Pem>,
}

impl ServerTls {
    fn acceptor(&self) -> Result<TlsAcceptor> {
        let builder =
            ServerConfig::builder_with_provider(net::provider()).with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            Some(ca) => builder.with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(ca.roots()?.into(), net::provider()).build()?,
            ),
            None => builder.with_no_client_auth(),
        };
        let config = builder.with_single_cert(self.cert.certificates()?, self.key.key()?);
        let mismatch = |why| InvalidInput::new(format!("cannot use {}: {why}", self.key.0.display()));
        Ok(Arc::new(config.map_err(mismatch)?).into())
    }
}

/// `token` is whether there is one, where there can be.
pub fn declare(
    Port(address): Port,
    tls: Option<&ServerTls>,
    token: Option<bool>,
    insecure: bool,
    declarer: &mut Declarer,
) {
    declarer.single_task("only one can listen on a port");
    let is_secured = tls.is_some_and(|tls| tls.client_ca.is_some() || token == Some(true));
    if !address.ip().is_loopback() && !is_secured && !insecure {
        let proof = if token.is_some() { "a `token` or a `client_ca`" } else { "a `client_ca`" };
        declarer.refuse(format!(
            "anyone who can reach {address} could send to it; listen on loopback, or give it TLS with {proof}, \
             or say `insecure: true`"
        ));
    }
}

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn bind(Port(address): Port, tls: Option<&ServerTls>) -> Result<Self> {
        let tls = tls.map(ServerTls::acceptor).transpose()?;
        let socket = std::net::TcpListener::bind(address);
        let socket = socket.map_err(|why| InvalidInput::new(format!("cannot listen on {address}: {why}")))?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket: TcpListener::from_std(socket)?, tls })
    }

    /// Serves connections until it is `closing`, and then waits for those that are open.
    pub async fn serve<F>(
        self,
        closing: CancellationToken,
        serve: impl Fn(Stream, SocketAddr) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<()>> + Send,
    {
        let (mut open, serve) = (JoinSet::new(), Arc::new(serve));
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept(), if open.len() < MOST_CONNECTIONS => accepted,
                Some(_) = open.join_next() => continue,
                () = closing.cancelled() => break,
            };
            let Ok((socket, peer)) = accepted else {
                // It may be out of file descriptors.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (tls, serve) = (self.tls.clone(), serve.clone());
            let connection = async move {
                net::tune(&socket)?;
                let stream: Stream = match tls {
                    Some(tls) => {
                        Box::new(net::within(CONNECT_TIMEOUT, async { Ok(tls.accept(socket).await?) }).await?)
                    }
                    None => Box::new(socket),
                };
                serve(stream, peer).await
            };
            open.spawn(async move {
                connection
                    .await
                    .map_err(|why| tracing::info!("the connection from {peer} has ended: {why:#}"))
            });
        }
        drop(self.socket);
        open.join_all().await;
    }
}
