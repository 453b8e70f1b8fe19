//! The worker's line to its supervisor, which may restart under it.

use crate::WorkerArgs;
use anyhow::{Result, anyhow};
use pampero_proto::net;
use pampero_proto::v1::control_client::ControlClient;
use pampero_proto::v1::{Heartbeat, Orders, RecallRequest};
use pampero_topology::status::{Progress, SavedPositions};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::WatchStream;
use tonic::{Code, Status};

const REDIAL_WAIT: Duration = Duration::from_millis(200);
/// Well under the silence for which a supervisor kills.
const RECALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Control {
    args: WorkerArgs,
    heartbeat: watch::Sender<Heartbeat>,
    /// An error is the last message, and says why the worker has to stop.
    orders: mpsc::Receiver<Result<Orders>>,
}

impl Control {
    pub fn start(args: WorkerArgs) -> Self {
        let (heartbeat, heartbeats) = watch::channel(Heartbeat {
            port: args.port.into(),
            pid: std::process::id(),
            ..Heartbeat::default()
        });
        let (received, orders) = mpsc::channel(1);
        let control = Self { args: args.clone(), heartbeat, orders };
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
        control
    }

    pub async fn next_orders(&mut self) -> Result<Orders> {
        self.orders.recv().await.unwrap_or_else(|| Err(anyhow!("the line to the supervisor has closed")))
    }

    pub fn report(&self, progress: Progress, shares: BTreeMap<u32, u64>) {
        self.heartbeat.send_modify(|it| (it.progress, it.shares) = (Some(progress.into()), shares));
    }

    pub async fn recall(&self, topology_id: &str, share: u32, epoch: u64) -> Result<SavedPositions, String> {
        let request =
            RecallRequest { port: self.args.port.into(), topology_id: topology_id.to_owned(), share, epoch };
        let recall = async {
            let mut client = ControlClient::new(net::connect_unix(&self.args.supervisor).await?);
            Ok(client.recall(request).await.map_err(|status| net::explain(&status))?.into_inner().positions)
        };
        tokio::time::timeout(RECALL_TIMEOUT, recall)
            .await
            .unwrap_or_else(|_| Err("etcd does not answer".to_owned()))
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
