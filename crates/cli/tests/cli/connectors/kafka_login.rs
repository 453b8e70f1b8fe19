//! librdkafka's mock cluster has neither TLS nor SASL, so a gate in front of it does both.

use super::tcp::{Received, Server};
use super::*;
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::io::{self, Read};
use std::sync::Arc;

const SASL_HANDSHAKE: u8 = 17;
const API_VERSIONS: u8 = 18;
const SASL_AUTHENTICATE: u8 = 36;

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut frame = vec![0; u32::from_be_bytes(size) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

/// Lets in `ana`, whose password is `sesame`.
#[derive(Default)]
struct Login {
    mechanism: String,
    /// SCRAM's first two messages.
    opening: Option<String>,
    is_done: bool,
}

impl Login {
    /// None is a refusal.
    fn answer(&mut self, said: &str) -> Option<String> {
        if self.mechanism == "PLAIN" {
            self.is_done = said == "\0ana\0sesame";
            return self.is_done.then(String::new);
        }
        let Some(opening) = &self.opening else {
            let nonce = said.strip_prefix("n,,n=ana,r=")?;
            let challenge = format!("r={nonce}gate,s={},i=4096", BASE64.encode("salt"));
            self.opening = Some(format!("n=ana,r={nonce},{challenge}"));
            return Some(challenge);
        };
        // RFC 5802, section 3.
        let (stretch, mac, hash) = match self.mechanism.as_str() {
            "SCRAM-SHA-256" => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256, &digest::SHA256),
            "SCRAM-SHA-512" => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512, &digest::SHA512),
            _ => return None,
        };
        let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
        let mut salted = vec![0; hash.output_len()];
        pbkdf2::derive(stretch, 4096.try_into().unwrap(), b"salt", b"sesame", &mut salted);
        let (closing, proof) = said.split_once(",p=")?;
        let (exchange, key) = (format!("{opening},{closing}"), sign(&salted, "Client Key"));
        let signature = sign(digest::digest(hash, key.as_ref()).as_ref(), &exchange);
        let expected = Vec::from_iter(key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b));
        self.is_done = proof == BASE64.encode(expected);
        let own_proof = sign(sign(&salted, "Server Key").as_ref(), &exchange);
        self.is_done.then(|| format!("v={}", BASE64.encode(own_proof)))
    }
}

/// Passes on the requests of a client that has logged in, and gives its own address as the broker's.
fn guard(mut client: impl Read + Write, port: u16, mock: &str, logins: &Received) -> io::Result<()> {
    let (mut broker, mut login) = (TcpStream::connect(mock)?, Login::default());
    let address = |host: &[u8; 9], port: u16| [&host[..], &u32::from(port).to_be_bytes()].concat();
    let (behind, own) = (address(b"127.0.0.1", broker.peer_addr()?.port()), address(b"localhost", port));
    loop {
        let request = receive(&mut client)?;
        let (kind, version, id) = (request[1], request[3], &request[4..8]);
        let body = &request[10 + usize::from(request[9])..];
        let mut pass_on = || broker.write_all(&sized(&request)).and_then(|()| receive(&mut broker));
        let response = match kind {
            // The mock refuses later versions, and the client then asks for this one.
            API_VERSIONS if version == 0 => {
                let mut versions = pass_on()?;
                versions[9] += 2;
                versions.extend([0, SASL_HANDSHAKE, 0, 0, 0, 1, 0, SASL_AUTHENTICATE, 0, 0, 0, 0]);
                versions
            }
            API_VERSIONS => pass_on()?,
            SASL_HANDSHAKE => {
                login.mechanism = String::from_utf8_lossy(&body[2..]).into();
                [id, b"\0\0\0\0\0\x01", body].concat()
            }
            SASL_AUTHENTICATE => {
                let said = String::from_utf8_lossy(&body[4..]);
                *logins.lock().unwrap() += &said;
                match login.answer(&said) {
                    Some(answer) => [id, b"\0\0\xff\xff", &sized(answer.as_bytes())].concat(),
                    None => [id, b"\0\x3a\0\x0cwho is that?\0\0\0\0"].concat(),
                }
            }
            _ if !login.is_done => return Ok(()),
            _ => {
                let mut response = pass_on()?;
                while let Some(at) = response.windows(behind.len()).position(|it| it == behind) {
                    response[at..][..own.len()].copy_from_slice(&own);
                }
                response
            }
        };
        client.write_all(&sized(&response))?;
    }
}

struct Gate {
    port: u16,
    authority: String,
    logins: Received,
    _server: Server,
    _mock: MockCluster<'static, DefaultProducerContext>,
}

impl Gate {
    /// The cluster has the topic `t`. The variables `RIGHT` and `WRONG` have passwords.
    fn new(bench: &mut Bench) -> Self {
        bench.variables.extend([("RIGHT", "sesame".to_owned()), ("WRONG", "barley".to_owned())]);
        let (port, authority, mock) =
            (bench.port(), certificates(bench, "own"), MockCluster::new(1).unwrap());
        mock.create_topic("t", 1, 1).unwrap();
        let cert = CertificateDer::from_pem_file(format!("{authority}.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(format!("{authority}.key")).unwrap();
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(vec![cert], key);
        let (config, behind) = (Arc::new(config.unwrap()), mock.bootstrap_servers());
        let logins = Received::default();
        let seen = logins.clone();
        let server = Server::start(port, move |socket| {
            let client = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            guard(client, port, &behind, &seen).ok();
        });
        Self { port, authority, logins, _server: server, _mock: mock }
    }

    fn connector(&self, mechanism: &str, password: &str, more: &str) -> String {
        let Self { port, authority, .. } = self;
        let sasl = format!("sasl: {{mechanism: {mechanism}, username: ana, password: \"env:{password}\"}}");
        format!("kafka: {{brokers: \"localhost:{port}\", tls: {{ca: {authority}-ca.pem}}, {sasl}, {more}}}")
    }
}

#[test]
fn each_mechanism_logs_in_to_write_and_read_and_a_wrong_password_is_the_users_mistake() {
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let mut bench = Bench::new();
        let gate = Gate::new(&mut bench);
        let write = |password| {
            let bolt = gate.connector(mechanism, password, "topic: t, field: n");
            feed(&bench, "[n]", &lines([json!({"n": 7})]), &bolt, &[]).wait()
        };
        let read = |password| {
            drain(&bench, &gate.connector(mechanism, password, "topics: t, stop_at_end: true"), &[]).wait()
        };
        write("WRONG").refused(2, &["who is that?"]);
        write("RIGHT").ok();
        read("WRONG").refused(2, &["who is that?"]);
        read("RIGHT").ok();
        assert_eq!(json_lines(&bench.read("out")), [json!({"value": "7"})], "{mechanism}");
        assert_eq!(gate.logins.lock().unwrap().contains("\0ana\0sesame"), mechanism == "PLAIN");
    }
}

#[test]
fn a_broker_that_another_authority_vouches_for_is_refused() {
    let mut bench = Bench::new();
    let gate = Gate { authority: certificates(&bench, "other"), ..Gate::new(&mut bench) };
    let wary = drain(&bench, &gate.connector("PLAIN", "RIGHT", "topics: t"), &[]);
    wait_for("a refusal", || wary.err().contains("certificate verify failed").then_some(()));
    assert_eq!(*gate.logins.lock().unwrap(), "");
}

/// A thread of librdkafka that is still connecting would crash. The library here runs last, and asks.
#[cfg(target_os = "linux")]
#[test]
fn openssl_is_not_torn_down_as_the_process_exits() {
    let mut bench = Bench::new();
    let gate = Gate::new(&mut bench);
    bench.write(
        "last.c",
        r#"#include <openssl/crypto.h>
        #include <stdio.h>
        __attribute__((destructor)) static void last(void) {
            fputs(OPENSSL_init_crypto(0, 0) ? "OpenSSL is whole" : "OpenSSL is gone", stderr);
        }"#,
    );
    client(&mut bench.command("cc", &["-shared", "-fPIC", "last.c", "-o", "last.so", "-lcrypto"]), "");
    bench.variables.push(("LD_PRELOAD", bench.path("last.so").display().to_string()));
    let run = drain(&bench, &gate.connector("PLAIN", "WRONG", "topics: t"), &[]);
    run.wait().refused(2, &["OpenSSL is whole"]);
}
