//! A bolt task's way in: a queue for each channel, served in turn, and the credit they earn.

use super::batch::{Batch, Reader};
use super::budget::{
    BATCH_OVERHEAD, FIRST_ALLOWANCE, MOST_ALLOWANCE, MOST_ALLOWANCE_IN_ONE_WORKER,
    MOST_ALLOWANCE_ON_ONE_THREAD,
};
use super::message::{Mark, Message};
use crate::Context;
use pampero_topology::{TaskId, TaskRange};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Allowances are sized to about this much of the task's work, so a slow bolt has a short queue.
const QUEUE_TIME: Duration = Duration::from_millis(100);

pub enum Item {
    Tuples { batch: Batch, position: u64 },
    Mark(Mark),
}

/// The receiving end of one channel.
struct Input {
    from: TaskId,
    component: usize,
    queue: VecDeque<Item>,
    mark: Mark,
    allowance: usize,
    paused: bool,
}

/// The batch that the task is working through.
pub struct Reading {
    pub reader: Reader,
    pub from: TaskId,
    pub component: usize,
    input: usize,
    position: u64,
}

pub struct Inbox {
    context: Context,
    /// The tasks of each source component, and where their inputs begin.
    sources: Vec<(TaskRange, usize)>,
    inputs: Vec<Input>,
    /// The inputs that have something queued and are not paused.
    ready: VecDeque<usize>,
    reading: Option<Reading>,
    ended: usize,
    drained: usize,
    pace: Pace,
}

/// How fast the task gets through its input while it has any, waits for credit included.
struct Pace {
    since: Instant,
    bytes: f64,
    seconds: f64,
}

impl Pace {
    fn bytes_per_second(&mut self, bytes: usize, now: Instant) -> f64 {
        const MEMORY: f64 = 0.75;
        self.bytes = self.bytes * MEMORY + bytes as f64;
        self.seconds = self.seconds * MEMORY + (now - std::mem::replace(&mut self.since, now)).as_secs_f64();
        self.bytes / self.seconds.max(1e-9)
    }
}

impl Inbox {
    pub fn new(context: &Context) -> Self {
        let (graph, layout) = (context.shared.graph(), &context.shared.layout);
        let mut components: Vec<usize> =
            context.declared().inputs.iter().filter_map(|input| graph.position(&input.component)).collect();
        components.sort_unstable();
        components.dedup();
        let (mut sources, mut inputs) = (Vec::new(), Vec::new());
        for component in components {
            sources.push((layout.tasks_of(component), inputs.len()));
            inputs.extend(layout.tasks_of(component).ids().map(|from| Input {
                from,
                component,
                queue: VecDeque::new(),
                mark: Mark::default(),
                allowance: FIRST_ALLOWANCE,
                paused: false,
            }));
        }
        let pace = Pace { since: Instant::now(), bytes: 0.0, seconds: 0.0 };
        Self {
            context: context.clone(),
            sources,
            inputs,
            ready: VecDeque::new(),
            reading: None,
            ended: 0,
            drained: 0,
            pace,
        }
    }

    fn input_of(&self, from: TaskId) -> Option<usize> {
        let (tasks, start) = self.sources.iter().find(|(tasks, _)| tasks.ids().contains(&from))?;
        Some(start + (from - tasks.first) as usize)
    }

    pub fn push(&mut self, from: TaskId, item: Item) {
        let Some(at) = self.input_of(from) else { return };
        if self.is_empty() {
            self.pace.since = Instant::now();
        }
        let input = &mut self.inputs[at];
        if input.queue.is_empty() && !input.paused {
            self.ready.push_back(at);
        }
        // Only the latest of several marks in a row counts, so marks cannot pile up.
        if let (Some(Item::Mark(_)), Item::Mark(_)) = (input.queue.back(), &item) {
            input.queue.pop_back();
        }
        input.queue.push_back(item);
    }

    /// Forgets what a lost worker's tasks had said. They say it again on a new link.
    pub fn link_lost(&mut self, worker: usize) {
        for at in 0..self.inputs.len() {
            let from = self.inputs[at].from;
            if self.context.shared.post.worker_of(from) == Some(worker) {
                self.push(from, Item::Mark(Mark::default()));
            }
        }
    }

    /// Holds one channel back after the batch being read, or lets it go on. Its sender runs out of
    /// credit, and the other channels flow.
    #[cfg_attr(not(test), expect(dead_code, reason = "only barrier alignment pauses an input"))]
    pub fn set_paused(&mut self, from: TaskId, paused: bool) {
        let Some(at) = self.input_of(from) else { return };
        self.inputs[at].paused = paused;
        self.ready.retain(|&ready| ready != at);
        if !paused && !self.inputs[at].queue.is_empty() {
            self.ready.push_back(at);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.reading.is_none() && self.ready.is_empty()
    }

    /// What holds for all the inputs, once everything queued has been read.
    pub fn mark(&self) -> Mark {
        let all = |count| self.is_empty() && count == self.inputs.len();
        Mark { ended: all(self.ended), drained: all(self.drained) }
    }

    /// The batch to read from, after applying any marks that come before it.
    pub fn reading(&mut self) -> Option<&mut Reading> {
        while self.reading.is_none() {
            let at = self.ready.pop_front()?;
            let input = &mut self.inputs[at];
            let mark = match input.queue.pop_front()? {
                Item::Mark(mark) => mark,
                Item::Tuples { batch, position } => {
                    let (from, component) = (input.from, input.component);
                    self.reading =
                        Some(Reading { reader: Reader::new(batch), from, component, input: at, position });
                    Mark::default()
                }
            };
            let before = std::mem::replace(&mut input.mark, mark);
            self.ended = self.ended + usize::from(mark.ended) - usize::from(before.ended);
            self.drained = self.drained + usize::from(mark.drained) - usize::from(before.drained);
            if !input.queue.is_empty() {
                self.ready.push_back(at);
            }
        }
        self.reading.as_mut()
    }

    /// Counts time spent on input that has already been read, such as a sink's write.
    pub fn charge(&mut self, spent: Duration) {
        if self.is_empty() {
            self.pace.seconds += spent.as_secs_f64();
        }
    }

    /// If the batch has been read to its end, gives its sender credit for it.
    pub fn credit_if_read(&mut self) {
        let Some(reading) = self.reading.take_if(|reading| reading.reader.is_done()) else { return };
        let shared = &self.context.shared;
        let batch = reading.reader.into_batch();
        let cost = batch.len() + BATCH_OVERHEAD;
        shared.budget.recycle(batch.into_buffer());

        let input = &mut self.inputs[reading.input];
        let competing = self.ready.len() + usize::from(input.queue.is_empty());
        let in_time = self.pace.bytes_per_second(cost, Instant::now()) * QUEUE_TIME.as_secs_f64();
        // A busy channel has dozens of turns' batches on the way, so this lets it grow, while a
        // quiet one gives its share of the budget back.
        let in_use = (cost * 64).max(input.allowance - input.allowance / 16);
        let most = match shared.post.thread_of(reading.from) {
            None => MOST_ALLOWANCE,
            thread if thread == shared.post.thread_of(self.context.task) => MOST_ALLOWANCE_ON_ONE_THREAD,
            Some(_) => MOST_ALLOWANCE_IN_ONE_WORKER,
        };
        let wanted = in_use.min(in_time as usize / competing.max(1)).clamp(1, most);
        input.allowance = shared.budget.regrant(input.allowance, wanted);
        let (position, allowance) = (reading.position, input.allowance as u32);
        shared.post.send(Message::Credit { from: self.context.task, to: reading.from, position, allowance });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::shared::Shared;
    use crate::testing::stubs::{Declared, Discard};
    use crate::{Placement, TopologyBuilder};

    /// The inbox of task 3, which reads from tasks 1 and 2.
    fn inbox() -> Inbox {
        let mut builder = TopologyBuilder::new("inbox");
        builder.spout("source", || Declared(vec![("default".into(), vec!["n".into()])])).parallelism(2);
        builder.bolt("sink", || Discard).shuffle("source");
        let topology = builder.build().unwrap();
        let placement = Placement::alone(&topology);
        Inbox::new(&Shared::new(topology, &placement, Box::new(|| ())).unwrap().context(3))
    }

    fn senders_read(inbox: &mut Inbox) -> Vec<TaskId> {
        let read = || {
            let from = inbox.reading()?.from;
            inbox.credit_if_read();
            Some(from)
        };
        std::iter::from_fn(read).collect()
    }

    fn tuples() -> Item {
        Item::Tuples { batch: Batch::default(), position: 0 }
    }

    #[test]
    fn inputs_take_turns_and_a_paused_one_waits() {
        let mut inbox = inbox();
        [1, 1, 1, 2, 2].into_iter().for_each(|from| inbox.push(from, tuples()));
        assert_eq!(senders_read(&mut inbox), [1, 2, 1, 2, 1]);

        inbox.push(1, tuples());
        inbox.set_paused(1, true);
        [1, 2, 2].into_iter().for_each(|from| inbox.push(from, tuples()));
        assert_eq!(senders_read(&mut inbox), [2, 2]);
        inbox.set_paused(1, false);
        assert_eq!(senders_read(&mut inbox), [1, 1]);
    }

    #[test]
    fn input_has_ended_only_while_every_channel_says_so() {
        let mut inbox = inbox();
        let ended = Mark { ended: true, drained: false };
        let mut after = |from, item| {
            inbox.push(from, item);
            senders_read(&mut inbox);
            inbox.mark().ended
        };
        assert!(!after(1, Item::Mark(ended)));
        assert!(after(2, Item::Mark(ended)));
        assert!(!after(1, tuples()));
        assert!(after(1, Item::Mark(ended)));
    }
}
