//! What a bolt task has taken in and settled during one turn, and which inputs it still holds.

use super::{Account, Examples};
use crate::Context;
use crate::exec::metronome::PERIOD;
use pampero_topology::readings::{Failures, Flow, Tally};
use pampero_topology::status::Figures;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Held inputs are timed in this many groups to a timeout.
const ERAS: u32 = 32;

/// Where and when a held input came in. Those of one run have the same.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Ticket {
    /// Since the task opened.
    taken_ns: u64,
    input: u32,
    is_in_a_tree: bool,
}

/// Tickets in the order that they came, with repeats counted.
#[derive(Default)]
struct Runs(Vec<(Ticket, u64)>);

impl Runs {
    #[inline(always)]
    fn push(&mut self, ticket: Ticket) {
        match self.0.last_mut() {
            Some((last, count)) if *last == ticket => *count += 1,
            _ => self.0.push((ticket, 1)),
        }
    }
}

/// Held inputs of about one age.
struct Era {
    unsettled: u64,
    due: Instant,
}

/// The task's figures as a run begins, without what handles have added to them.
pub struct Mark([u64; 3]);

pub struct Intake {
    pub failures: Failures,
    pub examples: Examples,
    opened: Instant,
    /// For each input: the positions of its source, and of the stream among that one's.
    sources: Vec<(usize, usize)>,
    flows: Vec<Flow>,
    /// The turn's tuples, and the time that they took.
    executed: u64,
    worked: Duration,
    current: Ticket,
    taken: Runs,
    acked: Runs,
    failed: Runs,
    handles_acked: u64,
    handles_failed: u64,
    holding: u64,
    timeout: Option<Duration>,
    eras: BTreeMap<u64, Era>,
}

impl Intake {
    pub fn new(context: &Context) -> Self {
        let graph = context.shared.graph();
        let sources = context.declared().inputs.iter().map(|input| graph.locate(input).unwrap_or_default());
        let sources = Vec::from_iter(sources);
        Self {
            failures: Failures::default(),
            examples: Examples::default(),
            opened: Instant::now(),
            flows: vec![Flow::default(); sources.len()],
            sources,
            executed: 0,
            worked: Duration::ZERO,
            current: Ticket::default(),
            taken: Runs::default(),
            acked: Runs::default(),
            failed: Runs::default(),
            handles_acked: 0,
            handles_failed: 0,
            holding: 0,
            timeout: graph.timeout,
            eras: BTreeMap::new(),
        }
    }

    pub fn begin_work(&mut self, now: Instant) {
        self.current.taken_ns = (now - self.opened).as_nanos() as u64;
    }

    pub fn end_work(&mut self, worked: Duration) {
        self.worked += worked;
    }

    fn mark(&self, figures: &Figures) -> Mark {
        let own = u64::wrapping_sub;
        Mark([
            figures.executed,
            own(figures.acked, self.handles_acked),
            own(figures.failed, self.handles_failed),
        ])
    }

    pub fn begin_run(&mut self, source: (usize, usize), figures: &Figures) -> Mark {
        self.current.input = self.sources.iter().position(|own| *own == source).unwrap_or(0) as u32;
        self.mark(figures)
    }

    pub fn end_run(&mut self, Mark(before): Mark, figures: &Figures) {
        let Mark(after) = self.mark(figures);
        let [tuples, acked, failed] = [0, 1, 2].map(|at| after[at].wrapping_sub(before[at]));
        if let Some(flow) = self.flows.get_mut(self.current.input as usize) {
            (flow.tuples, flow.acked, flow.failed) =
                (flow.tuples + tuples, flow.acked + acked, flow.failed + failed);
        }
        // A tuple that is tried again, or has waited for its time, takes time too.
        self.executed += tuples.max(acked + failed);
    }

    #[inline(always)]
    pub fn hold(&mut self, is_in_a_tree: bool) -> Ticket {
        let ticket = Ticket { is_in_a_tree, ..self.current };
        self.taken.push(ticket);
        ticket
    }

    #[inline(always)]
    pub fn ack_held(&mut self, ticket: Ticket) {
        self.handles_acked += 1;
        self.acked.push(ticket);
    }

    pub fn fail_held(&mut self, ticket: Ticket) {
        self.handles_failed += 1;
        self.failed.push(ticket);
    }

    /// The number of a ticket's era, and when the last in that era is overdue.
    fn era_of(&self, ticket: Ticket) -> Option<(u64, Instant)> {
        let timeout = self.timeout.filter(|_| ticket.is_in_a_tree)?;
        let length = (timeout / ERAS).as_nanos().max(1) as u64;
        let number = ticket.taken_ns / length;
        Some((number, self.opened + Duration::from_nanos((number + 1) * length) + timeout))
    }

    pub fn reset_timeout(&mut self, ticket: Ticket) {
        self.note_taken();
        if let Some(((number, _), timeout)) = self.era_of(ticket).zip(self.timeout) {
            self.eras.get_mut(&number).into_iter().for_each(|era| era.due = Instant::now() + timeout);
        }
    }

    fn note_taken(&mut self) {
        while let Some((ticket, count)) = self.taken.0.pop() {
            self.holding += count;
            if let Some((number, due)) = self.era_of(ticket) {
                self.eras.entry(number).or_insert(Era { unsettled: 0, due }).unsettled += count;
            }
        }
    }

    fn note_settled(&mut self, ticket: Ticket, count: u64) -> Option<&mut Flow> {
        self.holding = self.holding.saturating_sub(count);
        if let Some(era) = self.era_of(ticket).and_then(|(number, _)| self.eras.get_mut(&number)) {
            era.unsettled = era.unsettled.saturating_sub(count);
        }
        self.flows.get_mut(ticket.input as usize)
    }

    /// Ends a turn. Returns when a held input will be overdue.
    pub fn report(&mut self, account: &mut Account, now: Instant) -> Option<Instant> {
        let has_news = self.executed > 0 || !self.acked.0.is_empty() || !self.failed.0.is_empty();
        self.time_calls(account);
        self.note_taken();
        // A call that outlasts the timeout has sat on what the task holds, even if it settles them at last.
        for (_, era) in self.eras.extract_if(.., |_, era| era.unsettled == 0 || era.due <= now) {
            self.failures.overdue += era.unsettled;
        }
        while let Some((ticket, count)) = self.acked.0.pop() {
            let held =
                (now - self.opened).saturating_sub(Duration::from_nanos(ticket.taken_ns)).as_secs_f64();
            account.counts.settle.record(held, count);
            if let Some(flow) = self.note_settled(ticket, count) {
                (flow.acked, flow.settle_seconds) =
                    (flow.acked + count, flow.settle_seconds + held * count as f64);
            }
        }
        while let Some((ticket, count)) = self.failed.0.pop() {
            self.note_settled(ticket, count).into_iter().for_each(|flow| flow.failed += count);
        }
        if has_news {
            account.counts.inputs.add(&self.flows);
            self.flows.fill(Flow::default());
        }
        account.counts.failures.add(&std::mem::take(&mut self.failures));
        account.gauges.pending = self.holding;
        self.eras.values().filter(|era| era.unsettled > 0).map(|era| era.due).min()
    }

    /// No clock is read for a tuple, so each counts as the mean of its turn. But a turn ends at the first
    /// tuple after a beat, so whatever it has lasted beyond that is its last tuple's.
    fn time_calls(&mut self, account: &mut Account) {
        let (calls, worked) = (std::mem::take(&mut self.executed), std::mem::take(&mut self.worked));
        if calls == 0 {
            return;
        }
        let (mut acked, mean) = (0, worked.as_secs_f64() / calls as f64);
        for flow in &mut self.flows {
            (flow.execute_seconds, flow.settle_seconds) =
                (mean * flow.tuples as f64, mean * flow.acked as f64);
            acked += flow.acked;
        }
        let last = if calls > 1 && worked > PERIOD * 2 { (worked - PERIOD).as_secs_f64() } else { mean };
        let others = if calls > 1 { (worked.as_secs_f64() - last) / (calls - 1) as f64 } else { last };
        for (latency, count) in [(&mut account.counts.execute, calls), (&mut account.counts.settle, acked)] {
            let outliers = u64::from(last > mean && count > 0);
            latency.record(others, count - outliers);
            latency.record(last, outliers);
        }
    }
}
