//! Keeps a [`History`] of each topology while this nimbus leads. The work on one grows with its tasks, so
//! it is done off the thread that schedules, under a lock of its own.

use crate::cluster::Cluster;
use crate::term::Term;
use crate::uploads::Depot;
use crate::{Nimbus, access, labels};
use pampero_monitor::History;
use pampero_proto::net::Caller;
use pampero_proto::v1::{MeasureRequest, Measurements, Readings, WorkerReport};
use pampero_topology::UploadId;
use pampero_topology::status::TopologyStatus;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{MissedTickBehavior, interval};
use tonic::Status;

const MOST_WINDOWS: usize = 5;
const READERS_AT_ONCE: usize = 2;
/// The processes of one worker whose last readings can wait together.
const LIVES_WAITING: usize = 4;

struct Heard {
    at_ms: u64,
    /// Of each component, then.
    executors: Vec<u32>,
    readings: Readings,
}

struct Followed {
    definition: UploadId,
    /// By worker.
    waiting: Mutex<BTreeMap<u32, VecDeque<Heard>>>,
    history: Mutex<History>,
}

impl Followed {
    /// It may wait for another thread.
    fn with_history<T>(&self, work: impl FnOnce(&mut History) -> T) -> T {
        let mut history = self.history.lock();
        let waiting = std::mem::take(&mut *self.waiting.lock());
        for (worker, all) in waiting {
            all.into_iter().for_each(|it| history.hear(it.at_ms, worker, &it.executors, it.readings));
        }
        work(&mut history)
    }
}

pub struct Histories {
    /// By topology id. A new definition has other components, and so begins a new history.
    followed: Mutex<HashMap<String, Arc<Followed>>>,
    readers: Arc<Semaphore>,
}

impl Default for Histories {
    fn default() -> Self {
        Self { followed: Mutex::default(), readers: Arc::new(Semaphore::new(READERS_AT_ONCE)) }
    }
}

impl Histories {
    fn get(&self, topology_id: &str) -> Option<Arc<Followed>> {
        self.followed.lock().get(topology_id).cloned()
    }
}

/// Takes the readings out of a report.
pub fn hear(term: &Term, report: &mut WorkerReport) -> Option<()> {
    let WorkerReport { topology_id, index, epoch, readings, .. } = report;
    let (readings, followed) = (readings.take()?, term.histories.get(topology_id)?);
    let heard = term.ask(|cluster, at_ms| {
        let assignment = cluster.assignment_of(topology_id, *index as usize, *epoch)?;
        let executors = assignment.executors.clone();
        (assignment.definition == followed.definition).then_some(Heard { at_ms, executors, readings })
    })?;
    let life = |heard: &Heard| heard.readings.tasks.first().map(|task| task.life);
    let mut waiting = followed.waiting.lock();
    let waiting = waiting.entry(*index).or_default();
    waiting.retain(|earlier| life(earlier) != life(&heard));
    waiting.drain(..(waiting.len() + 1).saturating_sub(LIVES_WAITING));
    waiting.push_back(heard);
    Some(())
}

/// Begins a running topology's history, unless it has one.
pub async fn follow(term: &Term, depot: &Depot, name: &str) -> Option<()> {
    let running = |cluster: &Cluster, _| {
        cluster.find_running(name).ok().map(|(_, it)| (it.topology_id.clone(), it.definition.clone()))
    };
    let (id, definition) = term.ask(running)?;
    let is_new = || term.histories.get(&id).is_none_or(|known| known.definition != definition);
    if is_new() {
        let history =
            Mutex::new(History::new(depot.definition(&definition).await.ok()?.graph, term.now_ms()));
        if is_new() {
            let followed = Followed { definition, waiting: Mutex::default(), history };
            term.histories.followed.lock().insert(id, Arc::new(followed));
        }
    }
    Some(())
}

/// Until the term ends.
pub async fn keep(term: Arc<Term>, depot: Arc<Depot>) {
    let mut ticks = interval(Duration::from_millis(History::TICK_MS));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while term.ended.run_until_cancelled(ticks.tick()).await.is_some() {
        let topologies = term.ask(Cluster::list);
        term.histories.followed.lock().retain(|id, _| topologies.iter().any(|topology| topology.id == *id));
        for topology in topologies {
            follow(&term, &depot, &topology.name).await;
            if let Some((followed, now_ms)) = term.histories.get(&topology.id).map(|it| (it, term.now_ms())) {
                spawn_blocking(move || followed.with_history(|it| it.tick(now_ms, &topology))).await.ok();
            }
        }
    }
}

impl Nimbus {
    pub(crate) async fn with_history<T: Send + 'static>(
        &self,
        name: &str,
        read: impl FnOnce(TopologyStatus, &History, u64) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let term = self.term()?;
        follow(&term, &self.depot, name).await;
        let turn = term.histories.readers.clone().acquire_owned().await;
        let (status, now_ms) = (self.status(name)?, term.now_ms());
        let followed = term.histories.get(&status.id);
        let read = move || {
            let _turn = turn;
            match followed {
                Some(followed) => followed.with_history(|history| read(status, history, now_ms)),
                None => read(status.clone(), &History::of_finished(&status, now_ms), now_ms),
            }
        };
        spawn_blocking(read).await.map_err(|why| Status::internal(why.to_string()))?
    }

    pub(crate) async fn read_history(
        &self,
        caller: Caller,
        request: MeasureRequest,
    ) -> Result<Measurements, Status> {
        let MeasureRequest { name, windows_ms, chart } = request;
        if windows_ms.len() > MOST_WINDOWS {
            return Err(Status::invalid_argument(format!("ask for {MOST_WINDOWS} windows at most")));
        }
        let nimbus = self.clone();
        let measure = move |mut status: TopologyStatus, history: &History, now_ms| {
            let instead =
                nimbus.check_cleared_for_all_of(&caller, &status.id).err().map(|it| labels::hidden(&it));
            instead.iter().for_each(|instead| labels::hide_words(&mut status, instead));
            let hides_tuples = instead.is_some() || !access::may_see_tuples(&caller, &status);
            let mut answer =
                history.measure(now_ms, status, &windows_ms, chart.as_ref()).map_err(Status::not_found)?;
            for task in
                answer.windows.iter_mut().flat_map(|window| &mut window.tasks).filter(|_| hides_tuples)
            {
                task.examples.iter_mut().for_each(|example| example.tuple.clear());
                instead.iter().for_each(|instead| labels::hide_words_of_task(task, instead));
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
