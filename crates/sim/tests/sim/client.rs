//! A user who gives random commands, one at a time, and remembers what was accepted.

use crate::host::HOSTS;
use crate::post::Env;
use pampero_nimbus::cluster::{Command, Rebalance};
use pampero_store::topology_id;
use pampero_topology::{Component, Graph, Grouping, Input, Kind, Resources, Stream};
use std::collections::BTreeMap;

pub const SPOUT_TASKS: u32 = 3;

#[derive(Debug)]
pub struct Expected {
    pub id: String,
    pub graph: Graph,
    pub active: bool,
    pub workers: u32,
    pub bolt_executors: u32,
}

#[derive(Default)]
pub struct Client {
    pending: Option<Command>,
    requests: u64,
    pub expected: BTreeMap<String, Expected>,
}

fn graph(env: &mut Env, name: String) -> Graph {
    let streams = vec![Stream { name: "s".into(), fields: vec![], direct: false }];
    let inputs = vec![Input::new("spout", "s", Grouping::Shuffle)];
    let resources = Resources { millicores: [0, 0, 500, 1000][env.rng.usize(..4)], memory_mib: 0 };
    // The bolt comes first, so that resizing it renumbers the spout's tasks.
    let components = vec![
        Component { executors: 2, tasks: 2, inputs, resources, ..Component::new("bolt", Kind::Bolt) },
        Component { executors: 2, tasks: SPOUT_TASKS, streams, ..Component::new("spout", Kind::Spout) },
    ];
    Graph { workers: env.rng.u32(1..4), priority: env.rng.i32(0..3), components, ..Graph::new(name) }
}

impl Client {
    pub fn pending(&self) -> Option<Command> {
        self.pending.clone()
    }

    pub fn step(&mut self, env: &mut Env) {
        if self.pending.is_some() || !env.fault(3) {
            return;
        }
        self.requests += 1;
        let name = format!("t{}", env.rng.u8(..3));
        self.pending = Some(match (self.expected.get(&name), env.rng.u8(..10)) {
            (_, 0) => {
                Command::Drain { supervisor: env.rng.usize(..HOSTS).to_string(), drained: env.rng.bool() }
            }
            (None, _) | (_, 1) => {
                let (id, graph) = (topology_id(&name, self.requests), graph(env, name));
                Command::Submit {
                    id,
                    owner: None,
                    graph,
                    definition: [0; 32].into(),
                    binary: None,
                    active: true,
                    starting: Box::default(),
                }
            }
            (_, 2) => Command::Kill { name, wait_ms: None },
            (Some(known), 3..=5) => Command::Rebalance(Rebalance {
                request_id: self.requests,
                definition: [0; 32].into(),
                topology_id: known.id.clone(),
                graph: known.graph.clone(),
                workers: env.rng.bool().then(|| env.rng.u32(1..5)),
                executors: env
                    .rng
                    .bool()
                    .then(|| ("bolt".to_owned(), env.rng.u32(1..5)))
                    .into_iter()
                    .collect(),
                wait_ms: None,
            }),
            _ => Command::SetActive { name, active: !env.one_in(4) },
        });
    }

    pub fn answer(&mut self, accepted: bool) {
        match self.pending.take().unwrap() {
            // A repeated kill finds nothing if the first was carried out.
            Command::Kill { name, .. } => drop(self.expected.remove(&name)),
            _ if !accepted => {}
            Command::Drain { .. } | Command::Replace(_) | Command::Savepoint { .. } => {}
            Command::Submit { id, graph, active, .. } => {
                let expected = Expected { id, active, workers: graph.workers, bolt_executors: 2, graph };
                self.expected.insert(expected.graph.name.clone(), expected);
            }
            Command::SetActive { name, active } => self.expected.get_mut(&name).unwrap().active = active,
            Command::Rebalance(Rebalance { graph, workers, executors, .. }) => {
                let expected = self.expected.get_mut(&graph.name).unwrap();
                expected.workers = workers.unwrap_or(expected.workers);
                expected.bolt_executors = executors.get("bolt").copied().unwrap_or(expected.bolt_executors);
            }
        }
    }
}
