//! Every port, and those whom it has to refuse.

use super::*;
use pampero_proto::v1::link_client::LinkClient;
use pampero_proto::v1::{self, nimbus_client::NimbusClient};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, ClientConnection, StreamOwned};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use tonic::Code;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// Shows whatever it has, which `pampero` itself would refuse to load.
#[derive(Debug)]
struct Shows(Option<Arc<CertifiedKey>>);

impl rustls::client::ResolvesClientCert for Shows {
    fn resolve(&self, _: &[&[u8]], _: &[rustls::SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.0.clone()
    }

    fn has_certs(&self) -> bool {
        self.0.is_some()
    }
}

fn dial(bench: &Bench, address: &str, pem: Option<&Pem>) -> StreamOwned<ClientConnection, TcpStream> {
    let mut config = (*security(bench, "ada").current().unwrap().client).clone();
    let certified = |pem: &Pem| {
        let chain = CertificateDer::pem_slice_iter(pem.certificate.as_bytes()).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes()).unwrap();
        Arc::new(CertifiedKey::from_der(chain, key, config.crypto_provider()).unwrap())
    };
    config.client_auth_cert_resolver = Arc::new(Shows(pem.map(certified)));
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    StreamOwned::new(ClientConnection::new(Arc::new(config), "pampero".try_into().unwrap()).unwrap(), socket)
}

/// The alert with which a port refuses a client, or `None` if it goes on to speak HTTP/2.
fn alert(bench: &Bench, address: &str, pem: Option<&Pem>) -> Option<AlertDescription> {
    let mut stream = dial(bench, address, pem);
    stream.write_all(PREFACE).ok();
    match stream.read_exact(&mut [0; 9]).err()?.get_ref().and_then(|why| why.downcast_ref()) {
        Some(rustls::Error::AlertReceived(alert)) => Some(*alert),
        other => panic!("{address} failed with {other:?}"),
    }
}

fn pem(bench: &Bench, name: &str) -> Pem {
    Pem::read(&bench.path(&format!("tls/{name}"))).unwrap()
}

/// The best that a supervisor can sign for itself to use at etcd.
fn forged_root(supervisor: &Pem) -> Pem {
    let signer = rcgen::Issuer::from_ca_cert_pem(
        &supervisor.issuer,
        rcgen::KeyPair::from_pem(&supervisor.key).unwrap(),
    )
    .unwrap();
    let (mut params, key) = (rcgen::CertificateParams::default(), rcgen::KeyPair::generate().unwrap());
    params.distinguished_name.push(rcgen::DnType::CommonName, "root");
    params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth];
    let certificate = params.signed_by(&key, &signer).unwrap().pem() + &supervisor.issuer;
    Pem { certificate, key: key.serialize_pem(), ..Pem::default() }
}

fn our_ports(cluster: &Cluster, topology: &Value) -> [String; 4] {
    let health = format!("127.0.0.1:{}", cluster.health_ports[0]);
    [cluster.bench.nimbus.clone(), health, worker_address(topology, 0), worker_address(topology, 1)]
}

#[test]
fn each_port_refuses_no_certificate_a_foreign_one_and_an_expired_one() {
    let cluster = secured(&[]);
    issue(&cluster, "old-admin", "admin", &["--valid-for=1s"]);
    issue(&cluster, "old-node", "supervisor", &["--valid-for=1s"]);
    let topology = cluster.run_fixture(&[]);
    let old_worker = worker_pem(&cluster, id(&topology), Duration::ZERO);
    cluster.run(&["certs", "init", "--ca=other-ca"]).ok();
    issue(&cluster, "other-admin", "admin", &["--ca=other-ca"]);
    issue(&cluster, "other-node", "supervisor", &["--ca=other-ca"]);
    let other_node = security(&cluster, "other-node").current().unwrap();
    let other_worker = other_node.for_worker(id(&topology), None, Duration::from_secs(600)).unwrap();
    wait_for("the certificates to expire", || {
        (Security::given(Some(old_worker.clone())).is_err()
            && Security::in_folder(&cluster.path("tls/old-node")).is_err())
        .then_some(())
    });

    let [admin, node] = ["ada", "supervisor"].map(|name| pem(&cluster, name));
    let worker = worker_pem(&cluster, id(&topology), Duration::from_secs(600));
    let foreign = [pem(&cluster, "other-admin"), pem(&cluster, "other-node"), other_worker];
    let expired = [pem(&cluster, "old-admin"), pem(&cluster, "old-node"), old_worker];
    for (port, good) in our_ports(&cluster, &topology).iter().zip([&admin, &node, &worker, &worker]) {
        assert_eq!(alert(&cluster, port, Some(good)), None);
        assert_eq!(alert(&cluster, port, None), Some(AlertDescription::CertificateRequired));
        for (foreign, expired) in foreign.iter().zip(&expired) {
            assert_eq!(alert(&cluster, port, Some(foreign)), Some(AlertDescription::UnknownCA));
            assert_eq!(alert(&cluster, port, Some(expired)), Some(AlertDescription::CertificateExpired));
        }
    }

    let etcd = cluster.etcd_url.trim_start_matches("https://");
    assert_eq!(alert(&cluster, etcd, Some(&node)), None);
    for refused in
        [None, Some(&foreign[1]), Some(&expired[1]), Some(&admin), Some(&worker), Some(&forged_root(&node))]
    {
        assert!(alert(&cluster, etcd, refused).is_some());
    }
    cluster.assert_fixture_lost_nothing();
}

#[test]
fn a_client_is_told_why_it_is_refused_and_refuses_an_impostor() {
    let cluster = secured(&[]);
    cluster
        .spawn(cluster.command(PAMPERO, &["list"]).env_remove("PAMPERO_TLS"))
        .wait()
        .refused(1, &["it needs TLS", "--tls"]);
    cluster.run(&["certs", "init", "--ca=other-ca"]).ok();
    issue(&cluster, "other", "admin", &["--ca=other-ca"]);
    cluster.run(&["list", "--tls=tls/other"]).refused(1, &["its certificate is not from this cluster's CA"]);
    cluster.write("tls/other/ca.crt", cluster.read("other-ca/ca.crt") + &cluster.read("ca/ca.crt"));
    cluster
        .run(&["list", "--tls=tls/other"])
        .refused(1, &["it refuses this certificate, which is not from its CA"]);
    let supervisor = format!("--nimbus=127.0.0.1:{}", cluster.health_ports[0]);
    cluster.run(&["list", &supervisor]).refused(1, &["it is the supervisor `supervisor`, not a nimbus"]);

    let open = Bench::new();
    let dev = open.start(&["dev", "--listen", &open.nimbus]);
    wait_for("dev", || dev.out().contains("PAMPERO_NIMBUS").then_some(()));
    cluster.run(&["list", "--nimbus", &open.nimbus]).refused(1, &["it does not use TLS"]);
}

#[test]
fn noise_and_idle_connections_on_any_port_harm_nothing() {
    let cluster = secured(&[]);
    let topology = cluster.run_fixture(&[]);
    let (rng, worker) =
        (&mut fastrand::Rng::with_seed(7), worker_pem(&cluster, id(&topology), Duration::from_secs(600)));
    for port in our_ports(&cluster, &topology) {
        for _ in 0..20 {
            let noise = Vec::from_iter((0..rng.usize(1..3000)).map(|_| rng.u8(..)));
            TcpStream::connect(&port)
                .unwrap()
                .write_all(&[&[0x16, 3, 1][..rng.usize(..4)], &noise].concat())
                .ok();
            // A frame of a kind that HTTP/2 has, and of its stated length.
            let length = (noise.len() as u32).to_be_bytes();
            let frame = [&length[1..], &[rng.u8(..10), rng.u8(..), 0, 0, 0, rng.u8(..3)], &noise].concat();
            dial(&cluster, &port, Some(&worker)).write_all(&[PREFACE, &frame].concat()).ok();
        }
    }
    let idle = Vec::from_iter((0..300).map(|_| TcpStream::connect(&cluster.bench.nimbus).unwrap()));
    assert_eq!(pids(&cluster.json(&["describe", "fixture"])), pids(&topology));
    drop(idle);
    cluster.run(&["doctor"]).ok();
    cluster.assert_fixture_lost_nothing();
}

#[test]
fn a_peer_with_no_protocol_in_common_is_refused_on_every_link() {
    let cluster = Cluster::start();
    let topology = cluster.run_fixture(&[]);
    let socket = format!("unix:{}", cluster.path("supervisor-0/supervisor/control.sock").display());
    let links = our_ports(&cluster, &topology).map(|port| format!("http://{port}"));
    let methods = ["Nimbus/Ping", "Nimbus/Ping", "Link/Exchange", "Link/Exchange", "Control/Recall"];
    for (link, method) in links.into_iter().chain([socket]).zip(methods) {
        let refusal = block_on(async {
            let mut request = tonic::Request::new(v1::PingRequest {});
            request.metadata_mut().insert("pampero-protocol", "7-9".parse().unwrap());
            request.metadata_mut().insert("pampero-release", "9.0.0".parse().unwrap());
            let mut client = tonic::client::Grpc::new(
                tonic::transport::Endpoint::from_shared(link).unwrap().connect().await.unwrap(),
            );
            client.ready().await.unwrap();
            let codec = tonic_prost::ProstCodec::<_, v1::PingResponse>::default();
            client.unary(request, format!("/pampero.v1.{method}").parse().unwrap(), codec).await.unwrap_err()
        });
        assert!(
            net::protocol::is_refusal(&refusal)
                && refusal.message().contains("release 9.0.0 with protocols 7-9"),
            "{refusal}"
        );
    }
}

#[test]
fn names_and_ids_from_a_client_lead_out_of_no_folder() {
    let cluster = Cluster::start();
    let topology = cluster.run_fixture(&[]);
    let definition = std::fs::read_dir(cluster.path("nimbus/uploads"))
        .unwrap()
        .find_map(|it| std::fs::read_to_string(it.unwrap().path()).ok());
    cluster.write("worker-0.log", "not for clients");
    block_on(async {
        let line = nimbus_line(&cluster, &Security::default()).await;
        let mut nimbus = NimbusClient::new(line.clone());
        let escaping = definition.unwrap().replace(r#""name":"fixture""#, r#""name":"../../x""#).into_bytes();
        let upload = nimbus
            .upload(futures_util::stream::iter([v1::Chunk { data: escaping }]))
            .await
            .unwrap()
            .into_inner()
            .id;
        for (definition, why) in [(upload, "../../x"), ("../../worker-0.log".to_owned(), "hexadecimal")] {
            let refusal =
                nimbus.submit(v1::SubmitRequest { definition, ..Default::default() }).await.unwrap_err();
            assert!(refusal.code() == Code::InvalidArgument && refusal.message().contains(why), "{refusal}");
        }
        let mut supervision = v1::supervision_client::SupervisionClient::new(line);
        let refusal =
            supervision.download(v1::UploadRef { id: "../../worker-0.log".to_owned() }).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
        let supervisor = topology["workers"][0]["supervisor"].as_str().unwrap().to_owned();
        let refusal = nimbus
            .read_log(v1::LogRequest { supervisor, topology_id: "../..".to_owned(), ..Default::default() })
            .await
            .unwrap_err();
        assert!(refusal.message().contains("not a topology's id"), "{refusal}");

        let endless = futures_util::stream::repeat(v1::Chunk { data: vec![0; 2 << 20] });
        let refusal = nimbus.upload(endless).await.unwrap_err();
        assert!(refusal.message().contains("larger than the limit of 1 GiB"), "{refusal}");
    });
    assert_eq!(std::fs::read_dir(cluster.path("nimbus/uploads")).unwrap().count(), 3);
}

#[test]
fn a_workers_port_serves_only_its_own_topologys_workers() {
    let cluster = secured(&[]);
    let topology = cluster.run_fixture(&[]);
    let exchange = |security: Security| {
        block_on(async {
            let line = net::connect(
                &worker_address(&topology, 1),
                &security,
                Expect::WorkerOf(id(&topology).to_owned()),
            )
            .await
            .unwrap();
            LinkClient::new(line).exchange(futures_util::stream::empty()).await.unwrap_err().code()
        })
    };
    for stranger in
        [security(&cluster, "ada"), security(&cluster, "supervisor"), as_worker_of(&cluster, "other-1")]
    {
        assert_eq!(exchange(stranger), Code::PermissionDenied);
    }
    // It gets as far as being asked for its hello.
    assert_eq!(exchange(as_worker_of(&cluster, id(&topology))), Code::InvalidArgument);
}
