//! Where records come from, and where answers go.

use crate::topic::Topic;
use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    /// `-` is standard input or output.
    File(PathBuf),
    /// `HOST:PORT` of a server to connect to.
    Socket(String),
}

impl Endpoint {
    pub fn is_standard(&self) -> bool {
        matches!(self, Self::File(path) if path == Path::new("-"))
    }

    /// With `-`.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Socket(_) => None,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        self.path().filter(|_| !self.is_standard())
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let has_port = |address: &str| {
            address
                .rsplit_once(':')
                .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        match text.split_once("://") {
            None if !text.is_empty() => Ok(Self::File(text.into())),
            Some(("tcp", address)) if has_port(address) => Ok(Self::Socket(address.to_owned())),
            _ => Err("expected a file, or tcp://HOST:PORT"),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Socket(address) => write!(f, "tcp://{address}"),
        }
    }
}

/// Records can also come from Kafka.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    Lines(Endpoint),
    Kafka(Topic),
}

impl Input {
    pub fn lines(&self) -> Option<&Endpoint> {
        if let Self::Lines(endpoint) = self { Some(endpoint) } else { None }
    }
}

impl FromStr for Input {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.starts_with("kafka://") {
            text.parse().map(Self::Kafka)
        } else {
            text.parse().map(Self::Lines)
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lines(endpoint) => endpoint.fmt(f),
            Self::Kafka(topic) => topic.fmt(f),
        }
    }
}

pub fn connect(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for candidate in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
    }
    outcome.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}
