//! The leader's part of `pampero doctor`: it has the daemons dial one another.

use crate::Nimbus;
use crate::term::Term;
use futures_util::future::{FutureExt, join_all};
use pampero_proto::net::{self, health};
use pampero_proto::v1::standby_client::StandbyClient;
use pampero_proto::v1::{Daemon, Examination, Findings, Probes, Target};
use pampero_store::{NimbusRecord, SupervisorRecord, Version};
use pampero_topology::status::unix_ms;
use std::time::Duration;

/// How many other supervisors each one dials, so that the cost grows only with their number.
const NEIGHBOURS: usize = 8;
const STANDBY_TIMEOUT: Duration = Duration::from_secs(6);

fn with_blank(target: Target, Version { release, protocols }: Version) -> (Target, Daemon) {
    let daemon = Daemon {
        id: target.id.clone(),
        address: target.address.clone(),
        release,
        protocols,
        ..Daemon::default()
    };
    (target, daemon)
}

fn nimbus(NimbusRecord { address, version, .. }: NimbusRecord) -> (Target, Daemon) {
    with_blank(Target { id: address.clone(), address, slots: Vec::new() }, version)
}

fn supervisor((id, record): (String, SupervisorRecord)) -> (Target, Daemon) {
    let ends = record.slots.first().into_iter().chain(record.slots.last());
    let slots = ends.map(|&port| net::address(&record.host, port)).collect();
    with_blank(Target { id, address: net::address(&record.host, record.health_port), slots }, record.version)
}

/// With the least by which the daemon's clock must differ from this one's.
async fn timed(ask: impl Future<Output = Option<Findings>>) -> Option<(Findings, u64)> {
    let (began, findings) = (unix_ms(), ask.await?);
    let skew_ms = began.saturating_sub(findings.now_ms).max(findings.now_ms.saturating_sub(unix_ms()));
    Some((findings, skew_ms))
}

impl Nimbus {
    async fn ask_nimbus(&self, address: &str, targets: Vec<Target>) -> Option<Findings> {
        if address == self.address {
            return Some(health::probe(&targets, &self.security).await);
        }
        let ask = async {
            let line = net::connect(address, &self.security, net::Expect::Nimbus).await.ok()?;
            Some(StandbyClient::new(line).probe(Probes { targets }).await.ok()?.into_inner())
        };
        tokio::time::timeout(STANDBY_TIMEOUT, ask).await.ok()?
    }

    pub(crate) async fn examine_daemons(&self, term: &Term) -> Examination {
        let nimbuses = self.nimbuses.borrow().clone().unwrap_or_default();
        let (nimbuses, mut daemons): (Vec<_>, Vec<_>) = nimbuses.into_values().map(nimbus).unzip();
        let registered = term.ask(|cluster, _| cluster.registered().clone());
        let (supervisors, blanks): (Vec<_>, Vec<_>) = registered.into_iter().map(supervisor).unzip();
        daemons.extend(blanks);

        let of_nimbuses =
            nimbuses.iter().map(|it| self.ask_nimbus(&it.address, nimbuses.clone()).left_future());
        let of_supervisors = supervisors.iter().enumerate().map(|(at, it)| {
            let neighbours =
                supervisors.iter().cycle().skip(at + 1).take(NEIGHBOURS.min(supervisors.len() - 1));
            term.lines
                .probe(&it.id, Probes { targets: neighbours.chain(&nimbuses).cloned().collect() })
                .right_future()
        });
        let asks = Vec::from_iter(of_nimbuses.chain(of_supervisors).map(timed));
        for (at, answer) in join_all(asks).await.into_iter().enumerate() {
            let Some((Findings { mut unreachable, certificate, .. }, skew_ms)) = answer else { continue };
            // A daemon whose own certificate is bad can dial nobody, and that is not their fault.
            unreachable.retain(|_, _| certificate.as_ref().is_none_or(|it| it.flaw.is_empty()));
            let own = &mut daemons[at];
            (own.answered, own.certificate, own.clock_skew_ms) = (true, certificate, skew_ms);
            let witness = own.id.clone();
            for daemon in &mut daemons {
                daemon
                    .unreachable_from
                    .extend(unreachable.remove(&daemon.id).map(|why| (witness.clone(), why)));
            }
        }
        let supervisors = daemons.split_off(nimbuses.len());
        Examination { nimbuses: daemons, supervisors }
    }
}
