//! Brings calls from every nimbus to the tasks that serve a function, and takes the replies back.

use pampero_proto::net;
use pampero_proto::v1::drpc_client::DrpcClient;
use pampero_proto::v1::from_task::Message;
use pampero_proto::v1::{FromTask, Offer, TaskCall, TaskReply};
use pampero_runtime::drpc::{Caller, Request, Wicket};
use pampero_tls::Security;
use pampero_topology::limits;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, watch};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{ReceiverStream, WatchStream};
use tokio_util::task::AbortOnDropHandle;

const REDIAL_WAIT: std::ops::Range<Duration> = Duration::from_millis(20)..Duration::from_millis(500);
/// A nimbus that has died is listed for less than this.
const QUIET_OUTAGE: Duration = Duration::from_secs(15);

/// One task's lines.
pub struct Lines {
    server: Arc<Server>,
    by_nimbus: BTreeMap<String, AbortOnDropHandle<Infallible>>,
}

struct Server {
    wicket: Arc<Wicket>,
    offer: Offer,
    security: Security,
    is_open: watch::Sender<bool>,
}

impl Lines {
    pub fn new(wicket: Arc<Wicket>, offer: Offer, security: Security) -> Self {
        let server = Server { wicket, offer, security, is_open: watch::Sender::new(false) };
        Self { server: Arc::new(server), by_nimbus: BTreeMap::new() }
    }

    /// Keeps a line to each nimbus, and tells them whether the task takes calls.
    pub fn review(&mut self, nimbuses: &[String]) {
        let is_open = self.server.wicket.is_open();
        self.server.is_open.send_if_modified(|told| std::mem::replace(told, is_open) != is_open);
        self.by_nimbus.retain(|nimbus, _| nimbuses.contains(nimbus));
        for nimbus in nimbuses {
            let dial =
                || AbortOnDropHandle::new(tokio::spawn(self.server.clone().keep_serving(nimbus.clone())));
            self.by_nimbus.entry(nimbus.clone()).or_insert_with(dial);
        }
    }
}

impl Server {
    async fn keep_serving(self: Arc<Self>, nimbus: String) -> Infallible {
        let (mut wait, mut warn_at) = (REDIAL_WAIT.start, Some(Instant::now() + QUIET_OUTAGE));
        loop {
            let mut connected = false;
            let Err(why) = self.serve(&nimbus, &mut connected).await;
            if connected {
                (wait, warn_at) = (REDIAL_WAIT.start, Some(Instant::now() + QUIET_OUTAGE));
            } else if warn_at.take_if(|due| *due <= Instant::now()).is_some() {
                tracing::warn!(
                    "cannot take calls of `{}` from nimbus at {nimbus}: {why}",
                    self.offer.function
                );
            }
            tokio::time::sleep(wait).await;
            wait = REDIAL_WAIT.end.min(wait * 2);
        }
    }

    async fn serve(&self, nimbus: &str, connected: &mut bool) -> Result<Infallible, String> {
        let (replies, replied) = mpsc::channel(self.wicket.function.queue as usize);
        let news = WatchStream::new(self.is_open.subscribe()).map(Message::Open);
        let messages = tokio_stream::once(Message::Offer(self.offer.clone()))
            .chain(news.merge(ReceiverStream::new(replied)))
            .map(|message| FromTask { message: Some(message) });
        let failed = |status| net::explain(&status);
        let mut client = DrpcClient::new(net::connect(nimbus, &self.security, net::Expect::Nimbus).await?);
        let mut calls = client.serve(messages).await.map_err(failed)?.into_inner();
        *connected = true;
        while let Some(TaskCall { id, args, patience_ms }) = calls.message().await.map_err(failed)? {
            let deadline = Instant::now() + Duration::from_millis(patience_ms).min(limits::CALL_TIME);
            // With room for its reply set aside, the task never waits to give it.
            let Ok(room) = replies.clone().reserve_owned().await else { break };
            let caller = Caller::new(move |reply| {
                room.send(Message::Reply(TaskReply { id, reply: Some(reply.into()) }));
            });
            self.wicket.offer(Request { args, deadline, caller });
        }
        Err("it closed the stream".to_owned())
    }
}
