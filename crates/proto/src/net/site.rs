//! Nimbus's HTTP server, and what every request passes before it reaches a route.

use super::gate::{Caller, Peer};
use super::hosts::Hosts;
use super::serve::{Connection, Door};
use axum::Router;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use pampero_tls::Security;
use pampero_topology::limits;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// Others wait to be accepted. This leaves files for gRPC under the usual limit of 1,024.
const MOST_CONNECTIONS: usize = 512;
/// It also ends an idle connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection takes no more requests after this, so that one which reads nothing ends some day.
const CONNECTION_LIFE: Duration = Duration::from_secs(300);
const LAST_REQUEST_TIME: Duration = limits::CALL_TIME.saturating_add(Duration::from_secs(60));
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// An HTTP address that is bound, and not yet served.
pub struct Site {
    listener: TcpListener,
    pub address: SocketAddr,
    /// What it is called, besides `localhost`, its addresses and the names in its certificate.
    pub names: Vec<String>,
}

/// A status, with the reason as a line of text.
pub fn refusal(status: StatusCode, why: impl std::fmt::Display) -> Response {
    (status, format!("{why}\n")).into_response()
}

impl Site {
    pub fn new(listener: TcpListener, names: Vec<String>) -> io::Result<Self> {
        Ok(Self { address: listener.local_addr()?, listener, names })
    }

    /// Serves until `stop`, and then gives the requests that are under way a moment. With TLS only a
    /// viewer, user or admin reaches a route, which finds the [`Caller`] among the request's extensions.
    pub async fn serve(self, security: Security, routes: Router, stop: CancellationToken) {
        let hosts = Hosts { bound: self.address.ip(), names: self.names, security: security.clone() };
        let server = Arc::new(Server { hosts, routes, stop: stop.clone() });
        let (mut door, mut open) =
            (Door::new(self.listener, security, |own| own.web.clone()), JoinSet::new());
        loop {
            tokio::select! {
                connection = door.next(), if open.len() < MOST_CONNECTIONS => {
                    open.spawn(server.clone().attend(connection));
                }
                Some(_) = open.join_next() => {}
                () = stop.cancelled() => break,
            }
        }
        drop(door);
        timeout(STOP_PATIENCE, async { while open.join_next().await.is_some() {} }).await.ok();
    }
}

struct Server {
    hosts: Hosts,
    routes: Router,
    stop: CancellationToken,
}

impl Server {
    async fn attend(self: Arc<Self>, connection: Connection) {
        let peer = connection.peer.clone();
        let service = hyper::service::service_fn(|request| self.answer(request, peer.clone()));
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        let mut serving = pin!(builder.serve_connection(TokioIo::new(connection), service));
        tokio::select! {
            _ = &mut serving => return,
            () = self.stop.cancelled() => {}
            () = sleep(CONNECTION_LIFE) => {}
        }
        serving.as_mut().graceful_shutdown();
        timeout(LAST_REQUEST_TIME, serving).await.ok();
    }

    async fn answer(&self, mut request: Request<Incoming>, peer: Peer) -> Result<Response, Infallible> {
        let mut response = match self.admit(&request, peer) {
            Ok(caller) => {
                request.extensions_mut().insert(caller);
                self.routes.clone().oneshot(request).await?
            }
            Err(why) => refusal(StatusCode::FORBIDDEN, why),
        };
        // What a topology has written must never be taken for a page.
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        Ok(response)
    }

    fn admit(&self, request: &Request<Incoming>, peer: Peer) -> Result<Caller, String> {
        self.hosts.check(request.headers())?;
        let caller = Caller::at(peer, &self.hosts.security)?;
        match caller.identity.as_ref().filter(|identity| !identity.role.is_person()) {
            Some(identity) => Err(caller.deny_role(identity, "http")),
            None => Ok(caller),
        }
    }
}
