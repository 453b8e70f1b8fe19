//! The shell round a supervisor's `Slot`s, and make-believe worker processes.

use crate::client::SPOUT_TASKS;
use crate::etcd::{Etcd, SUPERVISOR_TTL};
use crate::post::{Clock, Env, Post};
use pampero_nimbus::cluster::Report;
use pampero_store::{Assignment, SupervisorRecord, topology_name};
use pampero_supervisor::slot::{Action, Event, Slot, WorkerKey};
use pampero_topology::status::{Fault, Progress, Stage, WorkerState};
use pampero_topology::{Mode, Resources};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub const HOSTS: usize = 4;
pub const PORTS: [u16; 2] = [1, 2];
pub const CAPACITY: Resources = Resources { millicores: 2500, memory_mib: 0 };

/// The furthest that each spout task of each submission has truly been acked.
pub type Acked = BTreeMap<(String, String), u64>;

/// Some submissions finish, and the others run for ever.
pub fn input_length(topology_id: &str) -> u64 {
    if topology_id.ends_with(['3', '7', 'b']) { 25 } else { u64::MAX }
}

pub struct Process {
    pub key: WorkerKey,
    pub orders: Assignment,
    /// The shares that it runs, by index and epoch, each with its spouts' positions.
    pub shares: BTreeMap<(u32, u64), BTreeMap<String, u64>>,
    stage: Stage,
    frozen: bool,
    told_to_stop: bool,
}

struct Supervisor {
    slots: BTreeMap<u16, Slot>,
    mirror: Option<(u64, Rc<Vec<Assignment>>)>,
    watch: Post<(u64, Rc<Vec<Assignment>>)>,
}

pub struct Host {
    pub id: String,
    pub processes: BTreeMap<u16, Process>,
    supervisor: Option<Supervisor>,
    clock: (Instant, Clock),
    down_until: u64,
    cut_until: u64,
    /// Workers die as they start.
    cursed_until: u64,
}

impl Process {
    fn work(&mut self, env: &mut Env, etcd: &Etcd, acked: &mut Acked) {
        let (id, wanted) = (&self.key.topology_id, self.orders.households().remove(&self.key.index).unwrap());
        self.shares.retain(|(index, epoch), _| wanted.get(index) == Some(epoch));
        for (index, epoch) in wanted.into_iter().filter(|_| etcd.is_up(env)) {
            self.shares.entry((index, epoch)).or_insert_with(|| {
                let saved = etcd.topologies.get(topology_name(id)).filter(|it| it.record.id == *id);
                let first_spout = self.orders.executors[0].max(2) + 1;
                let tasks =
                    self.orders.shares[index as usize].executors.iter().flat_map(|executor| executor.ids());
                let resume = |task: u32| {
                    assert!(task - first_spout < SPOUT_TASKS);
                    let key = format!("spout/{}", task - first_spout);
                    let position =
                        saved.and_then(|it| it.positions.get(&key)).map_or(0, |it| it.parse().unwrap());
                    let truth = acked.get(&(id.clone(), key.clone())).copied().unwrap_or(0);
                    assert!(position <= truth, "{key} of {id} resumes beyond what was acked");
                    (key, position)
                };
                tasks.filter(|&task| task >= first_spout).map(resume).collect()
            });
        }
        for (key, position) in self.shares.values_mut().flatten().filter(|_| self.orders.mode == Mode::Active)
        {
            *position = input_length(id).min(*position + 1);
            let truth = acked.entry((id.clone(), key.clone())).or_default();
            *truth = (*position).max(*truth);
        }
        let positions = Vec::from_iter(self.shares.values().flat_map(BTreeMap::values).copied());
        let has_ended = |task| acked.get(&(id.clone(), format!("spout/{task}"))) == Some(&input_length(id));
        self.stage = match self.orders.mode {
            _ if self.shares.is_empty() => Stage::Opening,
            // A worker with only bolts has finished when every spout has.
            _ if positions.is_empty() && (0..SPOUT_TASKS).all(has_ended) => Stage::Finished,
            _ if !positions.is_empty() && positions.iter().all(|&at| at == input_length(id)) => {
                Stage::Finished
            }
            Mode::Draining if self.stage == Stage::Drained || env.rng.bool() => Stage::Drained,
            _ => Stage::Running,
        };
    }
}

impl Host {
    pub fn new(env: &mut Env, id: usize) -> Self {
        let clock = (Instant::now(), Clock::skewed(&mut env.rng));
        Self {
            id: id.to_string(),
            processes: BTreeMap::new(),
            supervisor: None,
            clock,
            down_until: 0,
            cut_until: 0,
            cursed_until: 0,
        }
    }

    fn suffer(&mut self, env: &mut Env) {
        let port = PORTS[env.rng.usize(..PORTS.len())];
        match env.rng.u8(..6) {
            0 => drop(self.processes.remove(&port)),
            1 => self.processes.get_mut(&port).into_iter().for_each(|process| process.frozen = true),
            2 => self.cut_until = env.a_while(),
            3 => self.cursed_until = env.a_while(),
            fault => {
                (self.supervisor, self.down_until) = (None, env.a_while());
                self.processes.retain(|_, _| fault == 4);
            }
        }
    }

    /// Returns what it reports, if it can.
    pub fn step(&mut self, env: &mut Env, etcd: &mut Etcd, acked: &mut Acked) -> Option<Vec<Report>> {
        if env.fault(35) {
            self.suffer(env);
        }
        self.processes.retain(|_, it| {
            it.frozen || !((it.told_to_stop && env.rng.bool()) || self.cursed_until > env.now)
        });
        self.processes
            .values_mut()
            .filter(|it| !it.frozen)
            .for_each(|process| process.work(env, etcd, acked));
        if self.down_until > env.now {
            return None;
        }
        let now = self.clock.0 + Duration::from_millis(self.clock.1.read(env.now));
        let supervisor = self.supervisor.get_or_insert_with(|| {
            let slot = |port| {
                self.processes.get(&port).map_or_else(Slot::default, |it| Slot::adopting(now, it.key.clone()))
            };
            Supervisor {
                slots: PORTS.map(|port| (port, slot(port))).into(),
                mirror: None,
                watch: Post::new(),
            }
        });
        let is_reachable = self.cut_until <= env.now;
        if is_reachable && etcd.is_up(env) {
            let record = SupervisorRecord {
                started_ms: 0,
                host: self.id.clone(),
                slots: PORTS.to_vec(),
                capacity: CAPACITY,
                health_port: 0,
                version: pampero_store::Version::current(),
            };
            etcd.supervisors.insert(self.id.clone(), (record, env.now + SUPERVISOR_TTL));
            supervisor.watch.send(env, (etcd.revision, etcd.assignments.clone()));
            // A watch may lag, but never goes back.
            supervisor.mirror = supervisor
                .watch
                .arrivals(env.now)
                .into_iter()
                .chain(supervisor.mirror.take())
                .max_by_key(|it| it.0);
        }
        let reports =
            PORTS.into_iter().filter_map(|port| supervisor.keep(&self.id, port, now, &mut self.processes));
        Some(reports.collect()).filter(|_| is_reachable)
    }
}

impl Supervisor {
    fn keep(
        &mut self,
        id: &str,
        port: u16,
        now: Instant,
        processes: &mut BTreeMap<u16, Process>,
    ) -> Option<Report> {
        let (slot, assignments) =
            (self.slots.get_mut(&port).unwrap(), self.mirror.as_ref().map(|it| it.1.as_slice()));
        let orders = |key: &WorkerKey| {
            let is_it = |it: &&Assignment| {
                it.topology_id == key.topology_id
                    && it.shares.get(key.index).is_some_and(|it| it.epoch == key.epoch)
            };
            assignments?.iter().find(is_it).cloned()
        };
        let mut events = vec![Event::Deadline];
        events.extend(assignments.map(|all| Event::Wanted(WorkerKey::assigned(all, id, port))));
        let expects_process = slot.tenant().is_some_and(|it| it.state() != WorkerState::Waiting);
        match processes.get_mut(&port) {
            Some(process) if !process.frozen => {
                orders(&process.key).into_iter().for_each(|orders| process.orders = orders);
                events.push(Event::Heard { opened: process.stage > Stage::Opening });
            }
            None if expects_process => events.push(Event::Gone(Fault::new("it died"))),
            _ => {}
        }
        while let Some(event) = events.pop() {
            for action in slot.step(now, event) {
                match action {
                    Action::Launch(key) => {
                        assert!(!processes.contains_key(&port), "two workers in one slot");
                        let launched = orders(&key).map(|orders| Process {
                            key,
                            orders,
                            shares: BTreeMap::new(),
                            stage: Stage::Opening,
                            frozen: false,
                            told_to_stop: false,
                        });
                        events.push(if launched.is_some() {
                            Event::Launched
                        } else {
                            Event::Gone(Fault::new("not assigned"))
                        });
                        processes.extend(launched.map(|process| (port, process)));
                    }
                    Action::AbandonLaunch => {}
                    Action::Terminate => {
                        processes.get_mut(&port).into_iter().for_each(|it| it.told_to_stop = true)
                    }
                    Action::Kill => drop(processes.remove(&port)),
                }
            }
        }
        let (tenant, process) = (slot.tenant()?, processes.get(&port));
        let shares = || process.into_iter().flat_map(|process| &process.shares);
        let positions =
            shares().flat_map(|(_, positions)| positions).map(|(key, at)| (key.clone(), at.to_string()));
        Some(Report {
            topology_id: tenant.key.topology_id.clone(),
            index: tenant.key.index,
            epoch: tenant.key.epoch,
            state: tenant.state(),
            pid: None,
            restarts: tenant.restarts,
            failures: tenant.failures_in_a_row,
            progress: Progress {
                stage: process.map_or(Stage::Opening, |it| it.stage),
                positions: positions.collect(),
                ..Progress::default()
            },
            shares: shares().map(|(share, _)| *share).collect(),
            fault: tenant.fault.clone(),
            last_crash: tenant.last_crash.clone(),
        })
    }
}
