//! The flags that say how to reach etcd and how to prove who is calling.

use pampero_store_etcd::{EtcdStore, Login};
use pampero_tls::{KEY_FILE, Role, Security};
use pampero_topology::InvalidInput;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct EtcdArgs {
    /// The cluster's key prefix, so that several can share an etcd
    #[arg(long, env = "PAMPERO_ETCD_PREFIX", value_name = "PREFIX", default_value = "/pampero")]
    pub etcd_prefix: String,
    /// For https: a folder with etcd's ca.crt, and tls.crt and tls.key if etcd asks for them [default: --tls]
    #[arg(long, env = "PAMPERO_ETCD_TLS", value_name = "DIR")]
    etcd_tls: Option<PathBuf>,
    /// The user to log in to etcd as
    #[arg(long, env = "PAMPERO_ETCD_USER", value_name = "NAME")]
    etcd_user: Option<String>,
    /// The file that holds that user's password
    #[arg(long, env = "PAMPERO_ETCD_PASSWORD_FILE", value_name = "FILE")]
    etcd_password_file: Option<PathBuf>,
}

impl EtcdArgs {
    pub fn store(&self, urls: &[String], tls: Option<&Path>) -> Result<EtcdStore, InvalidInput> {
        if self.etcd_user.is_some() != self.etcd_password_file.is_some() {
            return Err(InvalidInput::new("give both --etcd-user and --etcd-password-file, or neither"));
        }
        let tls = self.etcd_tls.as_deref().or(tls).map(Path::to_owned);
        let login = Login { tls, user: self.etcd_user.clone().zip(self.etcd_password_file.clone()) };
        EtcdStore::new(urls, &login).map_err(InvalidInput::new)
    }

    /// An etcd that anyone can use would undo the confinement of workers.
    pub async fn check_closed(&self, urls: &[String], tls: &Path) -> Result<(), InvalidInput> {
        let open = self.store(urls, Some(tls))?.open_member(&self.etcd_prefix).await.map(open_etcd);
        open.map_or(Ok(()), |why| Err(InvalidInput::new(format!("{why}, or give --insecure"))))
    }

    /// The keys and the password.
    pub fn private_files(&self, tls: Option<&Path>) -> Vec<PathBuf> {
        let keys = tls.into_iter().chain(self.etcd_tls.as_deref()).map(|folder| folder.join(KEY_FILE));
        keys.chain(self.etcd_password_file.clone()).collect()
    }
}

pub fn open_etcd(url: &str) -> String {
    format!(
        "etcd at {url} asks for no certificate or password, so any topology could take the cluster over through it; turn on its --client-cert-auth or its `auth enable`"
    )
}

pub fn security(tls: Option<&Path>) -> Result<Security, InvalidInput> {
    tls.map_or_else(|| Ok(Security::default()), Security::in_folder)
}

pub fn daemon_security(tls: Option<&Path>, role: Role) -> Result<Security, InvalidInput> {
    let security = security(tls)?;
    match security.current().filter(|own| own.identity.role != role) {
        Some(own) => Err(InvalidInput::new(format!(
            "--tls holds the certificate of {}; make this daemon's with `pampero certs issue NAME --role {role}`",
            own.identity
        ))),
        None => Ok(security),
    }
}

#[derive(clap::Args)]
pub struct Insecure {
    /// Listen beyond loopback without TLS, or use an open etcd with --worker-user. Anyone who can reach the ports can then run code on the cluster
    #[arg(long, env = "PAMPERO_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    pub insecure: bool,
}

impl Insecure {
    /// For a daemon that has no TLS. `remedy` is how to give it some.
    pub fn allow(&self, address: SocketAddr, remedy: &str) -> Result<(), InvalidInput> {
        let (ip, risk) = (
            address.ip().to_canonical(),
            "anyone who can reach it could run code on the cluster or forge its tuples",
        );
        match (ip.is_loopback(), self.insecure) {
            (true, _) => {}
            (false, true) => tracing::warn!("listening on {ip} without TLS: {risk}"),
            (false, false) => {
                return Err(InvalidInput::new(format!(
                    "refusing to listen on {ip} without TLS, since {risk}.\n{remedy}\nOr give --insecure, on a network where everyone is trusted."
                )));
            }
        }
        Ok(())
    }
}

pub fn how_to_get_tls(role: Role) -> String {
    format!(
        "Make certificates, and start it with --tls {role}-tls:\n  pampero certs init --ca ca    # once for the cluster\n  \
         pampero certs issue NAME --role {role} --ca ca --out {role}-tls"
    )
}
