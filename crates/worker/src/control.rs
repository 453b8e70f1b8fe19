//! The worker's line to its supervisor, which may restart under it.

use crate::WorkerArgs;
use anyhow::{Result, anyhow};
use pampero_proto::net;
use pampero_proto::v1::control_client::ControlClient;
use pampero_proto::v1::{Heartbeat, Orders};
use pampero_topology::status::Progress;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::WatchStream;
use tonic::{Code, Status};

const REDIAL_WAIT: Duration = Duration::from_millis(200);

pub struct Control {
    heartbeat: watch::Sender<Heartbeat>,
    /// An error is the last message, and says why the worker has to stop.
    orders: mpsc::Receiver<Result<Orders>>,
}

impl Control {
    pub fn start(args: WorkerArgs) -> Self {
        let (heartbeat, heartbeats) =
            watch::channel(Heartbeat { port: args.port.into(), pid: std::process::id(), progress: None });
        let (received, orders) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut has_orders = false;
            let why = loop {
                let Err(status) = attend(&args, heartbeats.clone(), &received, &mut has_orders).await;
                if status.code() == Code::NotFound || args.attached || !has_orders {
                    break net::explain(&status);
                }
                tokio::time::sleep(REDIAL_WAIT).await;
            };
            received
                .send(Err(anyhow!("stopping without a supervisor at {}: {why}", args.supervisor.display())))
                .await
                .ok();
        });
        Self { heartbeat, orders }
    }

    pub async fn next_orders(&mut self) -> Result<Orders> {
        self.orders.recv().await.unwrap_or_else(|| Err(anyhow!("the line to the supervisor has closed")))
    }

    pub fn report(&self, progress: Progress) {
        self.heartbeat.send_modify(|heartbeat| heartbeat.progress = Some(progress.into()));
    }
}

async fn attend(
    args: &WorkerArgs,
    heartbeats: watch::Receiver<Heartbeat>,
    received: &mpsc::Sender<Result<Orders>>,
    has_orders: &mut bool,
) -> Result<std::convert::Infallible, Status> {
    let channel = net::connect_unix(&args.supervisor).await.map_err(Status::unavailable)?;
    let mut client = ControlClient::new(channel).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
    let mut stream = client.attend(WatchStream::new(heartbeats)).await?.into_inner();
    while let Some(orders) = stream.message().await? {
        *has_orders = true;
        received.send(Ok(orders)).await.ok();
    }
    Err(Status::unavailable("it closed the stream"))
}
