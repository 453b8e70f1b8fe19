//! One supervisor, with connections, a lease and watches of its own, as a real one has.

use crate::Crowd;
use crate::assignments::Indexed;
use crate::worker::Worker;
use anyhow::{Error, Result, bail};
use futures_util::StreamExt;
use pampero_proto::net;
use pampero_proto::v1::supervision_client::SupervisionClient;
use pampero_proto::v1::{FromSupervisor, SupervisorReport, from_supervisor::Message};
use pampero_store::{ClusterState, Entry, Store, SupervisorRecord, Update, Version};
use pampero_store_etcd::{EtcdStore, Login};
use pampero_tls::Security;
use pampero_topology::Resources;
use pampero_topology::status::unix_ms;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

const PREFIX: &str = "/pampero";
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

struct Supervisor {
    crowd: Arc<Crowd>,
    id: String,
    /// By their assignment's key.
    workers: Mutex<BTreeMap<String, Vec<Worker>>>,
    news: Notify,
}

pub async fn run(crowd: Arc<Crowd>, id: String, delay: Duration, lost: CancellationToken) -> Result<()> {
    sleep(delay).await;
    let store = EtcdStore::new(std::slice::from_ref(&crowd.args.etcd), &Login::default());
    let store = Arc::new(store.map_err(Error::msg)?);
    let state = ClusterState::open(store.clone(), PREFIX, Duration::from_secs(30)).await?;
    let _other_watches = (state.leader(), state.nimbuses(), state.archives(), state.clearances());
    let record = SupervisorRecord {
        // Nothing can be dialled under this domain.
        host: format!("{id}.invalid"),
        slots: (6700..6700 + crowd.args.slots).collect(),
        capacity: Resources { millicores: 1_000_000, memory_mib: 1_000_000 },
        health_port: 0,
        version: Version::current(),
        started_ms: unix_ms(),
    };
    let this = Supervisor { crowd, id, workers: Mutex::default(), news: Notify::new() };
    let work = lost.run_until_cancelled(async {
        let Err(why) = tokio::try_join!(this.watch(&store), this.report());
        why
    });
    let registered = async {
        let is_lost = async {
            lost.cancelled().await;
            println!("{}", json!({"lost": this.id, "at_ms": unix_ms()}));
        };
        state.register_supervisor(&this.id, &record, is_lost).await;
    };
    tokio::select! {
        Some(why) = work => Err(why.context(this.id.clone())),
        () = registered => Ok(()),
    }
}

impl Supervisor {
    async fn watch(&self, store: &EtcdStore) -> Result<Infallible> {
        loop {
            let mut updates = store.watch(&format!("{PREFIX}/assignments/")).await?;
            while let Some(update) = updates.next().await {
                let changes = match update? {
                    Update::Changes(changes) => changes,
                    Update::Snapshot(entries) => {
                        self.workers.lock().retain(|key, _| entries.iter().any(|entry| entry.key == *key));
                        entries.into_iter().map(|Entry { key, value }| (key, Some(value))).collect()
                    }
                };
                for (key, stored) in changes {
                    let indexed =
                        stored.map(|stored| self.crowd.assignments.get(&key, stored)).transpose()?;
                    self.obey(key, indexed);
                }
            }
        }
    }

    fn obey(&self, key: String, indexed: Option<Arc<Indexed>>) {
        let mut all = self.workers.lock();
        let before = all.remove(&key).unwrap_or_default();
        let own = indexed
            .iter()
            .flat_map(|it| it.workers.get(&self.id).into_iter().flatten().map(move |at| (it, *at)));
        let mut workers = Vec::from_iter(own.map(|(indexed, index)| Worker::new(indexed.clone(), index)));
        for worker in &mut workers {
            match before.iter().find(|earlier| earlier.placement() == worker.placement()) {
                Some(earlier) => worker.started_ms = earlier.started_ms,
                None => {
                    let (topology, index, _) = worker.placement();
                    println!(
                        "{}",
                        json!({"started": topology, "index": index, "on": self.id, "at_ms": unix_ms()})
                    );
                }
            }
        }
        if !workers.iter().map(Worker::placement).eq(before.iter().map(Worker::placement)) {
            self.news.notify_one();
        }
        all.extend((!workers.is_empty()).then_some((key, workers)));
    }

    async fn report(&self) -> Result<Infallible> {
        let line = net::connect(&self.crowd.args.nimbus, &Security::default(), net::Expect::Nimbus).await;
        let mut client = SupervisionClient::new(line.map_err(|why| Error::msg(String::from(why)))?);
        let (outgoing, messages) = mpsc::channel(2);
        let _questions = client.attend(ReceiverStream::new(messages)).await?;
        loop {
            let is_reading = self.crowd.is_reading.load(Ordering::Relaxed);
            let workers = self.workers.lock().values().flatten().map(|it| it.report(is_reading)).collect();
            let report = Message::Report(SupervisorReport { supervisor: self.id.clone(), workers });
            if outgoing.send(FromSupervisor { message: Some(report) }).await.is_err() {
                bail!("nimbus has closed the stream");
            }
            timeout(REPORT_INTERVAL, self.news.notified()).await.ok();
        }
    }
}
