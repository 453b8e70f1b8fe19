//! Storm's REST API, with its routes and field names.

mod cluster;
mod operations;
mod stats;
mod topology;

use crate::visit::{Refusal, Visit};
use axum::Router;
use axum::routing::{get, post};
use pampero_proto::net::Relay;
use pampero_topology::status::TopologyStatus;
use serde_json::{Value, json};

pub fn routes() -> Router<Relay> {
    Router::new()
        .route("/cluster/summary", get(cluster::summary))
        .route("/cluster/configuration", get(cluster::configuration))
        .route("/nimbus/summary", get(cluster::nimbuses))
        .route("/supervisor/summary", get(cluster::supervisors))
        .route("/topology/summary", get(cluster::topologies))
        .route("/topology-workers/{id}", get(topology::workers))
        .route("/topology/{id}", get(topology::page))
        .route("/topology/{id}/component/{component}", get(topology::component))
        .route("/topology/{id}/metrics", get(topology::metrics))
        .route("/topology/{id}/lag", get(topology::lag))
        .route("/topology/{id}/activate", post(operations::activate))
        .route("/topology/{id}/deactivate", post(operations::deactivate))
        .route("/topology/{id}/rebalance/{wait}", post(operations::rebalance))
        .route("/topology/{id}/kill/{wait}", post(operations::kill))
}

/// By its id, or by its name.
async fn find(visit: &mut Visit, id: &str) -> Result<TopologyStatus, Refusal> {
    let all = visit.list().await?;
    let found = all.iter().find(|it| it.id == id).or(all.iter().find(|it| it.name == id));
    found.cloned().ok_or_else(|| Refusal::not_found(format!("no topology has the id or name `{id}`")))
}

/// The keys of several objects, in one.
fn merged<const N: usize>(objects: [Value; N]) -> Value {
    let entries =
        objects.into_iter().filter_map(|it| if let Value::Object(map) = it { Some(map) } else { None });
    Value::Object(entries.flatten().collect())
}

/// "1d 0h 5m 3s", from the largest unit that it has.
fn pretty(seconds: u64) -> String {
    let parts =
        [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let shown = parts.into_iter().skip_while(|&(count, unit)| count == 0 && unit != 's');
    Vec::from_iter(shown.map(|(count, unit)| format!("{count}{unit}"))).join(" ")
}

fn uptime(ms: u64) -> Value {
    json!({"uptime": pretty(ms / 1000), "uptimeSeconds": ms / 1000})
}

fn status(topology: &TopologyStatus) -> String {
    topology.status.to_string().to_uppercase()
}

fn headline(topology: &TopologyStatus) -> Value {
    let TopologyStatus { id, name, owner, workers, components, .. } = topology;
    let own = json!({
        "id": id,
        "encodedId": id,
        "name": name,
        "owner": owner.as_deref().unwrap_or_default(),
        "status": status(topology),
        "workersTotal": workers.len(),
        "executorsTotal": components.iter().map(|it| it.executors).sum::<u32>(),
        "tasksTotal": components.iter().map(|it| it.tasks).sum::<u32>(),
    });
    merged([own, uptime(topology.uptime_ms)])
}
