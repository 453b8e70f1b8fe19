//! Passes nimbus's requests for samples of tuples on to a worker.

use crate::host::Host;
use pampero_proto::v1::{WorkerReport, WorkerSamples, WorkerTap};
use pampero_topology::limits;
use parking_lot::Mutex;
use prost::Message;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

const REQUESTS_WAITING: usize = 8;
/// Under a tap's lease, so that a stopped worker does not close the taps of the others.
const PATIENCE: Duration = Duration::from_secs(1);

type Request = (WorkerTap, oneshot::Sender<WorkerSamples>);

/// The way to one slot's worker.
#[derive(Default)]
pub struct Line(Mutex<Option<mpsc::Sender<Request>>>);

impl Line {
    /// Takes the place of any earlier worker's stream, and returns what to send to this one.
    pub fn attach(&self, mut answers: Streaming<WorkerSamples>) -> ReceiverStream<WorkerTap> {
        let ((line, mut waiting), (outgoing, requests)) = (mpsc::channel(REQUESTS_WAITING), mpsc::channel(1));
        *self.0.lock() = Some(line);
        tokio::spawn(async move {
            while let Some((request, reply)) = waiting.recv().await
                && outgoing.send(request).await.is_ok()
                && let Ok(Some(answer)) = answers.message().await
            {
                if answer.encoded_len() <= limits::READINGS_BYTES {
                    reply.send(answer).ok();
                }
            }
        });
        ReceiverStream::new(requests)
    }
}

pub async fn ask(host: &Host, request: WorkerTap) -> Result<WorkerSamples, String> {
    let is_it = |it: &WorkerReport| (&it.topology_id, it.index) == (&request.topology_id, request.worker);
    let port = host.ports.values().find(|port| port.report.borrow().as_ref().is_some_and(is_it));
    let (line, (reply, answer)) = (port.and_then(|port| port.taps.0.lock().clone()), oneshot::channel());
    line.ok_or("the worker is not running")?.try_send((request, reply)).ok();
    let answer = tokio::time::timeout(PATIENCE, answer).await.ok().and_then(Result::ok);
    answer.ok_or_else(|| "the worker does not answer".to_owned())
}
