//! tonic's defaults have no keep-alives, no connect timeout and small windows, so every client
//! and server is made here.

mod dial;
mod gate;
pub mod health;
mod hosts;
pub mod protocol;
mod relay;
mod serve;
mod sessions;
mod site;
mod unix;

pub use dial::{DialError, Expect, Line, connect, connect_to_whom};
pub use gate::{Access, Caller};
pub use relay::{Relay, RelayedNimbus};
pub use serve::serve;
pub use sessions::Secrets;
pub use site::{Mount, Site, api_refusal, refusal};
pub use unix::{connect_unix, listen_unix};

use std::error::Error;
use std::io;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

/// A batch holds a tuple of up to 16 MiB and its anchors; a description, up to 100,000 executors.
pub const MOST_MESSAGE_BYTES: usize = 64 << 20;
/// The size of the parts of an upload.
pub const CHUNK_BYTES: usize = 256 << 10;
/// Marks the UNAVAILABLE of a nimbus that is up but not leading, and holds the leader's address.
pub const STANDBY_HEADER: &str = "pampero-standby";

const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 1 << 20;

const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(6);

/// Binds `HOST:PORT`, with an error that says what to do.
pub async fn listen(address: &str) -> io::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|why| {
        let advice = match why.kind() {
            io::ErrorKind::AddrInUse => "stop the process that holds the port, or choose another",
            io::ErrorKind::PermissionDenied => "choose a port above 1023",
            _ => "give HOST:PORT with an address of this host",
        };
        io::Error::new(why.kind(), format!("cannot listen on {address}: {why}; {advice}"))
    })
}

/// `HOST:PORT`, with brackets round an IPv6 address.
pub fn address(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// What went wrong with a call, without tonic's wrapping.
pub fn explain(status: &tonic::Status) -> String {
    status.source().map_or_else(|| status.message().to_owned(), root_cause)
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<io::Error>().and_then(|it| it.get_ref()?.downcast_ref()) {
        Some(tls) => pampero_tls::explain(tls),
        None => match error.source() {
            Some(cause) => root_cause(cause),
            // rustls's words for a peer that has died, which HTTP/2 passes on only as text.
            None if error.to_string().contains("close_notify") => "connection closed".to_owned(),
            None => error.to_string(),
        },
    }
}

/// With TLS or without.
trait Socket: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Socket for T {}
