//! A task's channels to all its subscribers: sends batches, and tells when credit has run out.

use super::batch::Anchor;
use super::budget::{Budget, MOST_ALLOWANCE};
use super::channel::Channel;
use super::mailbox::{Event, LinkLoss};
use super::message::{Barrier, Letter, Mark, Message};
use crate::api::tuple::sealed::AnyParents;
use crate::exec::watchdog::Pulse;
use crate::meter::Doing;
use crate::{Context, Watermark};
use pampero_topology::{TaskId, TaskRange, Values};
use std::time::{Duration, Instant};

pub struct Wires {
    pub context: Context,
    /// In the order of their receivers' ids.
    channels: Vec<Channel>,
    subscribers: Vec<Subscriber>,
    /// The channels that may have an open batch.
    unsent: Vec<usize>,
    edges: fastrand::Rng,
    blocked: bool,
    /// Whether it counts as blocked whatever its credit.
    is_paused: bool,
    /// The mark that every channel is known to carry.
    marked: Option<Mark>,
    /// Whether any channel may carry a mark other than the default.
    any_marked: bool,
    /// What every channel has been told.
    watermark: Watermark,
    last_link_loss: u64,
    bytes_sent: usize,
    /// For credit, in the middle of emits.
    pub waited: Duration,
}

/// One component. All the streams it reads share its channels, and so keep their order.
struct Subscriber {
    tasks: TaskRange,
    first_channel: usize,
    full_channels: usize,
    /// The number of full channels that leaves a tuple with nowhere to go.
    blocks_at: usize,
}

impl Wires {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            channels: Vec::new(),
            subscribers: Vec::new(),
            unsent: Vec::new(),
            edges: fastrand::Rng::with_seed(context.shared.random_seed(context.task)),
            blocked: false,
            is_paused: false,
            marked: None,
            any_marked: false,
            watermark: Watermark::default(),
            last_link_loss: 0,
            bytes_sent: 0,
            waited: Duration::ZERO,
        }
    }

    /// Adds a subscription, which can choose among `alternatives` of its tasks, and returns the
    /// channel to the first task. Subscriptions come in the order of their tasks.
    pub fn connect(&mut self, tasks: TaskRange, alternatives: usize) -> usize {
        match self.subscribers.last_mut().filter(|last| last.tasks == tasks) {
            Some(subscriber) => subscriber.blocks_at = subscriber.blocks_at.min(alternatives),
            None => {
                let first_channel = self.channels.len();
                self.channels.extend(tasks.ids().map(Channel::to));
                self.subscribers.push(Subscriber {
                    tasks,
                    first_channel,
                    full_channels: 0,
                    blocks_at: alternatives,
                });
            }
        }
        self.channels.len() - tasks.count()
    }

    #[inline(always)]
    pub fn is_full(&self, channel: usize) -> bool {
        self.channels[channel].full
    }

    /// Whether the task must take no more input until credit comes.
    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        self.blocked
    }

    pub fn pause(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.blocked = is_paused || self.lacks_credit();
    }

    pub fn lacks_credit(&self) -> bool {
        self.subscribers.iter().any(|it| it.full_channels >= it.blocks_at)
    }

    /// A reader that has no room.
    pub fn blocker(&self) -> Option<Doing> {
        let full = self.subscribers.iter().find(|it| self.blocked && it.full_channels >= it.blocks_at)?;
        self.context.shared.layout.component_of(full.tasks.first).map(Doing::blocked_by)
    }

    pub fn watermark(&self) -> Watermark {
        self.watermark
    }

    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// The bytes in all the batches sent so far, wrapping.
    #[inline(always)]
    pub fn bytes_sent(&self) -> usize {
        self.bytes_sent
    }

    /// See [`OpenBatch::try_push`](super::batch::OpenBatch::try_push).
    #[inline(always)]
    pub fn try_write(
        &mut self,
        at: usize,
        stream: usize,
        anchors: &[Anchor],
        values: &impl Values,
    ) -> Option<u64> {
        self.channels.get_mut(at)?.open.try_push(stream, anchors, values)
    }

    #[inline(always)]
    pub fn write(&mut self, at: usize, stream: usize, parents: AnyParents<'_>, values: &impl Values) {
        let channel = &mut self.channels[at];
        if channel.open.len() == 0 {
            begin(channel, at, &mut self.unsent, &self.context.shared.budget, self.edges.u64(..));
        }
        channel.open.push(stream, parents, &mut self.edges, values);
        if channel.open.len() >= channel.seal_at {
            self.send_full(at);
        }
    }

    #[cold]
    #[inline(never)]
    fn send_full(&mut self, at: usize) {
        self.send(at);
        // An executor with a thread of its own waits here, so one call can emit without end.
        while self.context.declared().blocking && self.channels[at].in_flight() > 2 * MOST_ALLOWANCE {
            let Context { shared, task, .. } = &self.context;
            let pulse = shared.pulse_of(*task);
            pulse.into_iter().for_each(Pulse::rest);
            let (reader, began) = (shared.layout.component_of(self.channels[at].to), Instant::now());
            let before = shared.account(*task).switch(Doing::blocked_by(reader.unwrap_or_default()), began);
            let events = shared.post.await_credit(*task, self.last_link_loss);
            shared.account(*task).switch(before, Instant::now());
            self.waited += began.elapsed();
            pulse.into_iter().for_each(|pulse| pulse.enter(*task));
            for event in events {
                if matches!(event, Event::Stop) {
                    return;
                }
                self.receive(&event);
            }
        }
    }

    fn send(&mut self, at: usize) {
        let (batch, position) = self.change(at, Channel::seal);
        self.bytes_sent = self.bytes_sent.wrapping_add(batch.len());
        self.marked = None;
        self.context.shared.post.send(Message::Tuples {
            from: self.context.task,
            to: self.channels[at].to,
            attempt: self.context.attempt,
            position,
            batch,
        });
    }

    fn send_all(&mut self) {
        while let Some(at) = self.unsent.pop() {
            self.channels[at].listed = false;
            if self.channels[at].open.len() > 0 {
                self.send(at);
            }
        }
    }

    /// Sends every open batch, and then a letter on each channel.
    fn broadcast(&mut self, letter: impl Fn(TaskId, TaskId, u64) -> Letter) {
        self.send_all();
        let Context { shared, task, attempt, .. } = &self.context;
        self.channels.iter().for_each(|channel| shared.post.send(letter(*task, channel.to, *attempt)));
    }

    pub fn announce(&mut self, watermark: Watermark) {
        if std::mem::replace(&mut self.watermark, watermark) != watermark {
            self.broadcast(|from, to, attempt| Message::Watermark { from, to, attempt, watermark });
        }
    }

    pub fn pass(&mut self, barrier: Barrier) {
        self.broadcast(|from, to, attempt| Message::Barrier { from, to, attempt, barrier });
    }

    /// Sends every open batch, then `mark` on each channel that does not carry it yet.
    pub fn flush(&mut self, mark: Mark) {
        self.send_all();
        let is_marking = mark != Mark::default();
        if !(std::mem::replace(&mut self.any_marked, is_marking) || is_marking)
            || self.marked.replace(mark) == Some(mark)
        {
            return;
        }
        for channel in &mut self.channels {
            if std::mem::replace(&mut channel.mark, mark) != mark {
                self.context.shared.post.send(Message::Mark {
                    from: self.context.task,
                    to: channel.to,
                    attempt: self.context.attempt,
                    mark,
                });
            }
        }
    }

    /// Acts on credits and lost links, and ignores other events.
    pub fn receive(&mut self, event: &Event) {
        match *event {
            Event::Letter(Message::Credit { from, attempt, position, allowance, .. })
                if attempt == self.context.attempt =>
            {
                if let Some(at) = self.channel_to(from) {
                    self.change(at, |channel, _| {
                        channel.credit(position, MOST_ALLOWANCE.min(allowance as usize))
                    });
                }
            }
            Event::LinkLost(LinkLoss { share, serial }) if serial > self.last_link_loss => {
                (self.last_link_loss, self.marked, self.watermark) = (serial, None, Watermark::default());
                for at in 0..self.channels.len() {
                    if self.context.shared.post.share_of(self.channels[at].to) == Some(share) {
                        self.change(at, |channel, _| channel.restart());
                    }
                }
            }
            _ => {}
        }
    }

    fn channel_to(&self, task: TaskId) -> Option<usize> {
        let Subscriber { tasks, first_channel, .. } =
            self.subscribers.get(self.subscribers.partition_point(|it| it.tasks.last < task))?;
        Some(first_channel + task.checked_sub(tasks.first)? as usize)
    }

    /// Every change to a channel's credit goes through here, to keep `blocked` true to it.
    fn change<T>(&mut self, at: usize, change: impl FnOnce(&mut Channel, &Budget) -> T) -> T {
        let channel = &mut self.channels[at];
        let was_full = channel.full;
        let result = change(channel, &self.context.shared.budget);
        if was_full != channel.full {
            let subscriber =
                self.subscribers.partition_point(|subscriber| subscriber.tasks.last < channel.to);
            let full = &mut self.subscribers[subscriber].full_channels;
            *full = if was_full { *full - 1 } else { *full + 1 };
            self.pause(self.is_paused);
        }
        result
    }
}

#[cold]
#[inline(never)]
fn begin(channel: &mut Channel, at: usize, unsent: &mut Vec<usize>, budget: &Budget, seed: u64) {
    channel.begin(budget, seed);
    if !std::mem::replace(&mut channel.listed, true) {
        unsent.push(at);
    }
}
