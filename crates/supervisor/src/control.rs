//! The service that this host's workers call.

use crate::host::{Host, Port};
use crate::orders;
use crate::slot::WorkerKey;
use futures_util::stream::{BoxStream, StreamExt};
use pampero_proto::net::{self, protocol};
use pampero_proto::v1::control_server::{Control, ControlServer};
use pampero_proto::v1::{
    BeginRequest, Begun, CommitRequest, CommitResponse, Heartbeat, Orders, RecallRequest, SavedPositions,
    WorkerSamples, WorkerTap,
};
use pampero_store::StoreError;
use pampero_topology::status::Progress;
use pampero_topology::{Committed, limits};
use prost::Message;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use tokio::net::UnixListener;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Response, Status, Streaming};

/// The folder's lock is held, so a socket that is there is the last supervisor's.
pub fn listen(host: &Host) -> io::Result<UnixListener> {
    let socket = host.folder.socket();
    fs::remove_file(&socket).ok();
    let listener = net::listen_unix(&socket)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
    host.config.workers.confinement.give(&socket).map(|()| listener)
}

/// There are no keep-alives: a Unix socket cannot be half open, and the slots notice silence.
pub async fn serve(host: Arc<Host>, listener: UnixListener) -> Result<(), tonic::transport::Error> {
    let service = ControlServer::new(Service(host)).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
    let service = InterceptedService::new(service, |request: Request<()>| {
        protocol::check(request.metadata()).map(|()| request)
    });
    Server::builder().serve_with_incoming(service, UnixListenerStream::new(listener)).await
}

/// A worker runs its user's code and may say anything, and this goes into etcd.
const LOCATION_BYTES: usize = 4096;

struct Service(Arc<Host>);

fn unavailable(why: StoreError) -> Status {
    Status::unavailable(why.to_string())
}

/// As the kernel tells it, so that one worker cannot ask for another's credentials.
fn caller_pid<T>(request: &Request<T>) -> Option<u32> {
    request.extensions().get::<UdsConnectInfo>()?.peer_cred?.pid()?.try_into().ok()
}

impl Service {
    /// A port and its placement, if that process is its worker.
    fn worker(&self, port: u32, pid: Option<u32>) -> Result<(&Port, WorkerKey), Status> {
        let find = || {
            let port = self.0.ports.get(&u16::try_from(port).ok()?)?;
            let report =
                port.report.borrow().clone().filter(|report| report.pid.is_some() && report.pid == pid)?;
            Some((
                port,
                WorkerKey {
                    topology_id: report.topology_id,
                    index: report.index as usize,
                    epoch: report.epoch,
                },
            ))
        };
        find().ok_or_else(|| Status::not_found("the supervisor has no such worker"))
    }
}

#[tonic::async_trait]
impl Control for Service {
    type AttendStream = BoxStream<'static, Result<Orders, Status>>;
    type TapsStream = BoxStream<'static, Result<WorkerTap, Status>>;

    async fn attend(
        &self,
        request: Request<Streaming<Heartbeat>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let (pid, mut heartbeats) = (caller_pid(&request), request.into_inner());
        let first = heartbeats.message().await?.unwrap_or_default();
        let (port, key) = self.worker(first.port, pid)?;
        let (latest, memory, topology_id) =
            (port.heartbeat.clone(), port.memory.clone(), key.topology_id.clone());
        let hear = move |mut heartbeat: Heartbeat| {
            heartbeat.progress = heartbeat.progress.map(|wire| Progress::from(wire).within_limits().into());
            heartbeat.shares.split_off(&limits::TASKS);
            let readings = heartbeat.readings.take().filter(|it| it.encoded_len() <= limits::READINGS_BYTES);
            if !heartbeat.shares.is_empty() {
                memory.send_replace((topology_id.clone(), heartbeat.clone()));
            }
            latest.send_replace(Heartbeat { readings, ..heartbeat });
        };
        hear(first);
        tokio::spawn(async move {
            while let Ok(Some(heartbeat)) = heartbeats.message().await {
                hear(heartbeat);
            }
        });
        Ok(Response::new(orders::follow(self.0.clone(), key).boxed()))
    }

    async fn taps(
        &self,
        request: Request<Streaming<WorkerSamples>>,
    ) -> Result<Response<Self::TapsStream>, Status> {
        let pid = caller_pid(&request);
        let port = self.0.ports.keys().find_map(|&port| self.worker(port.into(), pid).ok());
        let (port, _) = port.ok_or_else(|| Status::not_found("the supervisor has no such worker"))?;
        Ok(Response::new(port.taps.attach(request.into_inner()).map(Ok).boxed()))
    }

    async fn recall(&self, request: Request<RecallRequest>) -> Result<Response<SavedPositions>, Status> {
        let (pid, RecallRequest { port, share, epoch }) = (caller_pid(&request), request.into_inner());
        let (port, WorkerKey { topology_id, .. }) = self.worker(port, pid)?;
        let remembered = {
            let (id, last) = &*port.memory.borrow();
            let is_of_it = *id == topology_id && last.shares.get(&share) == Some(&epoch);
            last.progress.as_ref().filter(|_| is_of_it).map(|progress| progress.positions.clone())
        };
        let positions = match remembered {
            Some(positions) => positions,
            None => self.0.state.positions(&topology_id).await.map_err(unavailable)?,
        };
        Ok(Response::new(SavedPositions { positions }))
    }

    async fn begin(&self, request: Request<BeginRequest>) -> Result<Response<Begun>, Status> {
        let (pid, BeginRequest { port, epoch, after }) = (caller_pid(&request), request.into_inner());
        let (_, WorkerKey { topology_id, .. }) = self.worker(port, pid)?;
        let begun = self.0.state.begin_attempt(&topology_id, epoch, after).await.map_err(unavailable)?;
        let begun = begun.ok_or_else(|| Status::failed_precondition("this worker has been replaced"))?;
        Ok(Response::new(Begun { attempt: begun.attempt, restore: begun.restore, latest: begun.latest }))
    }

    async fn commit(&self, request: Request<CommitRequest>) -> Result<Response<CommitResponse>, Status> {
        let (pid, CommitRequest { port, attempt, number, location, finished }) =
            (caller_pid(&request), request.into_inner());
        let (_, WorkerKey { topology_id, .. }) = self.worker(port, pid)?;
        let assignment = self
            .0
            .assignment(&topology_id)
            .ok_or_else(|| Status::unavailable("the topology is not assigned"))?;
        if location.len() > LOCATION_BYTES {
            return Err(Status::invalid_argument(format!(
                "a location is longer than {LOCATION_BYTES} bytes"
            )));
        }
        let checkpoint = Committed { topology_id, owner: assignment.owner, number, location, finished };
        let committed = self.0.state.commit_checkpoint(attempt, checkpoint).await.map_err(unavailable)?;
        Ok(Response::new(CommitResponse { committed }))
    }
}
