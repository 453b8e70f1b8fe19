use anyhow::{Context, Result, anyhow};
use futures_util::stream;
use pampero_proto::net;
use pampero_proto::v1::nimbus_client::NimbusClient;
use pampero_proto::v1::{self, Chunk, TopologyRef};
use pampero_topology::status::{ClusterStatus, TopologyStatus};
use pampero_topology::{Definition, InvalidInput, Platform, Program, UploadId};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt};
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

/// How long to keep trying when no nimbus answers: enough for one that is just starting.
const DIAL_PATIENCE: Duration = Duration::from_secs(2);
/// How long when one answers but none leads: enough for a dead leader's lease to end.
const ELECTION_PATIENCE: Duration = Duration::from_secs(10);
const RETRY_WAIT: std::ops::Range<Duration> = Duration::from_millis(5)..Duration::from_millis(200);

type Nimbus = NimbusClient<Channel>;

/// The error of a call that names a topology which nimbus does not have.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct NoSuchTopology(String);

/// A topology to submit. If it has a `binary`, that takes the place of the definition's program.
pub struct Submission {
    pub definition: Definition,
    pub binary: Option<PathBuf>,
    pub inactive: bool,
}

/// Finds the leading nimbus among its addresses, and follows when another takes over.
#[derive(Clone)]
pub struct Client {
    addresses: Vec<String>,
    /// The address that last worked, and the connection to it.
    current: usize,
    connection: Option<Nimbus>,
}

impl Client {
    pub fn new(addresses: Vec<String>) -> Self {
        Self { addresses, current: 0, connection: None }
    }

    /// Every call is safe to repeat, so it is tried on each address until one leads.
    async fn call<T>(&mut self, call: impl AsyncFn(&mut Nimbus) -> Result<Response<T>, Status>) -> Result<T> {
        let (mut first_failure, mut patience, mut wait) = (None, DIAL_PATIENCE, RETRY_WAIT.start);
        loop {
            let mut failures = Vec::new();
            for _ in 0..self.addresses.len() {
                let status = match self.attempt(&call).await {
                    Ok(answer) => return Ok(answer.into_inner()),
                    Err(status) => refusal(status)?,
                };
                if status.metadata().contains_key(net::STANDBY_HEADER) {
                    patience = ELECTION_PATIENCE;
                }
                failures.push(format!("{} ({})", self.addresses[self.current], net::explain(&status)));
                (self.connection, self.current) = (None, (self.current + 1) % self.addresses.len());
            }
            if first_failure.get_or_insert_with(Instant::now).elapsed() >= patience {
                let advice = match patience {
                    DIAL_PATIENCE => {
                        "start one with `pampero dev` or `pampero nimbus`, or set --nimbus or PAMPERO_NIMBUS"
                    }
                    _ => "give --nimbus the address of every nimbus, and see their logs",
                };
                return Err(anyhow!("cannot reach a leading nimbus at {}; {advice}", failures.join(" or ")));
            }
            tokio::time::sleep(wait).await;
            wait = RETRY_WAIT.end.min(wait * 2);
        }
    }

    async fn attempt<T>(
        &mut self,
        call: &impl AsyncFn(&mut Nimbus) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let nimbus = match &mut self.connection {
            Some(nimbus) => nimbus,
            none => {
                let channel =
                    net::connect(&self.addresses[self.current]).await.map_err(Status::unavailable)?;
                none.insert(NimbusClient::new(channel).max_decoding_message_size(net::MOST_MESSAGE_BYTES))
            }
        };
        call(nimbus).await
    }

    /// Uploads and submits, and returns when the assignment is stored.
    pub async fn submit(&mut self, submission: &Submission) -> Result<TopologyStatus> {
        let request_id = fastrand::u64(..);
        let submit = async |nimbus: &mut Nimbus| {
            let mut definition = submission.definition.clone();
            if let Some(binary) = &submission.binary {
                let file = tokio::fs::File::open(binary).await.map_err(unreadable)?;
                definition.program =
                    Program::Binary { upload: upload(nimbus, file).await?, platform: Platform::current() };
            }
            let bytes = definition.to_bytes().map_err(|why| Status::invalid_argument(why.to_string()))?;
            let definition = upload(nimbus, std::io::Cursor::new(bytes)).await?.to_string();
            nimbus.submit(v1::SubmitRequest { definition, request_id, inactive: submission.inactive }).await
        };
        Ok(self.call(submit).await?.into())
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
    pub async fn kill(&mut self, name: &str, wait: Option<Duration>) -> Result<TopologyStatus> {
        let before = self.describe(name).await?;
        let wait_ms = wait.map(|wait| u64::try_from(wait.as_millis()).unwrap_or(u64::MAX));
        match self
            .call(async |nimbus| nimbus.kill(v1::KillRequest { name: name.to_owned(), wait_ms }).await)
            .await
        {
            // Another leader finished the kill between two attempts.
            Err(error) if error.is::<NoSuchTopology>() => {
                Ok(TopologyStatus { workers: Vec::new(), ..before })
            }
            killed => Ok(killed?.into()),
        }
    }

    pub async fn cluster(&mut self) -> Result<ClusterStatus> {
        Ok(self
            .call(async |nimbus| nimbus.describe_cluster(v1::DescribeClusterRequest {}).await)
            .await?
            .into())
    }

    pub(crate) async fn read_log(&mut self, request: v1::LogRequest) -> Result<v1::LogPart> {
        let read = self.call(async |nimbus| nimbus.read_log(request.clone()).await).await;
        read.with_context(|| format!("cannot read from worker {}", request.worker))
    }
}

/// Passes on a failure of the connection or of leadership. Any other is nimbus's last word.
fn refusal(status: Status) -> Result<Status> {
    let message = status.message().to_owned();
    match status.code() {
        _ if std::error::Error::source(&status).is_some() => Ok(status),
        Code::Unavailable | Code::Unknown | Code::Cancelled => Ok(status),
        Code::Unimplemented => Ok(Status::unavailable("what listens there is not a nimbus of this release")),
        Code::NotFound => Err(NoSuchTopology(message).into()),
        Code::InvalidArgument | Code::AlreadyExists | Code::FailedPrecondition => {
            Err(InvalidInput::new(message).into())
        }
        _ => Err(anyhow!(message)),
    }
}

fn unreadable(why: std::io::Error) -> Status {
    Status::invalid_argument(format!("cannot read the executable: {why}"))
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
