//! `/metrics`. A standby says only that it is one, so that scraping every nimbus counts nothing twice.

mod exposition;
mod tasks;

use crate::visit::{Answer, Visit, off_thread};
use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use exposition::{Exposition, Labels, counter, gauge};
use pampero_monitor::{Scene, Span};
use pampero_proto::net::{Caller, Relay, protocol};
use pampero_topology::status::{CheckpointStatus, ClusterStatus, WorkerState};

pub async fn serve(State(relay): State<Relay>, Extension(caller): Extension<Caller>) -> Answer {
    let (mut out, none, is_leading) = (Exposition::default(), &Labels::default(), relay.is_leading());
    out.put(
        gauge("build_info", "Always 1; the label has the release."),
        &none.and("version", protocol::RELEASE),
        1,
    );
    out.put(gauge("nimbus_leader", "1 if this nimbus leads."), none, u8::from(is_leading));
    let mut scenes = Vec::new();
    if is_leading {
        let mut visit = Visit(relay.nimbus(&caller).await?);
        cluster(&mut out, &visit.cluster().await?);
        scenes = visit.scenes(&[Span::Now, Span::Ever]).await?;
    }
    off_thread(move || {
        scenes.iter().for_each(|scene| topology(&mut out, scene));
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out.to_string())
            .into_response())
    })
    .await
}

fn cluster(out: &mut Exposition, cluster: &ClusterStatus) {
    for it in &cluster.supervisors {
        let labels = &Labels::default().and("supervisor", &it.id).and("host", &it.host);
        out.put(
            gauge("supervisor_connected", "1 if it is reporting to nimbus."),
            labels,
            u8::from(it.connected),
        );
        out.put(gauge("supervisor_slots", "The workers that it may run."), labels, it.slots.len());
        out.put(
            gauge("supervisor_used_slots", "The workers that it has been given."),
            labels,
            it.used_slots.len(),
        );
    }
}

fn topology(out: &mut Exposition, scene: &Scene) {
    let (status, labels) = (&scene.status, &Labels::default().and("topology", &scene.status.name));
    out.put(
        gauge("topology_status", "Always 1; the label has the status."),
        &labels.and("status", status.status),
        1,
    );
    out.put(gauge("topology_uptime_seconds", "Since it was submitted."), labels, seconds(status.uptime_ms));
    out.put(gauge("topology_wanted_workers", "The workers that it asks for."), labels, status.wanted_workers);
    for worker in &status.workers {
        let labels = &labels.and("worker", worker.index).and("host", &worker.host);
        let is_up = worker.state == WorkerState::Running && worker.fault.is_none();
        out.put(gauge("worker_up", "1 if it is running and has no fault."), labels, u8::from(is_up));
        out.put(counter("worker_restarts_total", "Restarts in its present slot."), labels, worker.restarts);
        let Some(usage) = scene.usage(worker.index) else { continue };
        out.put(
            counter("worker_cpu_seconds_total", "The CPU time of its process."),
            labels,
            seconds(usage.total_cpu_ms),
        );
        if let Some(bytes) = usage.memory_bytes {
            out.put(gauge("worker_memory_bytes", "The resident memory of its process."), labels, bytes);
        }
    }
    status.checkpoints.iter().for_each(|last| checkpoints(out, labels, last, scene.at_ms));
    (0..scene.graph.components.len()).for_each(|at| tasks::of_component(out, labels, scene, at));
}

fn checkpoints(out: &mut Exposition, labels: &Labels, last: &CheckpointStatus, now_ms: u64) {
    out.put(counter("checkpoints_total", "Checkpoints completed."), labels, last.completed);
    out.put(counter("checkpoint_failures_total", "Checkpoints that failed."), labels, last.failures);
    out.put(counter("rollbacks_total", "Rollbacks to a checkpoint."), labels, last.rollbacks);
    if last.number > 0 {
        let age = seconds(now_ms.saturating_sub(last.at_ms));
        out.put(gauge("checkpoint_age_seconds", "Since the last checkpoint was up to date."), labels, age);
        out.put(gauge("checkpoint_size_bytes", "All the files of the last checkpoint."), labels, last.bytes);
        out.put(gauge("checkpoint_written_bytes", "What was written for it."), labels, last.written_bytes);
        out.put(
            gauge("checkpoint_duration_seconds", "From its barrier to its commit."),
            labels,
            seconds(last.took_ms),
        );
    }
}

fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}
