//! The routes that change a topology.

use super::find;
use crate::visit::{Answer, Refusal, Visit, json, json_body, query};
use axum::body::Body;
use axum::extract::Path;
use axum::http::{StatusCode, Uri};
use pampero_proto::v1::{KillRequest, RebalanceRequest};
use pampero_topology::status::{Status, TopologyStatus};
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(500);

fn success(operation: &str, topology: &TopologyStatus) -> Answer {
    json(json!({"topologyOperation": operation, "topologyId": topology.id, "status": "success"}))
}

async fn set_active(mut visit: Visit, id: &str, active: bool) -> Answer {
    let topology = find(&mut visit, id).await?;
    visit.set_active(topology.name.clone(), active).await?;
    success(if active { "activate" } else { "deactivate" }, &topology)
}

pub async fn activate(visit: Visit, Path(id): Path<String>) -> Answer {
    set_active(visit, &id, true).await
}

pub async fn deactivate(visit: Visit, Path(id): Path<String>) -> Answer {
    set_active(visit, &id, false).await
}

fn wait_ms(seconds: &str) -> Result<Option<u64>, Refusal> {
    let invalid = |_| Refusal::invalid(format!("the wait is `{seconds}`, and has to be whole seconds"));
    Ok(Some(seconds.parse::<u64>().map_err(invalid)?.saturating_mul(1000)))
}

/// Storm answers when a change has begun, and nimbus when it is over.
async fn until_begun<T: Send + 'static>(
    visit: &mut Visit,
    name: &str,
    begun: Status,
    call: impl Future<Output = Result<T, tonic::Status>> + Send + 'static,
) -> Result<(), Refusal> {
    let mut call = tokio::spawn(call);
    loop {
        if let Ok(ended) = tokio::time::timeout(LOOK_EVERY, &mut call).await {
            ended.map_err(|why| Refusal(StatusCode::INTERNAL_SERVER_ERROR, why.to_string()))??;
            return Ok(());
        } else if visit.describe(name).await.is_ok_and(|topology| topology.status == begun) {
            return Ok(());
        }
    }
}

#[derive(Deserialize)]
struct KillOptions {
    #[serde(default)]
    force: bool,
}

pub async fn kill(mut visit: Visit, Path((id, wait)): Path<(String, String)>, uri: Uri) -> Answer {
    let (topology, Visit(mut nimbus)) = (find(&mut visit, &id).await?, visit.clone());
    let request = KillRequest {
        name: topology.name.clone(),
        wait_ms: wait_ms(&wait)?,
        force: query::<KillOptions>(&uri)?.force,
    };
    until_begun(&mut visit, &topology.name, Status::Killed, async move { nimbus.kill(request).await })
        .await?;
    success("kill", &topology)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct RebalanceBody {
    rebalance_options: RebalanceOptions,
    #[serde(rename = "callback")]
    _callback: serde::de::IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct RebalanceOptions {
    num_workers: Option<u32>,
    executors: BTreeMap<String, u32>,
}

pub async fn rebalance(mut visit: Visit, Path((id, wait)): Path<(String, String)>, body: Body) -> Answer {
    let RebalanceOptions { num_workers, executors } =
        json_body::<RebalanceBody>(body).await?.rebalance_options;
    let (topology, Visit(mut nimbus)) = (find(&mut visit, &id).await?, visit.clone());
    let (name, request_id, wait_ms) = (topology.name.clone(), fastrand::u64(..), wait_ms(&wait)?);
    let request = RebalanceRequest { name, request_id, workers: num_workers, executors, wait_ms };
    until_begun(
        &mut visit,
        &topology.name,
        Status::Rebalancing,
        async move { nimbus.rebalance(request).await },
    )
    .await?;
    success("rebalance", &topology)
}
