use super::*;
use pampero_topology::status::{Figures, Stage, Status};
use pampero_topology::{Component, Graph, Guarantee, Kind, Mode};
use std::time::Duration;

/// Plays the store and two supervisors, `a` and `b`, with two slots each.
struct Sim {
    cluster: Cluster,
    now: u64,
}

impl Sim {
    fn new() -> Self {
        let mut sim = Self { cluster: Cluster::new(0, BTreeMap::new()), now: GRACE_MS };
        sim.register(&["a", "b"]);
        sim.report(&[]);
        sim
    }

    fn register(&mut self, ids: &[&str]) {
        let record =
            |id: &&str| (id.to_string(), SupervisorRecord { host: format!("{id}.test"), slots: vec![1, 2] });
        self.cluster.observe(Event::Registered(ids.iter().map(record).collect()));
    }

    /// Each supervisor reports its workers of `t`, with these stages by index.
    fn report(&mut self, stages: &[Stage]) {
        self.report_with(stages, None);
    }

    fn report_with(&mut self, stages: &[Stage], fault: Option<Fault>) {
        let assignment = self.cluster.topologies.get("t").and_then(|stored| stored.assignment.clone());
        for supervisor in self.cluster.registered.clone().into_keys() {
            let placed = assignment
                .iter()
                .flat_map(|it| it.workers.iter().zip(stages).enumerate().map(move |worker| (it, worker)));
            let workers = placed.filter(|(_, (_, (placed, _)))| placed.supervisor == supervisor).map(
                |(it, (index, (placed, &stage)))| Report {
                    topology_id: it.topology_id.clone(),
                    index,
                    epoch: placed.epoch,
                    state: WorkerState::Running,
                    pid: Some(100 + index as u32),
                    restarts: 0,
                    progress: Progress {
                        stage,
                        figures: vec![Figures { acked: 5, ..Figures::default() }],
                        ..Progress::default()
                    },
                    fault: fault.clone(),
                },
            );
            self.cluster.observe(Event::Reported { workers: workers.collect(), supervisor });
        }
    }

    fn run(&mut self, command: Command) -> Result<(), Refusal> {
        let change = self.cluster.decide(self.now, &command)?;
        change.into_iter().for_each(|change| self.cluster.observe(Event::Stored(Box::new(change))));
        Ok(())
    }

    fn submit(&mut self, name: &str, request: u64, workers: u32) -> Result<(), Refusal> {
        let spout = Component {
            name: "s".into(),
            kind: Kind::Spout,
            executors: 3,
            tasks: 5,
            streams: vec![],
            inputs: vec![],
            reads: vec![],
            tick: None,
            blocking: true,
            keyed_by: None,
        };
        let (guarantee, timeout) = (Guarantee::AtLeastOnce, Some(Duration::from_secs(30)));
        let graph = Graph {
            name: name.into(),
            workers,
            guarantee,
            timeout,
            max_pending: None,
            components: vec![spout],
        };
        self.run(Command::Submit {
            id: topology_id(name, request),
            graph,
            definition: [0; 32].into(),
            binary: None,
            mode: Mode::Active,
        })
    }

    fn settle(&mut self) -> Vec<&'static str> {
        let next = || {
            let (change, why) = self.cluster.reconcile(self.now)?;
            self.cluster.observe(Event::Stored(Box::new(change)));
            Some(why)
        };
        std::iter::from_fn(next).take(10).collect()
    }

    fn status(&self) -> Status {
        self.cluster.describe(self.now, "t").unwrap().status
    }

    fn placement(&self) -> Vec<String> {
        let workers = &self.cluster.topologies["t"].assignment.as_ref().unwrap().workers;
        workers.iter().map(|it| format!("{}:{} epoch {}", it.supervisor, it.port, it.epoch)).collect()
    }

    fn running() -> Self {
        let mut sim = Self::new();
        sim.submit("t", 1, 2).unwrap();
        sim.report(&[Stage::Running; 2]);
        assert_eq!(sim.settle(), ["started"]);
        sim
    }

    fn kill(&mut self, wait_ms: Option<u64>) {
        self.run(Command::Kill { name: "t".into(), wait_ms }).unwrap();
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_topology_finishes_when_all_its_workers_have_and_keeps_its_figures() {
    let mut sim = Sim::running();
    assert_eq!(
        (sim.status(), sim.placement()),
        (Status::Active, vec!["a:1 epoch 1".to_owned(), "b:1 epoch 1".to_owned()])
    );
    sim.report(&[Stage::Finished, Stage::Running]);
    assert_eq!(sim.settle(), NOTHING);
    sim.report(&[Stage::Finished; 2]);
    assert_eq!(sim.settle(), ["finished"]);
    assert_eq!(sim.cluster.describe(0, "t").unwrap().workers[1].state, WorkerState::Stopping);

    sim.report(&[]);
    let last = sim.cluster.describe(0, "t").unwrap();
    assert_eq!(
        (last.components[0].figures.acked, last.workers[1].pid, last.workers[1].state),
        (10, Some(101), WorkerState::Stopped)
    );
    assert!(sim.cluster.uploads_in_use().is_empty());
    assert_eq!(sim.submit("t", 2, 4), Ok(()));
    assert_eq!(sim.placement().len(), 3, "no worker is left without an executor");
}

#[test]
fn a_name_in_use_and_too_few_slots_are_refused_but_a_repeated_request_is_not() {
    let mut sim = Sim::running();
    assert_eq!(sim.submit("t", 1, 2), Ok(()));
    assert_eq!(sim.submit("t", 2, 2), Err(Refusal::AlreadyRunning("t".into())));
    assert_eq!(
        sim.submit("u", 3, 3),
        Err(Refusal::TooFewSlots { name: "u".into(), needed: 3, free: 2, supervisors: 2 })
    );
}

#[test]
fn a_topology_that_failed_to_start_is_replaced() {
    let mut sim = Sim::new();
    sim.submit("t", 1, 3).unwrap();
    assert_eq!(sim.submit("t", 2, 3), Err(Refusal::AlreadyRunning("t".into())));
    sim.report_with(
        &[Stage::Opening; 3],
        Some(Fault { message: "no".into(), invalid_input: true, log_tail: String::new() }),
    );
    assert_eq!(sim.status(), Status::Failing);
    assert_eq!(sim.submit("t", 2, 3), Ok(()));
    assert_eq!(sim.status(), Status::Starting);
}

#[test]
fn a_kill_waits_for_the_drain_and_then_for_the_workers() {
    let mut sim = Sim::running();
    sim.kill(None);
    assert_eq!((sim.settle(), sim.status()), (vec![], Status::Killed));
    sim.report(&[Stage::Drained, Stage::Finished]);
    assert_eq!(sim.settle(), ["stopping its workers"]);
    sim.report(&[]);
    assert_eq!(sim.settle(), ["killed"]);
}

#[test]
fn the_next_leader_ends_a_kill_at_its_deadline() {
    let mut sim = Sim::running();
    sim.kill(Some(60_000));
    sim.kill(Some(9_000));
    sim.cluster = Cluster::new(sim.now, sim.cluster.topologies.clone());
    sim.now += 8_999;
    assert_eq!(sim.settle(), NOTHING);
    sim.now += 1;
    assert_eq!(sim.settle(), ["stopping its workers", "killed"]);
}

#[test]
fn only_a_lost_hosts_workers_move() {
    let mut sim = Sim::running();
    sim.register(&["a"]);
    assert_eq!(sim.settle(), NOTHING, "it is still reporting");
    sim.cluster.observe(Event::Disconnected { supervisor: "b".into() });
    assert_eq!(sim.settle(), ["moving workers off a lost host"]);
    assert_eq!(sim.placement(), ["a:1 epoch 1", "a:2 epoch 2"]);
}

#[test]
fn a_new_leader_moves_nothing_before_it_has_heard_from_the_supervisors() {
    let mut sim = Sim::running();
    sim.cluster = Cluster::new(sim.now, sim.cluster.topologies.clone());
    sim.register(&["a"]);
    sim.report(&[Stage::Running; 2]);
    assert_eq!(sim.settle(), NOTHING);
    sim.now += GRACE_MS;
    assert_eq!(sim.settle(), ["moving workers off a lost host"]);
}
