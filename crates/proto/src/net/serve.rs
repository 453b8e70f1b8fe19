use super::gate::{self, Access, Peer};
use super::{FRAME_BYTES, PING_INTERVAL, PING_TIMEOUT, Socket, WINDOW_BYTES, root_cause};
use futures_util::stream::{self, Stream};
use pampero_tls::{Credentials, Security};
use rustls::ServerConfig;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tonic::codegen::http;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::Connected;
use tower::ServiceExt;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this the oldest is dropped, so that strangers who say nothing cannot keep others out.
const MOST_HANDSHAKES: usize = 256;
const CALLS_PER_CONNECTION: u32 = 256;
const WARNING_INTERVAL: Duration = Duration::from_secs(1);
const OUT_OF_FILES_WAIT: Duration = Duration::from_millis(100);

/// Serves for ever: with TLS only those whom `access` allows, and without it anyone.
pub async fn serve(
    listener: TcpListener,
    security: Security,
    access: Access,
    routes: Routes,
) -> Result<(), tonic::transport::Error> {
    let (incoming, routes) =
        (Door::new(listener, security.clone(), |own| own.server.clone()).connections(), routes.prepare());
    let guarded = tower::service_fn(move |mut request: http::Request<tonic::body::Body>| {
        let admitted =
            gate::admit(&mut request, &security, &access).map(|()| routes.clone().oneshot(request));
        async {
            match admitted {
                Ok(answer) => answer.await,
                Err(refusal) => Ok(refusal.into_http()),
            }
        }
    });
    Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .serve_with_incoming(guarded, incoming)
        .await
}

/// Which of a holder's settings a port has.
type Settings = fn(&Credentials) -> Arc<ServerConfig>;

/// Turns a listener's sockets into connections whose handshakes are done.
pub(super) struct Door {
    listener: TcpListener,
    security: Security,
    settings: Settings,
    handshakes: JoinSet<Result<Connection, (SocketAddr, io::Error)>>,
    oldest_first: VecDeque<AbortHandle>,
    warned: Option<Instant>,
}

impl Door {
    pub fn new(listener: TcpListener, security: Security, settings: Settings) -> Self {
        Self {
            listener,
            security,
            settings,
            handshakes: JoinSet::new(),
            oldest_first: VecDeque::new(),
            warned: None,
        }
    }

    fn connections(self) -> impl Stream<Item = Result<Connection, Infallible>> {
        stream::unfold(self, async |mut door| Some((Ok(door.next().await), door)))
    }

    pub async fn next(&mut self) -> Connection {
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => match ended {
                    Ok(Ok(connection)) => return connection,
                    // Anything else is a connection that was merely closed, as by a port check.
                    Ok(Err((from, why))) if why.kind() == io::ErrorKind::InvalidData => {
                        self.warn(format!("no connection with {from}: {}", root_cause(&why)));
                    }
                    _ => {}
                },
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, from)) => self.greet(socket, from),
                    Err(why) => {
                        self.warn(format!("cannot accept a connection: {why}"));
                        sleep(OUT_OF_FILES_WAIT).await;
                    }
                },
            }
        }
    }

    fn greet(&mut self, socket: TcpStream, from: SocketAddr) {
        self.oldest_first.retain(|handshake| !handshake.is_finished());
        if self.oldest_first.len() >= MOST_HANDSHAKES {
            self.oldest_first.pop_front().iter().for_each(AbortHandle::abort);
        }
        let tls = self.security.current().map(|own| (self.settings)(&own));
        let handshake = timeout(HANDSHAKE_TIMEOUT, shake_hands(socket, from, tls));
        let handshake =
            async move { handshake.await.unwrap_or_else(|late| Err(late.into())).map_err(|why| (from, why)) };
        self.oldest_first.push_back(self.handshakes.spawn(handshake));
    }

    /// Strangers cannot fill the log.
    fn warn(&mut self, message: String) {
        if self.warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            self.warned = Some(Instant::now());
            tracing::warn!("{message}");
        }
    }
}

async fn shake_hands(
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let Some(tls) = tls else {
        return Ok(Connection { socket: Box::pin(socket), peer: Peer { address, chain: [].into() } });
    };
    match TlsAcceptor::from(tls).accept(socket).into_fallible().await {
        Ok(socket) => {
            let chain = socket.get_ref().1.peer_certificates().unwrap_or_default().into();
            Ok(Connection { socket: Box::pin(socket), peer: Peer { address, chain } })
        }
        Err((why, socket)) => {
            // Closing with bytes unread resets the connection, and the alert that says why may be lost.
            socket.try_read(&mut [0; 4096]).ok();
            Err(why)
        }
    }
}

pub(super) struct Connection {
    socket: Pin<Box<dyn Socket>>,
    pub peer: Peer,
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.socket.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.socket.as_mut().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.socket.as_mut().poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.as_mut().poll_shutdown(context)
    }
}
