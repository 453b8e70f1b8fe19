//! Nimbus's HTTP server, and what every request passes before it reaches a route.

use super::gate::Peer;
use super::hosts::Hosts;
use super::relay::Relay;
use super::serve::{Connection, Door};
use super::sessions::{self, Denial, Sessions};
use axum::Router;
use axum::http::{HeaderValue, Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};

use pampero_topology::limits;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// Others wait to be accepted. This leaves files for gRPC under the usual limit of 1,024.
const MOST_CONNECTIONS: usize = 512;
/// Past this the oldest is dropped, so that they cannot keep others out.
const MOST_STRANGERS: usize = 128;
/// It also ends an idle connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection takes no more requests after this, so that one which reads nothing ends some day.
const CONNECTION_LIFE: Duration = Duration::from_secs(300);
const LAST_REQUEST_TIME: Duration = limits::CALL_TIME.saturating_add(Duration::from_secs(60));
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// Makes routes that are served beside nimbus's own, and reach the cluster only through its API.
pub type Mount = fn(Relay) -> Router;

/// An HTTP address that is bound, and not yet served.
pub struct Site {
    listener: TcpListener,
    pub address: SocketAddr,
    /// What it is called, besides `localhost`, its addresses and the names in its certificate.
    pub names: Vec<String>,
    pub mount: Option<Mount>,
}

/// A status, with the reason as a line of text.
pub fn refusal(status: StatusCode, why: impl std::fmt::Display) -> Response {
    (status, format!("{why}\n")).into_response()
}

/// The same under `/api`, in Storm's form.
pub fn api_refusal(status: StatusCode, why: impl std::fmt::Display) -> Response {
    let body = serde_json::json!({"error": status.to_string(), "errorMessage": why.to_string()});
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

impl Site {
    pub fn new(listener: TcpListener, names: Vec<String>) -> io::Result<Self> {
        Ok(Self { address: listener.local_addr()?, listener, names, mount: None })
    }

    /// Serves until `stop`, and then gives the requests that are under way a moment. With TLS only a
    /// viewer, user or admin reaches a route, which finds the [`Caller`](super::Caller) among the request's extensions. The
    /// exceptions are `/` and `/assets`, which a browser needs in order to sign in.
    pub async fn serve(self, relay: Relay, routes: Router, stop: CancellationToken) {
        let security = relay.security().clone();
        let routes = routes.merge(self.mount.map(|mount| mount(relay.clone())).unwrap_or_default());
        let hosts = Hosts { bound: self.address.ip(), names: self.names, security: security.clone() };
        let server = Arc::new(Server { hosts, sessions: Sessions::new(relay), routes, stop: stop.clone() });
        let (has_tls, mut strangers) = (security.current().is_some(), Strangers::default());
        let (mut door, mut open) =
            (Door::new(self.listener, security, |own| own.web.clone()), JoinSet::new());
        loop {
            tokio::select! {
                connection = door.next(), if open.len() < MOST_CONNECTIONS => {
                    let is_known = Arc::new(AtomicBool::new(!has_tls || !connection.peer.chain.is_empty()));
                    let task = open.spawn(server.clone().attend(connection, is_known.clone()));
                    strangers.admit(task, is_known);
                }
                Some(_) = open.join_next() => {}
                () = stop.cancelled() => break,
            }
        }
        drop(door);
        timeout(STOP_PATIENCE, async { while open.join_next().await.is_some() {} }).await.ok();
    }
}

/// The connections that have shown neither a certificate nor a token, oldest first.
#[derive(Default)]
struct Strangers(VecDeque<(AbortHandle, Arc<AtomicBool>)>);

impl Strangers {
    fn admit(&mut self, task: AbortHandle, is_known: Arc<AtomicBool>) {
        self.0.push_back((task, is_known));
        self.0.retain(|(task, is_known)| !task.is_finished() && !is_known.load(Ordering::Relaxed));
        self.0.drain(..self.0.len().saturating_sub(MOST_STRANGERS)).for_each(|(oldest, _)| oldest.abort());
    }
}

struct Server {
    hosts: Hosts,
    sessions: Sessions,
    routes: Router,
    stop: CancellationToken,
}

impl Server {
    async fn attend(self: Arc<Self>, connection: Connection, is_known: Arc<AtomicBool>) {
        let peer = connection.peer.clone();
        let service = hyper::service::service_fn(|request| self.answer(request, peer.clone(), &is_known));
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

    async fn answer(
        &self,
        request: Request<Incoming>,
        peer: Peer,
        is_known: &AtomicBool,
    ) -> Result<Response, Infallible> {
        let is_api = request.uri().path().starts_with("/api/");
        let mut response = self.route(request, peer, is_known).await.unwrap_or_else(|(status, why)| {
            let mut response = if is_api { api_refusal(status, why) } else { refusal(status, why) };
            if status == StatusCode::UNAUTHORIZED {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            response
        });
        // What a topology has written must never be taken for a page.
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        Ok(response)
    }

    async fn route(
        &self,
        mut request: Request<Incoming>,
        peer: Peer,
        is_known: &AtomicBool,
    ) -> Result<Response, Denial> {
        let (path, method, headers) = (request.uri().path(), request.method(), request.headers());
        let is_read = matches!(*method, Method::GET | Method::HEAD);
        self.hosts.check(headers, is_read && path == "/").map_err(|why| (StatusCode::FORBIDDEN, why))?;
        if path == sessions::PATH {
            return self.sessions.answer(method, headers, peer).await;
        } else if !(is_read && (path == "/" || path.starts_with("/assets/"))) {
            let caller = self.sessions.identify(headers, peer)?;
            is_known.store(true, Ordering::Relaxed);
            request.extensions_mut().insert(caller);
        }
        let Ok(response) = self.routes.clone().oneshot(request).await;
        Ok(response)
    }
}
