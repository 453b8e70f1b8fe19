//! Rates and latencies over time: finely for the last minutes, and more coarsely for longer.

use crate::history::{History, Rows, Snapshot, push_bounded};
use crate::scene::Part;
use pampero_proto::v1::{ChartPoint, ChartRequest};
use pampero_topology::readings::{Distribution, Tally};
use pampero_topology::{Graph, Kind};
use std::collections::VecDeque;

/// The time between points, and how many are kept: ten minutes, three hours and a day.
const GRAINS: [(u64, usize); 3] = [(History::TICK_MS, 300), (30_000, 360), (300_000, 288)];

struct Grain {
    /// At its last point. The finest has no use for it.
    last: Snapshot,
    /// For each component, and then for the whole topology.
    series: Vec<VecDeque<ChartPoint>>,
}

pub struct Charts([Grain; GRAINS.len()]);

fn point(at_ms: u64, parts: &[Part<'_>], capacity: f64) -> ChartPoint {
    let rate = |rate: fn(&Part<'_>) -> f64| parts.iter().map(rate).sum::<f64>() as f32;
    let latency = Distribution::sum(parts.iter().map(|part| &part.counts.settle));
    let [p50_ms, p99_ms] = [0.5, 0.99].map(|share| latency.quantile(share).map(|it| it as f32 * 1000.0));
    ChartPoint {
        at_ms,
        emitted: rate(|part| part.rate(|it| it.emitted())),
        executed: rate(|part| part.rate(|it| it.executed())),
        acked: rate(|part| part.rate(|it| it.acked())),
        failed: rate(|part| part.rate(|it| it.failed())),
        p50_ms,
        p99_ms,
        capacity: capacity as f32,
    }
}

impl Charts {
    pub fn new(components: usize, beginning: &Snapshot) -> Self {
        Self(GRAINS.map(|_| Grain { last: beginning.clone(), series: vec![VecDeque::new(); components + 1] }))
    }

    pub fn extend(&mut self, graph: &Graph, rows: &Rows, lately: &Snapshot, now: &Snapshot) {
        for (grain, (period_ms, most)) in self.0.iter_mut().zip(GRAINS) {
            let tasks = match period_ms {
                History::TICK_MS => rows.since(Some(lately), now.at_ms),
                _ if now.at_ms < grain.last.at_ms + period_ms => continue,
                _ => rows.since(Some(&std::mem::replace(&mut grain.last, now.clone())), now.at_ms),
            };
            let (mut points, mut spouts, mut busiest) = (Vec::new(), Vec::new(), 0.0);
            for (at, component) in graph.components.iter().enumerate() {
                let part = Part::of(&tasks, at);
                busiest = part.capacity().max(busiest);
                points.push(point(now.at_ms, std::slice::from_ref(&part), part.capacity()));
                spouts.extend((component.kind == Kind::Spout).then_some(part));
            }
            points.push(point(now.at_ms, &spouts, busiest));
            grain.series.iter_mut().zip(points).for_each(|(series, point)| push_bounded(series, point, most));
        }
    }

    /// The finest points that cover the span, or all that there is to cover.
    pub fn read(&self, graph: &Graph, request: &ChartRequest) -> Result<Vec<ChartPoint>, String> {
        let at = match request.component.as_str() {
            "" => graph.components.len(),
            name => graph.find(name)?,
        };
        let covers = |(grain, (period_ms, most)): &(&Grain, (u64, usize))| {
            period_ms * *most as u64 >= request.span_ms || grain.series[at].len() < *most
        };
        let grain =
            self.0.iter().zip(GRAINS).find(covers).map_or(&self.0[GRAINS.len() - 1], |(grain, _)| grain);
        let from_ms = grain.series[at].back().map_or(0, |last| last.at_ms.saturating_sub(request.span_ms));
        Ok(grain.series[at].iter().filter(|point| point.at_ms >= from_ms).copied().collect())
    }
}
