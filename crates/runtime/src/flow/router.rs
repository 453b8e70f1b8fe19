//! A task's way out: checks each emit, routes it, and sends batches as credit allows.

use super::batch::KeptRow;
use super::budget::{Budget, MOST_ALLOWANCE};
use super::channel::Channel;
use super::grouping::Picker;
use super::mailbox::{Event, LinkLoss};
use super::message::{Mark, Message};
use crate::api::tuple::sealed::Parents;
use crate::{Context, Error, Result};
use anyhow::{anyhow, ensure};
use pampero_topology::{DEFAULT_STREAM, Row, TaskId, TaskRange, Values, limits, unknown};

pub struct Router {
    outlets: Vec<Outlet>,
    default: Option<usize>,
    wires: Wires,
    row: KeptRow,
    chosen: Vec<TaskId>,
    pub emitted: u64,
}

/// One declared stream.
struct Outlet {
    arity: usize,
    direct: bool,
    /// Each subscription, with the subscriber's place in [`Wires::subscribers`].
    routes: Vec<(usize, Picker)>,
}

/// The channels to one component. All the streams it reads share them, and so keep their order.
struct Subscriber {
    tasks: TaskRange,
    channels: Vec<Channel>,
    full: usize,
    /// The number of full channels that leaves a tuple with nowhere to go.
    blocks_at: usize,
}

struct Wires {
    context: Context,
    subscribers: Vec<Subscriber>,
    /// The subscriber and target of each channel that may have an open batch.
    unsent: Vec<(usize, usize)>,
    edges: fastrand::Rng,
    blocked: bool,
    /// The mark that every channel is known to carry.
    marked: Option<Mark>,
    last_link_loss: u64,
    bytes_sent: usize,
}

impl Router {
    pub fn new(context: &Context) -> Self {
        let shared = &context.shared;
        let streams = &context.declared().streams;
        let outlet = |stream: &pampero_topology::Stream| Outlet {
            arity: stream.fields.len(),
            direct: stream.direct,
            routes: Vec::new(),
        };
        let mut outlets: Vec<Outlet> = streams.iter().map(outlet).collect();
        let mut subscribers: Vec<Subscriber> = Vec::new();
        for &(reader, nth) in &shared.readers[context.component] {
            let input = &shared.graph().components[reader].inputs[nth];
            let Some(stream) = streams.iter().position(|stream| stream.name == input.stream) else {
                continue;
            };
            let tasks = shared.layout.tasks_of(reader);
            let choose = shared.topology.code[reader].choosers[nth].as_ref().map(|make| make());
            let local = |task| shared.post.is_local(task);
            let picker = Picker::new(
                &input.grouping,
                &streams[stream],
                context.task,
                tasks.ids().collect(),
                local,
                choose,
            );
            match subscribers.last_mut().filter(|last| last.tasks == tasks) {
                Some(subscriber) => subscriber.blocks_at = subscriber.blocks_at.min(picker.alternatives()),
                None => {
                    let channels = tasks.ids().map(|_| Channel::new()).collect();
                    subscribers.push(Subscriber {
                        tasks,
                        channels,
                        full: 0,
                        blocks_at: picker.alternatives(),
                    });
                }
            }
            outlets[stream].routes.push((subscribers.len() - 1, picker));
        }
        let wires = Wires {
            context: context.clone(),
            subscribers,
            unsent: Vec::new(),
            edges: fastrand::Rng::with_seed(shared.random_seed(context.task)),
            blocked: false,
            marked: None,
            last_link_loss: 0,
            bytes_sent: 0,
        };
        let default = streams.iter().position(|stream| stream.name == DEFAULT_STREAM);
        Self { outlets, default, wires, row: KeptRow::default(), chosen: Vec::new(), emitted: 0 }
    }

    #[inline(always)]
    pub fn default_stream(&self) -> Result<usize> {
        self.default.ok_or_else(|| self.undeclared(DEFAULT_STREAM))
    }

    #[inline]
    pub fn stream(&self, name: &str) -> Result<usize> {
        let streams = &self.wires.context.declared().streams;
        streams.iter().position(|stream| stream.name == name).ok_or_else(|| self.undeclared(name))
    }

    #[cold]
    fn undeclared(&self, name: &str) -> Error {
        match self.wires.context.declared().streams.as_slice() {
            [] => anyhow!("emitted a tuple but declared no fields; declare them in `declare`"),
            streams => anyhow!(
                "emitted on an {}",
                unknown("stream", name, streams.iter().map(|stream| &stream.name))
            ),
        }
    }

    #[inline(always)]
    pub fn emit(
        &mut self,
        stream: usize,
        direct: Option<TaskId>,
        parents: &impl Parents,
        values: &impl Values,
    ) -> Result<()> {
        let outlet = &mut self.outlets[stream];
        if values.arity() != outlet.arity
            || outlet.direct != direct.is_some()
            || !values.row_nests_within(limits::NESTING)
            || values.row_len() > limits::ENCODED_TUPLE_BYTES
        {
            return Err(self.refusal(
                stream,
                direct,
                values.arity(),
                values.row_nests_within(limits::NESTING),
            ));
        }
        if let [(subscriber, picker)] = outlet.routes.as_mut_slice()
            && let Some(target) = picker.pick(values, &self.wires.subscribers[*subscriber].channels)
        {
            self.wires.write(*subscriber, target, stream, parents, values);
        } else {
            self.row.set(values);
            self.emit_kept_row(stream, direct, parents)?;
        }
        self.emitted += 1;
        Ok(())
    }

    /// The general case, kept out of the code that is inlined into each emit.
    #[inline(never)]
    fn emit_kept_row(&mut self, stream: usize, direct: Option<TaskId>, parents: &impl Parents) -> Result<()> {
        let row: Row<'_> = self.row.row();
        let routes = &mut self.outlets[stream].routes;
        if let Some(task) = direct {
            let reads_it = |(subscriber, _): &(usize, Picker)| {
                self.wires.subscribers[*subscriber].tasks.ids().contains(&task)
            };
            ensure!(
                routes.is_empty() || routes.iter().any(reads_it),
                "emitted to task {task}, which does not read that stream"
            );
        }
        for (subscriber, picker) in routes {
            let Subscriber { tasks, channels, .. } = &self.wires.subscribers[*subscriber];
            let tasks = *tasks;
            if let Some(target) = picker.pick(&row, channels) {
                self.wires.write(*subscriber, target, stream, parents, &row);
            } else if let Picker::Several(several) = picker {
                several.pick(row.clone(), direct, tasks.ids(), &mut self.chosen)?;
                for task in &self.chosen {
                    self.wires.write(*subscriber, (task - tasks.first) as usize, stream, parents, &row);
                }
            }
        }
        self.row.release();
        Ok(())
    }

    #[cold]
    fn refusal(&self, stream: usize, direct: Option<TaskId>, arity: usize, shallow: bool) -> Error {
        let stream = &self.wires.context.declared().streams[stream];
        let (name, fields) = (&stream.name, stream.fields.join(", "));
        match (stream.direct, direct) {
            _ if arity != stream.fields.len() => {
                anyhow!("emitted {arity} values on the stream `{name}`, whose fields are [{fields}]")
            }
            (true, None) => anyhow!("the stream `{name}` is direct, so an emit has to name a task"),
            (false, Some(_)) => anyhow!("an emit named a task, but the stream `{name}` is not direct"),
            _ if !shallow => anyhow!("emitted values nested deeper than the limit of {}", limits::NESTING),
            _ => anyhow!("emitted a tuple larger than the limit of {} MiB", limits::TUPLE_BYTES >> 20),
        }
    }

    /// Whether the task must take no more input until credit comes.
    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        self.wires.blocked
    }

    /// The bytes in all the batches sent so far, wrapping.
    #[inline(always)]
    pub fn bytes_sent(&self) -> usize {
        self.wires.bytes_sent
    }

    /// Sends every open batch, then `mark` on each channel that does not carry it yet.
    pub fn flush(&mut self, mark: Mark) {
        let wires = &mut self.wires;
        while let Some((subscriber, target)) = wires.unsent.pop() {
            let channel = &mut wires.subscribers[subscriber].channels[target];
            channel.listed = false;
            if channel.open.len() > 0 {
                wires.send(subscriber, target);
            }
        }
        if mark == Mark::default() || wires.marked.replace(mark) == Some(mark) {
            return;
        }
        for subscriber in &mut wires.subscribers {
            for (to, channel) in subscriber.tasks.ids().zip(&mut subscriber.channels) {
                if std::mem::replace(&mut channel.mark, mark) != mark {
                    wires.context.shared.post.send(Message::Mark { from: wires.context.task, to, mark });
                }
            }
        }
    }

    pub fn credit(&mut self, from: TaskId, position: u64, allowance: u32) {
        self.wires.credit(from, position, allowance);
    }

    pub fn link_lost(&mut self, loss: LinkLoss) {
        self.wires.link_lost(loss);
    }
}

impl Wires {
    #[inline(always)]
    fn write(
        &mut self,
        subscriber: usize,
        target: usize,
        stream: usize,
        parents: &impl Parents,
        values: &impl Values,
    ) {
        let channel = &mut self.subscribers[subscriber].channels[target];
        if channel.open.len() == 0 {
            channel.begin(&self.context.shared.budget);
            if !std::mem::replace(&mut channel.listed, true) {
                self.unsent.push((subscriber, target));
            }
        }
        channel.open.push(stream, parents, &mut self.edges, values);
        if channel.open.len() >= channel.seal_at {
            self.send_full(subscriber, target);
        }
    }

    #[inline(never)]
    fn send_full(&mut self, subscriber: usize, target: usize) {
        self.send(subscriber, target);
        // An executor with a thread of its own waits here, so one call can emit without end.
        let overdrawn =
            |wires: &Self| wires.subscribers[subscriber].channels[target].in_flight() > 2 * MOST_ALLOWANCE;
        while self.context.declared().blocking && overdrawn(self) {
            for event in self.context.shared.post.await_credit(self.context.task, self.last_link_loss) {
                match event {
                    Event::Letter(Message::Credit { from, position, allowance, .. }) => {
                        self.credit(from, position, allowance)
                    }
                    Event::LinkLost(loss) => self.link_lost(loss),
                    _ => return,
                }
            }
        }
    }

    fn send(&mut self, subscriber: usize, target: usize) {
        let to = self.subscribers[subscriber].tasks.first + target as TaskId;
        let (batch, position) = self.change(subscriber, target, Channel::seal);
        self.bytes_sent = self.bytes_sent.wrapping_add(batch.len());
        self.marked = None;
        self.context.shared.post.send(Message::Tuples { from: self.context.task, to, position, batch });
    }

    fn credit(&mut self, from: TaskId, position: u64, allowance: u32) {
        let Some(subscriber) = self.subscribers.iter().position(|it| it.tasks.ids().contains(&from)) else {
            return;
        };
        let target = (from - self.subscribers[subscriber].tasks.first) as usize;
        self.change(subscriber, target, |channel, _| {
            channel.credit(position, MOST_ALLOWANCE.min(allowance as usize))
        });
    }

    fn link_lost(&mut self, loss: LinkLoss) {
        if loss.serial <= self.last_link_loss {
            return;
        }
        self.last_link_loss = loss.serial;
        self.marked = None;
        for subscriber in 0..self.subscribers.len() {
            for (target, task) in self.subscribers[subscriber].tasks.ids().enumerate() {
                if self.context.shared.post.worker_of(task) == Some(loss.worker) {
                    self.change(subscriber, target, |channel, _| channel.restart());
                }
            }
        }
    }

    /// Every change to a channel's credit goes through here, to keep `blocked` true to it.
    fn change<T>(
        &mut self,
        subscriber: usize,
        target: usize,
        change: impl FnOnce(&mut Channel, &Budget) -> T,
    ) -> T {
        let Subscriber { channels, full, .. } = &mut self.subscribers[subscriber];
        let was_full = channels[target].full;
        let result = change(&mut channels[target], &self.context.shared.budget);
        if was_full != channels[target].full {
            *full = if was_full { *full - 1 } else { *full + 1 };
            self.blocked = self.subscribers.iter().any(|subscriber| subscriber.full >= subscriber.blocks_at);
        }
        result
    }
}
