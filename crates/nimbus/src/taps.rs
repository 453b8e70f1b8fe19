//! Asks a topology's workers for samples of their tuples.

use crate::{Nimbus, access};
use futures_util::future::join_all;
use pampero_monitor::History;
use pampero_proto::net::Caller;
use pampero_proto::v1::{TapRequest, TapResponse, TappedStream, WorkerTap};
use pampero_topology::status::{self, TopologyStatus, WorkerStatus};
use pampero_topology::{Graph, TaskId, limits, unknown};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};
use tonic::Status;

const USUAL_RATE: f64 = 10.0;
const AUDIT_INTERVAL: Duration = Duration::from_secs(60);

/// Who has tapped which component of which topology, and when that was last logged.
#[derive(Default)]
pub struct Tappers(Mutex<HashMap<[String; 3], Instant>>);

impl Tappers {
    /// A tap is many calls, so it gets a line a minute.
    fn audit(&self, caller: &Caller, TapRequest { name, component, .. }: &TapRequest) {
        let user = caller.identity.as_ref().map(|identity| identity.name.clone()).unwrap_or_default();
        let mut logged = self.0.lock();
        logged.retain(|_, at| at.elapsed() < AUDIT_INTERVAL);
        logged.entry([user, name.clone(), component.clone()]).or_insert_with(|| {
            access::record(caller, "tap", Some(name), Some(component.clone()), "read");
            Instant::now()
        });
    }
}

/// The positions of the components and streams to tap.
fn targets(graph: &Graph, request: &TapRequest) -> Result<BTreeSet<(usize, usize)>, String> {
    let at = graph.find(&request.component)?;
    if request.pictures {
        return Ok([(at, 0)].into());
    }
    let component = &graph.components[at];
    let own = Vec::from_iter((0..component.streams.len()).map(|stream| (at, stream)));
    let inputs = Vec::from_iter(component.inputs.iter().filter_map(|input| graph.locate(input)));
    let name = |&(source, stream): &(usize, usize)| &graph.components[source].streams[stream].name;
    let emits = component.streams.iter().any(|stream| !stream.is_the_engines(component));
    let is_named = |it: &(usize, usize)| request.stream.as_ref().is_none_or(|stream| stream == name(it));
    let reads = request.input || (!emits && (request.stream.is_none() || !own.iter().any(is_named)));
    let all = if reads { inputs } else { own };
    match (BTreeSet::from_iter(all.iter().copied().filter(is_named)), &request.stream) {
        _ if all.is_empty() => Err(format!("`{}` is a spout, and has no input", component.name)),
        (chosen, Some(stream)) if chosen.is_empty() => Err(unknown("stream", stream, all.iter().map(name))),
        (chosen, _) => Ok(chosen),
    }
}

/// The workers that have tasks of those components, and the most tasks that any of the components has.
fn hosts<'a>(status: &'a TopologyStatus, components: &BTreeSet<usize>) -> (Vec<&'a WorkerStatus>, u32) {
    let (mut ranges, mut next): (Vec<std::ops::Range<TaskId>>, _) = (Vec::new(), 1);
    for (at, component) in status.components.iter().enumerate() {
        ranges.extend(components.contains(&at).then_some(next..next + component.tasks));
        next += component.tasks;
    }
    let has_one = |worker: &&WorkerStatus| {
        worker.executors.iter().any(|executor| ranges.iter().any(|tasks| tasks.contains(&executor.first)))
    };
    (
        status.workers.iter().filter(has_one).collect(),
        ranges.iter().map(|it| it.end - it.start).fold(1, u32::max),
    )
}

impl Nimbus {
    pub(crate) async fn draw_samples(
        &self,
        caller: &Caller,
        request: TapRequest,
    ) -> Result<TapResponse, Status> {
        let (term, name) = (self.term()?, &request.name);
        let status = self.status(name)?;
        if !access::may_see_tuples(caller, &status) {
            access::record(caller, "tap", Some(name), Some(request.component.clone()), "denied");
            return Err(Status::permission_denied(format!(
                "only the owner of `{name}` or an admin can tap it"
            )));
        } else if status.status == status::Status::Finished {
            return Err(Status::failed_precondition(format!("`{name}` has finished")));
        } else if !(0.0..=limits::TAP_RATE).contains(&request.rate) {
            let most = limits::TAP_RATE;
            return Err(Status::invalid_argument(format!("a tap gives {most} samples a second at most")));
        }
        let asked = request.clone();
        let nimbus = self.clone();
        let find = move |status: TopologyStatus, history: &History, _| {
            let targets = targets(history.graph(), &asked).map_err(Status::invalid_argument)?;
            // While it changes or stops, the graph here and the one that its workers run may differ.
            let labels = match matches!(status.status, status::Status::Rebalancing | status::Status::Killed)
                || asked.pictures
            {
                true => nimbus.term()?.ask(|cluster, _| cluster.labels_of(&status.id)).unwrap_or_default(),
                false => nimbus.labels_of_streams(history.graph(), &targets)?,
            };
            Ok((targets, labels))
        };
        let (targets, labels) = self.with_history(name, find).await?;
        self.check_cleared(caller, &labels).inspect_err(|_| {
            access::record(caller, "tap", Some(name), Some(request.component.clone()), "denied")
        })?;
        term.tappers.audit(caller, &request);
        let (workers, tasks) = hosts(&status, &targets.iter().map(|(component, _)| *component).collect());
        let rate = if request.rate == 0.0 { USUAL_RATE } else { request.rate } / f64::from(tasks);
        let tapped =
            |&(component, stream): &_| TappedStream { component: component as u32, stream: stream as u32 };
        let ask = async |worker: &WorkerStatus| {
            let tap = WorkerTap {
                topology_id: status.id.clone(),
                worker: worker.index,
                streams: targets.iter().filter(|_| !request.pictures).map(tapped).collect(),
                pictures_of: targets
                    .first()
                    .filter(|_| request.pictures)
                    .map(|&(component, _)| component as u32),
                rate,
                after_us: request.cursor.get(&worker.index).copied().unwrap_or(0),
            };
            (worker.index, tap.after_us, term.lines.tap(&worker.supervisor, tap).await)
        };
        let mut response = TapResponse::default();
        for (worker, after_us, answer) in join_all(workers.into_iter().map(ask)).await {
            response.cursor.insert(worker, answer.as_ref().map_or(after_us, |answer| answer.up_to_us));
            match answer {
                Some(answer) => response.samples.extend(answer.samples),
                None => response.silent_workers.push(worker),
            }
        }
        response.samples.sort_by_key(|sample| sample.at_us);
        Ok(response)
    }
}
