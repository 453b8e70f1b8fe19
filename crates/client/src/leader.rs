//! Reaches the leading nimbus.

use anyhow::{Context, Result, anyhow};
use futures_util::stream::{FuturesUnordered, StreamExt};
use pampero_proto::net::{self, DialError};
use pampero_proto::v1;
use pampero_proto::v1::nimbus_client::NimbusClient;
use pampero_proto::v1::sources_client::SourcesClient;
use pampero_tls::Security;
use pampero_topology::InvalidInput;
use std::time::{Duration, Instant};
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

/// Finds the leading nimbus among its addresses, and follows when another takes over.
#[derive(Clone)]
pub struct Client {
    addresses: Vec<String>,
    pub(crate) security: Security,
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

    /// That of the leader which was last found.
    pub(crate) fn leaders_address(&self) -> Option<String> {
        self.leader.as_ref().map(|(address, _)| address.clone())
    }

    /// The leader's address, or while there is none a standby's.
    pub(crate) async fn any_nimbus(&mut self) -> Result<String> {
        let is_standby = |(_, status): &(String, Status)| status.metadata().contains_key(net::STANDBY_HEADER);
        let address = match find_leader(&self.addresses, &self.security).await {
            Ok((address, _)) => Some(address),
            Err(failures) => failures.into_iter().find(is_standby).map(|(address, _)| address),
        };
        if address.is_none() {
            self.call(async |nimbus| nimbus.ping(v1::PingRequest {}).await).await?;
        }
        address.or_else(|| self.leaders_address()).context("no nimbus answers")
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
pub(crate) fn refusal(status: Status) -> Result<Status> {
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
