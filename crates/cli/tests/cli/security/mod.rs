//! A cluster with TLS on every link, and a password for etcd.

mod certs;
mod frames;
mod ports;
mod roles;
mod workers;

use crate::rig::*;
use etcd_client::{Certificate, ConnectOptions, Identity, Permission, TlsOptions};
use pampero_proto::net::{self, Expect};
use pampero_tls::{Pem, Security};
use serde_json::Value;
use std::time::Duration;

/// Into `tls/NAME`.
pub fn issue(bench: &Bench, name: &str, role: &str, flags: &[&str]) {
    bench
        .run(&[&["certs", "issue", name, "--role", role, &format!("--out=tls/{name}")], flags].concat())
        .ok();
}

pub fn security(bench: &Bench, name: &str) -> Security {
    Security::in_folder(&bench.path(&format!("tls/{name}"))).unwrap()
}

fn worker_pem(bench: &Bench, topology_id: &str, life: Duration) -> Pem {
    security(bench, "supervisor").current().unwrap().for_worker(topology_id, None, life).unwrap()
}

pub fn as_worker_of(bench: &Bench, topology_id: &str) -> Security {
    Security::given(Some(worker_pem(bench, topology_id, Duration::from_secs(600)))).unwrap()
}

pub fn id(topology: &Value) -> &str {
    topology["id"].as_str().unwrap()
}

pub fn worker_address(topology: &Value, worker: usize) -> String {
    format!("127.0.0.1:{}", topology["workers"][worker]["port"])
}

async fn nimbus_line(bench: &Bench, security: &Security) -> net::Line {
    net::connect(&bench.nimbus, security, Expect::Nimbus).await.unwrap()
}

/// As etcd's root, whom a certificate of that name logs in.
async fn etcd_root(bench: &Bench, url: &str) -> etcd_client::Client {
    let Pem { ca, certificate, key, .. } = Pem::read(&bench.path("tls/root")).unwrap();
    let tls = TlsOptions::new()
        .ca_certificate(Certificate::from_pem(ca))
        .identity(Identity::from_pem(certificate, key));
    etcd_client::Client::connect([url], Some(ConnectOptions::new().with_tls(tls))).await.unwrap()
}

const ETCD_FLAGS: [&str; 4] = [
    "--client-cert-auth",
    "--trusted-ca-file=tls/etcd/ca.crt",
    "--cert-file=tls/etcd/tls.crt",
    "--key-file=tls/etcd/tls.key",
];

/// Commands run as the admin `ada`.
pub fn secured(variables: &[(&'static str, &str)]) -> Cluster {
    let mut bench = Bench::new();
    bench.run(&["certs", "init"]).ok();
    for name in ["etcd", "root"] {
        issue(&bench, name, "etcd", &["--host=127.0.0.1"]);
    }
    for (name, role) in [("nimbus", "nimbus"), ("supervisor", "supervisor"), ("ada", "admin")] {
        issue(&bench, name, role, &[]);
    }
    let url = format!("https://127.0.0.1:{}", bench.port());
    let etcd = bench.etcd_at(&url, &ETCD_FLAGS);
    wait_for("etcd", || {
        block_on(async { etcd_root(&bench, &url).await.user_add("root", "unused", None).await.ok() })
    });
    block_on(async {
        let mut root = etcd_root(&bench, &url).await;
        root.user_add("daemons", "open sesame", None).await.unwrap();
        for name in ["root", "daemons"] {
            root.role_add(name).await.unwrap();
            root.user_grant_role(name, name).await.unwrap();
        }
        root.role_grant_permission("daemons", Permission::read_write("/pampero/").with_prefix())
            .await
            .unwrap();
        root.auth_enable().await.unwrap();
    });
    bench.write("password", "open sesame\r\n");
    let login = [
        ("PAMPERO_TLS", "tls/ada"),
        ("PAMPERO_ETCD_USER", "daemons"),
        ("PAMPERO_ETCD_PASSWORD_FILE", "password"),
    ];
    bench.variables = login.iter().chain(variables).map(|&(name, value)| (name, value.to_owned())).collect();
    Cluster::on(bench, etcd, url)
}

#[test]
fn daemons_log_in_again_when_etcd_restarts_and_a_wrong_password_is_named() {
    let mut cluster = secured(&[]);
    let before = pids(&cluster.run_fixture(&[]));
    signal(cluster.etcd.pid(), rustix::process::Signal::KILL);
    wait_for("etcd to end", || (!is_alive(cluster.etcd.pid())).then_some(()));
    cluster.etcd = cluster.bench.etcd_at(&cluster.etcd_url, &ETCD_FLAGS);
    wait_for("a write", || (cluster.run(&["deactivate", "fixture"]).code == Some(0)).then_some(()));
    wait_for("the spout to hear of it", || cluster.read("hooks").contains("spout deactivate").then_some(()));
    assert_eq!(pids(&cluster.json(&["describe", "fixture"])), before);

    cluster.write("wrong", "open barley");
    let nimbus = [
        "nimbus",
        "--etcd",
        &cluster.etcd_url,
        "--etcd-wait=0",
        "--listen=127.0.0.1:0",
        "--dir=other",
        "--tls=tls/nimbus",
    ];
    let refused = cluster.run(&[&nimbus[..], &["--etcd-password-file=wrong"]].concat());
    refused.refused(1, &["authentication failed", "--etcd-password-file"]);
    assert!(!refused.err.contains("barley"));
}
