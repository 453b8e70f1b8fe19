//! The counters and histograms that a component keeps for itself.

use crate::{Context, Result};
use anyhow::ensure;
use pampero_topology::readings::{Counts, Distribution};
use pampero_topology::status::Metric;
use pampero_topology::{InvalidInput, limits};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A count that only goes up, from [`Context::counter`]. The default is reported nowhere.
#[derive(Debug, Clone, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Adds to the total.
    #[inline]
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Numbers whose count, sum and percentiles are reported, from [`Context::histogram`]. The default is
/// reported nowhere.
#[derive(Debug, Clone, Default)]
pub struct Histogram(Arc<Mutex<(Distribution, f64)>>);

impl Histogram {
    /// A number that is not finite is left out. In percentiles, one below 0 counts as 0.
    pub fn record(&self, value: f64) {
        if value.is_finite() {
            let (distribution, last) = &mut *self.0.lock();
            distribution.record(value, 1);
            *last = value;
        }
    }
}

#[derive(Default)]
pub struct OwnMetrics {
    counters: BTreeMap<String, Counter>,
    histograms: BTreeMap<String, Histogram>,
}

impl OwnMetrics {
    pub fn read_into(&self, counts: &mut Counts) {
        counts.counters = self.counters.iter().map(|(name, it)| (name.clone(), it.get())).collect();
        counts.histograms =
            self.histograms.iter().map(|(name, it)| (name.clone(), it.0.lock().0.clone())).collect();
    }

    /// As `describe` shows them.
    pub fn summaries(&self, component: &str) -> Vec<Metric> {
        let metric = |name: &String, reports, sum, last| Metric {
            component: component.to_owned(),
            name: name.clone(),
            reports,
            sum,
            last,
        };
        let counters =
            self.counters.iter().map(|(name, it)| metric(name, 0, it.get() as f64, it.get() as f64));
        let histograms = self.histograms.iter().filter_map(|(name, it)| {
            let (Distribution { count, sum, .. }, last) = &*it.0.lock();
            (*count > 0).then(|| metric(name, *count, *sum, *last))
        });
        counters.chain(histograms).collect()
    }
}

fn register<A: Clone + Default, B>(
    name: &str,
    ours: &mut BTreeMap<String, A>,
    others: &BTreeMap<String, B>,
) -> Result<A> {
    if let Some(known) = ours.get(name) {
        return Ok(known.clone());
    }
    let refuse = |why: &str| InvalidInput::new(format!("cannot keep the metric `{name:.100}`: {why}"));
    let (most, longest) = (limits::METRICS, limits::NAME_CHARS);
    ensure!((1..=longest).contains(&name.len()), refuse(&format!("a name has 1 to {longest} bytes")));
    ensure!(!others.contains_key(name), refuse("it is both a counter and a histogram"));
    ensure!(ours.len() + others.len() < most, refuse(&format!("a task has {most} at most")));
    Ok(ours.entry(name.to_owned()).or_default().clone())
}

impl Context {
    /// The task's counter of that name. Get it in `open`, and keep it. It counts work that was done, so a
    /// rollback does not take it back.
    pub fn counter(&self, name: &str) -> Result<Counter> {
        let OwnMetrics { counters, histograms } = &mut self.account().own;
        register(name, counters, histograms)
    }

    /// The task's histogram of that name. See [`counter`](Self::counter).
    pub fn histogram(&self, name: &str) -> Result<Histogram> {
        let OwnMetrics { counters, histograms } = &mut self.account().own;
        register(name, histograms, counters)
    }
}
