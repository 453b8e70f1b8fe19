//! Who may see and change what over HTTP, with TLS.

use super::*;
use crate::security::{issue, secured, security};
use pampero_proto::net::{self, Expect};
use pampero_proto::v1::{TopologyRef, nimbus_client::NimbusClient};
use pampero_tls::Pem;
use rustix::process::Signal;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tonic::metadata::MetadataValue;

/// With a topology of the user `uma`'s, and the user `ulf` and the viewer `vic`.
pub fn cluster() -> Cluster {
    let cluster = secured(&[]);
    issue(&cluster, "nimbus", "nimbus", &["--host=127.0.0.1"]);
    for (name, role) in [("vic", "viewer"), ("uma", "user"), ("ulf", "user")] {
        issue(&cluster, name, role, &[]);
    }
    plant(&cluster, "rejects", &["--tls=tls/uma"]);
    cluster
}

/// `who` is the name of a certificate, a header, or empty.
fn ask(bench: &Bench, nimbus: &Process, who: &str, method: &str, path: &str) -> (u16, String) {
    let [certificate, key] = ["crt", "key"].map(|ending| format!("tls/{who}/tls.{ending}"));
    let proof = match who.len() {
        0 => vec![],
        _ if who.contains(':') => vec!["--header", who],
        _ => vec!["--cert", &certificate, "--key", &key],
    };
    let body = r#"{"component": "orders", "input": false, "cursor": {}}"#;
    let body = if path.ends_with("/tap") { vec!["--data", body] } else { vec![] };
    let url = url_of(nimbus).replace("http:", "https:") + path;
    answer(curl(bench, &url, &[vec!["--cacert", "ca/ca.crt", "--request", method], proof, body].concat()))
}

fn standby(cluster: &Cluster) -> Process {
    let args =
        ["nimbus", "--etcd", &cluster.etcd_url, "--listen=127.0.0.1:0", "--dir=standby", "--tls=tls/nimbus"];
    let standby = cluster.start(&args);
    wait_for("the standby", || {
        (ask(cluster, &standby, "vic", "GET", "/api/v1/cluster/summary").0 == 200).then_some(())
    });
    standby
}

const PAGE: &str = "/api/ui/topologies/rejects?span_ms=0";
const TAP: &str = "/api/ui/topologies/rejects/tap";
const ACTIVATE: &str = "/api/v1/topology/rejects/activate";

#[test]
fn roles_and_owners_count_at_the_leader_and_through_a_standby() {
    let cluster = cluster();
    let (standby, leader) = (standby(&cluster), cluster.nimbus.as_ref().unwrap());
    wait_for("an example", || {
        cluster.run(&["why", "rejects", "--tls=tls/uma"]).out.contains("Example: {").then_some(())
    });
    for nimbus in [leader, &standby] {
        let by = |who, method, path| ask(&cluster, nimbus, who, method, path);
        assert_eq!(["/", "/assets/app.js"].map(|path| by("", "GET", path).0), [200; 2]);
        for path in [
            PAGE,
            "/metrics",
            "/api/ui/cluster",
            "/api/v1/topology/summary",
            "/api/ui/topologies/rejects/log?worker=0",
        ] {
            assert_refused(by("", "GET", path), 401, "pampero ui");
            assert_refused(by("supervisor", "GET", path), 403, "wrong role");
            assert_eq!(by("vic", "GET", path).0, 200, "{path}");
        }
        for path in [ACTIVATE, TAP] {
            assert_eq!(
                ["", "vic", "ulf", "uma", "ada"].map(|who| by(who, "POST", path).0),
                [401, 403, 403, 200, 200]
            );
        }
        let sees_tuples = |who| by(who, "GET", PAGE).1.contains(r#"\"shop\":"#);
        assert_eq!(["vic", "ulf", "uma", "ada"].map(sees_tuples), [false, false, true, true]);
    }
    cluster.run(&["tap", "rejects", "orders", "--tls=tls/ulf"]).refused(1, &["only the owner"]);
    assert_eq!(ask(&cluster, &standby, "uma", "POST", "/api/v1/topology/rejects/deactivate").0, 200);
    assert!(
        leader
            .err()
            .lines()
            .any(|line| line.contains("changed user=\"uma\"") && line.contains("\"deactivate\""))
    );
    assert!(leader.err().lines().any(|line| line.contains("read user=\"ada\"") && line.contains("\"tap\"")));
    let metrics = ask(&cluster, &standby, "vic", "GET", "/metrics").1;
    assert!(metrics.contains("pampero_nimbus_leader 0") && !metrics.contains("rejects"), "{metrics}");

    // Certificates are public, so only a nimbus is believed when it says whom it calls for.
    let owner =
        CertificateDer::from_pem_slice(Pem::read(&cluster.path("tls/uma")).unwrap().certificate.as_bytes())
            .unwrap();
    let mut request = tonic::Request::new(TopologyRef { name: "rejects".to_owned() });
    request.metadata_mut().insert("pampero-for", MetadataValue::from_static("127.0.0.1:1"));
    request.metadata_mut().insert_bin("pampero-for-certificate-bin", MetadataValue::from_bytes(&owner));
    let refusal = block_on(async {
        let line =
            net::connect(&cluster.bench.nimbus, &security(&cluster, "ulf"), Expect::Nimbus).await.unwrap();
        NimbusClient::new(line).activate(request).await.unwrap_err()
    });
    assert!(refusal.message().contains("belongs to uma, not to ulf"), "{refusal}");
}

#[test]
fn a_link_signs_in_once_and_that_outlasts_the_leader_but_not_the_certificate() {
    let cluster = cluster();
    let standby = standby(&cluster);
    let by = |who: &str, method, path| ask(&cluster, &standby, who, method, path);
    let bearing = |secret: &str| format!("Authorization: Bearer {}", secret.trim());
    let sign_in = |name: &str| {
        let link = cluster.run(&["ui", &format!("--tls=tls/{name}")]).ok().out;
        let ticket = bearing(link.split_once("/#/sign-in/").unwrap().1);
        assert_eq!(by(&ticket, "GET", PAGE).0, 401);
        let token = parsed(&by(&ticket, "POST", "/api/session").1)["token"].take();
        assert_refused(by(&ticket, "POST", "/api/session"), 401, "has been used");
        bearing(token.as_str().unwrap())
    };
    let (vic, uma, ada) = (sign_in("vic"), sign_in("uma"), sign_in("ada"));
    assert_eq!(
        [&vic, &uma].map(|who| [by(who, "GET", PAGE).0, by(who, "POST", ACTIVATE).0]),
        [[200, 403], [200, 200]]
    );
    cluster.run(&["ui", "--tls=tls/supervisor"]).refused(1, &["wrong role"]);
    assert_eq!([by(&ada, "DELETE", "/api/session").0, by(&ada, "GET", PAGE).0], [200, 401]);

    wait_for("the standby's copy of the definition", || {
        let mut uploads = std::fs::read_dir(cluster.path("standby/uploads")).unwrap().flatten();
        uploads.find(|it| !it.file_name().to_string_lossy().starts_with("partial-"))
    });
    signal(cluster.nimbus.as_ref().unwrap().pid(), Signal::TERM);
    wait_for("the new leader's figures", || {
        by(&uma, "GET", "/metrics").1.contains("pampero_executed_total").then_some(())
    });
    cluster.run(&["certs", "revoke", "uma"]).ok();
    std::fs::copy(cluster.path("ca/ca.crl"), cluster.path("tls/nimbus/ca.crl")).unwrap();
    assert_refused(
        wait_for("a refusal", || Some(by(&uma, "GET", PAGE)).filter(|it| it.0 != 200)),
        401,
        "revoked",
    );
    assert_eq!(by(&vic, "GET", PAGE).0, 200);
}

#[test]
fn callers_with_no_certificate_cannot_take_every_connection() {
    let cluster = cluster();
    let nimbus = cluster.nimbus.as_ref().unwrap();
    let script = "import socket, ssl, sys
context, held = ssl.create_default_context(cafile='ca/ca.crt'), []
for _ in range(600):
    held.append(context.wrap_socket(socket.create_connection(('127.0.0.1', int(sys.argv[1]))), server_hostname='127.0.0.1'))
    held[-1].sendall(b'GET /metrics HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n')
    assert b' 401 ' in held[-1].recv(4096)
def is_open(it):
    it.setblocking(False)
    try:
        while it.recv(4096): pass
    except ssl.SSLWantReadError:
        return True
    except OSError:
        pass
    return False
print(sum(map(is_open, held)))";
    let port = url_of(nimbus).rsplit_once(':').unwrap().1.to_owned();
    let open = cluster.spawn(&mut cluster.command("python3", &["-c", script, &port])).wait().ok().out;
    assert!((1..=128).contains(&open.trim().parse::<u32>().unwrap()), "{open}");
}
