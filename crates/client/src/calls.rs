use anyhow::{Context, Result, anyhow};
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use pampero_monitor::{Scene, Span};
use pampero_proto::net::{self, DialError};
use pampero_proto::v1::drpc_client::DrpcClient;
use pampero_proto::v1::nimbus_client::NimbusClient;
use pampero_proto::v1::sources_client::SourcesClient;
use pampero_proto::v1::{self, Chunk, TopologyRef};
use pampero_tls::Security;
use pampero_topology::status::{ClusterStatus, Fault, TopologyStatus};
use pampero_topology::{Definition, InvalidInput, Platform, Program, Reply, Start, UploadId};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt};
use tonic::{Code, Response, Status};

/// How long to keep trying when no nimbus answers: enough for one that is just starting.
const DIAL_PATIENCE: Duration = Duration::from_secs(2);
/// How long when one answers but none leads: enough for a dead leader's lease to end.
const ELECTION_PATIENCE: Duration = Duration::from_secs(15);
/// A nimbus that is paused accepts a connection and then says nothing.
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_WAIT: std::ops::Range<Duration> = Duration::from_millis(5)..Duration::from_millis(200);

/// The services of one nimbus. It stands for the main one.
#[derive(Clone)]
pub(crate) struct Nimbus {
    main: NimbusClient<net::Line>,
    pub sources: SourcesClient<net::Line>,
}

impl std::ops::Deref for Nimbus {
    type Target = NimbusClient<net::Line>;

    fn deref(&self) -> &Self::Target {
        &self.main
    }
}

impl std::ops::DerefMut for Nimbus {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.main
    }
}

/// The error of a call that names a topology which nimbus does not have.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct NoSuchTopology(String);

/// A topology to submit. If it has a `binary`, that takes the place of the definition's program.
pub struct Submission {
    pub definition: Definition,
    pub binary: Option<PathBuf>,
    /// An archive of its resources.
    pub resources: Option<PathBuf>,
    pub inactive: bool,
    /// Part of its id, and the name of its folder for checkpoints. It is random unless set.
    pub request_id: u64,
    /// `None` is refused if the name has a last checkpoint.
    pub start: Option<Start>,
    /// The components that start without their saved state.
    pub discard: Vec<String>,
}

impl Submission {
    pub fn new(definition: Definition) -> Self {
        Self {
            definition,
            binary: None,
            resources: None,
            inactive: false,
            request_id: fastrand::u64(..),
            start: None,
            discard: Vec::new(),
        }
    }

    /// Returns the definition's id.
    async fn upload(&self, nimbus: &mut Nimbus) -> Result<String, Status> {
        let mut definition = self.definition.clone();
        if let Some(binary) = &self.binary {
            let file = tokio::fs::File::open(binary).await.map_err(unreadable)?;
            definition.program =
                Program::Binary { upload: upload(nimbus, file).await?, platform: Platform::current() };
        }
        if let Some(archive) = &self.resources {
            let file = tokio::fs::File::open(archive).await.map_err(unreadable)?;
            definition.resources = Some(upload(nimbus, file).await?);
        }
        let bytes = definition.to_bytes().map_err(|why| Status::invalid_argument(why.to_string()))?;
        Ok(upload(nimbus, std::io::Cursor::new(bytes)).await?.to_string())
    }
}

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

/// Finds the leading nimbus among its addresses, and follows when another takes over.
#[derive(Clone)]
pub struct Client {
    addresses: Vec<String>,
    security: Security,
    /// The leader that was last found.
    leader: Option<(String, Nimbus)>,
}

impl Client {
    pub fn new(addresses: Vec<String>, security: Security) -> Self {
        Self { addresses, security, leader: None }
    }

    /// Every call is safe to repeat, so it is tried until a leader has answered it.
    pub(crate) async fn call<T>(
        &mut self,
        call: impl AsyncFn(&mut Nimbus) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        let (mut failing_since, mut patience, mut wait) = (None, DIAL_PATIENCE, RETRY_WAIT.start);
        loop {
            let found = match self.leader.take() {
                Some(leader) => Ok(leader),
                None => find_leader(&self.addresses, &self.security).await,
            };
            let failures = match found {
                Err(failures) => failures,
                Ok((address, mut nimbus)) => {
                    let began = Instant::now();
                    let status = match call(&mut nimbus).await {
                        Ok(answer) => {
                            self.leader = Some((address, nimbus));
                            return Ok(answer.into_inner());
                        }
                        Err(status) => refusal(status)?,
                    };
                    // A call that waits for a drain may outlast several leaders.
                    failing_since.take_if(|_| began.elapsed() > ELECTION_PATIENCE);
                    patience = ELECTION_PATIENCE;
                    vec![(address, status)]
                }
            };
            for hint in failures.iter().filter_map(|(_, status)| status.metadata().get(net::STANDBY_HEADER)) {
                patience = ELECTION_PATIENCE;
                let leader = hint.to_str().unwrap_or_default().to_owned();
                if !leader.is_empty() && !self.addresses.contains(&leader) {
                    self.addresses.push(leader);
                }
            }
            let has_given_up = failing_since.get_or_insert_with(Instant::now).elapsed() >= patience;
            if has_given_up || failures.iter().all(|(_, status)| is_rejection(status)) {
                return Err(no_leader(&failures, patience));
            }
            tokio::time::sleep(wait).await;
            wait = RETRY_WAIT.end.min(wait * 2);
        }
    }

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
        let is_standby = |(_, status): &(String, Status)| status.metadata().contains_key(net::STANDBY_HEADER);
        let address = match find_leader(&self.addresses, &self.security).await {
            Ok((address, _)) => Some(address),
            Err(failures) => failures.into_iter().find(is_standby).map(|(address, _)| address),
        };
        if address.is_none() {
            self.call(async |nimbus| nimbus.ping(v1::PingRequest {}).await).await?;
        }
        let address =
            address.or(self.leader.take().map(|(address, _)| address)).context("no nimbus answers")?;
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
        Ok((self.leader.as_ref().map(|(address, _)| address.clone()).unwrap_or_default(), ticket))
    }

    pub async fn examine(&mut self) -> Result<v1::Examination> {
        self.call(async |nimbus| nimbus.examine(v1::ExamineRequest {}).await).await
    }

    pub(crate) async fn read_log(&mut self, request: v1::LogRequest) -> Result<v1::LogPart> {
        let read = self.call(async |nimbus| nimbus.read_log(request.clone()).await).await;
        read.with_context(|| format!("cannot read from worker {}", request.worker))
    }
}

/// Whether nimbus is there, and will not deal with this client.
fn is_rejection(status: &Status) -> bool {
    matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied)
        || net::protocol::is_refusal(status)
}

fn no_leader(failures: &[(String, Status)], patience: Duration) -> anyhow::Error {
    let each = Vec::from_iter(failures.iter().map(|(at, status)| format!("{at} ({})", net::explain(status))))
        .join(" or ");
    let advice = match patience {
        _ if failures.iter().any(|(_, status)| is_rejection(status)) => {
            return anyhow!("cannot use nimbus at {each}");
        }
        DIAL_PATIENCE => {
            "start one with `pampero dev` or `pampero nimbus`, or set --nimbus or PAMPERO_NIMBUS"
        }
        _ => "give --nimbus the address of every nimbus, and see their logs",
    };
    anyhow!("cannot reach a leading nimbus at {each}; {advice}")
}

/// "20261225T213000Z-9f3a".
fn savepoint_label() -> String {
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    format!("{}-{:04x}", now.replace(['-', ':'], ""), fastrand::u16(..))
}

fn milliseconds(wait: Duration) -> u64 {
    u64::try_from(wait.as_millis()).unwrap_or(u64::MAX)
}

/// Asks all the addresses at once, so that a dead one holds nothing up.
async fn find_leader(
    addresses: &[String],
    security: &Security,
) -> Result<(String, Nimbus), Vec<(String, Status)>> {
    let ask = async |address: &String| {
        let ping = async {
            let channel =
                net::connect(address, security, net::Expect::Nimbus).await.map_err(|why| match why {
                    DialError::Refused(why) => Status::unauthenticated(why),
                    DialError::Unreachable(why) => Status::unavailable(why),
                })?;
            let sources =
                SourcesClient::new(channel.clone()).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
            let mut nimbus = Nimbus {
                main: NimbusClient::new(channel).max_decoding_message_size(net::MOST_MESSAGE_BYTES),
                sources,
            };
            nimbus.ping(v1::PingRequest {}).await.map(|_| nimbus).map_err(|status| match status.code() {
                Code::Unimplemented => {
                    Status::unavailable("what listens there is not a nimbus of this release")
                }
                _ => status,
            })
        };
        let silent = |_| Err(Status::unavailable(format!("no answer in {PING_TIMEOUT:?}")));
        (address.clone(), tokio::time::timeout(PING_TIMEOUT, ping).await.unwrap_or_else(silent))
    };
    let (mut answers, mut failures) =
        (addresses.iter().map(ask).collect::<FuturesUnordered<_>>(), Vec::new());
    while let Some((address, answer)) = answers.next().await {
        match answer {
            Ok(nimbus) => return Ok((address, nimbus)),
            Err(status) => failures.push((address, status)),
        }
    }
    Err(failures)
}

/// Passes on a failure of the connection or of leadership. Any other is nimbus's last word.
fn refusal(status: Status) -> Result<Status> {
    let message = status.message().to_owned();
    match status.code() {
        _ if std::error::Error::source(&status).is_some() => Ok(status),
        Code::Unavailable | Code::Unknown | Code::Cancelled => Ok(status),
        Code::NotFound => Err(NoSuchTopology(message).into()),
        Code::InvalidArgument | Code::AlreadyExists | Code::FailedPrecondition => {
            Err(InvalidInput::new(message).into())
        }
        _ => Err(anyhow!(message)),
    }
}

fn unreadable(why: std::io::Error) -> Status {
    Status::invalid_argument(format!("cannot read what is to be uploaded: {why}"))
}

async fn upload(
    nimbus: &mut Nimbus,
    source: impl AsyncRead + Unpin + Send + 'static,
) -> Result<UploadId, Status> {
    // A request stream cannot fail, only end, so a read error is passed round it.
    let failure = Arc::new(OnceLock::new());
    let chunks = stream::unfold((source, failure.clone()), async |(mut source, failure)| {
        let mut data = Vec::with_capacity(net::CHUNK_BYTES);
        let read = source.read_buf(&mut data).await.map_err(|why| failure.set(unreadable(why))).ok()?;
        (read > 0).then_some((Chunk { data }, (source, failure)))
    });
    let id = nimbus.upload(chunks).await?.into_inner().id;
    failure.get().cloned().map_or(Ok(()), Err)?;
    UploadId::try_from(id).map_err(|why| Status::internal(why.to_string()))
}
