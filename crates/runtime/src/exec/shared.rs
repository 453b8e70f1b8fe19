use super::journal::Published;
use super::metronome::Metronome;
use super::watchdog::Pulse;
use crate::checkpoint::{Desk, Note};
use crate::drpc::Wicket;
use crate::flow::budget::Budget;
use crate::flow::link::Link;
use crate::flow::post::{Address, Post};
use crate::meter::{Account, tap::Tap};
use crate::{Context, Placement, Result, Topology};
use anyhow::ensure;
use pampero_topology::status::unix_ms;
use pampero_topology::{Graph, Layout, TaskId};
use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

/// What all the tasks of one share have in common.
pub struct Shared {
    pub topology: Topology,
    pub layout: Layout,
    /// For each component, the components that read it and by which of their inputs, in order.
    pub readers: Vec<Vec<(usize, usize)>>,
    /// The tasks of each thread, in order.
    pub threads: Vec<Vec<TaskId>>,
    /// By thread.
    pub pulses: Vec<Pulse>,
    pub post: Post,
    pub budget: Budget,
    pub metronome: Metronome,
    /// Called when a task's stage or fault changes.
    pub changed: Box<dyn Fn() + Send + Sync>,
    /// For each component, whether watermarks leave it.
    pub timed: Vec<bool>,
    /// Set before any task runs, if the topology has checkpoints.
    pub desk: OnceLock<Desk>,
    /// For this share's tasks that serve a function.
    pub wickets: BTreeMap<TaskId, Arc<Wicket>>,
    /// What a test has set the wall clock to.
    pub test_clock: OnceLock<AtomicI64>,
    pub is_stopping: AtomicBool,
    /// By component.
    pub taps: Vec<Tap>,
    /// By task id, less one.
    published: Vec<Mutex<Published>>,
    /// The same. Only those of this share are ever made.
    accounts: Vec<OnceLock<Box<Mutex<Account>>>>,
    randomness: RandomState,
}

impl Shared {
    pub fn new(
        topology: Topology,
        placement: &Placement,
        changed: Box<dyn Fn() + Send + Sync>,
    ) -> Result<Arc<Self>> {
        let graph = &topology.graph;
        let layout = Layout::of(graph);
        let mut placed: Vec<_> = placement.shares.iter().flatten().copied().collect();
        placed.sort_by_key(|executor| executor.first);
        ensure!(
            placed == layout.executors() && placement.this_share < placement.shares.len(),
            "the assignment does not match the topology's executors"
        );
        let threads = assign_threads(graph, &layout, placement);
        let mut addresses = vec![Address::Thread(0); graph.tasks() as usize];
        for (share, executors) in placement.shares.iter().enumerate() {
            let tasks = executors.iter().flat_map(|executor| executor.ids());
            tasks.for_each(|task| addresses[task as usize - 1] = Address::Share(share));
        }
        for (thread, tasks) in threads.iter().enumerate() {
            tasks.iter().for_each(|&task| addresses[task as usize - 1] = Address::Thread(thread));
        }
        let links =
            (0..placement.shares.len()).map(|share| (share != placement.this_share).then(Link::default));
        let wicket = |&task: &TaskId| {
            let function = graph.components[layout.component_of(task)?].function.clone()?;
            Some((task, Arc::new(Wicket::new(function))))
        };
        let shared = Arc::new(Self {
            wickets: threads.iter().flatten().filter_map(wicket).collect(),
            pulses: threads.iter().map(|_| Pulse::default()).collect(),
            readers: readers(graph),
            timed: graph.timed(),
            desk: OnceLock::new(),
            test_clock: OnceLock::new(),
            is_stopping: AtomicBool::new(false),
            published: addresses.iter().map(|_| Mutex::default()).collect(),
            accounts: addresses.iter().map(|_| OnceLock::new()).collect(),
            taps: graph.components.iter().map(|_| Tap::default()).collect(),
            post: Post::new(addresses, threads.len(), links.collect()),
            threads,
            layout,
            topology,
            budget: Budget::default(),
            metronome: Metronome::default(),
            changed,
            randomness: RandomState::new(),
        });
        for (task, key) in shared.position_keys() {
            shared.published(task).position = placement.positions.get(&key).cloned().unwrap_or_default();
        }
        Ok(shared)
    }

    /// This share's spout tasks, each with its key in the saved positions.
    pub fn position_keys(&self) -> impl Iterator<Item = (TaskId, String)> {
        let tasks = self.threads.iter().flatten().filter(|_| !self.graph().has_checkpoints());
        tasks.filter_map(|&task| Some((task, self.layout.position_key(self.graph(), task)?)))
    }

    pub fn serves_a_function(&self, task: TaskId) -> bool {
        self.layout.component_of(task).is_some_and(|at| self.graph().components[at].function.is_some())
    }

    pub fn now_ms(&self) -> i64 {
        self.test_clock.get().map_or_else(|| unix_ms() as i64, |clock| clock.load(Ordering::Relaxed))
    }

    pub fn tell_clerk(&self, note: Note) {
        if let Some(desk) = self.desk.get() {
            desk.tell(note);
        }
    }

    /// For after a task has published a new stage or readiness.
    pub fn task_changed(&self) {
        self.desk.get().into_iter().for_each(Desk::poke);
        (self.changed)();
    }

    pub fn pulse_of(&self, task: TaskId) -> Option<&Pulse> {
        self.pulses.get(self.post.thread_of(task)?)
    }

    #[inline]
    pub fn graph(&self) -> &Graph {
        &self.topology.graph
    }

    pub fn context(self: &Arc<Self>, task: TaskId) -> Context {
        let component = self.layout.component_of(task).unwrap_or_default();
        Context { shared: self.clone(), component, task, woken: Arc::default(), attempt: 0, restored: None }
    }

    /// Which of `reader`'s tasks are nearest to a sender. If the two components run side by side on
    /// the same threads, each thread feeds its own tasks and tuples stay in one core's cache.
    /// Otherwise that would leave some idle, and all those in this share count.
    pub fn near(&self, sender: &Context, reader: usize) -> impl Fn(TaskId) -> bool {
        let threads = |component| {
            let tasks = self.layout.tasks_of(component).ids();
            tasks.filter_map(|task| self.post.thread_of(task)).collect::<BTreeSet<usize>>()
        };
        let own_thread =
            self.post.thread_of(sender.task).filter(|_| threads(sender.component) == threads(reader));
        move |task| self.post.thread_of(task).is_some_and(|thread| own_thread.is_none_or(|own| own == thread))
    }

    pub fn published(&self, task: TaskId) -> MutexGuard<'_, Published> {
        self.published[task as usize - 1].lock()
    }

    pub fn account(&self, task: TaskId) -> MutexGuard<'_, Account> {
        let component = || &self.graph().components[self.layout.component_of(task).unwrap_or_default()];
        self.accounts[task as usize - 1]
            .get_or_init(|| Box::new(Mutex::new(Account::new(component()))))
            .lock()
    }

    /// Different for each task, and in each process.
    pub fn random_seed(&self, task: TaskId) -> u64 {
        self.randomness.hash_one(task)
    }
}

fn readers(graph: &Graph) -> Vec<Vec<(usize, usize)>> {
    let mut readers = vec![Vec::new(); graph.components.len()];
    for (reader, component) in graph.components.iter().enumerate() {
        for (nth, input) in component.inputs.iter().enumerate() {
            graph
                .position(&input.component)
                .into_iter()
                .for_each(|source| readers[source].push((reader, nth)));
        }
    }
    readers
}

/// An executor that may block gets its own thread. Of the others, the nth of every component in
/// this share run on the same thread, so that a pipeline tends to stay on one core.
fn assign_threads(graph: &Graph, layout: &Layout, placement: &Placement) -> Vec<Vec<TaskId>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut threads = vec![Vec::new(); cores];
    let mut seen = vec![0; graph.components.len()];
    for executor in &placement.shares[placement.this_share] {
        let component = layout.component_of(executor.first).unwrap_or_default();
        if graph.components[component].blocking {
            threads.push(executor.ids().collect());
        } else {
            threads[seen[component] % cores].extend(executor.ids());
            seen[component] += 1;
        }
    }
    threads.retain(|tasks| !tasks.is_empty());
    threads.iter_mut().for_each(|tasks| tasks.sort_unstable());
    threads
}
