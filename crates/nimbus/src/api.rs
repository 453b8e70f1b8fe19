//! The service that clients call.

use crate::Nimbus;
use crate::cluster::{Cluster, Command, Rebalance, Refusal};
use crate::uploads::upload_id;
use pampero_proto::net::{Caller, protocol};
use pampero_proto::v1::{self, nimbus_server};
use pampero_store::topology_id;
use pampero_topology::status::{self, ClusterStatus, TopologyStatus};
use std::time::{Duration, Instant};
use tonic::{Request, Response, Status, Streaming};

/// A command waits this long for room, since supervisors may be starting beside it.
const ROOM_PATIENCE: Duration = Duration::from_secs(2);
const RECHECK: Duration = Duration::from_millis(20);

type Answer<T> = Result<Response<T>, Status>;

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(_) => Self::not_found(refusal.to_string()),
            Refusal::Invalid(_) => Self::invalid_argument(refusal.to_string()),
            Refusal::Forbidden(_) => Self::permission_denied(refusal.to_string()),
            Refusal::AlreadyRunning(_) => Self::already_exists(refusal.to_string()),
            _ => Self::failed_precondition(refusal.to_string()),
        }
    }
}

impl Nimbus {
    fn status(&self, name: &str) -> Result<TopologyStatus, Status> {
        Ok(self.term()?.ask(|cluster, now| cluster.describe(now, name))?)
    }

    async fn command(&self, caller: &Caller, command: Command) -> Result<(), Status> {
        let began = Instant::now();
        loop {
            match self.term()?.run(caller.clone(), command.clone()).await? {
                Err(refusal) if refusal.is_for_want_of_room() && began.elapsed() < ROOM_PATIENCE => {
                    tokio::time::sleep(RECHECK).await
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn until<T>(
        &self,
        check: impl Fn(&Cluster, u64) -> Result<Option<T>, Refusal>,
    ) -> Result<T, Status> {
        loop {
            if let Some(found) = self.term()?.ask(&check)? {
                return Ok(found);
            }
            tokio::time::sleep(RECHECK).await;
        }
    }

    async fn set_active(
        &self,
        request: Request<v1::TopologyRef>,
        active: bool,
    ) -> Answer<v1::TopologyStatus> {
        let (caller, name) = (Caller::of(&request)?, request.into_inner().name);
        self.command(&caller, Command::SetActive { name: name.clone(), active }).await?;
        Ok(Response::new(self.status(&name)?.into()))
    }
}

#[tonic::async_trait]
impl nimbus_server::Nimbus for Nimbus {
    async fn ping(&self, _: Request<v1::PingRequest>) -> Answer<v1::PingResponse> {
        self.term().map(|_| Response::new(v1::PingResponse {}))
    }

    async fn upload(&self, request: Request<Streaming<v1::Chunk>>) -> Answer<v1::UploadRef> {
        self.term()?;
        let sender = Caller::of(&request)?.identity.map(|identity| identity.name);
        Ok(Response::new(v1::UploadRef {
            id: self.depot.receive(sender, request.into_inner()).await?.to_string(),
        }))
    }

    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Answer<v1::TopologyStatus> {
        let (_, caller, request) = (self.term()?, Caller::of(&request)?, request.into_inner());
        let upload = upload_id(request.definition)?;
        let definition = self.depot.definition(&upload).await?;
        let (name, binary) = (definition.graph.name.clone(), definition.binary().cloned());
        if let Some(binary) = &binary {
            self.depot.file(binary).await?;
        }
        let uploads = || binary.iter().chain([&upload]);
        self.copy_to_standbys(uploads()).await;
        let command = Command::Submit {
            id: topology_id(&name, request.request_id),
            owner: caller.identity.as_ref().map(|identity| identity.name.clone()),
            graph: definition.graph,
            definition: upload.clone(),
            binary: binary.clone(),
            active: !request.inactive,
        };
        let outcome = self.command(&caller, command).await;
        // A write that failed may yet be applied, and then the uploads are needed.
        if !outcome.as_ref().is_err_and(|status| status.code() == tonic::Code::Unavailable) {
            uploads().for_each(|id| self.depot.claim(id));
        }
        outcome?;
        Ok(Response::new(self.status(&name)?.into()))
    }

    async fn list(&self, _: Request<v1::ListRequest>) -> Answer<v1::ListResponse> {
        let topologies = self.term()?.ask(Cluster::list);
        Ok(Response::new(v1::ListResponse { topologies: topologies.into_iter().map(Into::into).collect() }))
    }

    async fn describe(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        Ok(Response::new(self.status(&request.get_ref().name)?.into()))
    }

    async fn activate(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        self.set_active(request, true).await
    }

    async fn deactivate(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        self.set_active(request, false).await
    }

    async fn kill(&self, request: Request<v1::KillRequest>) -> Answer<v1::TopologyStatus> {
        let caller = Caller::of(&request)?;
        let v1::KillRequest { name, wait_ms } = request.into_inner();
        let killed = self.status(&name)?;
        self.command(&caller, Command::Kill { name, wait_ms }).await?;
        Ok(Response::new(self.until(|cluster, now| Ok(cluster.ending(now, &killed))).await?.into()))
    }

    async fn rebalance(&self, request: Request<v1::RebalanceRequest>) -> Answer<v1::RebalanceResponse> {
        let caller = Caller::of(&request)?;
        let v1::RebalanceRequest { name, request_id, workers, executors, wait_ms } = request.into_inner();
        let (topology_id, definition) = self.term()?.ask(|cluster, _| {
            cluster.find_running(&name).map(|(_, it)| (it.topology_id.clone(), it.definition.clone()))
        })?;
        let graph = self.depot.definition(&definition).await?.graph;
        let stateful =
            graph.components.iter().filter(|it| it.keyed_by.is_some()).map(|it| it.name.clone()).collect();
        self.command(
            &caller,
            Command::Rebalance(Rebalance { request_id, topology_id, graph, workers, executors, wait_ms }),
        )
        .await?;
        let has_settled = |it: &TopologyStatus| {
            !matches!(it.status, status::Status::Rebalancing | status::Status::Starting)
        };
        let topology =
            self.until(|cluster, now| Ok(Some(cluster.describe(now, &name)?).filter(has_settled))).await?;
        let left_pending = self
            .term()?
            .ask(|cluster, _| cluster.find_running(&name).map_or(0, |(it, _)| it.record.left_pending));
        Ok(Response::new(v1::RebalanceResponse { topology: Some(topology.into()), stateful, left_pending }))
    }

    async fn drain(&self, request: Request<v1::DrainRequest>) -> Answer<v1::DrainResponse> {
        let caller = Caller::of(&request)?;
        let v1::DrainRequest { supervisor, undo } = request.into_inner();
        let supervisor = self.term()?.ask(|cluster, _| cluster.find_supervisor(&supervisor))?;
        self.command(&caller, Command::Drain { supervisor: supervisor.clone(), drained: !undo }).await?;
        if !undo {
            self.until(|cluster, now| {
                cluster.check_can_empty(now, &supervisor)?;
                Ok(cluster.is_emptied(&supervisor)?.then_some(()))
            })
            .await?;
        }
        Ok(Response::new(v1::DrainResponse { supervisor }))
    }

    async fn describe_cluster(&self, _: Request<v1::DescribeClusterRequest>) -> Answer<v1::ClusterStatus> {
        let (supervisors, version) = (self.term()?.ask(Cluster::supervisors), protocol::RELEASE.to_owned());
        Ok(Response::new(
            ClusterStatus { leader: self.address.clone(), version, standbys: self.others(), supervisors }
                .into(),
        ))
    }

    async fn examine(&self, _: Request<v1::ExamineRequest>) -> Answer<v1::Examination> {
        Ok(Response::new(self.examine_daemons(&*self.term()?).await))
    }

    async fn read_log(&self, request: Request<v1::LogRequest>) -> Answer<v1::LogPart> {
        self.term()?.lines.read_log(request.into_inner()).await.map(Response::new)
    }
}
