//! A whole topology on the calling thread, by a clock that moves only when it is told to.

use crate::api::builder::{Code, Factory};
use crate::exec::seat::Seat;
use crate::exec::shared::Shared;
use crate::flow::mailbox::Event;
use crate::{Bolt, Placement, Result, Spout, Topology};
use anyhow::bail;
use pampero_topology::status::{Figures, RecordedError};
use pampero_topology::{Component, Graph, Grouping, Guarantee, Input, Kind, Mode};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

/// A long wait is not taken in more steps than this, however often tasks would look at the clock.
const MOST_STEPS: u32 = 20_000;

/// Stand-ins keep the declarations of what they replace.
#[doc(hidden)]
impl Topology {
    pub fn replace_spout<S: Spout>(&mut self, at: usize, make: impl Fn() -> S + Send + Sync + 'static) {
        self.code[at].factory = Factory::Spout(Arc::new(move || Box::new(make())));
    }

    pub fn replace_bolt<B: Bolt>(&mut self, at: usize, make: impl Fn() -> B + Send + Sync + 'static) {
        self.code[at].factory = Factory::Bolt(Arc::new(move || Box::new(make())));
    }

    /// Adds a bolt that reads one stream.
    pub fn tap<B: Bolt>(
        &mut self,
        component: &str,
        stream: &str,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) {
        let inputs = vec![Input::new(component, stream, Grouping::Global)];
        self.graph
            .components
            .push(Component { inputs, ..Component::new(format!("{component}.{stream}"), Kind::Bolt) });
        let factory = Factory::Bolt(Arc::new(move || Box::new(make())));
        self.code.push(Code { factory, choosers: vec![None], sets_aside: false });
    }
}

/// Each component is one task, and nothing is replayed. The same calls give the same results.
pub struct Simulation {
    shared: Arc<Shared>,
    /// By task id, less one.
    seats: Vec<Seat>,
    now: Instant,
}

impl Simulation {
    /// `clock` is the time that it begins at, in milliseconds since 1970.
    pub fn start(mut topology: Topology, clock: i64) -> Result<Self> {
        let graph = &mut topology.graph;
        (graph.guarantee, graph.checkpoints, graph.timeout) = (Guarantee::AtMostOnce, None, None);
        graph.components.iter_mut().for_each(|it| (it.executors, it.tasks, it.blocking) = (1, 1, false));
        let (tasks, placement) = (graph.tasks(), Placement::alone(&topology));
        let shared = Shared::new(topology, &placement, Box::new(|| ()))?;
        shared.test_clock.get_or_init(|| AtomicI64::new(clock));
        let mut seats = Vec::from_iter((1..=tasks).map(|task| Seat::new(shared.context(task))));
        seats.iter_mut().for_each(|seat| seat.receive(Event::Mode(Mode::Active), &shared.pulses[0]));
        let mut simulation = Self { shared, seats, now: Instant::now() };
        simulation.settle().map(|()| simulation)
    }

    pub fn graph(&self) -> &Graph {
        self.shared.graph()
    }

    /// Does all that can be done without time passing, and waits for shell bolts' processes.
    pub fn settle(&mut self) -> Result<()> {
        let (pulse, mut events) = (&self.shared.pulses[0], Vec::new());
        loop {
            self.seats.iter_mut().for_each(|seat| seat.turn(self.now, pulse));
            if let Some(fault) =
                (1..=self.graph().tasks()).find_map(|task| self.shared.published(task).fault.clone())
            {
                bail!(fault.message);
            }
            let mut is_busy = self.due().is_some_and(|due| due <= self.now);
            for mailbox in &self.shared.post.mailboxes {
                mailbox.take(&mut events, None);
                for (task, event) in events.drain(..).filter_map(|event| Some((event.recipient()?, event))) {
                    self.seats[task as usize - 1].receive(event, pulse);
                    is_busy = true;
                }
            }
            match self.seats.iter().any(|seat| seat.wait.for_backlog) {
                _ if is_busy => {}
                true => std::thread::sleep(Duration::from_millis(1)),
                false => return Ok(()),
            }
        }
    }

    fn due(&self) -> Option<Instant> {
        self.seats.iter().filter_map(|seat| seat.wait.until).min()
    }

    pub fn wait(&mut self, time: Duration) -> Result<()> {
        let (began, began_ms, end) = (self.now, self.shared.now_ms(), self.now + time);
        let least = Duration::from_millis(1).max(time / MOST_STEPS);
        while self.now < end {
            self.now = self.due().unwrap_or(end).max(self.now + least).min(end);
            let clock = began_ms + (self.now - began).as_millis() as i64;
            self.shared.test_clock.get().into_iter().for_each(|it| it.store(clock, Ordering::Relaxed));
            self.settle()?;
        }
        // So that each has read the clock before its next tuple.
        self.seats.iter().for_each(|seat| seat.context.waker().wake());
        self.settle()
    }

    /// The figures of all the tasks together, and each one's latest errors.
    pub fn account(&self) -> (Figures, Vec<RecordedError>) {
        let (mut figures, mut errors) = (Figures::default(), Vec::new());
        for published in (1..=self.graph().tasks()).map(|task| self.shared.published(task)) {
            figures.add(&published.figures);
            errors.extend(published.errors.iter().cloned());
        }
        (figures, errors)
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.seats.drain(..).for_each(Seat::close);
    }
}
