use super::{FRAME_BYTES, PING_INTERVAL, PING_TIMEOUT, Socket, WINDOW_BYTES, protocol, root_cause};
use hyper_util::rt::TokioIo;
use pampero_tls::{Identity, Role, Security};
use rustls::pki_types::ServerName;
use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Our servers speak first. A proxy may not, so silence is no error.
const GREETING_PATIENCE: Duration = Duration::from_millis(500);
const TLS_ALERT: u8 = 0x15;

/// A connection, for a generated client.
pub type Line = InterceptedService<Channel, protocol::Announce>;

/// Why a server could not be dialled: the root cause, in words.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("{0}")]
    Unreachable(String),
    /// One end does not accept the other's certificate, or its lack of one.
    #[error("{0}")]
    Refused(String),
}

impl From<DialError> for String {
    fn from(error: DialError) -> Self {
        error.to_string()
    }
}

impl From<tonic::transport::Error> for DialError {
    fn from(error: tonic::transport::Error) -> Self {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        match causes.find_map(|cause| cause.downcast_ref()).map(io::Error::kind) {
            Some(io::ErrorKind::InvalidData) => Self::Refused(root_cause(&error)),
            _ => Self::Unreachable(root_cause(&error)),
        }
    }
}

/// Of the same kind as rustls's.
fn refusal(why: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// Whose certificate the server has to have.
#[derive(Clone)]
pub enum Expect {
    Nimbus,
    Daemon,
    WorkerOf(String),
}

impl Expect {
    fn check(&self, found: &Identity) -> io::Result<()> {
        let (is_it, wanted) = match self {
            Self::Nimbus => (found.role == Role::Nimbus, "a nimbus".to_owned()),
            Self::Daemon => (found.role.is_daemon(), "a nimbus or supervisor".to_owned()),
            Self::WorkerOf(id) => (found.is_worker_of(id), format!("a worker of {id}")),
        };
        if is_it { Ok(()) } else { Err(refusal(format!("it is {found}, not {wanted}"))) }
    }
}

/// Dials `HOST:PORT`.
pub async fn connect(address: &str, security: &Security, expect: Expect) -> Result<Line, DialError> {
    Ok(connect_to_whom(address, security, expect).await?.0)
}

/// The same, with the server's identity if there is TLS.
pub async fn connect_to_whom(
    address: &str,
    security: &Security,
    expect: Expect,
) -> Result<(Line, Option<Identity>), DialError> {
    let endpoint = Endpoint::from_shared(format!("http://{address}"))
        .map_err(|_| DialError::Unreachable("not HOST:PORT".to_owned()))?;
    let endpoint = endpoint
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    let dial = Arc::new(Dial {
        address: address.to_owned(),
        security: security.clone(),
        expect,
        found: OnceLock::new(),
    });
    let redial = dial.clone();
    let connector = tower::service_fn(move |_| {
        let dial = redial.clone();
        async move {
            let silent = |_| Err(io::Error::other(format!("no answer in {CONNECT_TIMEOUT:?}")));
            timeout(CONNECT_TIMEOUT, dial.open()).await.unwrap_or_else(silent).map(TokioIo::new)
        }
    });
    let channel = endpoint.connect_with_connector(connector).await?;
    Ok((Line::new(channel, protocol::Announce), dial.found.get().cloned()))
}

struct Dial {
    address: String,
    security: Security,
    expect: Expect,
    found: OnceLock<Identity>,
}

impl Dial {
    /// Refusals are found here, since HTTP/2 would report them only as a broken connection.
    async fn open(&self) -> io::Result<Pin<Box<dyn Socket>>> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        let Some(credentials) = self.security.current() else {
            if timeout(GREETING_PATIENCE, stream.readable()).await.is_err()
                && self.answers_in_tls().await.unwrap_or(false)
            {
                return Err(refusal(
                    "it needs TLS, so give a certificate's folder with --tls or PAMPERO_TLS",
                ));
            }
            return Ok(Box::pin(stream));
        };
        let name = ServerName::from(stream.peer_addr()?.ip());
        let mut stream = TlsConnector::from(credentials.client.clone()).connect(name, stream).await?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let found = credentials.verify(chain).map_err(refusal)?;
        self.expect.check(&found)?;
        self.found.set(found).ok();
        // In TLS 1.3 the server's verdict on a client's certificate comes after the handshake.
        if let Ok(greeting) = timeout(GREETING_PATIENCE, stream.fill_buf()).await {
            greeting?;
        }
        Ok(Box::pin(stream))
    }

    async fn answers_in_tls(&self) -> io::Result<bool> {
        let mut probe = TcpStream::connect(&self.address).await?;
        probe.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await?;
        Ok(probe.read_u8().await? == TLS_ALERT)
    }
}
