//! The stream to the leading nimbus: reports go up, and questions come down.

use crate::host::Host;
use futures_util::TryStreamExt;

use pampero_proto::net;
use pampero_proto::net::health::{self, Health};
use pampero_proto::v1::from_supervisor::Message;
use pampero_proto::v1::log_request::Start;
use pampero_proto::v1::supervision_client::SupervisionClient;
use pampero_proto::v1::{
    Answer, FromSupervisor, LogRequest, Question, SupervisorReport, WorkerReport, answer, question,
};

use std::convert::Infallible;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_stream::wrappers::ReceiverStream;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const REDIAL_WAIT: std::ops::Range<Duration> = Duration::from_millis(10)..Duration::from_millis(500);
/// A change of leader takes less than this, and is not worth a warning.
const QUIET_OUTAGE: Duration = Duration::from_secs(8);
const QUESTIONS_AT_ONCE: usize = 16;

/// The supervisor is ready while the stream is open.
pub async fn run(host: &Host, health: &Health) -> Infallible {
    let mut leader = host.leader.clone();
    let (mut wait, mut warn_at) = (REDIAL_WAIT.start, Some(Instant::now() + QUIET_OUTAGE));
    loop {
        leader.mark_unchanged();
        let mut connected = false;
        let why = match host.leader_address() {
            None => "no nimbus is leading; start one with `pampero nimbus`".to_owned(),
            Some(address) => tokio::select! {
                Err(why) = attend(host, health, &address, &mut connected) => format!("cannot report to nimbus at {address}: {why}"),
                Ok(()) = leader.changed() => "the leader has changed".to_owned(),
            },
        };
        health.set(health::READY, false).await;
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

async fn attend(
    host: &Host,
    health: &Health,
    address: &str,
    connected: &mut bool,
) -> Result<Infallible, String> {
    let mut client =
        SupervisionClient::new(net::connect(address, &host.config.security, net::Expect::Nimbus).await?);
    let (outgoing, messages) = mpsc::channel(2);
    let send = async |message| {
        outgoing.send(FromSupervisor { message: Some(message) }).await.map_err(|_| "the stream closed")
    };
    let report = async {
        loop {
            let workers = reports(host);
            send(Message::Report(SupervisorReport { supervisor: host.folder.id.clone(), workers })).await?;
            tokio::time::timeout(REPORT_INTERVAL, host.news.notified()).await.ok();
        }
    };
    let answer_questions = async {
        let failed = |status| net::explain(&status);
        let questions = client.attend(ReceiverStream::new(messages)).await.map_err(failed)?.into_inner();
        tracing::info!(address, "reporting to nimbus");
        *connected = true;
        health.set(health::READY, true).await;
        let reply = async |question| Ok(send(Message::Answer(answer(host, question).await)).await?);
        questions.map_err(failed).try_for_each_concurrent(QUESTIONS_AT_ONCE, reply).await?;
        Err("it closed the stream".to_owned())
    };
    tokio::select! {
        biased;
        ended = answer_questions => ended,
        ended = report => ended,
    }
}

/// Scheduling depends on these, so readings must never make them too large. The smallest go first.
fn reports(host: &Host) -> Vec<WorkerReport> {
    let mut reports = Vec::from_iter(host.ports.values().filter_map(|port| port.report.borrow().clone()));
    let size = |report: &WorkerReport| report.readings.as_ref().map_or(0, prost::Message::encoded_len);
    reports.sort_by_cached_key(size);
    let mut total = 0;
    for report in &mut reports {
        total += size(report);
        report.readings.take_if(|_| total > net::MOST_MESSAGE_BYTES / 2);
    }
    reports
}

async fn answer(host: &Host, Question { id, request }: Question) -> Answer {
    let result = match request {
        Some(question::Request::Log(request)) => read_log(host, request).await,
        Some(question::Request::Tap(tap)) => {
            crate::taps::ask(host, tap).await.map_or_else(answer::Result::Error, answer::Result::Samples)
        }
        Some(question::Request::Probes(asked)) => {
            answer::Result::Findings(health::probe(&asked.targets, &host.config.security).await)
        }
        None => {
            answer::Result::Error(format!("the supervisor {} is too old for that request", host.folder.id))
        }
    };
    Answer { id, result: Some(result) }
}

async fn read_log(host: &Host, request: LogRequest) -> answer::Result {
    let file = host.logs.file(&request.topology_id, request.worker as usize, request.kind());
    let read = move || file?.read(request.start.unwrap_or(Start::Offset(0)));
    match tokio::task::spawn_blocking(read).await.unwrap_or_else(|why| Err(why.into())) {
        Ok(part) => answer::Result::Part(part),
        Err(why) => answer::Result::Error(format!("cannot read the log on {}: {why}", host.config.host)),
    }
}
