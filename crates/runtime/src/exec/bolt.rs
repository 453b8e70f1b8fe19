//! Drives one bolt task.

use super::executor::{Task, Wait, stage_of};
use super::guard::guard;
use super::journal::{Journal, is_invalid_input, is_unavailable};
use super::metronome::Slice;
use super::outage;
use super::retry::Retry;
use crate::api::bolt::Current;
use crate::api::tuple::Origin;
use crate::flow::acker::Acker;
use crate::flow::batch::{Anchor, Reader};
use crate::flow::inbox::{Inbox, Item, Reading};
use crate::flow::mailbox::Event;
use crate::flow::message::{Mark, Message};
use crate::flow::router::Router;
use crate::{Bolt, BoltOutput, Context, Result, Tuple};
use anyhow::anyhow;
use pampero_topology::Component;
use std::cell::Cell;
use std::time::Instant;

/// The loop over a batch, compiled for each bolt type so that `execute` is inlined into it.
pub trait DriveBolt: Bolt {
    /// Executes tuples until the batch, the run of one stream, the credit or the time runs out.
    fn drive(&mut self, reading: &mut Reading, source: &Component, slice: Slice<'_>, out: &mut BoltOutput);
}

impl<B: Bolt> DriveBolt for B {
    fn drive(&mut self, reading: &mut Reading, source: &Component, slice: Slice<'_>, out: &mut BoltOutput) {
        let Some((stream, implied)) = reading.reader.peek() else { return };
        let origin = &Origin { stream: &source.streams[stream], component: &source.name, task: reading.from };
        match implied {
            true => execute_run::<true>(self, &mut reading.reader, stream, origin, slice, out),
            false => execute_run::<false>(self, &mut reading.reader, stream, origin, slice, out),
        }
    }
}

#[inline(never)]
fn execute_run<const IMPLIED: bool>(
    bolt: &mut impl Bolt,
    reader: &mut Reader,
    stream: usize,
    origin: &Origin<'_>,
    slice: Slice<'_>,
    out: &mut BoltOutput,
) {
    let (offset, executed_before, mut again) = (reader.offset(), out.journal.figures.executed, false);
    reader.read_while::<IMPLIED>(stream, |record| {
        let input = Tuple {
            values: record.values.clone(),
            anchors: record.anchors(),
            children: Cell::new(0),
            origin,
        };
        let emitted_before = out.router.emitted;
        out.current = Current::Open;
        let result = guard(|| bolt.execute(input, out));
        out.journal.figures.executed += 1;
        if result.is_err() || out.current == Current::Open {
            again = went_wrong(result, record.anchors(), emitted_before, out);
            if out.outage {
                return false;
            }
        }
        !out.router.wires.is_blocked() && !slice.is_over()
    });
    if again {
        out.journal.figures.executed -= 1;
        reader.go_back(offset, out.journal.figures.executed - executed_before);
    }
}

/// Returns whether the tuple is to be executed again.
#[cold]
fn went_wrong(result: Result<()>, anchors: &[Anchor], emitted_before: u64, out: &mut BoltOutput) -> bool {
    let Err(error) = result else {
        if !anchors.is_empty() {
            out.journal.record(&anyhow!("a tuple was not acked, failed or held, so it will time out"));
        }
        return false;
    };
    out.outage = is_unavailable(&error);
    match out.outage || is_invalid_input(&error) {
        true => out.journal.record_fault("go on", &error),
        false => out.journal.record(&error),
    }
    // What it has emitted or held is part of the tree, and only a replay can take that back.
    let again = out.outage && out.current == Current::Open && out.router.emitted == emitted_before;
    if !again && out.current != Current::Settled {
        out.fail_trees(anchors, &error);
    }
    again
}

pub struct BoltTask {
    context: Context,
    bolt: Box<dyn DriveBolt>,
    inbox: Inbox,
    out: BoltOutput,
    next_tick: Option<Instant>,
    /// Whether there has been work since `flush` last succeeded.
    owes_flush: bool,
    /// Whether `finish` has yet to succeed on all the input so far.
    owes_finish: bool,
    /// For `flush` and `finish`. No input is taken while either is failing.
    retry: Retry,
    /// For `execute`, while it finds something unavailable.
    stall: Retry,
    /// Whether the spouts have been told of an outage, and not yet of its end.
    announced: bool,
}

impl BoltTask {
    pub fn new(context: &Context, bolt: Box<dyn DriveBolt>) -> Self {
        let journal = Journal::new(context);
        let acker = Acker::new(context.shared.clone(), context.task);
        Self {
            context: context.clone(),
            bolt,
            inbox: Inbox::new(context),
            out: BoltOutput {
                router: Router::new(context),
                acker,
                journal,
                current: Current::Open,
                outage: false,
            },
            next_tick: context.declared().tick.map(|period| Instant::now() + period),
            owes_flush: false,
            owes_finish: true,
            retry: Retry::default(),
            stall: Retry::default(),
            announced: false,
        }
    }

    pub fn tick(&mut self) {
        self.owes_flush = true;
        if let Err(error) = guard(|| self.bolt.tick(&mut self.out)) {
            self.out.journal.record(&error);
        }
    }

    fn tick_if_due(&mut self, now: Instant) {
        let Some((due, period)) = self.next_tick.zip(self.context.declared().tick) else { return };
        if due <= now {
            self.tick();
            // Ticks that were missed are not made up for.
            let after = Instant::now();
            self.next_tick = Some(if due + period > after { due + period } else { after + period });
        }
    }

    fn execute(&mut self) {
        let shared = &self.context.shared;
        let slice = shared.metronome.slice();
        let failed_before = self.out.journal.figures.errors;
        while let Some(reading) = self.inbox.reading() {
            let source = &shared.graph().components[reading.component];
            self.bolt.drive(reading, source, slice, &mut self.out);
            (self.owes_flush, self.owes_finish) = (true, true);
            self.inbox.credit_if_read();
            if std::mem::take(&mut self.out.outage) {
                self.stall.failed();
                self.announced = true;
                return outage::announce(&self.context, true);
            }
            self.stall.succeeded();
            if self.out.journal.figures.errors == failed_before {
                self.out.journal.clear_fault();
            }
            if self.out.router.wires.is_blocked() || slice.is_over() {
                break;
            }
        }
    }

    /// Makes the calls that are owed, and stops at the first that fails.
    fn settle(&mut self) -> Result<()> {
        if self.owes_finish && self.inbox.mark().ended {
            guard(|| self.bolt.finish(&mut self.out))?;
            (self.owes_flush, self.owes_finish) = (true, false);
        }
        if self.owes_flush {
            let began = Instant::now();
            guard(|| self.bolt.flush(&mut self.out))?;
            self.inbox.charge(began.elapsed());
            self.owes_flush = false;
        }
        Ok(())
    }

    fn takes_input(&self, now: Instant) -> bool {
        !self.out.router.wires.is_blocked() && self.retry.due().is_none() && self.stall.allows(now)
    }
}

impl Task for BoltTask {
    fn receive(&mut self, event: Event) {
        self.out.router.wires.receive(&event);
        match event {
            Event::Letter(Message::Tuples { from, position, batch, .. }) => {
                self.inbox.push(from, Item::Tuples { batch, position })
            }
            Event::Letter(Message::Mark { from, mark, .. }) => self.inbox.push(from, Item::Mark(mark)),
            Event::LinkLost(loss) => self.inbox.link_lost(loss.worker),
            Event::Letter(_) | Event::Wake(_) | Event::Mode(_) | Event::TreesLost | Event::Stop => {}
        }
    }

    fn turn(&mut self, now: Instant) -> Wait {
        self.owes_flush |= self.context.take_wake();
        if self.takes_input(now) {
            self.tick_if_due(now);
        }
        if self.takes_input(now) {
            match self.inbox.is_empty() {
                // Only another tuple can show whether an outage is over.
                true => self.stall.lapse(),
                false => self.execute(),
            }
        }
        if self.retry.allows(now) {
            match self.settle() {
                Ok(()) if self.retry.due().is_none() => {}
                Ok(()) => {
                    self.retry.succeeded();
                    self.out.journal.clear_fault();
                }
                Err(error) => {
                    self.retry.failed();
                    self.out.journal.record_fault("go on", &error);
                    self.announced = true;
                    outage::announce(&self.context, true);
                }
            }
        }
        if self.retry.due().or(self.stall.due()).is_none() && std::mem::take(&mut self.announced) {
            outage::announce(&self.context, false);
        }
        let mark = if self.retry.due().is_none() { self.inbox.mark() } else { Mark::default() };
        self.out.router.wires.flush(mark);
        self.out.acker.flush();
        self.out.journal.figures.emitted = self.out.router.emitted;
        self.out.journal.publish(stage_of(mark));

        let until = match self.takes_input(now) {
            true if self.inbox.is_empty() && self.stall.due().is_none() => self.next_tick,
            true => Some(now),
            false => self.retry.due().or(self.stall.due().filter(|&due| due > now)),
        };
        Wait { until, for_credit: self.out.router.wires.is_blocked() }
    }

    fn close(self: Box<Self>) {
        let Self { mut bolt, mut out, .. } = *self;
        if let Err(error) = guard(|| bolt.close()) {
            out.journal.record(&error);
        }
        out.journal.discard(bolt);
    }
}
