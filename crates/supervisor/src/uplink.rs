//! The stream to the leading nimbus: reports go up, and requests for logs come down.

use crate::host::Host;
use pampero_proto::net;
use pampero_proto::v1::from_supervisor::Message;
use pampero_proto::v1::log_request::Start;
use pampero_proto::v1::supervision_client::SupervisionClient;
use pampero_proto::v1::{FromSupervisor, LogAnswer, LogQuestion, SupervisorReport, log_answer};
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_stream::wrappers::ReceiverStream;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const REDIAL_WAIT: std::ops::Range<Duration> = Duration::from_millis(10)..Duration::from_millis(500);
/// A change of leader takes less than this, and is not worth a warning.
const QUIET_OUTAGE: Duration = Duration::from_secs(8);

pub async fn run(host: &Host) -> Infallible {
    let mut leader = host.leader.clone();
    let (mut wait, mut warn_at) = (REDIAL_WAIT.start, Some(Instant::now() + QUIET_OUTAGE));
    loop {
        leader.mark_unchanged();
        let mut connected = false;
        let why = match host.leader_address() {
            None => "no nimbus is leading; start one with `pampero nimbus`".to_owned(),
            Some(address) => tokio::select! {
                Err(why) = attend(host, &address, &mut connected) => format!("cannot report to nimbus at {address}: {why}"),
                Ok(()) = leader.changed() => "the leader has changed".to_owned(),
            },
        };
        if connected {
            (wait, warn_at) = (REDIAL_WAIT.start, Some(Instant::now() + QUIET_OUTAGE));
        } else if warn_at.take_if(|due| *due <= Instant::now()).is_some() {
            tracing::warn!("{why}");
        }
        tokio::select! {
            () = sleep(wait) => wait = REDIAL_WAIT.end.min(wait * 2),
            Ok(()) = leader.changed() => wait = REDIAL_WAIT.start,
        }
    }
}

async fn attend(host: &Host, address: &str, connected: &mut bool) -> Result<Infallible, String> {
    let mut client = SupervisionClient::new(net::connect(address).await?);
    let (outgoing, messages) = mpsc::channel(2);
    let send = async |message| {
        outgoing.send(FromSupervisor { message: Some(message) }).await.map_err(|_| "the stream closed")
    };
    let report = async {
        loop {
            let workers = host.ports.values().filter_map(|port| port.report.borrow().clone()).collect();
            send(Message::Report(SupervisorReport { supervisor: host.folder.id.clone(), workers })).await?;
            tokio::time::timeout(REPORT_INTERVAL, host.news.notified()).await.ok();
        }
    };
    let answer_questions = async {
        let failed = |status| net::explain(&status);
        let mut questions = client.attend(ReceiverStream::new(messages)).await.map_err(failed)?.into_inner();
        tracing::info!(address, "reporting to nimbus");
        *connected = true;
        while let Some(question) = questions.message().await.map_err(failed)? {
            send(Message::Answer(answer(host, question).await)).await?;
        }
        Err("it closed the stream".to_owned())
    };
    tokio::select! {
        biased;
        ended = answer_questions => ended,
        ended = report => ended,
    }
}

async fn answer(host: &Host, question: LogQuestion) -> LogAnswer {
    let (logs, request) = (host.logs.clone(), question.request.unwrap_or_default());
    let read = move || {
        logs.read(
            &request.topology_id,
            request.worker as usize,
            request.kind(),
            request.start.unwrap_or(Start::Offset(0)),
        )
    };
    let result = match tokio::task::spawn_blocking(read).await.unwrap_or_else(|why| Err(why.into())) {
        Ok(part) => log_answer::Result::Part(part),
        Err(why) => log_answer::Result::Error(format!("cannot read the log on {}: {why}", host.config.host)),
    };
    LogAnswer { id: question.id, result: Some(result) }
}
