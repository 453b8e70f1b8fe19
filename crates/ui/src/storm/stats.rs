//! Counts and latencies as Storm writes them.

use super::{merged, pretty};
use crate::visit::{Refusal, query};
use axum::http::Uri;
use pampero_monitor::Span;
use pampero_topology::Kind;
use pampero_topology::readings::{Counts, Distribution, Flow};
use serde::Deserialize;
use serde_json::{Value, json};

const ALL_TIME: &str = ":all-time";
pub const WINDOWS: [Span; 4] = [Span::TenMinutes, Span::ThreeHours, Span::Day, Span::Ever];

/// The window that a request asks for.
pub fn span(uri: &Uri) -> Result<Span, Refusal> {
    #[derive(Deserialize)]
    struct Asked {
        window: Option<String>,
    }
    let invalid =
        |text| Refusal::invalid(format!("the window is `{text}`, and has to be seconds or `{ALL_TIME}`"));
    match query::<Asked>(uri)?.window.as_deref() {
        None | Some("" | ALL_TIME) => Ok(Span::Ever),
        Some(text) => text.parse().map(Span::Seconds).map_err(|_| invalid(text)),
    }
}

/// `hint` is the key of its name for people.
pub fn window(span: Span, hint: &str) -> Value {
    match span {
        Span::Ever => json!({"window": ALL_TIME, hint: "All time"}),
        _ => json!({"window": (span.ms() / 1000).to_string(), hint: pretty(span.ms() / 1000)}),
    }
}

pub fn decimal(value: f64) -> String {
    format!("{value:.3}")
}

pub fn mean_ms(seconds: f64, count: u64) -> String {
    decimal(if count == 0 { 0.0 } else { seconds * 1000.0 / count as f64 })
}

fn latency(all: &Distribution) -> String {
    mean_ms(all.sum, all.count)
}

pub fn of(kind: Kind, counts: &Counts) -> Value {
    let both = json!({
        "emitted": counts.emitted(),
        "transferred": counts.transferred(),
        "acked": counts.acked(),
        "failed": counts.failed(),
    });
    let own = match kind {
        Kind::Spout => json!({"completeLatency": latency(&counts.settle)}),
        Kind::Bolt => json!({
            "executed": counts.executed(),
            "executeLatency": latency(&counts.execute),
            "processLatency": latency(&counts.settle),
        }),
    };
    merged([both, own])
}

pub fn of_output(kind: Kind, flow: &Flow) -> Value {
    let trees = json!({"acked": flow.acked, "failed": flow.failed, "completeLatency": mean_ms(flow.settle_seconds, flow.acked)});
    let own = json!({"emitted": flow.tuples, "transferred": flow.transferred});
    if kind == Kind::Spout { merged([own, trees]) } else { own }
}

pub fn of_input(flow: &Flow) -> Value {
    json!({
        "executed": flow.tuples,
        "acked": flow.acked,
        "failed": flow.failed,
        "executeLatency": mean_ms(flow.execute_seconds, flow.tuples),
        "processLatency": mean_ms(flow.settle_seconds, flow.acked),
    })
}
