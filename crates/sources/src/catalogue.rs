//! The source manager for one stretch of leadership. It reads and starts nothing until it is called.

use crate::helper::Helper;
use crate::messages::{Answer, Ask, Change, Observed, QUERY_TIME, Question, stream_iri};
use crate::vitals::{Vitals, rounded};
use pampero_nimbus::Overview;
use pampero_proto::v1::{EditRequest, EditResponse, SharedStream};
use pampero_store::{CatalogueLog, StoreError};
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::Status;

const QUERIES_AT_ONCE: usize = 2;
const EDITS_WAITING: usize = 8;
const QUEUE_TIME: Duration = Duration::from_secs(30);
/// A query that is past its time has this long to notice.
const GRACE: Duration = Duration::from_secs(2);
const CHANGE_TIME: Duration = Duration::from_secs(300);
/// Then one entry takes their place.
const MOST_ENTRIES: usize = 64;
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const LOOKS_A_FLUSH: u32 = 5;

type Refined = watch::Sender<Option<String>>;

pub struct Catalogue {
    pub overview: Overview,
    pub term: CancellationToken,
    /// Marked whenever a query may give another answer.
    pub changed: watch::Sender<()>,
    pub vitals: parking_lot::Mutex<Vitals>,
    /// The refinement of each spout that is connected, by its topology's id and its name.
    pub refinements: parking_lot::Mutex<HashMap<[String; 2], Weak<Refined>>>,
    observed: parking_lot::Mutex<Observed>,
    loaded: Mutex<Option<Arc<Loaded>>>,
    queries: Semaphore,
    edits: Semaphore,
}

struct Loaded {
    helper: Helper,
    /// Whoever changes the knowledge holds it.
    log: Mutex<CatalogueLog>,
}

fn failed(why: StoreError) -> Status {
    match why {
        StoreError::Unreadable(why) => Status::internal(why),
        other => Status::unavailable(other.to_string()),
    }
}

impl Loaded {
    async fn change(&self, change: Change) -> Result<Answer, Status> {
        self.helper.ask(Ask::Change(change), CHANGE_TIME).await
    }
}

impl Catalogue {
    pub fn new(overview: Overview, term: CancellationToken) -> Arc<Self> {
        let catalogue = Arc::new(Self {
            overview,
            term: term.clone(),
            changed: watch::Sender::default(),
            vitals: Default::default(),
            refinements: Default::default(),
            observed: Default::default(),
            loaded: Mutex::default(),
            queries: Semaphore::new(QUERIES_AT_ONCE),
            edits: Semaphore::new(EDITS_WAITING),
        });
        tokio::spawn(term.run_until_cancelled_owned(catalogue.clone().keep_observing()));
        catalogue
    }

    /// Work on the helper goes on if its caller leaves, so that it is never half done or without a limit.
    async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Status>> + Send + 'static,
    ) -> Result<T, Status> {
        let outcome = tokio::spawn(work).await.map_err(|why| Status::internal(why.to_string()))?;
        outcome.map_err(|status| {
            if self.term.is_cancelled() { Status::unavailable("this nimbus no longer leads") } else { status }
        })
    }

    async fn load(&self) -> Result<Arc<Loaded>, Status> {
        let mut loaded = self.loaded.lock().await;
        if let Some(loaded) = loaded.clone().filter(|it| !it.helper.ended.is_cancelled()) {
            return Ok(loaded);
        }
        let (log, entries) = self.overview.state().read_catalogue().await.map_err(failed)?;
        let helper = Helper::start(&self.term)
            .map_err(|why| Status::internal(format!("cannot start the source manager: {why}")))?;
        let (guard, fresh) = (helper.ended.clone().drop_guard(), Loaded { helper, log: log.into() });
        let restored = fresh.change(Change::Restore(entries.into_iter().map(Into::into).collect())).await;
        restored.map_err(|status| {
            Status::internal(format!("cannot read the stored catalogue: {}", status.message()))
        })?;
        let observed = self.observe(None)?.unwrap_or_else(|| self.observed.lock().clone());
        fresh.change(Change::Observe(observed)).await?;
        guard.disarm();
        self.changed.send_replace(());
        Ok(loaded.insert(Arc::new(fresh)).clone())
    }

    pub async fn ask(self: &Arc<Self>, question: Question) -> Result<Answer, Status> {
        let turn = timeout(QUEUE_TIME, self.queries.acquire()).await;
        turn.map_err(|_| Status::resource_exhausted("the source manager is too busy"))?
            .into_iter()
            .for_each(|turn| turn.forget());
        let own = self.clone();
        self.detached(async move {
            let answer =
                async { own.load().await?.helper.ask(Ask::Question(question), QUERY_TIME + GRACE).await }
                    .await;
            own.queries.add_permits(1);
            answer
        })
        .await
    }

    pub async fn edit(self: &Arc<Self>, edit: EditRequest) -> Result<EditResponse, Status> {
        let own = self.clone();
        self.detached(async move {
            let _turn =
                own.edits.try_acquire().map_err(|_| Status::unavailable("too many edits are waiting"))?;
            let loaded = own.load().await?;
            let mut log = loaded.log.lock().await;
            let whole = log.entries() >= MOST_ENTRIES;
            let Answer::Prepared { response, entry, outdated } =
                loaded.change(Change::Prepare { edit, whole }).await?
            else {
                return Err(out_of_turn());
            };
            if let Some(entry) = entry {
                // A write that fails may yet be applied, so only the store can say what holds.
                log.write(fastrand::u64(..), &entry, whole)
                    .await
                    .map_err(failed)
                    .inspect_err(|_| loaded.helper.ended.cancel())?;
                loaded.change(Change::Commit).await.inspect_err(|_| loaded.helper.ended.cancel()).ok();
                own.vitals.lock().forget(&outdated);
                own.changed.send_replace(());
            }
            Ok(response)
        })
        .await
    }

    /// Returns what is observed now, if that is new. `rates` come with each flush of the measures.
    fn observe(&self, rates: Option<Vec<SharedStream>>) -> Result<Option<Observed>, Status> {
        let mut streams = self.overview.streams_without_rates()?;
        streams.retain(|it| it.publisher.is_some());
        streams.iter_mut().for_each(|it| it.readers.clear());
        let mut observed = self.observed.lock();
        let mut latest = Observed { streams, measures: observed.measures.clone() };
        if let Some(rates) = rates {
            latest.measures = self.vitals.lock().flush();
            for stream in rates.iter().filter(|it| it.rate.is_some()) {
                let measures = latest.measures.entry(stream_iri(&stream.name)).or_default();
                (measures.rate, measures.readers) =
                    (stream.rate.map(rounded), measures.readers + stream.readers.len() as u32);
            }
        }
        Ok((*observed != latest).then(|| observed.clone_from(&latest)).map(|()| latest))
    }

    async fn keep_observing(self: Arc<Self>) {
        for look in (1..=LOOKS_A_FLUSH).cycle() {
            tokio::time::sleep(LOOK_INTERVAL).await;
            let rates = if look == LOOKS_A_FLUSH { self.overview.streams().await.ok() } else { None };
            let loaded = self.loaded.lock().await.clone();
            if let Ok(Some(observed)) = self.observe(rates)
                && let Some(loaded) = loaded
            {
                loaded.change(Change::Observe(observed)).await.ok();
                self.changed.send_replace(());
            }
        }
    }
}

pub fn out_of_turn() -> Status {
    Status::internal("the source manager's helper has answered another question")
}
