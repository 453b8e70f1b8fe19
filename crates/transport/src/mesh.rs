use crate::{Refusal, Roster, frames};
use futures_util::{Stream, StreamExt, future, stream};
use pampero_proto::net;
use pampero_proto::v1::link_client::LinkClient;
use pampero_proto::v1::{Frame, Hello};
use pampero_runtime::{Connection, Network};
use pampero_tls::Security;
use parking_lot::Mutex;
use prost::Message as _;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{sleep, timeout};
use tonic::metadata::MetadataValue;
use tonic::{Code, Request, Streaming};

pub const HELLO_HEADER: &str = "pampero-hello-bin";
const FRAME_BYTES: usize = 128 << 10;
const REDIAL_WAIT: std::ops::Range<Duration> = Duration::from_millis(5)..Duration::from_millis(250);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default)]
pub struct Links {
    /// The peers that are not connected, and why not.
    pub down: BTreeMap<usize, String>,
    /// Set when a peer has said that this share runs elsewhere now.
    pub replaced: Option<String>,
}

/// One share's streams to all the others. They may start, die and move in any order.
#[derive(Clone)]
pub struct Mesh {
    network: Network,
    security: Security,
    roster: watch::Receiver<Roster>,
    links: Arc<Mutex<Links>>,
    changed: Arc<Notify>,
}

impl Mesh {
    pub(crate) fn new(
        network: Network,
        security: Security,
        roster: watch::Receiver<Roster>,
        changed: Arc<Notify>,
    ) -> Self {
        let Roster { this_share, shares, .. } = roster.borrow().clone();
        let peers = (0..shares.len()).filter(|&peer| peer != this_share);
        let down = peers.map(|peer| (peer, "it has not connected".to_owned())).collect();
        Self {
            network,
            security,
            roster,
            links: Arc::new(Mutex::new(Links { down, replaced: None })),
            changed,
        }
    }

    pub fn links(&self) -> Links {
        self.links.lock().clone()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.roster.has_changed().is_err()
    }

    /// Dials the peers with a higher index, until the share ends.
    pub(crate) async fn run(&self) {
        let Roster { this_share, shares, .. } = self.roster.borrow().clone();
        let dialling = future::join_all((this_share + 1..shares.len()).map(|peer| self.keep_dialling(peer)));
        tokio::join!(dialling, self.keep_probing(this_share));
    }

    /// Returns when the peer has been placed anew, or this share has ended.
    async fn outdated(&self, peer: usize, epoch: u64) {
        self.roster.clone().wait_for(|roster| roster.epoch(peer) > epoch).await.ok();
    }

    fn set_down(&self, peer: usize, why: Option<String>) {
        let down = &mut self.links.lock().down;
        let before = match why.clone() {
            Some(why) => down.insert(peer, why),
            None => down.remove(&peer),
        };
        if before != why {
            self.changed.notify_one();
        }
    }

    async fn keep_dialling(&self, peer: usize) {
        let mut wait = REDIAL_WAIT.start;
        while !self.has_ended() {
            let hello = self.roster.borrow().hello(peer);
            let dialled = tokio::select! {
                dialled = self.dial(&hello) => dialled,
                () = self.outdated(peer, hello.to_epoch) => {
                    wait = REDIAL_WAIT.start;
                    continue;
                }
            };
            match dialled {
                Ok((connection, incoming)) => {
                    self.receive(peer, hello.to_epoch, &connection, incoming).await;
                    wait = REDIAL_WAIT.start;
                }
                Err(why) => self.set_down(peer, Some(why)),
            }
            sleep(wait).await;
            wait = REDIAL_WAIT.end.min(wait * 2);
        }
    }

    /// A share that has been replaced is no longer dialled. With no supervisor to say so, it finds
    /// out by asking the peers that have stopped calling.
    async fn keep_probing(&self, this_share: usize) {
        for peer in (0..this_share).cycle() {
            let probe = async {
                sleep(PROBE_INTERVAL).await;
                let hello = self.roster.borrow().hello(peer);
                if self.links.lock().down.contains_key(&peer) {
                    self.dial(&hello).await.ok();
                }
            };
            tokio::select! {
                () = probe => {}
                () = self.outdated(this_share, u64::MAX) => return,
            }
        }
    }

    async fn dial(&self, hello: &Hello) -> Result<(Arc<Connection>, Streaming<Frame>), String> {
        let peer = hello.to as usize;
        let address = self.roster.borrow().shares.get(peer).map(|peer| peer.address.clone());
        let address = address.filter(|address| !address.is_empty()).ok_or("it has nowhere to run")?;
        // Nothing is taken from the link until the peer accepts, so a refusal loses nothing.
        let (accepted, acceptance) = oneshot::channel();
        let mut request = Request::new(stream::once(acceptance).flat_map(stream::iter).flat_map(outgoing));
        request.metadata_mut().insert_bin(HELLO_HEADER, MetadataValue::from_bytes(&hello.encode_to_vec()));
        let line =
            net::connect(&address, &self.security, net::Expect::WorkerOf(hello.topology_id.clone())).await?;
        let mut client = LinkClient::new(line).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
        let answer = timeout(HANDSHAKE_TIMEOUT, client.exchange(request)).await.map_err(|_| "no answer")?;
        let incoming = answer.map_err(|status| {
            if status.code() == Code::Aborted {
                self.links.lock().replaced = Some(status.message().to_owned());
                self.changed.notify_one();
            }
            net::explain(&status)
        })?;
        let connection = Arc::new(self.network.connect(peer).ok_or("the topology has no such worker")?);
        accepted.send(connection.clone()).ok();
        Ok((connection, incoming.into_inner()))
    }

    pub(crate) fn accept(
        self,
        hello: &Hello,
        incoming: Streaming<Frame>,
    ) -> Result<impl Stream<Item = Frame> + use<>, Refusal> {
        self.roster.borrow().refusal(hello).map_or(Ok(()), Err)?;
        let (peer, epoch) = (hello.from as usize, hello.from_epoch);
        let connection =
            self.network.connect(peer).ok_or_else(|| Refusal::Other("no such worker".to_owned()))?;
        let connection = Arc::new(connection);
        let frames = outgoing(connection.clone());
        tokio::spawn(async move { self.receive(peer, epoch, &connection, incoming).await });
        Ok(frames)
    }

    /// Hands a stream's frames to the engine until it breaks or the peer is placed anew.
    async fn receive(
        &self,
        peer: usize,
        epoch: u64,
        connection: &Connection,
        mut incoming: Streaming<Frame>,
    ) {
        tracing::debug!(peer, epoch, "connected to a peer");
        self.set_down(peer, None);
        let deliver = async {
            while let Some(frame) = incoming.message().await.map_err(|status| net::explain(&status))? {
                for envelope in frame.envelopes {
                    frames::unwrap(envelope).and_then(|message| connection.deliver(message)).map_err(
                        |malformed| {
                            tracing::warn!(peer, "dropping a link: {malformed}");
                            malformed.to_string()
                        },
                    )?;
                }
            }
            Ok(())
        };
        let why = tokio::select! {
            ended = deliver => ended.err().unwrap_or_else(|| "it closed the stream".to_owned()),
            () = self.outdated(peer, epoch) => "it has moved".to_owned(),
        };
        if connection.close() {
            self.set_down(peer, Some(why));
        }
    }
}

fn outgoing(connection: Arc<Connection>) -> impl Stream<Item = Frame> {
    stream::poll_fn(move |context| connection.poll_outgoing(context, FRAME_BYTES))
        .map(|messages| Frame { envelopes: messages.into_iter().map(frames::wrap).collect() })
}
