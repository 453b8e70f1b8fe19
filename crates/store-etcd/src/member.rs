//! The connection to one member of etcd.

use etcd_client::{Certificate, Client, ConnectOptions, Error, Identity, TlsOptions};
use pampero_proto::net;
use pampero_tls::{CA_FILE, CERTIFICATE_FILE, KEY_FILE, read_optional, read_text};
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use tokio::sync::Mutex;
use tonic::transport::Uri;

const CALL_TIMEOUT: Duration = Duration::from_secs(3);
/// etcd drops a client that pings more often than every 5 s, or without a stream.
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// The files are read again after each failure, so they can be renewed under a running daemon.
#[derive(Clone, Default)]
pub struct Login {
    /// A folder with etcd's CA, and a certificate and key if etcd asks for them.
    pub tls: Option<PathBuf>,
    /// A name, and the file that holds its password.
    pub user: Option<(String, PathBuf)>,
}

pub struct MemberReport {
    /// Empty if this user may not ask.
    pub release: String,
    pub alarms: Vec<String>,
}

pub struct Member {
    pub url: String,
    pub is_protected: bool,
    is_https: bool,
    login: Login,
    shows_certificate: bool,
    client: Mutex<Option<Client>>,
}

impl Member {
    pub fn new(url: &str, login: &Login) -> Result<Self, String> {
        if url.contains('@') {
            return Err(
                "an etcd URL cannot hold a login; use --etcd-user and --etcd-password-file".to_owned()
            );
        }
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let parsed = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let parsed = parsed.ok_or_else(|| {
            format!("`{url}` is not an etcd URL such as http://127.0.0.1:2379 or https://etcd-1:2379")
        })?;
        let (is_https, host) = (parsed.scheme_str() == Some("https"), parsed.host().unwrap_or_default());
        let is_loopback = host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let member = Self {
            url,
            is_protected: is_https || is_loopback,
            is_https,
            login: login.clone(),
            shows_certificate: true,
            client: Mutex::default(),
        };
        member.options().map_err(|why| format!("cannot log in to etcd at {}: {why}", member.url))?;
        Ok(member)
    }

    fn options(&self) -> io::Result<ConnectOptions> {
        let mut options = ConnectOptions::new()
            .with_connect_timeout(CALL_TIMEOUT)
            .with_keep_alive(PING_INTERVAL, CALL_TIMEOUT)
            .with_keep_alive_while_idle(false)
            .with_require_leader(true);
        if self.is_https {
            let folder =
                self.login.tls.as_ref().ok_or_else(|| io::Error::other("https needs --tls or --etcd-tls"))?;
            let mut tls =
                TlsOptions::new().ca_certificate(Certificate::from_pem(read_text(&folder.join(CA_FILE))?));
            let certificate = read_optional(&folder.join(CERTIFICATE_FILE))?;
            if self.shows_certificate && !certificate.is_empty() {
                tls = tls.identity(Identity::from_pem(certificate, read_text(&folder.join(KEY_FILE))?));
            }
            options = options.with_tls(tls);
        }
        if let Some((user, file)) = &self.login.user {
            options = options.with_user(user, read_text(file)?.trim_end_matches(['\r', '\n']));
        }
        Ok(options)
    }

    async fn client(&self) -> Result<Client, Error> {
        let mut client = self.client.lock().await;
        match &*client {
            Some(client) => Ok(client.clone()),
            None => Ok(client.insert(Client::connect([&self.url], Some(self.options()?)).await?).clone()),
        }
    }

    pub async fn call<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let attempt = async || call(self.client().await?).await;
        let logging_in_again = async {
            match attempt().await {
                // etcd refused it unread, so even a write can be repeated.
                Err(error) if is_stale_token(&error) => {
                    self.client.lock().await.take();
                    attempt().await
                }
                outcome => outcome,
            }
        };
        let why = match tokio::time::timeout(CALL_TIMEOUT, logging_in_again).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => explain(&error),
            Err(_) => format!("no answer in {CALL_TIMEOUT:?}"),
        };
        // If it is locked, another call is already connecting anew.
        if let Ok(mut client) = self.client.try_lock() {
            client.take();
        }
        Err(why)
    }

    /// Whether it lets a client with no certificate and no password read under `prefix`.
    pub async fn is_open(&self, prefix: &str) -> bool {
        let login = Login { user: None, ..self.login.clone() };
        let stranger = Self {
            url: self.url.clone(),
            login,
            shows_certificate: false,
            client: Mutex::default(),
            ..*self
        };
        stranger.examine(prefix).await.is_ok()
    }

    pub async fn examine(&self, prefix: &str) -> Result<MemberReport, String> {
        let key = &format!("{}/", prefix.trim_end_matches('/'));
        let examine = |mut client: Client| async move {
            client.get(key.as_str(), None).await?;
            let status = client.status().await.ok();
            let (release, alarms) =
                status.map(|it| (it.version().to_owned(), it.errors().to_vec())).unwrap_or_default();
            Ok(MemberReport { release, alarms })
        };
        self.call(examine).await
    }
}

/// A token ends when it is idle, when its member restarts, and when users or roles change.
fn is_stale_token(error: &Error) -> bool {
    let why = explain(error);
    why.contains("invalid auth token") || why.contains("revision of auth store is old")
}

pub fn explain(error: &Error) -> String {
    match error {
        Error::GRpcStatus(status) => net::explain(status),
        Error::TransportError(error) => net::root_cause(error),
        other => other.to_string(),
    }
}
