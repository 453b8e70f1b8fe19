//! Connecting to a peer, with or without TLS.

use anyhow::{Context as _, anyhow};
use pampero_runtime::Result;
use pampero_topology::InvalidInput;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use schemars::JsonSchema;
use serde::Deserialize;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A peer that has vanished is noticed some probes after this much quiet.
const PROBE_AFTER: Duration = Duration::from_secs(15);

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// `HOST:PORT`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "address"))]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text
            .trim()
            .rsplit_once(':')
            .filter(|(host, _)| !host.is_empty() && !host.contains(['/', '@', ' ', ',']));
        let address = parts.and_then(|(host, port)| {
            Some(Self {
                host: host.trim_matches(['[', ']']).to_owned(),
                port: port.parse().ok().filter(|&it| it > 0)?,
            })
        });
        address.ok_or_else(|| "expected HOST:PORT, with nothing before or after it".to_owned())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// The absolute path of a PEM file on the worker's host.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "PathBuf")]
#[schemars(inline, with = "String", description = "")]
pub struct Pem(pub PathBuf);

impl TryFrom<PathBuf> for Pem {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, &'static str> {
        Some(path)
            .filter(|path| path.is_absolute())
            .map(Self)
            .ok_or("give the absolute path on the worker's host")
    }
}

fn unusable(path: &Path, why: impl fmt::Display) -> InvalidInput {
    InvalidInput::new(format!("cannot use {}: {why}", path.display()))
}

impl Pem {
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, InvalidInput> {
        let read = CertificateDer::pem_file_iter(&self.0).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates = Some(read.map_err(|why| unusable(&self.0, why))?).filter(|all| !all.is_empty());
        certificates.ok_or_else(|| unusable(&self.0, "it has no certificate in PEM"))
    }

    pub fn key(&self) -> Result<PrivateKeyDer<'static>, InvalidInput> {
        PrivateKeyDer::from_pem_file(&self.0).map_err(|why| unusable(&self.0, why))
    }

    pub fn roots(&self) -> Result<RootCertStore, InvalidInput> {
        let mut roots = RootCertStore::empty();
        self.certificates()?
            .into_iter()
            .try_for_each(|it| roots.add(it))
            .map_err(|why| unusable(&self.0, why))?;
        Ok(roots)
    }
}

pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

/// Turns TLS on, with the server's name verified. `tls: {}` will do. Paths are absolute, and of PEM files on
/// the worker's host.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "tls")]
pub struct Tls {
    /// The authorities to trust, in place of the host's.
    pub ca: Option<Pem>,
    /// A certificate to show the server.
    pub cert: Option<Pem>,
    /// That certificate's key.
    pub key: Option<Pem>,
}

/// A bare `tls:` must not pass for no TLS.
pub fn tls<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Tls>, D::Error> {
    match Tls::deserialize(deserializer)? {
        tls if tls.cert.is_some() != tls.key.is_some() => {
            Err(serde::de::Error::custom("give both `cert` and `key`"))
        }
        tls => Ok(Some(tls)),
    }
}

impl Tls {
    pub fn config(&self) -> Result<ClientConfig> {
        let of_host = || {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Ok(roots)
        };
        let builder =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = builder.with_root_certificates(self.ca.as_ref().map_or_else(of_host, Pem::roots)?);
        let Some((cert, key)) = self.cert.as_ref().zip(self.key.as_ref()) else {
            return Ok(builder.with_no_client_auth());
        };
        Ok(builder
            .with_client_auth_cert(cert.certificates()?, key.key()?)
            .map_err(|why| unusable(&key.0, why))?)
    }
}

pub fn tune(socket: &TcpStream) -> std::io::Result<()> {
    let probes = socket2::TcpKeepalive::new().with_time(PROBE_AFTER).with_interval(CONNECT_TIMEOUT);
    socket.set_nodelay(true).and(socket2::SockRef::from(socket).set_tcp_keepalive(&probes))
}

/// Certificates are read at each connection, so renewed ones are taken up.
pub async fn connect(address: &Address, tls: Option<&Tls>) -> Result<Stream> {
    let connect = async {
        let config = tls.map(Tls::config).transpose()?;
        let socket =
            TcpStream::connect((address.host.as_str(), address.port)).await.context("cannot connect")?;
        tune(&socket)?;
        let Some(config) = config else { return Ok(Box::new(socket) as Stream) };
        let name = ServerName::try_from(address.host.clone()).map_err(InvalidInput::new)?;
        Ok(Box::new(
            tokio_rustls::TlsConnector::from(Arc::new(config))
                .connect(name, socket)
                .await
                .context("TLS has failed")?,
        ))
    };
    within(CONNECT_TIMEOUT, connect).await
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| anyhow!("there has been no answer for {limit:?}"))?
}
