//! tonic's defaults have no keep-alives, no connect timeout and small windows, so every client
//! and server is made here.

use std::error::Error;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};

/// A batch holds a tuple of up to 16 MiB and its anchors; a description, up to 100,000 executors.
pub const MOST_MESSAGE_BYTES: usize = 64 << 20;
/// The size of the parts of an upload.
pub const CHUNK_BYTES: usize = 256 << 10;
/// Marks the UNAVAILABLE of a nimbus that is up but not leading, and holds the leader's address.
pub const STANDBY_HEADER: &str = "pampero-standby";

const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(6);

pub fn server() -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
}

pub fn incoming(listener: TcpListener) -> TcpIncoming {
    TcpIncoming::from(listener).with_nodelay(Some(true))
}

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

/// Dials `HOST:PORT`. The error is the root cause, in words.
pub async fn connect(address: &str) -> Result<Channel, String> {
    let endpoint =
        Endpoint::from_shared(format!("http://{address}")).map_err(|_| "not HOST:PORT".to_owned())?;
    let endpoint = endpoint
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    endpoint.connect().await.map_err(|why| root_cause(&why))
}

pub async fn connect_unix(socket: &Path) -> Result<Channel, String> {
    let socket = ShortPath::to(socket).map_err(|why| why.to_string())?;
    let endpoint =
        Endpoint::from_shared(format!("unix:{}", socket.path.display())).map_err(|why| root_cause(&why))?;
    endpoint.connect().await.map_err(|why| root_cause(&why))
}

/// What went wrong with a call, without tonic's wrapping.
pub fn explain(status: &tonic::Status) -> String {
    status.source().map_or_else(|| status.message().to_owned(), root_cause)
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// A way to a Unix socket that fits the kernel's limit of about 100 bytes, while this lives.
pub struct ShortPath {
    pub path: PathBuf,
    _folder: Option<File>,
}

impl ShortPath {
    pub fn to(socket: &Path) -> io::Result<Self> {
        match (socket.parent(), socket.file_name()) {
            (Some(folder), Some(name)) if cfg!(target_os = "linux") && socket.as_os_str().len() > 100 => {
                let folder = File::open(folder)?;
                let path = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name);
                Ok(Self { path, _folder: Some(folder) })
            }
            _ => Ok(Self { path: socket.to_owned(), _folder: None }),
        }
    }
}
