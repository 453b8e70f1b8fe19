//! Answers the supervisor's requests for samples of tuples.

use crate::WorkerArgs;
use crate::control::REDIAL_WAIT;
use pampero_proto::net;
use pampero_proto::v1::control_client::ControlClient;
use pampero_proto::v1::{WorkerSamples, WorkerTap};
use pampero_runtime::{Engine, tap_stamp};
use std::path::Path;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;

/// The newest of these are given. With the limit on a preview, they fit the limit on an answer.
const MOST_SAMPLES: usize = 500;

pub type Request = (WorkerTap, oneshot::Sender<WorkerSamples>);

/// Keeps a stream to the supervisor, through its restarts.
pub fn serve(args: &WorkerArgs) -> mpsc::Receiver<Request> {
    let (socket, (requests, received)) = (args.supervisor.clone(), mpsc::channel(1));
    tokio::spawn(async move {
        while !requests.is_closed() {
            attend(&socket, &requests).await;
            tokio::time::sleep(REDIAL_WAIT).await;
        }
    });
    received
}

async fn attend(socket: &Path, requests: &mpsc::Sender<Request>) -> Option<()> {
    let (answers, outgoing) = mpsc::channel(1);
    let mut client = ControlClient::new(net::connect_unix(socket).await.ok()?);
    let mut incoming = client.taps(ReceiverStream::new(outgoing)).await.ok()?.into_inner();
    loop {
        let (reply, answer) = oneshot::channel();
        requests.send((incoming.message().await.ok()??, reply)).await.ok()?;
        answers.send(answer.await.ok()?).await.ok()?;
    }
}

pub fn draw<'a>(request: &WorkerTap, engines: impl Iterator<Item = &'a Engine>) -> WorkerSamples {
    let (up_to_us, mut samples) = (tap_stamp(), Vec::new());
    // A new reader gets nothing that was caught for another.
    let after_us = if request.after_us == 0 { up_to_us } else { request.after_us };
    for engine in engines {
        samples.extend(
            request.pictures_of.into_iter().flat_map(|component| engine.pictures(component as usize)),
        );
        for tapped in &request.streams {
            let (component, stream) = (tapped.component as usize, tapped.stream as usize);
            samples.extend(engine.tap(component, stream, request.rate, after_us..up_to_us));
        }
    }
    samples.sort_by_key(|sample| sample.at_us);
    let newest = samples.split_off(samples.len().saturating_sub(MOST_SAMPLES));
    WorkerSamples { samples: newest.into_iter().map(Into::into).collect(), up_to_us }
}
