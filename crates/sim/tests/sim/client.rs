//! A user who gives random commands, one at a time, and remembers what was accepted.

use crate::etcd::Etcd;
use crate::host::HOSTS;
use crate::post::Env;
use pampero_nimbus::cluster::{Command, Rebalance, Replace};
use pampero_store::{Replacing, topology_id};
use pampero_topology::{Component, Graph, Grouping, Input, Kind, Resources, Stream, UploadId};
use std::collections::BTreeMap;

pub const SPOUT_TASKS: u32 = 3;

#[derive(Debug)]
pub struct Expected {
    pub id: String,
    pub graph: Graph,
    pub active: bool,
    pub workers: u32,
    pub bolt_executors: u32,
    pub definition: UploadId,
    /// One that was accepted, until it has succeeded or been undone.
    pub replace: Option<Box<Replace>>,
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

    fn learn_how_replacements_ended(&mut self, etcd: &Etcd) {
        for (name, expected) in &mut self.expected {
            let Some(stored) = etcd.topologies.get(name).and_then(|it| it.record.replacement.as_ref()) else {
                continue;
            };
            let has_ended = matches!(stored.step, Replacing::Done | Replacing::Undone(_));
            let ended = expected.replace.take_if(|it| has_ended && it.request_id == stored.request_id);
            if let Some(replace) = ended.filter(|_| stored.step == Replacing::Done) {
                (expected.workers, expected.bolt_executors) = (replace.graph.workers, 2);
                (expected.graph, expected.definition) = (replace.graph, replace.definition);
            }
        }
    }

    pub fn step(&mut self, env: &mut Env, etcd: &Etcd) {
        self.learn_how_replacements_ended(etcd);
        if self.pending.is_some() || !env.fault(3) {
            return;
        }
        self.requests += 1;
        let name = format!("t{}", env.rng.u8(..3));
        self.pending = Some(match (self.expected.get(&name), env.rng.u8(..12)) {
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
                    attachments: Vec::new(),
                    active: true,
                    starting: Box::default(),
                }
            }
            (_, 2) => Command::Kill { name, wait_ms: None, force: false },
            (Some(known), 3..=5) => Command::Rebalance(Rebalance {
                request_id: self.requests,
                definition: known.definition.clone(),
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
            (Some(known), 6..=7) => Command::Replace(Box::new(Replace {
                request_id: self.requests,
                running: (known.definition.clone(), known.graph.clone()),
                graph: graph(env, name),
                definition: [self.requests as u8; 32].into(),
                attachments: Vec::new(),
                discard: Vec::new(),
                savepoint_label: "before".to_owned(),
                force: false,
            })),
            _ => Command::SetActive { name, active: !env.one_in(4) },
        });
    }

    pub fn answer(&mut self, accepted: bool) {
        match self.pending.take().unwrap() {
            // A repeated kill finds nothing if the first was carried out.
            Command::Kill { name, .. } => drop(self.expected.remove(&name)),
            _ if !accepted => {}
            Command::Drain { .. } | Command::Savepoint { .. } | Command::SetLogLevels(_) => {}
            Command::Grant(_) | Command::ForgetStream(_) => {}
            Command::Replace(replace) => {
                let expected = self.expected.get_mut(&replace.graph.name).unwrap();
                expected.replace = Some(replace);
            }
            Command::Submit { id, graph, active, definition, .. } => {
                let expected = Expected {
                    id,
                    active,
                    workers: graph.workers,
                    bolt_executors: 2,
                    graph,
                    definition,
                    replace: None,
                };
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
