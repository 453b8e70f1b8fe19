//! What the web UI's own pages ask for. These routes change with the pages, and are no promise.

use crate::visit::{Answer, Refusal, Visit, json, json_body, off_thread, query};
use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::Uri;
use axum::routing::{get, post};
use pampero_monitor::{Scene, Span, view, why};
use pampero_proto::net::Relay;
use pampero_proto::v1::{
    ChartPoint, ChartRequest, ListStreamsRequest, LogKind, LogRequest, Sample, TapRequest, log_request,
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const LOG_LINES: u32 = 300;

pub fn routes() -> Router<Relay> {
    Router::new()
        .route("/cluster", get(cluster))
        .route("/topologies/{name}", get(topology))
        .route("/topologies/{name}/log", get(log))
        .route("/topologies/{name}/tap", post(tap))
}

fn brief(scene: &Scene) -> Value {
    let view::TopologyView {
        name, owner, status, uptime_ms, wanted_workers, spouts, workers, findings, ..
    } = view::topology(scene);
    json!({
        "name": name, "owner": owner, "status": status, "uptime_ms": uptime_ms, "workers": workers.len(),
        "wanted_workers": wanted_workers, "spouts": spouts,
        "problem": findings.iter().find(|finding| finding.severity == why::Severity::Problem),
    })
}

async fn cluster(mut visit: Visit) -> Answer {
    let (cluster, scenes) = (visit.cluster().await?, visit.scenes(&Span::USUAL).await?);
    let streams = visit.0.list_streams(ListStreamsRequest {}).await?.into_inner().streams;
    off_thread(move || { json(json!({"cluster": cluster, "streams": streams, "topologies": Vec::from_iter(scenes.iter().map(brief))}))
    })
    .await
}

#[derive(Deserialize)]
struct Focus {
    #[serde(default)]
    component: String,
    span_ms: u64,
}

async fn topology(mut visit: Visit, Path(name): Path<String>, uri: Uri) -> Answer {
    let Focus { component, span_ms } = query(&uri)?;
    let scene = visit
        .scene(&name, &Span::USUAL, Some(ChartRequest { component: component.clone(), span_ms }))
        .await?;
    off_thread(move || page(&scene, &component)).await
}

fn page(scene: &Scene, component: &str) -> Answer {
    let point = |&ChartPoint { at_ms, emitted, executed, acked, failed, p50_ms, p99_ms, capacity }: &_| {
        json!({
            "at_ms": at_ms, "emitted": emitted, "executed": executed, "acked": acked, "failed": failed,
            "p50_ms": p50_ms, "p99_ms": p99_ms, "capacity": capacity,
        })
    };
    let topology = view::topology(scene);
    json(json!({
        "all_clear": why::all_clear(scene, &topology.findings),
        "topology": topology,
        "chart": Vec::from_iter(scene.chart.iter().map(point)),
        "checkpoints": scene.checkpoints,
        "tasks": scene.graph.position(component).map(|at| view::tasks(scene, at)),
    }))
}

#[derive(Deserialize)]
struct WhichLog {
    worker: u32,
    #[serde(default)]
    output: bool,
}

async fn log(mut visit: Visit, Path(name): Path<String>, uri: Uri) -> Answer {
    let (WhichLog { worker, output }, status) = (query(&uri)?, visit.describe(&name).await?);
    let found = status.workers.into_iter().find(|it| it.index == worker);
    let request = LogRequest {
        supervisor: found
            .ok_or_else(|| Refusal::not_found(format!("`{name}` has no worker {worker}")))?
            .supervisor,
        topology_id: status.id,
        worker,
        kind: if output { LogKind::Output } else { LogKind::Log }.into(),
        start: Some(log_request::Start::LastLines(LOG_LINES)),
    };
    json(json!({"text": String::from_utf8_lossy(&visit.0.read_log(request).await?.into_inner().data)}))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WhichTap {
    component: String,
    input: bool,
    pictures: bool,
    cursor: BTreeMap<u32, u64>,
}

async fn tap(mut visit: Visit, Path(name): Path<String>, body: Body) -> Answer {
    let WhichTap { component, input, pictures, cursor } = json_body(body).await?;
    let request = TapRequest { name, component, input, pictures, cursor, rate: 4.0, stream: None };
    let answer = visit.0.tap(request).await?.into_inner();
    let sample = |Sample { at_us, component, stream, task, tuple }| json!({"at_ms": at_us / 1000, "component": component, "stream": stream, "task": task, "tuple": tuple});
    json(json!({"samples": Vec::from_iter(answer.samples.into_iter().map(sample)), "cursor": answer.cursor}))
}
