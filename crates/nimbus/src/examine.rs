//! The leader's part of `pampero doctor`: it has the daemons dial one another.

use crate::Nimbus;
use crate::term::Term;
use futures_util::future::join_all;
use pampero_proto::net::{self, health};
use pampero_proto::v1::{Daemon, Examination, Findings, Probe};
use pampero_store::{SupervisorRecord, Version};
use pampero_topology::status::{ms_since_1970, unix_ms};

/// How many other supervisors each one dials, so that the cost grows only with their number.
const NEIGHBOURS: usize = 8;

fn blank(probe: &Probe, Version { release, protocols }: Version) -> Daemon {
    Daemon { id: probe.id.clone(), address: probe.address.clone(), release, protocols, ..Daemon::default() }
}

fn supervisor((id, record): (String, SupervisorRecord)) -> (Probe, Daemon) {
    let ends = record.slots.first().into_iter().chain(record.slots.last());
    let slots = ends.map(|&port| net::address(&record.host, port)).collect();
    let probe = Probe { id, address: net::address(&record.host, record.health_port), slots };
    let daemon = blank(&probe, record.version);
    (probe, daemon)
}

impl Nimbus {
    pub(crate) async fn examine_daemons(&self, term: &Term) -> Examination {
        let (mut nimbus_probes, mut nimbuses) = (Vec::new(), Vec::new());
        for (address, record) in self.nimbuses.borrow().clone().unwrap_or_default() {
            let probe = Probe { id: address.clone(), address, slots: Vec::new() };
            nimbuses.push(blank(&probe, record.version));
            nimbus_probes.push(probe);
        }
        let (probes, mut supervisors): (Vec<_>, Vec<_>) =
            term.ask(|cluster, _| cluster.registered().clone()).into_iter().map(supervisor).unzip();

        let ask = async |at: usize| {
            let neighbours = probes.iter().cycle().skip(at + 1).take(NEIGHBOURS.min(probes.len() - 1));
            let began = unix_ms();
            let findings =
                term.lines.probe(&probes[at].id, neighbours.chain(&nimbus_probes).cloned().collect()).await?;
            let skew_ms =
                began.saturating_sub(findings.now_ms).max(findings.now_ms.saturating_sub(unix_ms()));
            Some((findings, skew_ms))
        };
        let (dialled, answers) = tokio::join!(
            join_all(nimbus_probes.iter().map(|probe| health::probe(probe, &self.security))),
            join_all((0..probes.len()).map(ask))
        );

        for (nimbus, dialled) in nimbuses.iter_mut().zip(dialled) {
            match dialled {
                Ok(identity) => {
                    (nimbus.answered, nimbus.certificate_expires_ms) =
                        (true, identity.map(|it| ms_since_1970(it.expires)))
                }
                Err(why) => nimbus.unreachable_from.extend([(self.address.clone(), why)]),
            }
        }
        for (at, answer) in answers.into_iter().enumerate() {
            let Some((Findings { mut unreachable, certificate_expires_ms, .. }, skew_ms)) = answer else {
                continue;
            };
            let own = &mut supervisors[at];
            (own.answered, own.certificate_expires_ms, own.clock_skew_ms) =
                (true, certificate_expires_ms, skew_ms);
            for daemon in nimbuses.iter_mut().chain(&mut supervisors) {
                daemon
                    .unreachable_from
                    .extend(unreachable.remove(&daemon.id).map(|why| (probes[at].id.clone(), why)));
            }
        }
        Examination { nimbuses, supervisors }
    }
}
