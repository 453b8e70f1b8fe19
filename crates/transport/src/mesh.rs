use crate::{Roster, frames};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, future};
use pampero_proto::net;
use pampero_proto::v1::link_client::LinkClient;
use pampero_proto::v1::link_server::{Link, LinkServer};
use pampero_proto::v1::{Frame, Hello};
use pampero_runtime::{Connection, Network};
use prost::Message as _;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status, Streaming};

const HELLO_HEADER: &str = "pampero-hello-bin";
const FRAME_BYTES: usize = 128 << 10;
const REDIAL_WAIT: std::ops::Range<Duration> = Duration::from_millis(5)..Duration::from_millis(250);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// The peers that are not connected, and why not.
pub type Links = BTreeMap<usize, String>;

/// One worker's streams to all the others. They may start, die and move in any order.
#[derive(Clone)]
pub struct Mesh {
    network: Network,
    roster: watch::Receiver<Roster>,
    down: watch::Sender<Links>,
}

impl Mesh {
    pub fn new(network: Network, roster: watch::Receiver<Roster>) -> Self {
        let Roster { this_worker, workers, .. } = roster.borrow().clone();
        let peers = (0..workers.len()).filter(|&peer| peer != this_worker);
        let down = peers.map(|peer| (peer, "it has not connected".to_owned())).collect();
        Self { network, roster, down: watch::Sender::new(down) }
    }

    pub fn down(&self) -> watch::Receiver<Links> {
        self.down.subscribe()
    }

    /// Accepts the peers with a lower index and dials the rest. Returns only if it cannot listen.
    pub async fn run(self, listener: TcpListener) -> anyhow::Result<()> {
        let Roster { this_worker, workers, .. } = self.roster.borrow().clone();
        let dialling =
            future::join_all((this_worker + 1..workers.len()).map(|peer| self.keep_dialling(peer)));
        let service = LinkServer::new(self.clone()).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
        let serving = net::server().serve_with_incoming(service, net::incoming(listener));
        tokio::try_join!(serving, async { Ok(dialling.await) })?;
        Ok(())
    }

    async fn keep_dialling(&self, peer: usize) {
        let mut wait = REDIAL_WAIT.start;
        loop {
            let hello = self.roster.borrow().hello(peer);
            let dialled = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.dial(&hello)).await;
            match dialled.unwrap_or_else(|_| Err("no answer".to_owned())) {
                Ok((connection, incoming)) => {
                    self.receive(peer, hello.to_epoch, &connection, incoming).await;
                    wait = REDIAL_WAIT.start;
                }
                Err(why) => self.down.send_modify(|down| drop(down.insert(peer, why))),
            }
            tokio::time::sleep(wait).await;
            wait = REDIAL_WAIT.end.min(wait * 2);
        }
    }

    async fn dial(&self, hello: &Hello) -> Result<(Arc<Connection>, Streaming<Frame>), String> {
        let peer = hello.to as usize;
        let address =
            self.roster.borrow().workers.get(peer).map(|peer| peer.address.clone()).unwrap_or_default();
        let mut client =
            LinkClient::new(net::connect(&address).await?).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
        // Nothing is taken from the link until the peer accepts, so a refusal loses nothing.
        let (accepted, acceptance) = oneshot::channel();
        let mut request = Request::new(stream::once(acceptance).flat_map(stream::iter).flat_map(outgoing));
        request.metadata_mut().insert_bin(HELLO_HEADER, MetadataValue::from_bytes(&hello.encode_to_vec()));
        let incoming = client.exchange(request).await.map_err(|status| net::explain(&status))?.into_inner();
        let connection = Arc::new(self.network.connect(peer).ok_or("the topology has no such worker")?);
        accepted.send(connection.clone()).ok();
        Ok((connection, incoming))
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
        self.down.send_modify(|down| drop(down.remove(&peer)));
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
        let mut roster = self.roster.clone();
        let why = tokio::select! {
            ended = deliver => ended.err().unwrap_or_else(|| "it closed the stream".to_owned()),
            _ = roster.wait_for(|roster| roster.epoch(peer) > epoch) => "it has moved".to_owned(),
        };
        if connection.close() {
            self.down.send_modify(|down| drop(down.insert(peer, why)));
        }
    }
}

fn outgoing(connection: Arc<Connection>) -> impl Stream<Item = Frame> {
    stream::poll_fn(move |context| connection.poll_outgoing(context, FRAME_BYTES))
        .map(|messages| Frame { envelopes: messages.into_iter().map(frames::wrap).collect() })
}

#[tonic::async_trait]
impl Link for Mesh {
    type ExchangeStream = BoxStream<'static, Result<Frame, Status>>;

    async fn exchange(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let hello = request
            .metadata()
            .get_bin(HELLO_HEADER)
            .and_then(|hello| Hello::decode(hello.to_bytes().ok()?).ok());
        let hello = hello.ok_or_else(|| Status::invalid_argument("the stream has no hello"))?;
        if let Some(why) = self.roster.borrow().refusal(&hello) {
            return Err(Status::failed_precondition(format!("the worker there refuses: {why}")));
        }
        let peer = hello.from as usize;
        let connection = Arc::new(
            self.network.connect(peer).ok_or_else(|| Status::failed_precondition("no such worker"))?,
        );
        let (mesh, frames) = (self.clone(), outgoing(connection.clone()));
        tokio::spawn(
            async move { mesh.receive(peer, hello.from_epoch, &connection, request.into_inner()).await },
        );
        Ok(Response::new(frames.map(Ok).boxed()))
    }
}
