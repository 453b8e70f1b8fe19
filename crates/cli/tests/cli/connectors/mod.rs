//! Connectors, against real servers. Each passes `conformance`, and has tests of its own.

mod conformance;
mod http;
mod kafka;
mod kafka_login;
mod mqtt;
mod postgres;
mod redis;
mod tcp;

use crate::rig::*;
use conformance::{Peer, conforms};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::io::Write;
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

/// How long a slow peer takes.
const SLOW: Duration = Duration::from_millis(1500);

fn wait_for_port(port: u16) {
    wait_for("a port to open", || TcpStream::connect(("127.0.0.1", port)).ok());
}

/// Runs a client to its end, and returns what it printed.
#[track_caller]
fn client(command: &mut Command, input: &str) -> String {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn freeze(server: &Option<Process>) {
    let pid = server.as_ref().unwrap().pid();
    signal(pid, Signal::STOP);
    std::thread::spawn(move || {
        std::thread::sleep(SLOW);
        signal(pid, Signal::CONT);
    });
}

/// Writes `NAME-ca.pem`, and a certificate for localhost as `NAME.pem` and `NAME.key`. Returns the path
/// without those endings.
fn certificates(bench: &Bench, name: &str) -> String {
    let mut params = rcgen::CertificateParams::new([]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    let authority = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    let (key, leaf) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new(["localhost".to_owned()]));
    bench.write(&format!("{name}-ca.pem"), authority.pem());
    bench.write(&format!("{name}.pem"), leaf.unwrap().signed_by(&key, &authority).unwrap().pem());
    bench.write(&format!("{name}.key"), key.serialize_pem());
    bench.path(name).display().to_string()
}

/// Starts a topology that sends these records to a bolt, and ends.
fn feed(bench: &Bench, fields: &str, records: &str, bolt: &str, flags: &[&str]) -> Process {
    bench.write("records", records);
    let spout = format!("file: {{path: records, parse: {{format: json, fields: {fields}}}}}");
    bench.write(
        "feed.yaml",
        format!("name: feed\nspouts: {{in: {{{spout}}}}}\nbolts: {{out: {{from: in, {bolt}}}}}"),
    );
    bench.start(&[&["run", "feed.yaml"], flags].concat())
}

/// Starts a topology that writes what a spout emits to the file `out`.
fn drain(bench: &Bench, spout: &str, flags: &[&str]) -> Process {
    let bolts = "{out: {from: {in: global}, write: {path: out, format: jsonl}}}";
    bench.write(
        "drain.yaml",
        format!("name: drain\ncheckpoint_interval: 1h\nspouts: {{in: {{{spout}}}}}\nbolts: {bolts}"),
    );
    bench.start(&[&["run", "drain.yaml"], flags].concat())
}
