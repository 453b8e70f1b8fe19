//! The routes about a whole cluster.

use super::{headline, merged, pretty, uptime};
use crate::visit::{Answer, Visit, json};
use pampero_topology::Graph;
use pampero_topology::status::{ClusterStatus, ComponentStatus, Status, SupervisorStatus};
use serde_json::json;

/// Storm counts a core as 100.
fn cpu(millicores: u64) -> f64 {
    millicores as f64 / 10.0
}

fn host_and_port(address: &str) -> (&str, u16) {
    let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
    (host.trim_matches(['[', ']']), port.parse().unwrap_or_default())
}

fn nimbuses_of(cluster: &ClusterStatus) -> impl Iterator<Item = &String> {
    [&cluster.leader].into_iter().chain(&cluster.standbys)
}

pub async fn summary(mut visit: Visit) -> Answer {
    let (cluster, mut topologies) = (visit.cluster().await?, visit.list().await?);
    topologies.retain(|topology| topology.status != Status::Finished);
    let total =
        |of: fn(&SupervisorStatus) -> u64| cluster.supervisors.iter().map(of).fold(0, u64::saturating_add);
    let count = |of: fn(&ComponentStatus) -> u32| {
        topologies.iter().flat_map(|it| &it.components).map(of).sum::<u32>()
    };
    let (slots, used) = (total(|it| it.slots.len() as u64), total(|it| it.used_slots.len() as u64));
    let (memory, cores) = (total(|it| it.capacity.memory_mib), total(|it| it.capacity.millicores));
    json(json!({
        "stormVersion": cluster.version,
        "supervisors": cluster.supervisors.len(),
        "topologies": topologies.len(),
        "slotsTotal": slots,
        "slotsUsed": used,
        "slotsFree": slots.saturating_sub(used),
        "executorsTotal": count(|it| it.executors),
        "tasksTotal": count(|it| it.tasks),
        "totalMem": memory as f64,
        "totalCpu": cpu(cores),
        "availMem": memory.saturating_sub(total(|it| it.reserved.memory_mib)) as f64,
        "availCpu": cpu(cores.saturating_sub(total(|it| it.reserved.millicores))),
    }))
}

/// The settings of Storm's that have a counterpart for a whole cluster.
pub async fn configuration(mut visit: Visit) -> Answer {
    let (cluster, defaults) = (visit.cluster().await?, Graph::new(""));
    json(json!({
        "nimbus.seeds": Vec::from_iter(nimbuses_of(&cluster).map(|address| host_and_port(address).0)),
        "nimbus.thrift.port": host_and_port(&cluster.leader).1,
        "topology.workers": defaults.workers,
        "topology.enable.message.timeouts": defaults.timeout.is_some(),
        "topology.message.timeout.secs": defaults.timeout.map(|timeout| timeout.as_secs()),
        "topology.max.spout.pending": defaults.max_pending,
        "topology.stats.sample.rate": 1.0,
    }))
}

pub async fn nimbuses(mut visit: Visit) -> Answer {
    let cluster = visit.cluster().await?;
    let nimbus = |address: &String| {
        let ((host, port), seconds) =
            (host_and_port(address), cluster.uptimes_ms.get(address).map_or(0, |ms| ms / 1000));
        json!({
            "host": host,
            "port": port,
            "status": if *address == cluster.leader { "Leader" } else { "Not a Leader" },
            "version": cluster.version,
            "nimbusUpTime": pretty(seconds),
            "nimbusUpTimeSeconds": seconds,
        })
    };
    json(json!({"nimbuses": Vec::from_iter(nimbuses_of(&cluster).map(nimbus))}))
}

pub async fn supervisors(mut visit: Visit) -> Answer {
    let supervisor = |it: &SupervisorStatus| {
        let own = json!({
            "id": it.id,
            "host": it.host,
            "slotsTotal": it.slots.len(),
            "slotsUsed": it.used_slots.len(),
            "slotsFree": it.slots.len().saturating_sub(it.used_slots.len()),
            "totalMem": it.capacity.memory_mib as f64,
            "usedMem": it.reserved.memory_mib as f64,
            "totalCpu": cpu(it.capacity.millicores),
            "usedCpu": cpu(it.reserved.millicores),
        });
        merged([own, uptime(it.uptime_ms)])
    };
    json(json!({"supervisors": Vec::from_iter(visit.cluster().await?.supervisors.iter().map(supervisor))}))
}

pub async fn topologies(mut visit: Visit) -> Answer {
    json(json!({"topologies": Vec::from_iter(visit.list().await?.iter().map(headline))}))
}
