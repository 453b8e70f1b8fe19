//! The metrics of each task and stream.

use super::exposition::{Exposition, Family, Labels, counter, gauge, histogram};
use pampero_monitor::{Scene, Span};
use pampero_topology::readings::{Activity, Counts, Gauges};
use pampero_topology::{Component, Kind};
use std::ops::RangeInclusive;

/// From about a microsecond to about eight minutes.
const LATENCY_OCTAVES: RangeInclusive<i32> = -20..=9;
const ACKED: Family = counter("acked_total", "A spout's completed trees, or the inputs that a bolt acked.");
const FAILED: Family = counter("failed_total", "A spout's failed trees, or the inputs that a bolt failed.");

pub fn of_component(out: &mut Exposition, topology: &Labels, scene: &Scene, at: usize) {
    let (component, ever) = (&scene.graph.components[at], scene.part(Span::Ever, at));
    let labels = &topology.and("component", &component.name).and("kind", component.kind);
    out.put(gauge("component_executors", "Its executors."), labels, component.executors);
    let capacity = gauge(
        "component_capacity_ratio",
        "The share of the last ten seconds in which its busiest executor worked.",
    );
    out.put(capacity, labels, scene.part(Span::Now, at).capacity());
    for task in ever.tasks {
        let labels = &labels.and("task_index", task.index);
        streams(out, labels, component, &task.counts);
        counts(out, labels, component.kind, &task.counts);
        if task.tasks > 0 {
            gauges(out, labels, component.kind, &task.gauges);
        }
        for (name, own) in &task.counts.histograms {
            // All its tasks have the same buckets, so that they can be added up.
            let (least, most) =
                ever.counts.histograms.get(name).and_then(|all| all.octaves()).unwrap_or_default();
            let family = histogram("user_values", "A component's own histogram.");
            out.put_histogram(family, &labels.and("name", name), own, least - 1..=most);
        }
    }
}

fn streams(out: &mut Exposition, task: &Labels, component: &Component, counts: &Counts) {
    for (stream, flow) in component.streams.iter().zip(&counts.outputs) {
        let labels = &task.and("stream", &stream.name);
        out.put(counter("emitted_total", "Tuples emitted, replays included."), labels, flow.tuples);
        out.put(
            counter("transferred_total", "The copies of those that went to tasks."),
            labels,
            flow.transferred,
        );
        if component.kind == Kind::Spout {
            out.put(ACKED, labels, flow.acked);
            out.put(FAILED, labels, flow.failed);
        }
    }
    for (input, flow) in component.inputs.iter().zip(&counts.inputs) {
        let labels = &task.and("source", &input.component).and("stream", &input.stream);
        out.put(counter("executed_total", "Tuples given to a bolt."), labels, flow.tuples);
        out.put(ACKED, labels, flow.acked);
        out.put(FAILED, labels, flow.failed);
    }
}

fn counts(out: &mut Exposition, labels: &Labels, kind: Kind, counts: &Counts) {
    for (cause, count) in counts.failures.by_cause() {
        out.put(counter("failures_total", "What has failed, by cause."), &labels.and("cause", cause), count);
    }
    for (activity, name) in Activity::ALL {
        let family = counter("task_seconds_total", "A task's time, by what it was doing.");
        out.put(family, &labels.and("activity", name), counts.spent(activity) as f64 / 1e9);
    }
    out.put(counter("errors_total", "Errors and panics."), labels, counts.errors);
    out.put(counter("set_aside_total", "Records that could not be used."), labels, counts.set_aside);
    out.put(counter("dead_letters_total", "Tuples that ran out of tries."), labels, counts.dead_lettered);
    for (name, count) in &counts.counters {
        out.put(counter("user_total", "A component's own counter."), &labels.and("name", name), count);
    }
    if kind == Kind::Spout {
        let family = histogram("complete_latency_seconds", "From a spout's emit to its ack.");
        return out.put_histogram(family, labels, &counts.settle, LATENCY_OCTAVES);
    }
    out.put(
        counter("late_total", "Inputs behind the watermark, or far ahead of the clock."),
        labels,
        counts.late,
    );
    let unsettled = counts.failures.forgotten.saturating_add(counts.failures.overdue);
    out.put(
        counter("unsettled_total", "Inputs that a bolt did not ack or fail within the timeout."),
        labels,
        unsettled,
    );
    let family = histogram("execute_latency_seconds", "The time in a bolt's execute.");
    out.put_histogram(family, labels, &counts.execute, LATENCY_OCTAVES);
    let family = histogram("process_latency_seconds", "From the start of a bolt's execute to its ack.");
    out.put_histogram(family, labels, &counts.settle, LATENCY_OCTAVES);
}

fn gauges(out: &mut Exposition, labels: &Labels, kind: Kind, gauges: &Gauges) {
    let pending =
        gauge("pending_tuples", "A spout's tuples that are not acked, or the inputs that a bolt holds.");
    out.put(pending, labels, gauges.pending);
    match kind {
        Kind::Spout => out.put(
            gauge("source_lag_records", "What its source has that it has not read."),
            labels,
            gauges.lag,
        ),
        Kind::Bolt => out.put(
            gauge("queue_fill_ratio", "How full its fullest input queue is."),
            labels,
            gauges.queue_fill,
        ),
    }
    if let Some(lag_ms) = gauges.watermark_lag_ms() {
        out.put(
            gauge("watermark_lag_seconds", "How far its watermark is behind the clock."),
            labels,
            lag_ms as f64 / 1000.0,
        );
    }
}
