//! Gives a journal to the readers that the worker's orders admit.

use crate::Commons;
use crate::journal::{Journal, Ring, end_of};
use futures_util::stream::{self, BoxStream, StreamExt};
use pampero_proto::net::Caller;
use pampero_proto::v1::streams_server::{Streams, StreamsServer};
use pampero_proto::v1::{FollowRequest, SharingOrders, StreamNews};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

struct Service(Arc<Commons>);

impl Commons {
    /// For the worker's port.
    pub fn routes(self: &Arc<Self>) -> Routes {
        Routes::new(StreamsServer::new(Service(self.clone())))
    }
}

struct Visit {
    commons: Arc<Commons>,
    caller: Caller,
    request: FollowRequest,
    journal: Arc<Journal>,
    ring: watch::Receiver<Ring>,
    orders: watch::Receiver<SharingOrders>,
    checked: Instant,
    /// How far the reader knows that the archive has come.
    told: Option<u64>,
    has_ended: bool,
}

fn admit(
    commons: &Commons,
    caller: &Caller,
    FollowRequest { stream, topology_id, .. }: &FollowRequest,
) -> Result<(), Status> {
    caller.check_again(&commons.security).map_err(Status::unauthenticated)?;
    let outlet = commons
        .outlet(stream)
        .ok_or_else(|| Status::not_found(format!("`{stream:.100}` is not published here")))?;
    if outlet.readers.contains(topology_id)
        && caller.identity.as_ref().is_none_or(|it| it.is_worker_of(topology_id))
    {
        return Ok(());
    }
    let labels = outlet.labels.iter().map(|label| format!(", with an owner who is cleared for `{label}`"));
    Err(Status::permission_denied(format!(
        "a reader of `{stream}` has to be a topology that nimbus has admitted{}",
        String::from_iter(labels)
    )))
}

impl Visit {
    async fn next(&mut self) -> Result<StreamNews, Status> {
        // The reader hangs up, which shows that it has had the end.
        if self.has_ended {
            std::future::pending::<()>().await;
        }
        loop {
            if self.orders.has_changed().unwrap_or(true) || self.checked.elapsed() >= RECHECK_INTERVAL {
                self.orders.mark_unchanged();
                self.checked = Instant::now();
                admit(&self.commons, &self.caller, &self.request)?;
            }
            let mut news =
                self.ring.borrow_and_update().news(self.request.offset, self.request.committed_only);
            let told = self.told.replace(news.committed);
            if told != self.told || !news.blocks.is_empty() || news.end.is_some() {
                news.header = told.is_none().then(|| self.journal.header.clone());
                self.request.offset = news.blocks.last().map_or(self.request.offset, end_of);
                self.has_ended = news.end.is_some();
                return Ok(news);
            }
            tokio::select! {
                _ = self.ring.changed() => {}
                _ = self.orders.changed() => self.orders.mark_changed(),
            }
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.journal.readers.fetch_sub(1, Ordering::Relaxed);
    }
}

#[tonic::async_trait]
impl Streams for Service {
    type FollowStream = BoxStream<'static, Result<StreamNews, Status>>;

    async fn follow(&self, request: Request<FollowRequest>) -> Result<Response<Self::FollowStream>, Status> {
        let (commons, caller, mut request) = (self.0.clone(), Caller::of(&request)?, request.into_inner());
        let orders = commons.orders.subscribe();
        admit(&commons, &caller, &request)?;
        let journal = commons.journals.lock().get(&request.stream).cloned();
        let journal = journal.ok_or_else(|| Status::unavailable("its publisher has not opened"))?;
        if request.lineage != journal.header.lineage {
            request.offset = 0;
        }
        journal.readers.fetch_add(1, Ordering::Relaxed);
        let (ring, checked) = (journal.ring.subscribe(), Instant::now());
        let visit =
            Visit { commons, caller, request, journal, ring, orders, checked, told: None, has_ended: false };
        Ok(Response::new(stream::unfold(visit, async |mut visit| Some((visit.next().await, visit))).boxed()))
    }
}
