//! The service that this host's workers call.

use crate::host::Host;
use crate::slot::WorkerKey;
use futures_util::future;
use futures_util::stream::{self, BoxStream, StreamExt};
use pampero_proto::net::{self, ShortPath};
use pampero_proto::v1::control_server::{Control, ControlServer};
use pampero_proto::v1::{Heartbeat, Orders, RecallRequest, SavedPositions};
use std::io;
use std::path::Path;
use std::sync::Arc;
use tokio::net::UnixListener;
use tokio_stream::wrappers::{UnixListenerStream, WatchStream};
use tonic::transport::Server;
use tonic::{Request, Response, Status, Streaming};

/// The folder's lock is held, so a socket that is there is the last supervisor's.
pub fn listen(socket: &Path) -> io::Result<UnixListener> {
    std::fs::remove_file(socket).ok();
    UnixListener::bind(&ShortPath::to(socket)?.path)
}

/// There are no keep-alives: a Unix socket cannot be half open, and the slots notice silence.
pub async fn serve(host: Arc<Host>, listener: UnixListener) -> Result<(), tonic::transport::Error> {
    let service = ControlServer::new(Service(host)).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
    Server::builder().serve_with_incoming(service, UnixListenerStream::new(listener)).await
}

struct Service(Arc<Host>);

#[tonic::async_trait]
impl Control for Service {
    type AttendStream = BoxStream<'static, Result<Orders, Status>>;

    async fn attend(
        &self,
        request: Request<Streaming<Heartbeat>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let (host, mut heartbeats) = (self.0.clone(), request.into_inner());
        let first = heartbeats.message().await?.unwrap_or_default();
        let stranger = || Status::not_found("the supervisor has no such worker");
        let port =
            u16::try_from(first.port).ok().and_then(|port| host.ports.get(&port)).ok_or_else(stranger)?;
        let report = port
            .report
            .borrow()
            .clone()
            .filter(|report| report.pid == Some(first.pid))
            .ok_or_else(stranger)?;
        let key =
            WorkerKey { topology_id: report.topology_id, index: report.index as usize, epoch: report.epoch };

        let (latest, memory, topology_id) =
            (port.heartbeat.clone(), port.memory.clone(), key.topology_id.clone());
        let hear = move |heartbeat: Heartbeat| {
            if !heartbeat.shares.is_empty() {
                memory.send_replace((topology_id.clone(), heartbeat.clone()));
            }
            latest.send_replace(heartbeat);
        };
        hear(first);
        tokio::spawn(async move {
            while let Ok(Some(heartbeat)) = heartbeats.message().await {
                hear(heartbeat);
            }
        });
        let mut sent = None;
        let (assignments, nimbuses) =
            (WatchStream::new(host.assignments.clone()), WatchStream::new(host.nimbuses.clone()));
        let orders = stream::select(assignments.map(drop), nimbuses.map(drop)).filter_map(move |()| {
            let orders =
                host.orders(&key).filter(|orders| sent.replace(orders.clone()).as_ref() != Some(orders));
            future::ready(orders.map(Ok))
        });
        Ok(Response::new(orders.boxed()))
    }

    async fn recall(&self, request: Request<RecallRequest>) -> Result<Response<SavedPositions>, Status> {
        let RecallRequest { port, topology_id, share, epoch } = request.into_inner();
        let remembered = u16::try_from(port).ok().and_then(|port| {
            let (id, last) = &*self.0.ports.get(&port)?.memory.borrow();
            let progress = last
                .progress
                .as_ref()
                .filter(|_| *id == topology_id && last.shares.get(&share) == Some(&epoch))?;
            Some(progress.positions.clone())
        });
        let positions = match remembered {
            Some(positions) => positions,
            None => self
                .0
                .state
                .positions(&topology_id)
                .await
                .map_err(|why| Status::unavailable(why.to_string()))?,
        };
        Ok(Response::new(SavedPositions { positions }))
    }
}
