//! The service that supervisors call.

use crate::cluster::{Event, Report};
use crate::term::Term;
use crate::uploads::upload_id;
use crate::{Nimbus, histories};
use futures_util::stream::{BoxStream, StreamExt};
use pampero_proto::net::Caller;
use pampero_proto::v1::from_supervisor::Message;
use pampero_proto::v1::{self, answer, question, supervision_server};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

const QUESTIONS_WAITING: usize = 64;
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);

/// Under a tap's lease, so that a host that is cut off does not close the taps on the others.
const TAP_TIMEOUT: Duration = Duration::from_millis(1500);

type Question = (question::Request, oneshot::Sender<Option<answer::Result>>);

/// The way to each connected supervisor.
#[derive(Default)]
pub struct Lines(Mutex<HashMap<String, mpsc::Sender<Question>>>);

impl Lines {
    async fn ask(&self, supervisor: &str, request: question::Request) -> Option<answer::Result> {
        let line = self.0.lock().get(supervisor).cloned()?;
        let ask = async {
            let (reply, answer) = oneshot::channel();
            line.send((request, reply)).await.ok()?;
            answer.await.ok()?
        };
        tokio::time::timeout(ANSWER_TIMEOUT, ask).await.ok()?
    }

    pub async fn read_log(&self, request: v1::LogRequest) -> Result<v1::LogPart, Status> {
        let supervisor = request.supervisor.clone();
        match self.ask(&supervisor, question::Request::Log(request)).await {
            Some(answer::Result::Part(part)) => Ok(part),
            Some(answer::Result::Error(why)) => Err(Status::aborted(why)),
            _ => Err(Status::aborted(format!("the supervisor {supervisor} is not answering"))),
        }
    }

    /// `None` if the supervisor or the worker does not answer.
    pub async fn tap(&self, supervisor: &str, tap: v1::WorkerTap) -> Option<v1::WorkerSamples> {
        match tokio::time::timeout(TAP_TIMEOUT, self.ask(supervisor, question::Request::Tap(tap)))
            .await
            .ok()??
        {
            answer::Result::Samples(samples) => Some(samples),
            _ => None,
        }
    }

    /// `None` if the supervisor does not answer.
    pub async fn probe(&self, supervisor: &str, probes: v1::Probes) -> Option<v1::Findings> {
        match self.ask(supervisor, question::Request::Probes(probes)).await? {
            answer::Result::Findings(findings) => Some(findings),
            _ => None,
        }
    }
}

/// The readings go first, since the report may end the topology.
fn hear(term: &Term, mut report: v1::SupervisorReport) {
    report.workers.iter_mut().for_each(|worker| _ = histories::hear(term, worker));
    term.observe(reported(report));
}

fn reported(report: v1::SupervisorReport) -> Event {
    let plain = |wire: v1::WorkerReport| Report {
        state: wire.state().into(),
        topology_id: wire.topology_id,
        index: wire.index as usize,
        epoch: wire.epoch,
        pid: wire.pid,
        restarts: wire.restarts,
        progress: wire.progress.unwrap_or_default().into(),
        fault: wire.fault.map(Into::into),
        last_crash: wire.last_crash.map(Into::into),
        failures: wire.failures,
        shares: wire.shares,
    };
    Event::Reported {
        supervisor: report.supervisor,
        workers: report.workers.into_iter().map(plain).collect(),
    }
}

/// Serves one supervisor's stream until it, the term or the supervisor's certificate ends.
async fn attend(
    term: Arc<Term>,
    check_certificate: impl Fn() -> Result<(), String>,
    mut incoming: Streaming<v1::FromSupervisor>,
    outgoing: mpsc::Sender<v1::Question>,
) {
    let Ok(Some(v1::FromSupervisor { message: Some(Message::Report(first)) })) = incoming.message().await
    else {
        return;
    };
    let supervisor = first.supervisor.clone();
    let (line, mut questions) = mpsc::channel(QUESTIONS_WAITING);
    let this_line = line.downgrade();
    term.lines.0.lock().insert(supervisor.clone(), line);
    hear(&term, first);
    tracing::info!(supervisor, "supervisor connected");

    let (mut asked, mut next_id) = (HashMap::<u64, oneshot::Sender<_>>::new(), 0);
    let mut recheck = tokio::time::interval(RECHECK_INTERVAL);
    loop {
        tokio::select! {
            message = incoming.message() => match message.ok().flatten().and_then(|it| it.message) {
                Some(Message::Report(report)) => hear(&term, v1::SupervisorReport { supervisor: supervisor.clone(), ..report }),
                Some(Message::Answer(answer)) => drop(asked.remove(&answer.id).map(|reply| reply.send(answer.result))),
                None => break,
            },
            question = questions.recv() => {
                // The line closes when a newer stream from the same supervisor takes its place.
                let Some((request, reply)) = question else { return };
                asked.retain(|_, reply| !reply.is_closed());
                next_id += 1;
                if outgoing.try_send(v1::Question { id: next_id, request: Some(request) }).is_ok() {
                    asked.insert(next_id, reply);
                }
            }
            _ = recheck.tick() => if let Err(why) = check_certificate() {
                tracing::warn!(supervisor, "dropping a supervisor: {why}");
                break;
            },
            () = term.ended.cancelled() => return,
        }
    }
    let mut lines = term.lines.0.lock();
    if lines
        .get(&supervisor)
        .zip(this_line.upgrade())
        .is_some_and(|(current, this)| current.same_channel(&this))
    {
        lines.remove(&supervisor);
        tracing::info!(supervisor, "supervisor disconnected");
        term.observe(Event::Disconnected { supervisor });
    }
}

#[tonic::async_trait]
impl supervision_server::Supervision for Nimbus {
    type AttendStream = BoxStream<'static, Result<v1::Question, Status>>;
    type DownloadStream = BoxStream<'static, Result<v1::Chunk, Status>>;

    async fn attend(
        &self,
        request: Request<Streaming<v1::FromSupervisor>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let (outgoing, questions) = mpsc::channel(QUESTIONS_WAITING);
        let (caller, security) = (Caller::of(&request)?, self.security.clone());
        tokio::spawn(attend(
            self.term()?,
            move || caller.check_again(&security),
            request.into_inner(),
            outgoing,
        ));
        Ok(Response::new(ReceiverStream::new(questions).map(Ok).boxed()))
    }

    async fn check_placement(
        &self,
        request: Request<v1::Placement>,
    ) -> Result<Response<v1::PlacementStatus>, Status> {
        let v1::Placement { topology_id, index, epoch } = request.get_ref();
        if Caller::of(&request)?.identity.is_some_and(|caller| !caller.is_worker_of(topology_id)) {
            return Err(Status::permission_denied("a worker may ask only about its own topology"));
        }
        let outdated =
            self.term()?.ask(|cluster, _| cluster.is_outdated(topology_id, *index as usize, *epoch));
        Ok(Response::new(v1::PlacementStatus { outdated }))
    }

    async fn download(
        &self,
        request: Request<v1::UploadRef>,
    ) -> Result<Response<Self::DownloadStream>, Status> {
        self.depot.send(&upload_id(request.into_inner().id)?).await.map(Response::new)
    }
}
