use pampero_nimbus::cluster::{Cluster, Command, Event, Rebalance, Refusal, Report, Starting};
use pampero_store::{Assignment, Change, CheckpointOrders, Home, Stored, SupervisorRecord, topology_id};
use pampero_topology::status::{
    CheckpointStatus, Figures, Progress, Stage, Status, TopologyStatus, WorkerState,
};
use pampero_topology::{Component, Graph, Grouping, Input, Kind, Mode, Resources, Stream};
use std::collections::BTreeMap;

pub const GRACE_MS: u64 = 10_000;
pub const NOTHING: [&str; 0] = [];

/// The spout `s` with 3 executors and 5 tasks, and the bolt `b` with one of each.
pub fn graph(name: &str, workers: u32) -> Graph {
    let streams = vec![Stream { name: "default".into(), fields: vec![], direct: false }];
    let inputs = vec![Input::new("s", "default", Grouping::Shuffle)];
    let spout = Component { executors: 3, tasks: 5, streams, ..Component::new("s", Kind::Spout) };
    Graph {
        workers,
        components: vec![spout, Component { inputs, ..Component::new("b", Kind::Bolt) }],
        ..Graph::new(name)
    }
}

/// The same with checkpoints, and with state in `b`.
pub fn checkpointed(name: &str, workers: u32) -> Graph {
    let mut graph = Graph { checkpoints: Some("/store".into()), ..graph(name, workers) };
    graph.components[1].ordered = true;
    graph
}

pub fn submission(graph: Graph, owner: Option<&str>, starting: Starting) -> Command {
    Command::Submit {
        id: topology_id(&graph.name, starting.request_id),
        owner: owner.map(str::to_owned),
        graph,
        definition: [0; 32].into(),
        attachments: Vec::new(),
        active: true,
        starting: Box::new(starting),
    }
}

pub struct Play {
    pub cluster: Cluster,
    pub now: u64,
    pub store: BTreeMap<String, Stored>,
    pub supervisors: BTreeMap<String, SupervisorRecord>,
    requests: u64,
}

impl Play {
    /// Supervisors with that many slots, 4 cores and 4 GiB. A name's first letter is its host.
    pub fn new(supervisors: &[(&str, u16)]) -> Self {
        let cluster = Cluster::new(0, BTreeMap::new(), Default::default());
        let mut play =
            Self { cluster, now: 0, store: BTreeMap::new(), supervisors: BTreeMap::new(), requests: 0 };
        supervisors.iter().for_each(|(id, slots)| play.join(id, *slots));
        play.now = GRACE_MS;
        play
    }

    /// `a` and `b` with two slots each, and `t` running on two workers.
    pub fn running() -> Self {
        Self::running_as(graph("t", 2))
    }

    pub fn running_as(graph: Graph) -> Self {
        let mut play = Self::new(&[("a", 2), ("b", 2)]);
        play.submit(graph).unwrap();
        assert_eq!(play.converge(), ["started"]);
        play
    }

    pub fn observe(&mut self, event: Event) {
        if let Event::Stored(Change::Topology { name, stored }) = &event {
            self.store.remove(name);
            self.store.extend(stored.clone().map(|stored| (name.clone(), *stored)));
        }
        self.cluster.observe(self.now, event);
    }

    pub fn join(&mut self, id: &str, slots: u16) {
        let first = 10 * id[1..].parse().unwrap_or(0) + 1;
        let capacity = Resources { millicores: 4000, memory_mib: 4096 };
        let record = SupervisorRecord {
            started_ms: 0,
            host: id[..1].into(),
            slots: (first..first + slots).collect(),
            capacity,
            health_port: 0,
            version: pampero_store::Version::current(),
        };
        self.supervisors.insert(id.into(), record);
        self.join_again(id);
    }

    /// With no workers.
    pub fn join_again(&mut self, id: &str) {
        self.observe(Event::Registered(self.supervisors.clone()));
        self.observe(Event::Reported { supervisor: id.into(), workers: Vec::new() });
    }

    pub fn lose(&mut self, id: &str) {
        self.supervisors.remove(id);
        self.observe(Event::Registered(self.supervisors.clone()));
        self.observe(Event::Disconnected { supervisor: id.into() });
    }

    pub fn change_leader(&mut self) {
        self.cluster = Cluster::new(self.now, self.store.clone(), Default::default());
        self.observe(Event::Registered(self.supervisors.clone()));
    }

    /// Every supervisor reports its workers as obeying their orders, and then as `edit` says.
    pub fn report(&mut self, edit: impl Fn(&mut Report)) {
        for supervisor in self.supervisors.clone().into_keys() {
            let mut workers = Vec::new();
            for assignment in self.store.values().filter_map(|stored| stored.assignment.as_ref()) {
                for (index, share, _) in
                    assignment.workers().filter(|(_, _, slot)| slot.supervisor == supervisor)
                {
                    let stage =
                        if assignment.mode == Mode::Draining { Stage::Drained } else { Stage::Running };
                    let orders = assignment.checkpoints.as_ref().filter(|_| index == 0);
                    let checkpoints = orders.map(|orders| CheckpointStatus {
                        number: 7,
                        savepoint: orders.wishes.savepoint.clone().unwrap_or_default(),
                        ..CheckpointStatus::default()
                    });
                    workers.push(Report {
                        topology_id: assignment.topology_id.clone(),
                        index,
                        epoch: share.epoch,
                        state: WorkerState::Running,
                        pid: Some(100 + index as u32),
                        restarts: 0,
                        failures: 0,
                        progress: Progress {
                            stage,
                            checkpoints,
                            figures: vec![Figures { acked: 5, ..Figures::default() }],
                            ..Progress::default()
                        },
                        shares: assignment.households()[&index].clone(),
                        fault: None,
                        last_crash: None,
                    });
                }
            }
            workers.iter_mut().for_each(&edit);
            self.observe(Event::Reported { supervisor, workers });
        }
    }

    pub fn run(&mut self, command: Command) -> Result<(), Refusal> {
        let change = self.cluster.decide(self.now, &command)?;
        change.into_iter().for_each(|change| self.observe(Event::Stored(change)));
        Ok(())
    }

    pub fn submit(&mut self, graph: Graph) -> Result<(), Refusal> {
        self.requests += 1;
        self.submit_as(graph, self.requests)
    }

    pub fn submit_as(&mut self, graph: Graph, request: u64) -> Result<(), Refusal> {
        self.run(submission(graph, None, Starting { request_id: request, ..Starting::default() }))
    }

    /// Why a command is refused.
    pub fn refusal(&self, command: &Command) -> String {
        self.cluster.decide(self.now, command).unwrap_err().to_string()
    }

    pub fn rebalance(&mut self, workers: Option<u32>, executors: &[(&str, u32)]) -> Command {
        self.requests += 1;
        let executors = executors.iter().map(|(name, count)| (name.to_string(), *count)).collect();
        let topology_id = self.store["t"].record.id.clone();
        Command::Rebalance(Rebalance {
            request_id: self.requests,
            definition: [0; 32].into(),
            topology_id,
            graph: graph("t", 2),
            workers,
            executors,
            wait_ms: None,
        })
    }

    /// Stores what is due, with no new reports.
    pub fn settle(&mut self) -> Vec<&'static str> {
        let next = || {
            let (change, why) = self.cluster.reconcile(self.now)?;
            self.observe(Event::Stored(change));
            Some(why)
        };
        std::iter::from_fn(next).take(10).collect()
    }

    /// The same for five seconds, with obedient workers.
    pub fn converge(&mut self) -> Vec<&'static str> {
        let second = |_| {
            self.now += 500;
            self.report(|_| ());
            self.settle()
        };
        (0..10).flat_map(second).collect()
    }

    pub fn describe(&self, name: &str) -> TopologyStatus {
        self.cluster.describe(self.now, name).unwrap()
    }

    pub fn status(&self) -> Status {
        self.describe("t").status
    }

    pub fn assignment(&self, name: &str) -> &Assignment {
        self.store[name].assignment.as_ref().unwrap()
    }

    pub fn orders(&self) -> &CheckpointOrders {
        self.assignment("t").checkpoints.as_ref().unwrap()
    }

    pub fn homes(&self, name: &str) -> Vec<String> {
        let home = |home: &Home| match home {
            Home::Own(slot) => format!("{}:{}", slot.supervisor, slot.port),
            Home::With(worker) => format!("with {worker}"),
            Home::Nowhere => "nowhere".to_owned(),
        };
        self.assignment(name).shares.iter().map(|share| home(&share.home)).collect()
    }

    pub fn epochs(&self) -> Vec<u64> {
        self.assignment("t").shares.iter().map(|share| share.epoch).collect()
    }
}

/// An edit of the coordinator's report.
pub fn coordinator_says(edit: impl Fn(&mut CheckpointStatus)) -> impl Fn(&mut Report) {
    move |report| report.progress.checkpoints.iter_mut().for_each(&edit)
}
