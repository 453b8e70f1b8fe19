//! A user's rebalance: the shape that the topology is to take.

use super::commands::wait_or_default;
use super::{Cluster, Refusal};
use crate::scheduler::{crossing, partition};
use pampero_store::{Phase, Resize, Stored};
use pampero_topology::status::ComponentStatus;
use pampero_topology::{Graph, Kind, UploadId, limits};
use std::collections::BTreeMap;

/// With the same sizes, executors are shared out anew only if that leaves less than this part of
/// the traffic between workers. It restarts them all.
const WORTHWHILE: f64 = 0.8;

#[derive(Debug, Clone)]
pub struct Rebalance {
    pub request_id: u64,
    pub topology_id: String,
    pub definition: UploadId,
    /// As submitted.
    pub graph: Graph,
    pub workers: Option<u32>,
    pub executors: BTreeMap<String, u32>,
    pub wait_ms: Option<u64>,
}

impl Rebalance {
    /// `executors` are those of each component now.
    fn resized_graph(&self, mut executors: Vec<u32>, workers: u32) -> Result<Graph, String> {
        let mut graph = self.graph.clone();
        for (name, &count) in &self.executors {
            let at = graph.find(name)?;
            let (kind, tasks) = (graph.components[at].kind, graph.components[at].tasks);
            if kind == Kind::Spout && count > tasks && !graph.has_checkpoints() {
                return Err(format!(
                    "the spout `{name}` can have no more executors than its tasks, which are {tasks}; any positions \
                     that it saves belong to them. Submit it with more `tasks`"
                ));
            }
            executors.get_mut(at).into_iter().for_each(|executors| *executors = count.min(limits::TASKS + 1));
        }
        graph.resize(&executors);
        graph.workers = self.workers.unwrap_or(workers);
        graph.validate().map_err(|problems| problems.to_string())?;
        Ok(graph)
    }
}

impl Cluster {
    pub(super) fn rebalance(&self, now_ms: u64, request: &Rebalance) -> Result<Stored, Refusal> {
        let name = &request.graph.name;
        let (before, assignment) = self.find_unchanging(name)?;
        if before.record.id != request.topology_id || assignment.definition != request.definition {
            return Err(Refusal::Invalid(format!("`{name}` has been submitted again meanwhile")));
        } else if before.record.last_rebalance == Some(request.request_id) {
            return Ok(before.clone());
        }
        // A rebalance that is under way is what this one changes.
        let executors = match &before.record.phase {
            Phase::Rebalancing { resize: Some(resize), .. } => {
                resize.components.iter().map(|it| it.executors).collect()
            }
            _ => assignment.executors.clone(),
        };
        let graph = request.resized_graph(executors, before.record.workers).map_err(Refusal::Invalid)?;
        let emitted =
            Vec::from_iter(self.status(now_ms, name, before).components.iter().map(|it| it.figures.emitted));
        let shares = partition(&graph, &emitted);
        let same_sizes = shares.len() == assignment.shares.len()
            && graph.components.iter().map(|component| &component.executors).eq(&assignment.executors);
        let stays = same_sizes
            && crossing(&graph, &emitted, &shares)
                >= WORTHWHILE * crossing(&graph, &emitted, &assignment.shares);

        let mut stored = before.clone();
        let resize = (!stays).then(|| Resize {
            components: ComponentStatus::all_of(&graph),
            shares: shares.clone(),
            edition: None,
        });
        stored.record.phase = Phase::Rebalancing {
            wait_ms: wait_or_default(&stored.record, request.wait_ms),
            asked: true,
            resize,
        };
        (stored.record.workers, stored.record.last_rebalance) = (graph.workers, Some(request.request_id));
        if !stays {
            // It may go on running short of slots, but not ask for more than there are.
            let needed = if shares.len() > assignment.shares.len() { shares.len() } else { 1 };
            self.plan_with_slots(now_ms, name, &stored, &shares, needed)?;
        }
        Ok(stored)
    }
}
