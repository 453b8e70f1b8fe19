//! Pauses spouts while a bolt that they feed waits for something that is down. Backpressure alone
//! would stop them too, but their trees would time out and be replayed into the same queues.

use crate::Context;
use crate::flow::message::Message;
use pampero_topology::{Grouping, Kind, TaskId};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Tells every spout task upstream of a bolt's task.
pub fn announce(bolt: &Context, ongoing: bool) {
    let (shared, graph) = (&bolt.shared, bolt.shared.graph());
    let (mut upstream, mut unvisited) = (BTreeSet::new(), vec![bolt.component]);
    while let Some(reader) = unvisited.pop() {
        let sources =
            graph.components[reader].inputs.iter().filter_map(|input| graph.position(&input.component));
        unvisited.extend(sources.filter(|&source| upstream.insert(source)));
    }
    let spouts = upstream.into_iter().filter(|&source| graph.components[source].kind == Kind::Spout);
    for to in spouts.flat_map(|spout| shared.layout.tasks_of(spout).ids()) {
        shared.post.send(Message::Outage { to, of: bolt.task, ongoing });
    }
}

/// What a spout's task has heard. Where a bolt's input is shuffled, tuples and replays get round a
/// task that is out, so it pauses only when they all are.
#[derive(Default)]
pub struct Outages {
    tasks: BTreeSet<TaskId>,
    /// The bolts that it is paused for.
    bolts: BTreeSet<usize>,
    paused_since: Option<Instant>,
}

impl Outages {
    pub fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    /// If this ends a pause, returns how long it was.
    pub fn hear(&mut self, spout: &Context, task: TaskId, ongoing: bool) -> Option<Duration> {
        let bolt = spout.shared.layout.component_of(task)?;
        let (inputs, tasks) =
            (&spout.shared.graph().components[bolt].inputs, spout.shared.layout.tasks_of(bolt));
        let is_shuffled =
            inputs.iter().all(|input| matches!(input.grouping, Grouping::Shuffle | Grouping::None));
        let enough = if is_shuffled { tasks.count() } else { 1 };
        match ongoing {
            true => self.tasks.insert(task),
            false => self.tasks.remove(&task),
        };
        match self.tasks.range(tasks.ids()).count() >= enough {
            true => self.bolts.insert(bolt),
            false => self.bolts.remove(&bolt),
        };
        if self.bolts.is_empty() {
            return self.paused_since.take().map(|since| since.elapsed());
        }
        self.paused_since.get_or_insert_with(Instant::now);
        None
    }
}
