//! The service that clients call.

use crate::cluster::{Cluster, Command, Grant, Rebalance, Refusal, Replace, SetLogLevels, Starting};
use crate::uploads::upload_id;
use crate::{Nimbus, Overview, histories, labels};
use pampero_proto::net::{Caller, protocol};
use pampero_proto::v1::{self, nimbus_server};
use pampero_store::{LogSetting, NimbusRecord, Replacing, StoreError, topology_id};
use pampero_topology::status::{self, ClusterStatus, TopologyStatus};
use pampero_topology::{Graph, Start, UploadId};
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

fn unavailable(why: StoreError) -> Status {
    Status::unavailable(why.to_string())
}

impl Nimbus {
    pub(crate) fn status(&self, name: &str) -> Result<TopologyStatus, Status> {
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

    /// Reads a definition, has the standbys copy its uploads, and keeps those until `admit` has answered.
    async fn with_uploads<T, F: Future<Output = Result<T, Status>>>(
        &self,
        definition: String,
        admit: impl FnOnce(Graph, UploadId, Vec<UploadId>) -> F,
    ) -> Result<T, Status> {
        let upload = upload_id(definition)?;
        let definition = self.depot.definition(&upload).await?;
        let attachments = definition.attachments();
        for attachment in &attachments {
            self.depot.file(attachment).await?;
        }
        let uploads = || attachments.iter().chain([&upload]);
        self.copy_to_standbys(uploads()).await;
        let outcome = admit(definition.graph, upload.clone(), attachments.clone()).await;
        // A write that failed may yet be applied, and then the uploads are needed.
        if !outcome.as_ref().is_err_and(|status| status.code() == tonic::Code::Unavailable) {
            uploads().for_each(|id| self.depot.claim(id));
        }
        outcome
    }

    /// A running topology's id, definition and graph.
    async fn running(&self, name: &str) -> Result<(String, UploadId, Graph), Status> {
        let found = |cluster: &Cluster, _| {
            cluster.find_running(name).map(|(_, it)| (it.topology_id.clone(), it.definition.clone()))
        };
        let (topology_id, definition) = self.term()?.ask(found)?;
        let graph = self.depot.definition(&definition).await?.graph;
        Ok((topology_id, definition, graph))
    }

    async fn settled(&self, name: &str) -> Result<TopologyStatus, Status> {
        let has_settled = |it: &TopologyStatus| {
            !matches!(it.status, status::Status::Rebalancing | status::Status::Starting)
        };
        self.until(|cluster, now| Ok(Some(cluster.describe(now, name)?).filter(has_settled))).await
    }

    async fn set_clearance(&self, request: Request<v1::Clearance>, revoke: bool) -> Answer<v1::Nothing> {
        self.command(
            &Caller::of(&request)?,
            Command::Grant(Grant { clearance: request.into_inner(), revoke }),
        )
        .await?;
        Ok(Response::new(v1::Nothing {}))
    }

    async fn set_active(
        &self,
        request: Request<v1::TopologyRef>,
        active: bool,
    ) -> Answer<v1::TopologyStatus> {
        let (caller, name) = (Caller::of(&request)?, request.into_inner().name);
        self.command(&caller, Command::SetActive { name: name.clone(), active }).await?;
        Ok(Response::new(self.shown(&caller, self.status(&name)?).into()))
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
        let v1::SubmitRequest { definition, request_id, inactive, start, discard } = request;
        let start = start.map(|start| match start {
            v1::submit_request::Start::Fresh(_) => Start::Fresh,
            v1::submit_request::Start::Resume(_) => Start::Resume,
            v1::submit_request::Start::From(location) => Start::From(location),
        });
        let admit = async |graph: Graph, definition, attachments| {
            let name = graph.name.clone();
            let kept = self.state.last_checkpoint(&name).await.map_err(unavailable)?;
            // With no checkpoint of its own to come, nothing else would take the old one's place.
            let forgets = kept.is_some() && !graph.has_checkpoints();
            let starting = Box::new(Starting {
                request_id,
                start,
                discard,
                kept,
                default_store: self.default_store.clone(),
            });
            let (id, owner) =
                (topology_id(&name, request_id), caller.identity.as_ref().map(|it| it.name.clone()));
            self.command(
                &caller,
                Command::Submit { id, owner, graph, definition, attachments, active: !inactive, starting },
            )
            .await?;
            // It may finish, and its definition be removed, before the next tick.
            histories::follow(&*self.term()?, &self.depot, &name).await;
            if forgets {
                self.state.forget_checkpoint(&name).await.map_err(unavailable)?;
            }
            self.status(&name)
        };
        Ok(Response::new(self.with_uploads(definition, admit).await?.into()))
    }

    async fn replace(&self, request: Request<v1::ReplaceRequest>) -> Answer<v1::ReplaceResponse> {
        let (term, caller) = (self.term()?, Caller::of(&request)?);
        let v1::ReplaceRequest { definition, request_id, discard, savepoint_label, dry_run, force } =
            request.into_inner();
        let admit = async |graph: Graph, definition, attachments| {
            let (name, (_, running, old)) = (graph.name.clone(), self.running(&graph.name).await?);
            let replace = Replace {
                request_id,
                running: (running, old),
                graph,
                definition,
                attachments,
                discard,
                savepoint_label,
                force,
            };
            // A request that is repeated after the swap is compared with itself.
            let notes = replace.notes().unwrap_or_default();
            let command = Command::Replace(Box::new(replace));
            if dry_run {
                term.ask(|cluster, now| {
                    crate::access::confined_user(&caller)
                        .map_or(Ok(()), |user| cluster.authorize(user, &command))?;
                    cluster.decide(now, &command)
                })?;
            } else {
                self.command(&caller, command).await?;
            }
            Ok((name, notes))
        };
        let (name, notes) = self.with_uploads(definition, admit).await?;
        let mut answer = v1::ReplaceResponse { notes, ..Default::default() };
        if !dry_run {
            let ended = |cluster: &Cluster, _| match cluster
                .replacement(&name, request_id)
                .map(|it| (it, &it.step))
            {
                None => Err(Refusal::Invalid(format!("`{name}` has been killed or replaced meanwhile"))),
                Some((it, Replacing::Done)) => Ok(Some((it.savepoint.clone(), None))),
                Some((_, Replacing::Undone(fault))) => Ok(Some((None, Some(fault.clone())))),
                Some(_) => cluster.find_running(&name).map(|_| None),
            };
            let ((savepoint, mut failure), topology) = (self.until(ended).await?, self.settled(&name).await?);
            if let Err(refusal) = self.check_cleared_for_all_of(&caller, &topology.id) {
                failure.iter_mut().for_each(|fault| labels::hide_fault(fault, &labels::hidden(&refusal)));
            }
            (answer.savepoint, answer.failure) = (savepoint, failure.map(Into::into));
            answer.topology = Some(self.shown(&caller, topology).into());
        }
        Ok(Response::new(answer))
    }

    async fn savepoint(&self, request: Request<v1::SavepointRequest>) -> Answer<v1::SavepointResponse> {
        let (caller, v1::SavepointRequest { name, label }) = (Caller::of(&request)?, request.into_inner());
        let location = self.term()?.ask(|cluster, _| cluster.savepoint_location(&name, &label))?;
        self.command(&caller, Command::Savepoint { name: name.clone(), location: location.clone() }).await?;
        let outcome = self.until(|cluster, _| cluster.savepoint_outcome(&name, &location)).await?;
        outcome.map_err(|why| Status::aborted(format!("no savepoint was written: {why}")))?;
        Ok(Response::new(v1::SavepointResponse { location }))
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Answer<v1::ListResponse> {
        let (caller, topologies) = (Caller::of(&request)?, self.term()?.ask(Cluster::list));
        Ok(Response::new(v1::ListResponse {
            topologies: topologies.into_iter().map(|it| self.shown(&caller, it).into()).collect(),
        }))
    }

    async fn describe(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        Ok(Response::new(self.shown(&Caller::of(&request)?, self.status(&request.get_ref().name)?).into()))
    }

    async fn activate(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        self.set_active(request, true).await
    }

    async fn deactivate(&self, request: Request<v1::TopologyRef>) -> Answer<v1::TopologyStatus> {
        self.set_active(request, false).await
    }

    async fn kill(&self, request: Request<v1::KillRequest>) -> Answer<v1::TopologyStatus> {
        let caller = Caller::of(&request)?;
        let v1::KillRequest { name, wait_ms, force } = request.into_inner();
        let killed = self.status(&name)?;
        self.command(&caller, Command::Kill { name, wait_ms, force }).await?;
        let ending = self.until(|cluster, now| Ok(cluster.ending(now, &killed))).await?;
        Ok(Response::new(self.shown(&caller, ending).into()))
    }

    async fn rebalance(&self, request: Request<v1::RebalanceRequest>) -> Answer<v1::RebalanceResponse> {
        let caller = Caller::of(&request)?;
        let v1::RebalanceRequest { name, request_id, workers, executors, wait_ms } = request.into_inner();
        let (topology_id, definition, graph) = self.running(&name).await?;
        let in_memory = graph.components.iter().filter(|it| it.is_stateful() && !graph.has_checkpoints());
        let stateful = in_memory.map(|it| it.name.clone()).collect();
        let rebalance = Rebalance { request_id, topology_id, definition, graph, workers, executors, wait_ms };
        self.command(&caller, Command::Rebalance(rebalance)).await?;
        let topology = self.shown(&caller, self.settled(&name).await?);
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
        let uptime =
            |it: &NimbusRecord| (it.address.clone(), status::unix_ms().saturating_sub(it.started_ms));
        let uptimes_ms = self.nimbuses.borrow().iter().flat_map(|all| all.values()).map(uptime).collect();
        Ok(Response::new(
            ClusterStatus {
                leader: self.address.clone(),
                version,
                standbys: self.others(),
                supervisors,
                uptimes_ms,
            }
            .into(),
        ))
    }

    async fn examine(&self, _: Request<v1::ExamineRequest>) -> Answer<v1::Examination> {
        Ok(Response::new(self.examine_daemons(&*self.term()?).await))
    }

    async fn set_log_levels(&self, request: Request<v1::SetLogLevelsRequest>) -> Answer<v1::LogLevels> {
        let (caller, v1::SetLogLevelsRequest { name, set, reset }) =
            (Caller::of(&request)?, request.into_inner());
        let set = set.into_iter().map(|it| Ok((it.logger, (it.level.parse()?, it.for_ms))));
        let set = set.collect::<Result<_, String>>().map_err(Status::invalid_argument)?;
        self.command(&caller, Command::SetLogLevels(SetLogLevels { name: name.clone(), set, reset })).await?;
        let in_force = |cluster: &Cluster, now: u64| {
            let wire = |(logger, it): (&String, &LogSetting)| v1::LogLevelSetting {
                logger: logger.clone(),
                level: it.level.to_string(),
                for_ms: it.until_ms.map(|until_ms| until_ms.saturating_sub(now)),
            };
            cluster.find_running(&name).map(|(_, it)| it.log_levels.iter().map(wire).collect())
        };
        Ok(Response::new(v1::LogLevels { levels: self.term()?.ask(in_force)? }))
    }

    async fn measure(&self, request: Request<v1::MeasureRequest>) -> Answer<v1::Measurements> {
        self.read_history(Caller::of(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn tap(&self, request: Request<v1::TapRequest>) -> Answer<v1::TapResponse> {
        self.draw_samples(&Caller::of(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn issue_ticket(&self, request: Request<v1::IssueTicketRequest>) -> Answer<v1::Ticket> {
        let secret = self.term()?.tickets.issue(&Caller::of(&request)?)?;
        Ok(Response::new(v1::Ticket { secret, http: self.http.map(|it| it.to_string()).unwrap_or_default() }))
    }

    async fn read_log(&self, request: Request<v1::LogRequest>) -> Answer<v1::LogPart> {
        self.check_cleared_for_all_of(&Caller::of(&request)?, &request.get_ref().topology_id)?;
        self.term()?.lines.read_log(request.into_inner()).await.map(Response::new)
    }

    async fn list_streams(&self, _: Request<v1::ListStreamsRequest>) -> Answer<v1::StreamList> {
        Ok(Response::new(v1::StreamList { streams: Overview(self.clone()).streams().await? }))
    }

    async fn forget_stream(&self, request: Request<v1::StreamRef>) -> Answer<v1::Nothing> {
        self.command(&Caller::of(&request)?, Command::ForgetStream(request.into_inner().name)).await?;
        Ok(Response::new(v1::Nothing {}))
    }

    async fn list_clearances(&self, _: Request<v1::ListClearancesRequest>) -> Answer<v1::ClearanceList> {
        Ok(Response::new(v1::ClearanceList {
            clearances: self.term()?.ask(|cluster, _| cluster.list_clearances()),
        }))
    }

    async fn grant(&self, request: Request<v1::Clearance>) -> Answer<v1::Nothing> {
        self.set_clearance(request, false).await
    }

    async fn revoke(&self, request: Request<v1::Clearance>) -> Answer<v1::Nothing> {
        self.set_clearance(request, true).await
    }
}
