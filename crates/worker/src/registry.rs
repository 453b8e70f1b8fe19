//! The coordinator's way to etcd, through the supervisor.

use crate::WorkerArgs;
use anyhow::{Result, anyhow};
use pampero_proto::net;
use pampero_proto::v1::control_client::ControlClient;
use pampero_proto::v1::{self, BeginRequest, CommitRequest};
use pampero_runtime::checkpoint::{Keeping, Registry};
use pampero_storage::AnyStorage;
use pampero_topology::{Begun, Checkpointing, Wishes};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::runtime::Handle;
use tonic::{Response, Status};

const TIMEOUT: Duration = Duration::from_secs(10);

struct Supervisor {
    args: WorkerArgs,
    epoch: u64,
    runtime: Handle,
}

pub fn wishes(orders: &v1::CheckpointOrders) -> Wishes {
    Wishes { savepoint: orders.savepoint.clone(), on_trial: orders.on_trial }
}

pub fn keeping(orders: &v1::CheckpointOrders, args: &WorkerArgs, epoch: u64) -> Keeping {
    let v1::CheckpointOrders { folder, version, discard, .. } = orders.clone();
    Keeping {
        plan: Checkpointing { folder, version, discard },
        wishes: wishes(orders),
        storage: Arc::new(AnyStorage::default()),
        registry: Arc::new(Supervisor { args: args.clone(), epoch, runtime: Handle::current() }),
    }
}

impl Supervisor {
    fn call<T, F>(&self, call: impl FnOnce(ControlClient<net::Line>) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<Response<T>, Status>> + Send,
    {
        let (socket, (reply, answer)) = (self.args.supervisor.clone(), mpsc::sync_channel(1));
        let asking = self.runtime.spawn(async move {
            let ask = async {
                let line = net::connect_unix(&socket)
                    .await
                    .map_err(|why| anyhow!("the supervisor does not answer: {why}"))?;
                call(ControlClient::new(line)).await.map_err(|status| anyhow!(net::explain(&status)))
            };
            reply.send(ask.await).ok();
        });
        let answer =
            answer.recv_timeout(TIMEOUT).map_err(|_| anyhow!("the supervisor or etcd does not answer"));
        asking.abort();
        Ok(answer??.into_inner())
    }
}

impl Registry for Supervisor {
    fn begin(&self, after: u64) -> Result<Begun> {
        let request = BeginRequest { port: self.args.port.into(), epoch: self.epoch, after };
        let v1::Begun { attempt, restore, latest } =
            self.call(async move |mut client| client.begin(request).await)?;
        Ok(Begun { attempt, restore, latest })
    }

    fn commit(&self, attempt: u64, number: u64, location: &str, finished: bool) -> Result<bool> {
        let request = CommitRequest {
            port: self.args.port.into(),
            attempt,
            number,
            location: location.to_owned(),
            finished,
        };
        Ok(self.call(async move |mut client| client.commit(request).await)?.committed)
    }
}
