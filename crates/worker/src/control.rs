//! The worker's line to its supervisor, which may restart under it.

use crate::WorkerArgs;
use anyhow::{Result, anyhow};
use pampero_proto::net;
use pampero_proto::v1::control_client::ControlClient;
use pampero_proto::v1::supervision_client::SupervisionClient;
use pampero_proto::v1::{Heartbeat, Orders, Placement, Readings, RecallRequest};
use pampero_tls::Security;
use pampero_topology::status::{Progress, SavedPositions};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::WatchStream;
use tonic::{Code, Status};

pub const REDIAL_WAIT: Duration = Duration::from_millis(200);
/// How often a worker with no supervisor asks nimbus whether it is still wanted.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Well under the silence for which a supervisor kills.
const RECALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Control {
    pub args: WorkerArgs,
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
            let Err(why) = keep_attending(&args, heartbeats, &received).await;
            let why = anyhow!("stopping without a supervisor at {}: {why}", args.supervisor.display());
            received.send(Err(why)).await.ok();
        });
        control
    }

    pub async fn next_orders(&mut self) -> Result<Orders> {
        self.orders.recv().await.unwrap_or_else(|| Err(anyhow!("the line to the supervisor has closed")))
    }

    /// Without new `readings` the last ones stand.
    pub fn report(&self, progress: Progress, shares: BTreeMap<u32, u64>, readings: Option<Readings>) {
        self.heartbeat.send_modify(|it| {
            (it.progress, it.shares) = (Some(progress.into()), shares);
            it.readings = readings.or(it.readings.take());
        });
    }

    pub async fn recall(&self, share: u32, epoch: u64) -> Result<SavedPositions, String> {
        let request = RecallRequest { port: self.args.port.into(), share, epoch };
        let recall = async {
            let mut client = ControlClient::new(net::connect_unix(&self.args.supervisor).await?);
            Ok(client.recall(request).await.map_err(|status| net::explain(&status))?.into_inner().positions)
        };
        tokio::time::timeout(RECALL_TIMEOUT, recall)
            .await
            .unwrap_or_else(|_| Err("etcd does not answer".to_owned()))
    }
}

/// Ends with the reason why the worker has to stop.
async fn keep_attending(
    args: &WorkerArgs,
    heartbeats: watch::Receiver<Heartbeat>,
    received: &mpsc::Sender<Result<Orders>>,
) -> Result<Infallible, String> {
    // The last orders, while the supervisor is away.
    let (mut last_orders, orphaned) = (None, watch::Sender::new(None));
    let redial = async {
        loop {
            let hear = |orders: &Orders| {
                orphaned.send_replace(None);
                last_orders = Some(orders.clone());
            };
            let Err(status) = attend(args, heartbeats.clone(), received, hear).await;
            if status.code() == Code::NotFound
                || net::protocol::is_refusal(&status)
                || args.attached
                || last_orders.is_none()
            {
                return net::explain(&status);
            }
            orphaned.send_replace(last_orders.clone());
            tokio::time::sleep(REDIAL_WAIT).await;
        }
    };
    Err(tokio::select! {
        why = redial => why,
        why = until_outdated(orphaned.subscribe()) => why.to_owned(),
    })
}

/// Returns why it is.
async fn until_outdated(orphaned: watch::Receiver<Option<Orders>>) -> &'static str {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let Some(Orders { topology_id, index, shares, nimbuses, credentials, .. }) =
            orphaned.borrow().clone()
        else {
            continue;
        };
        // With an expired certificate it can neither ask nor make another link.
        let Ok(security) = Security::given(credentials.map(Into::into)) else {
            return "its certificate has expired";
        };
        let placement =
            Placement { topology_id, index, epoch: shares.get(index as usize).map_or(0, |own| own.epoch) };
        for nimbus in nimbuses {
            let ask = async {
                SupervisionClient::new(net::connect(&nimbus, &security, net::Expect::Nimbus).await.ok()?)
                    .check_placement(placement.clone())
                    .await
                    .ok()
            };
            if tokio::time::timeout(CHECK_INTERVAL, ask)
                .await
                .ok()
                .flatten()
                .is_some_and(|it| it.get_ref().outdated)
            {
                return "nimbus says that this worker has been replaced or killed";
            }
        }
    }
}

async fn attend(
    args: &WorkerArgs,
    heartbeats: watch::Receiver<Heartbeat>,
    received: &mpsc::Sender<Result<Orders>>,
    mut hear: impl FnMut(&Orders),
) -> Result<Infallible, Status> {
    let channel = net::connect_unix(&args.supervisor).await.map_err(Status::unavailable)?;
    let mut client = ControlClient::new(channel).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
    let mut stream = client.attend(WatchStream::new(heartbeats)).await?.into_inner();
    while let Some(orders) = stream.message().await? {
        hear(&orders);
        received.send(Ok(orders)).await.ok();
    }
    Err(Status::unavailable("it closed the stream"))
}
