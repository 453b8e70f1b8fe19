//! A bolt task's way in: a queue for each channel, served in turn, and the credit they earn.

use super::batch::{Batch, Reader};
use super::budget::{
    BATCH_OVERHEAD, FIRST_ALLOWANCE, MOST_ALLOWANCE, MOST_ALLOWANCE_IN_ONE_SHARE,
    MOST_ALLOWANCE_ON_ONE_THREAD,
};
use super::feeds::{Feeds, InputTime};
use super::message::{Barrier, Mark, Message};
use crate::{Context, Watermark};
use pampero_topology::{DEAD_LETTERS, TaskId, TaskRange};
use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::{Duration, Instant};

/// Allowances are sized to about this much of the task's work, so a slow bolt has a short queue.
const QUEUE_TIME: Duration = Duration::from_millis(100);

pub enum Item {
    Tuples { batch: Batch, position: u64 },
    Mark(Mark),
    Watermark(Watermark),
    Barrier(Barrier),
}

/// What has come to the front of the inbox.
pub enum Arrival<'a> {
    Tuples(&'a mut Reading),
    /// A sender's watermark has moved, or its input has ended or gone on after all.
    News {
        from: TaskId,
        ended: bool,
    },
}

/// One source component's channels.
struct Source {
    tasks: TaskRange,
    /// Where its inputs begin.
    start: usize,
}

/// The receiving end of one channel.
struct Input {
    from: TaskId,
    component: usize,
    queue: VecDeque<Item>,
    mark: Mark,
    watermark: Watermark,
    allowance: usize,
    /// What its batches have taken of that, until they are read to the end.
    waiting: usize,
    /// Whether it has come to a barrier that others have not. Its sender runs out of credit meanwhile.
    paused: bool,
}

/// The batch that the task is working through.
pub struct Reading {
    pub reader: Reader,
    pub from: TaskId,
    pub component: usize,
    /// Its channel's.
    pub watermark: i64,
    /// Until the task first takes it up.
    pub is_new: bool,
    input: usize,
    position: u64,
}

pub struct Inbox {
    context: Context,
    sources: Vec<Source>,
    feeds: Feeds,
    inputs: Vec<Input>,
    /// The inputs that have something queued and are not paused.
    ready: VecDeque<usize>,
    reading: Option<Reading>,
    ended: usize,
    drained: usize,
    /// How many inputs have some of the budget.
    drawing: usize,
    /// The barrier that is coming in, and on how many inputs it has.
    barrier: (Barrier, usize),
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
        let (mut sources, mut timed, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for component in components {
            let source = &graph.components[component];
            let is_timed = context.shared.timed[component]
                && context
                    .declared()
                    .inputs
                    .iter()
                    .any(|it| it.component == source.name && it.stream != DEAD_LETTERS);
            let (tasks, start) = (layout.tasks_of(component), inputs.len());
            sources.push(Source { tasks, start });
            timed.extend(is_timed.then(|| (component, start..start + tasks.count())));
            inputs.extend(tasks.ids().map(|from| Input {
                from,
                component,
                queue: VecDeque::new(),
                mark: Mark::default(),
                watermark: Watermark::default(),
                allowance: FIRST_ALLOWANCE,
                waiting: 0,
                paused: false,
            }));
        }
        let pace = Pace { since: Instant::now(), bytes: 0.0, seconds: 0.0 };
        Self {
            context: context.clone(),
            sources,
            feeds: Feeds::new(graph, timed),
            inputs,
            ready: VecDeque::new(),
            reading: None,
            ended: 0,
            drained: 0,
            drawing: 0,
            barrier: Default::default(),
            pace,
        }
    }

    fn input_of(&self, from: TaskId) -> Option<usize> {
        let Source { tasks, start } =
            self.sources.iter().find(|source| source.tasks.ids().contains(&from))?;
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
        // Only the latest of its kind since the last tuples or barrier counts, so they cannot pile up.
        let statements =
            input.queue.iter().rev().take_while(|it| matches!(it, Item::Mark(_) | Item::Watermark(_)));
        if let Some(back) = statements.map(discriminant).position(|kind| kind == discriminant(&item)) {
            input.queue.remove(input.queue.len() - 1 - back);
        }
        if let Item::Tuples { batch, .. } = &item {
            input.waiting += batch.len() + BATCH_OVERHEAD;
        }
        input.queue.push_back(item);
    }

    /// Forgets what a lost share's tasks had said. They say it again on a new link.
    pub fn link_lost(&mut self, share: usize) {
        for at in 0..self.inputs.len() {
            let from = self.inputs[at].from;
            if self.context.shared.post.share_of(from) == Some(share) {
                self.push(from, Item::Mark(Mark::default()));
            }
        }
    }

    pub fn senders(&self) -> impl Iterator<Item = TaskId> {
        self.inputs.iter().map(|input| input.from)
    }

    /// The barrier that has come on every input.
    pub fn aligned(&self) -> Option<Barrier> {
        (self.barrier.1 == self.inputs.len()).then_some(self.barrier.0)
    }

    pub fn is_aligning(&self) -> bool {
        self.barrier.1 > 0
    }

    /// Goes on after a barrier.
    pub fn release(&mut self) {
        (self.barrier.1, self.pace.since) = (0, Instant::now());
        for (at, input) in self.inputs.iter_mut().enumerate() {
            if std::mem::take(&mut input.paused) && !input.queue.is_empty() {
                self.ready.push_back(at);
            }
        }
    }

    pub fn time(&self) -> InputTime {
        self.feeds
            .time(|at| InputTime { watermark: self.inputs[at].watermark, ended: self.inputs[at].mark.ended })
    }

    pub fn is_empty(&self) -> bool {
        self.reading.is_none() && self.ready.is_empty()
    }

    /// From 0 to 1: how much of its allowance the fullest channel that can be read has waiting.
    pub fn fill(&self) -> f64 {
        let inputs = self.ready.iter().copied().chain(self.reading.as_ref().map(|reading| reading.input));
        let fill = |at: usize| self.inputs[at].waiting as f64 / self.inputs[at].allowance.max(1) as f64;
        inputs.map(fill).fold(0.0, f64::max).min(1.0)
    }

    /// What holds for all the inputs, once everything queued has been read.
    pub fn mark(&self) -> Mark {
        let all = |count| self.is_empty() && count == self.inputs.len();
        Mark { ended: all(self.ended), drained: all(self.drained) }
    }

    /// The batch to read from, or news that comes before it.
    pub fn next(&mut self) -> Option<Arrival<'_>> {
        while self.reading.is_none() {
            let at = self.ready.pop_front()?;
            let input = &mut self.inputs[at];
            let (from, component, before, earlier) =
                (input.from, input.component, input.mark, input.watermark);
            match input.queue.pop_front()? {
                Item::Mark(mark) => input.mark = mark,
                Item::Watermark(new) => {
                    input.watermark = Watermark { time: new.time.max(earlier.time), ..new }
                }
                Item::Barrier(barrier) => {
                    (input.paused, self.barrier) = (true, (barrier, self.barrier.1 + 1))
                }
                Item::Tuples { batch, position } => {
                    let (reader, watermark) = (Reader::new(batch), earlier.time);
                    self.reading = Some(Reading {
                        reader,
                        from,
                        component,
                        watermark,
                        is_new: true,
                        input: at,
                        position,
                    });
                    input.mark = Mark::default();
                }
            }
            let Mark { ended, drained } = input.mark;
            self.ended = self.ended + usize::from(ended) - usize::from(before.ended);
            self.drained = self.drained + usize::from(drained) - usize::from(before.drained);
            if !input.queue.is_empty() && !input.paused {
                self.ready.push_back(at);
            }
            if ended != before.ended || input.watermark != earlier {
                return Some(Arrival::News { from, ended });
            }
        }
        self.reading.as_mut().map(Arrival::Tuples)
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
        input.waiting -= cost;
        let competing = self.ready.len() + usize::from(input.queue.is_empty());
        let in_time = self.pace.bytes_per_second(cost, Instant::now()) * QUEUE_TIME.as_secs_f64();
        // A busy channel has dozens of turns' batches on the way, so this lets it grow, while a
        // quiet one gives its part of the budget back.
        let in_use = (cost * 64).max(input.allowance - input.allowance / 16);
        let most = match shared.post.thread_of(reading.from) {
            None => MOST_ALLOWANCE,
            thread if thread == shared.post.thread_of(self.context.task) => MOST_ALLOWANCE_ON_ONE_THREAD,
            Some(_) => MOST_ALLOWANCE_IN_ONE_SHARE,
        };
        let wanted = in_use.min(in_time as usize / competing.max(1)).clamp(1, most);
        let draws = |input: &Input| usize::from(input.allowance > FIRST_ALLOWANCE);
        let others = self.drawing - draws(input);
        input.allowance = shared.budget.regrant(input.allowance, wanted, others + 1);
        self.drawing = others + draws(input);
        let (position, allowance) = (reading.position, input.allowance as u32);
        shared.post.send(Message::Credit {
            from: self.context.task,
            to: reading.from,
            attempt: self.context.attempt,
            position,
            allowance,
        });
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
        let mut senders = Vec::new();
        while let Some(arrival) = inbox.next() {
            if let Arrival::Tuples(reading) = arrival {
                senders.push(reading.from);
            }
            inbox.credit_if_read();
        }
        senders
    }

    fn tuples() -> Item {
        Item::Tuples { batch: Batch::default(), position: 0 }
    }

    #[test]
    fn inputs_take_turns_and_one_at_a_barrier_waits_for_the_others() {
        let mut inbox = inbox();
        [1, 1, 1, 2, 2].into_iter().for_each(|from| inbox.push(from, tuples()));
        assert_eq!(senders_read(&mut inbox), [1, 2, 1, 2, 1]);

        let barrier = Barrier { checkpoint: 7, full: false };
        inbox.push(1, Item::Barrier(barrier));
        [1, 1, 2, 2].into_iter().for_each(|from| inbox.push(from, tuples()));
        assert_eq!((senders_read(&mut inbox), inbox.aligned()), (vec![2, 2], None));
        inbox.push(2, Item::Barrier(barrier));
        assert_eq!((senders_read(&mut inbox), inbox.aligned()), (vec![], Some(barrier)));
        inbox.release();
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
