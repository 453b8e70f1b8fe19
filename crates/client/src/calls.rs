//! What can be asked of nimbus about topologies and the cluster.

use crate::leader::{Nimbus, refusal};
use crate::{Client, NoSuchTopology, Submission};
use anyhow::{Context, Result, anyhow};
use pampero_monitor::{Scene, Span};
use pampero_proto::net;
use pampero_proto::v1::drpc_client::DrpcClient;
use pampero_proto::v1::{self, TopologyRef};
use pampero_topology::status::{ClusterStatus, Fault, TopologyStatus};
use pampero_topology::{Reply, Start};
use std::collections::BTreeMap;
use std::time::Duration;

pub struct Replaced {
    /// `None` after a dry run.
    pub topology: Option<TopologyStatus>,
    /// What becomes of each component's state.
    pub notes: Vec<String>,
    pub savepoint: Option<String>,
    /// Why the new version did not start.
    pub failure: Option<Fault>,
}

pub struct Rebalanced {
    pub topology: TopologyStatus,
    /// The components that keep state in memory.
    pub stateful: Vec<String>,
    /// How many tuples were still pending when executors last moved.
    pub left_pending: u64,
}

impl Client {
    /// Uploads and submits, and returns when the assignment is stored.
    pub async fn submit(&mut self, submission: &Submission) -> Result<TopologyStatus> {
        let request_id = submission.request_id;
        let submit = async |nimbus: &mut Nimbus| {
            let (definition, discard) = (submission.upload(nimbus).await?, submission.discard.clone());
            let start = submission.start.clone().map(|start| match start {
                Start::Fresh => v1::submit_request::Start::Fresh(v1::Nothing {}),
                Start::Resume => v1::submit_request::Start::Resume(v1::Nothing {}),
                Start::From(location) => v1::submit_request::Start::From(location),
            });
            nimbus
                .submit(v1::SubmitRequest {
                    definition,
                    request_id,
                    inactive: submission.inactive,
                    start,
                    discard,
                })
                .await
        };
        Ok(self.call(submit).await?.into())
    }

    /// Returns when the new version is running, or the old one is back.
    pub async fn replace(&mut self, submission: &Submission, dry_run: bool, force: bool) -> Result<Replaced> {
        let (request_id, label) = (submission.request_id, savepoint_label());
        let replace = async |nimbus: &mut Nimbus| {
            let (definition, discard) = (submission.upload(nimbus).await?, submission.discard.clone());
            nimbus
                .replace(v1::ReplaceRequest {
                    definition,
                    request_id,
                    discard,
                    savepoint_label: label.clone(),
                    dry_run,
                    force,
                })
                .await
        };
        let v1::ReplaceResponse { topology, notes, savepoint, failure } = self.call(replace).await?;
        Ok(Replaced {
            topology: topology.map(Into::into),
            notes,
            savepoint,
            failure: failure.map(Into::into),
        })
    }

    /// Returns its location, once it is written.
    pub async fn savepoint(&mut self, name: &str) -> Result<String> {
        let request = v1::SavepointRequest { name: name.to_owned(), label: savepoint_label() };
        Ok(self.call(async |nimbus| nimbus.savepoint(request.clone()).await).await?.location)
    }

    pub async fn list(&mut self) -> Result<Vec<TopologyStatus>> {
        let list = self.call(async |nimbus| nimbus.list(v1::ListRequest {}).await).await?;
        Ok(list.topologies.into_iter().map(Into::into).collect())
    }

    pub async fn describe(&mut self, name: &str) -> Result<TopologyStatus> {
        Ok(self
            .call(async |nimbus| nimbus.describe(TopologyRef { name: name.to_owned() }).await)
            .await?
            .into())
    }

    pub async fn set_active(&mut self, name: &str, active: bool) -> Result<TopologyStatus> {
        let set = async |nimbus: &mut Nimbus| {
            let topology = TopologyRef { name: name.to_owned() };
            if active { nimbus.activate(topology).await } else { nimbus.deactivate(topology).await }
        };
        Ok(self.call(set).await?.into())
    }

    /// Returns the topology's last figures once it has stopped, with only the workers whose
    /// supervisors could not confirm that.
    pub async fn kill(&mut self, name: &str, wait: Option<Duration>, force: bool) -> Result<TopologyStatus> {
        let before = self.describe(name).await?;
        let wait_ms = wait.map(milliseconds);
        match self
            .call(async |nimbus| nimbus.kill(v1::KillRequest { name: name.to_owned(), wait_ms, force }).await)
            .await
        {
            // Another leader finished the kill between two attempts.
            Err(error) if error.is::<NoSuchTopology>() => {
                Ok(TopologyStatus { workers: Vec::new(), ..before })
            }
            killed => Ok(killed?.into()),
        }
    }

    /// Returns when the workers are running again.
    pub async fn rebalance(
        &mut self,
        name: &str,
        workers: Option<u32>,
        executors: BTreeMap<String, u32>,
        wait: Option<Duration>,
    ) -> Result<Rebalanced> {
        let (name, request_id, wait_ms) = (name.to_owned(), fastrand::u64(..), wait.map(milliseconds));
        let request = v1::RebalanceRequest { name, request_id, workers, executors, wait_ms };
        let answer = self.call(async |nimbus| nimbus.rebalance(request.clone()).await).await?;
        let v1::RebalanceResponse { topology, stateful, left_pending } = answer;
        Ok(Rebalanced { topology: topology.unwrap_or_default().into(), stateful, left_pending })
    }

    /// Returns the supervisor's id, once it has no workers.
    pub async fn drain(&mut self, supervisor: &str, undo: bool) -> Result<String> {
        let request = v1::DrainRequest { supervisor: supervisor.to_owned(), undo };
        Ok(self.call(async |nimbus| nimbus.drain(request.clone()).await).await?.supervisor)
    }

    pub async fn cluster(&mut self) -> Result<ClusterStatus> {
        Ok(self
            .call(async |nimbus| nimbus.describe_cluster(v1::DescribeClusterRequest {}).await)
            .await?
            .into())
    }

    /// Returns the levels that are then set.
    pub async fn set_log_levels(
        &mut self,
        name: &str,
        set: Vec<v1::LogLevelSetting>,
        reset: Vec<String>,
    ) -> Result<Vec<v1::LogLevelSetting>> {
        let request = v1::SetLogLevelsRequest { name: name.to_owned(), set, reset };
        Ok(self.call(async |nimbus| nimbus.set_log_levels(request.clone()).await).await?.levels)
    }

    /// Unlike the others this is sent once, since it may not be safe to repeat. Any nimbus can take it.
    pub async fn call_function(&mut self, function: String, args: String) -> Result<Reply> {
        let address = self.any_nimbus().await?;
        let failed = |why: String| anyhow!("no answer from nimbus at {address}: {why}");
        let line = net::connect(&address, &self.security, net::Expect::Nimbus)
            .await
            .map_err(|why| failed(why.into()))?;
        let mut drpc = DrpcClient::new(line).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
        match drpc.call(v1::CallRequest { function, args }).await {
            Ok(reply) => Ok(reply.into_inner().into()),
            Err(status) => Err(failed(net::explain(&refusal(status)?))),
        }
    }

    /// With the [usual](Span::USUAL) spans.
    pub async fn measure(&mut self, name: &str) -> Result<Scene> {
        let request = Scene::request(name, &Span::USUAL, None);
        let answer = self.call(async |nimbus| nimbus.measure(request.clone()).await).await?;
        Scene::new(answer, &Span::USUAL).map_err(|why| anyhow!(why))
    }

    pub async fn tap(&mut self, request: v1::TapRequest) -> Result<v1::TapResponse> {
        self.call(async |nimbus| nimbus.tap(request.clone()).await).await
    }

    /// With the address at which this client has reached the leader.
    pub async fn issue_ticket(&mut self) -> Result<(String, v1::Ticket)> {
        let ticket = self.call(async |nimbus| nimbus.issue_ticket(v1::IssueTicketRequest {}).await).await?;
        Ok((self.leaders_address().unwrap_or_default(), ticket))
    }

    pub async fn examine(&mut self) -> Result<v1::Examination> {
        self.call(async |nimbus| nimbus.examine(v1::ExamineRequest {}).await).await
    }

    pub(crate) async fn read_log(&mut self, request: v1::LogRequest) -> Result<v1::LogPart> {
        let read = self.call(async |nimbus| nimbus.read_log(request.clone()).await).await;
        read.with_context(|| format!("cannot read from worker {}", request.worker))
    }
}

/// "20261225T213000Z-9f3a".
fn savepoint_label() -> String {
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    format!("{}-{:04x}", now.replace(['-', ':'], ""), fastrand::u16(..))
}

fn milliseconds(wait: Duration) -> u64 {
    u64::try_from(wait.as_millis()).unwrap_or(u64::MAX)
}
