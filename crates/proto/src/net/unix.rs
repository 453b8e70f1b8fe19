//! The socket between a supervisor and its workers.

use super::{Line, protocol, root_cause};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use tokio::net::UnixListener;
use tonic::transport::Endpoint;

pub fn listen_unix(socket: &Path) -> io::Result<UnixListener> {
    UnixListener::bind(&ShortPath::to(socket)?.path)
}

pub async fn connect_unix(socket: &Path) -> Result<Line, String> {
    let socket = ShortPath::to(socket).map_err(|why| why.to_string())?;
    let endpoint =
        Endpoint::from_shared(format!("unix:{}", socket.path.display())).map_err(|why| root_cause(&why))?;
    Ok(Line::new(endpoint.connect().await.map_err(|why| root_cause(&why))?, protocol::Announce))
}

/// A way to a Unix socket that fits the kernel's limit of about 100 bytes, while this lives.
struct ShortPath {
    path: PathBuf,
    _folder: Option<File>,
}

impl ShortPath {
    fn to(socket: &Path) -> io::Result<Self> {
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
