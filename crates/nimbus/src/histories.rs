//! Keeps a [`History`] of each topology while this nimbus leads.

use crate::term::Term;
use crate::uploads::Depot;
use crate::{Nimbus, access};
use pampero_monitor::History;
use pampero_proto::net::Caller;
use pampero_proto::v1::{MeasureRequest, Measurements, WorkerReport};
use pampero_topology::UploadId;
use pampero_topology::status::TopologyStatus;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{MissedTickBehavior, interval};
use tonic::Status;

const MOST_WINDOWS: usize = 5;

/// By topology id. A new definition has other components, and so begins a new history.
#[derive(Default)]
pub struct Histories(Mutex<HashMap<String, (UploadId, History)>>);

/// Takes the readings out of a report.
pub fn hear(term: &Term, report: &mut WorkerReport) {
    let WorkerReport { topology_id, index, epoch, readings, .. } = report;
    let (readings, now_ms) = (readings.take(), term.now_ms());
    let running = term.ask(|cluster, _| cluster.definition_of(topology_id, *index as usize, *epoch).cloned());
    if let Some((definition, history)) = term.histories.0.lock().get_mut(topology_id)
        && let Some(readings) = readings.filter(|_| running.as_ref() == Some(definition))
    {
        history.hear(now_ms, *index, readings);
    }
}

/// Begins a running topology's history, unless it has one.
pub async fn follow(term: &Term, depot: &Depot, name: &str) -> Option<()> {
    let running = |cluster: &crate::cluster::Cluster, _| {
        cluster.find_running(name).ok().map(|(_, it)| (it.topology_id.clone(), it.definition.clone()))
    };
    let (id, definition) = term.ask(running)?;
    let is_followed =
        |all: &HashMap<_, (UploadId, _)>| all.get(&id).is_some_and(|(known, _)| *known == definition);
    if !is_followed(&term.histories.0.lock()) {
        let graph = depot.definition(&definition).await.ok()?.graph;
        let mut all = term.histories.0.lock();
        if !is_followed(&all) {
            all.insert(id, (definition, History::new(graph, term.now_ms())));
        }
    }
    Some(())
}

/// Until the term ends.
pub async fn keep(term: Arc<Term>, depot: Arc<Depot>) {
    let mut ticks = interval(Duration::from_millis(History::TICK_MS));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while term.ended.run_until_cancelled(ticks.tick()).await.is_some() {
        let topologies = term.ask(|cluster, now| cluster.list(now));
        term.histories.0.lock().retain(|id, _| topologies.iter().any(|topology| topology.id == *id));
        for topology in &topologies {
            follow(&term, &depot, &topology.name).await;
            if let Some((_, history)) = term.histories.0.lock().get_mut(&topology.id) {
                history.tick(term.now_ms(), topology);
            }
        }
    }
}

impl Nimbus {
    pub(crate) async fn with_history<T>(
        &self,
        name: &str,
        read: impl FnOnce(TopologyStatus, &History, u64) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let term = self.term()?;
        follow(&term, &self.depot, name).await;
        let (status, now_ms) = (self.status(name)?, term.now_ms());
        match term.histories.0.lock().get(&status.id) {
            Some((_, history)) => read(status, history, now_ms),
            None => read(status.clone(), &History::of_finished(&status, now_ms), now_ms),
        }
    }

    pub(crate) async fn read_history(
        &self,
        caller: &Caller,
        request: MeasureRequest,
    ) -> Result<Measurements, Status> {
        let MeasureRequest { name, windows_ms, chart } = request;
        if windows_ms.len() > MOST_WINDOWS {
            return Err(Status::invalid_argument(format!("ask for {MOST_WINDOWS} windows at most")));
        }
        let measure = |status, history: &History, now_ms| {
            let hides_tuples = !access::may_see_tuples(caller, &status);
            let mut answer =
                history.measure(now_ms, status, &windows_ms, chart.as_ref()).map_err(Status::not_found)?;
            for task in
                answer.windows.iter_mut().flat_map(|window| &mut window.tasks).filter(|_| hides_tuples)
            {
                task.examples.iter_mut().for_each(|example| example.tuple.clear());
                task.gauges
                    .iter_mut()
                    .chain(&mut task.earlier)
                    .for_each(|gauges| gauges.slowest_partition = None);
            }
            Ok(answer)
        };
        self.with_history(&name, measure).await
    }
}
