use crate::mesh::{HELLO_HEADER, Mesh};
use crate::{Refusal, Roster};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use pampero_proto::net;
use pampero_proto::v1::link_server::{Link, LinkServer};
use pampero_proto::v1::{Frame, Hello};
use pampero_runtime::Network;
use pampero_tls::{Identity, Role, Security};
use parking_lot::Mutex;
use prost::Message as _;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

/// A worker's port, which hands each stream to the share that it is for.
#[derive(Clone)]
pub struct Switchboard {
    meshes: Arc<Mutex<BTreeMap<usize, Mesh>>>,
    security: Security,
}

impl Switchboard {
    pub fn new(security: Security) -> Self {
        Self { meshes: Arc::default(), security }
    }

    /// Serves the workers of one topology, and `streams` to any worker, since that service checks for itself.
    /// Returns only if it cannot listen.
    pub async fn serve(
        self,
        listener: TcpListener,
        topology_id: String,
        streams: Routes,
    ) -> anyhow::Result<()> {
        let security = self.security.clone();
        let routes =
            streams.add_service(LinkServer::new(self).max_decoding_message_size(net::MOST_MESSAGE_BYTES));
        let may_call = move |caller: &Identity, method: &str| {
            caller.is_worker_of(&topology_id)
                || (caller.role == Role::Worker && method.starts_with("pampero.v1.Streams/"))
        };
        Ok(net::serve(listener, security, Arc::new(may_call), routes).await?)
    }

    /// Connects a share to its peers until the roster's sender is dropped. `changed` is notified
    /// when its [links](Mesh::links) change.
    pub fn join(&self, network: Network, roster: watch::Receiver<Roster>, changed: Arc<Notify>) -> Mesh {
        let (share, mesh) =
            (roster.borrow().this_share, Mesh::new(network, self.security.clone(), roster.clone(), changed));
        self.meshes.lock().insert(share, mesh.clone());
        let (meshes, running) = (self.meshes.clone(), mesh.clone());
        tokio::spawn(async move {
            running.run().await;
            meshes.lock().retain(|_, mesh| !mesh.has_ended());
        });
        mesh
    }
}

#[tonic::async_trait]
impl Link for Switchboard {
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
        let mesh = {
            let meshes = self.meshes.lock();
            // Any share can tell the caller that it is out of date.
            meshes
                .get(&(hello.to as usize))
                .or(meshes.values().next())
                .filter(|mesh| !mesh.has_ended())
                .cloned()
        };
        let mesh = mesh.ok_or_else(|| Refusal::Other("it has not started".to_owned()));
        match mesh.and_then(|mesh| mesh.accept(&hello, request.into_inner())) {
            Ok(frames) => Ok(Response::new(frames.map(Ok).boxed())),
            Err(Refusal::Replaced(why)) => Err(Status::aborted(why)),
            Err(Refusal::Other(why)) => {
                Err(Status::failed_precondition(format!("the worker there refuses: {why}")))
            }
        }
    }
}
