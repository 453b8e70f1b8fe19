//! The service that clients call.

use crate::Nimbus;
use crate::cluster::{Command, Refusal, topology_id};
use crate::uploads::upload_id;
use pampero_proto::v1::{self, nimbus_server};
use pampero_topology::Mode;
use pampero_topology::status::{ClusterStatus, TopologyStatus, unix_ms};
use std::time::{Duration, Instant};
use tonic::{Request, Response, Status, Streaming};

/// A submit waits this long for slots, since supervisors may be starting beside it.
const SLOT_PATIENCE: Duration = Duration::from_secs(2);
const RECHECK: Duration = Duration::from_millis(20);

type Answer<T> = Result<Response<T>, Status>;

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(_) => Self::not_found(refusal.to_string()),
            Refusal::AlreadyRunning(_) => Self::already_exists(refusal.to_string()),
            _ => Self::failed_precondition(refusal.to_string()),
        }
    }
}

fn answer(outcome: Result<TopologyStatus, Refusal>) -> Answer<v1::TopologyStatus> {
    Ok(Response::new(outcome?.into()))
}

#[tonic::async_trait]
impl nimbus_server::Nimbus for Nimbus {
    async fn upload(&self, request: Request<Streaming<v1::Chunk>>) -> Answer<v1::UploadRef> {
        self.term()?;
        Ok(Response::new(v1::UploadRef { id: self.depot.receive(request.into_inner()).await?.to_string() }))
    }

    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Answer<v1::TopologyStatus> {
        let (term, request) = (self.term()?, request.into_inner());
        let upload = upload_id(request.definition)?;
        let definition = self.depot.definition(&upload).await?;
        let binary = definition.binary().cloned();
        if let Some(binary) = &binary {
            self.depot.file(binary).await?;
        }
        let command = Command::Submit {
            id: topology_id(&definition.graph.name, request.request_id),
            graph: definition.graph,
            definition: upload.clone(),
            binary: binary.clone(),
            mode: if request.inactive { Mode::Inactive } else { Mode::Active },
        };
        let began = Instant::now();
        let outcome = loop {
            match term.run(command.clone()).await? {
                Err(Refusal::TooFewSlots { .. }) if began.elapsed() < SLOT_PATIENCE => {
                    tokio::time::sleep(RECHECK).await
                }
                outcome => break outcome,
            }
        };
        binary.iter().chain([&upload]).for_each(|id| self.depot.claim(id));
        answer(outcome)
    }

    async fn list(&self, _: Request<v1::ListRequest>) -> Answer<v1::ListResponse> {
        let topologies = self.term()?.cluster.lock().list(unix_ms());
        Ok(Response::new(v1::ListResponse { topologies: topologies.into_iter().map(Into::into).collect() }))
    }

    async fn describe(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        answer(self.term()?.cluster.lock().describe(unix_ms(), &request.get_ref().name))
    }

    async fn activate(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        answer(
            self.term()?
                .run(Command::SetMode { name: request.into_inner().name, mode: Mode::Active })
                .await?,
        )
    }

    async fn deactivate(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        answer(
            self.term()?
                .run(Command::SetMode { name: request.into_inner().name, mode: Mode::Inactive })
                .await?,
        )
    }

    async fn kill(&self, request: Request<v1::KillRequest>) -> Answer<v1::TopologyStatus> {
        let v1::KillRequest { name, wait_ms } = request.into_inner();
        let killed = self.term()?.run(Command::Kill { name, wait_ms }).await??;
        loop {
            if let Some(ending) = self.term()?.cluster.lock().ending(unix_ms(), &killed) {
                return answer(Ok(ending));
            }
            tokio::time::sleep(RECHECK).await;
        }
    }

    async fn describe_cluster(&self, _: Request<v1::DescribeClusterRequest>) -> Answer<v1::ClusterStatus> {
        let supervisors = self.term()?.cluster.lock().supervisors();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Ok(Response::new(ClusterStatus { leader: self.address.clone(), version, supervisors }.into()))
    }

    async fn read_log(&self, request: Request<v1::LogRequest>) -> Answer<v1::LogPart> {
        self.term()?.lines.read_log(request.into_inner()).await.map(Response::new)
    }
}
