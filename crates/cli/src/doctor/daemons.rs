//! What the daemons say of one another.

use super::findings::Findings;
use futures_util::future::join_all;
use pampero_client::Client;
use pampero_proto::net::{health, protocol};
use pampero_proto::v1::{Certificate, Daemon, Examination};
use pampero_tls::Security;
use pampero_topology::choices;
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

/// Well under the five minutes by which new certificates are dated back.
const MOST_SKEW: Duration = Duration::from_secs(60);

pub async fn check(findings: &mut Findings, addresses: Vec<String>, security: Security) {
    let answers =
        join_all(addresses.iter().map(|address| health::check(address, health::READY, &security))).await;
    for (address, answer) in addresses.iter().zip(&answers) {
        let subject = format!("nimbus {address}");
        match answer {
            Err(why) => findings.problem(&subject, format!("this machine cannot use it: {why}")),
            Ok(serving) if *serving != Some(true) => findings.problem(
                &subject,
                "it cannot use etcd; on its host, run `pampero doctor --config` with its file",
            ),
            Ok(_) => {}
        }
    }
    if answers.iter().flatten().any(|serving| *serving == Some(true)) {
        let revocations = security.current().map(|own| own.revocations() as u64);
        match Client::new(addresses, security).examine().await {
            Ok(examination) => judge(findings, &examination, revocations),
            Err(why) => findings.problem("nimbus", format!("{why:#}")),
        }
    }
}

fn is_loopback(daemon: &Daemon) -> bool {
    daemon.address.starts_with("localhost:")
        || daemon.address.parse().is_ok_and(|at: SocketAddr| at.ip().is_loopback())
}

/// `revocations` is how many this machine knows of, if it has TLS.
fn judge(
    findings: &mut Findings,
    Examination { nimbuses, supervisors }: &Examination,
    revocations: Option<u64>,
) {
    let known =
        nimbuses.iter().chain(supervisors).filter_map(|it| Some(it.certificate.as_ref()?.revocations));
    let most_revocations = known.chain(revocations).max().unwrap_or(0);
    let spans_hosts = !nimbuses.iter().chain(supervisors).all(is_loopback);
    let roles =
        nimbuses.iter().map(|it| ("nimbus", it)).chain(supervisors.iter().map(|it| ("supervisor", it)));
    for (role, daemon) in roles {
        let subject = format!("{role} {}", daemon.id);
        judge_daemon(findings, &subject, daemon);
        if daemon.certificate.as_ref().is_some_and(|it| it.revocations < most_revocations) {
            findings.problem(
                &subject,
                "it accepts a certificate that has been revoked; copy the CA's ca.crl into its --tls folder",
            );
        }
        if spans_hosts && is_loopback(daemon) {
            findings.problem(
                &subject,
                format!(
                    "it advertises {}, which no other host can dial; give it --advertise",
                    daemon.address
                ),
            );
        }
        if !findings.mentions(&subject) {
            findings.ok(&subject, format!("release {}, at {}", daemon.release, daemon.address));
        }
    }
    if supervisors.is_empty() {
        findings.problem(
            "cluster",
            "no supervisor is registered; start one with the same --etcd and --etcd-prefix as nimbus",
        );
    }
    if spans_hosts && revocations.is_none() {
        findings.warning("cluster", "it has no TLS, so anyone who can reach nimbus can run code on it");
    }
    if spans_hosts && nimbuses.len() == 1 {
        findings.warning("cluster", "no nimbus stands by, so nothing is rescheduled while this one is down");
    }
}

fn judge_daemon(findings: &mut Findings, subject: &str, daemon: &Daemon) {
    let Daemon { release, protocols, .. } = daemon;
    let ours = format!("release {} with protocols {}", protocol::RELEASE, protocol::SPOKEN);
    if !protocol::is_compatible(protocols) {
        let mismatch = format!(
            "it is release {release} with protocols {protocols}, and this is {ours}; upgrade the older one"
        );
        return findings.problem(subject, mismatch);
    } else if release != protocol::RELEASE {
        findings.warning(
            subject,
            format!(
                "it is release {release}, and this is {ours}; they work together, but finish the upgrade"
            ),
        );
    }
    if let Some(why) = daemon.unreachable_from.values().next() {
        let from = choices(&Vec::from_iter(daemon.unreachable_from.keys().map(String::as_str)));
        findings.problem(subject, format!("it cannot be dialled from {from} at {why}"));
    } else if !daemon.answered {
        findings.problem(subject, "it is in etcd but does not report to nimbus; on its host, see its log or run `pampero doctor --config` with its file");
    }
    match &daemon.certificate {
        Some(Certificate { flaw, .. }) if !flaw.is_empty() => findings.problem(subject, flaw),
        Some(Certificate { expires_ms, .. }) => {
            findings.expiry(subject, "its certificate", UNIX_EPOCH + Duration::from_millis(*expires_ms));
        }
        None => {}
    }
    if Duration::from_millis(daemon.clock_skew_ms) > MOST_SKEW {
        findings.warning(
            subject,
            format!(
                "its clock is {} s from the leader's; certificates need them within five minutes",
                daemon.clock_skew_ms / 1000
            ),
        );
    }
}
