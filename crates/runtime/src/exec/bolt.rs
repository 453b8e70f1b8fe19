//! Drives one bolt task.

use super::drive::{DriveBolt, execute_kept, execute_run};
use super::executor::{Task, Wait, stage_of};
use super::guard::guard;
use super::in_place::InPlace;
use super::lookahead::Lookahead;
use super::outage;
use super::retry::Retry;
use super::saving::{self, Saver};
use crate::checkpoint::protocol::{Pressure, Readiness};
use crate::flow::inbox::{Arrival, Inbox, Item};
use crate::flow::mailbox::{Event, Step};
use crate::flow::message::{Mark, Message};
use crate::meter::Doing;
use crate::state::key::Key;
use crate::time::{known, timing::Due};
use crate::{BoltOutput, Context, Result, Time, Timer, Transaction};
use anyhow::anyhow;
use pampero_topology::readings::Activity;
use pampero_topology::{Mode, limits};
use std::time::{Duration, Instant};

/// The longest that a task sleeps while the wall clock may make something due, since that can step.
const CLOCK_NAP: Duration = Duration::from_secs(1);

pub struct BoltTask {
    context: Context,
    bolt: Box<dyn DriveBolt>,
    inbox: Inbox,
    out: BoltOutput,
    saver: Saver,
    lookahead: Lookahead,
    mode: Mode,
    is_held: bool,
    /// Whether it could take no input at the end of its last turn.
    is_stopped: bool,
    /// In earlier attempts.
    emitted_before: u64,
    next_tick: Option<Instant>,
    /// Whether there has been work since `flush` last succeeded.
    owes_flush: bool,
    /// Whether `finish` has yet to succeed on all the input so far.
    owes_finish: bool,
    /// For `flush`, `finish`, `prepare` and `publish`. No input is taken while any is failing.
    retry: Retry,
    /// For `timer`, and for `execute` while it finds something unavailable.
    stall: Retry,
    /// A timer that has failed, and how many emits it has made.
    failed_timer: Option<(Time, i64, Key, u64)>,
    /// Whether the spouts have been told of an outage, and not yet of its end.
    announced: bool,
    transaction: Transaction,
    is_prepared: bool,
    /// The last committed checkpoint, and the last whose output is all published.
    committed: u64,
    published: Option<u64>,
}

impl BoltTask {
    /// Restores the bolt's state from the checkpoint numbered `base`, and opens it.
    pub fn open(context: &Context, mut bolt: Box<dyn DriveBolt>, base: u64) -> Result<Self> {
        let (mut out, inbox, mut saver) =
            (BoltOutput::new(context), Inbox::new(context), Saver::new(context));
        if let Some(clock) = out.router.clock.as_mut().filter(|clock| clock.goes_by_sender()) {
            for sender in inbox.senders() {
                clock.hear(&[sender], i64::MIN);
            }
        }
        saver.tend(&mut *bolt, &mut out.timing)?;
        let (staged, was_finished) = saver.restore(&mut *bolt, &mut out)?;
        bolt.open(context)?;
        saver.tend(&mut *bolt, &mut out.timing)?;
        Ok(Self {
            context: context.clone(),
            emitted_before: out.journal.figures.emitted,
            is_stopped: false,
            bolt,
            inbox,
            out,
            saver,
            lookahead: Lookahead::new(context),
            mode: Mode::Inactive,
            is_held: false,
            next_tick: context.declared().tick.map(|period| Instant::now() + period),
            owes_flush: false,
            owes_finish: !was_finished,
            retry: Retry::default(),
            stall: Retry::default(),
            failed_timer: None,
            announced: false,
            transaction: Transaction { staged, ..Transaction::default() },
            is_prepared: false,
            committed: base,
            published: None,
        })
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

    fn retry_due(&self) -> Option<Instant> {
        self.out.in_place.as_ref().and_then(InPlace::due)
    }

    /// Whether all that the input so far has made due is done.
    fn is_caught_up(&self) -> bool {
        let timing = &self.out.timing;
        self.retry_due().is_none()
            && self.failed_timer.is_none()
            && !timing.has_due()
            && timing.passed == timing.watermark
    }

    fn read_clock(&mut self) {
        self.out.timing.now_ms = self.out.timing.now_ms.max(self.context.shared.now_ms());
    }

    fn timed_work(&mut self) {
        let began = Instant::now();
        self.out.intake.begin_work(began);
        self.out.router.wires.waited = Duration::ZERO;
        self.work();
        self.out.intake.end_work(began.elapsed().saturating_sub(self.out.router.wires.waited));
    }

    fn work(&mut self) {
        let shared = self.context.shared.clone();
        let (slice, graph) = (shared.metronome.slice(), shared.graph());
        loop {
            let errors_before = self.out.journal.figures.errors;
            if let Some(due) = self.retry_due() {
                let Some(tuple) =
                    self.out.in_place.as_mut().filter(|_| due <= Instant::now()).and_then(InPlace::pop)
                else {
                    return;
                };
                execute_kept(&mut *self.bolt, tuple, graph, &mut self.out);
            } else if let Some((time, at, key, emitted)) = self.failed_timer.take() {
                self.fire(time, at, key, emitted);
            } else if let Some(due) = self.out.timing.take_due() {
                match due {
                    Due::Timer(time, at, key) => self.fire(time, at, key, 0),
                    Due::Tuple(tuple) => execute_kept(&mut *self.bolt, tuple, graph, &mut self.out),
                }
            } else {
                self.pass_watermark();
                match self.inbox.next() {
                    None => return,
                    Some(Arrival::News { from, ended }) => {
                        self.hear_news(from, ended);
                        continue;
                    }
                    Some(Arrival::Tuples(reading)) => {
                        if std::mem::take(&mut reading.is_new) {
                            self.lookahead.fetch(&mut *self.bolt, reading);
                        }
                        execute_run(&mut *self.bolt, reading, graph, slice, &mut self.out)
                    }
                }
                self.owes_finish = true;
                self.inbox.credit_if_read();
                self.read_clock();
            }
            self.owes_flush = true;
            if std::mem::take(&mut self.out.outage) {
                self.stall.failed();
                return self.announce_outage();
            }
            self.stall.succeeded();
            if self.out.journal.figures.errors == errors_before {
                self.out.journal.clear_fault();
            }
            if self.out.router.wires.is_blocked() || slice.is_over() || self.out.journal.is_broken() {
                return;
            }
        }
    }

    fn hear_news(&mut self, from: pampero_topology::TaskId, ended: bool) {
        self.out.timing.hear(self.inbox.time());
        if let Some(clock) = self.out.router.clock.as_mut().filter(|clock| ended && clock.goes_by_sender()) {
            clock.end(&[from]);
        }
    }

    fn fire(&mut self, time: Time, at: i64, key: Key, emitted: u64) {
        let before = self.out.router.skip(emitted);
        let result = guard(|| self.bolt.timer(Timer { time, key: key.row(), at }, &mut self.out));
        let emitted = emitted + self.out.router.skip(0) - before;
        if let Err(error) = result {
            self.out.journal.record_fault("go on", &error);
            (self.failed_timer, self.out.outage) = (Some((time, at, key, emitted)), true);
        }
    }

    fn pass_watermark(&mut self) {
        if self.context.shared.timed[self.context.component] && !self.out.router.makes_watermarks() {
            self.out.router.wires.announce(self.out.timing.outgoing());
        }
    }

    fn announce_outage(&mut self) {
        // With checkpoints nothing times out, and backpressure is enough.
        if !self.context.has_checkpoints() {
            self.announced = true;
            outage::announce(&self.context, true);
        }
    }

    /// Makes the calls that are owed, and stops at the first that fails.
    fn settle(&mut self) -> Result<()> {
        while let Some(staged) = self.transaction.staged.first().filter(|it| it.checkpoint <= self.committed)
        {
            guard(|| self.bolt.publish(staged))?;
            self.out.journal.figures.set_aside +=
                staged.set_aside.swap(0, std::sync::atomic::Ordering::Relaxed);
            self.transaction.staged.remove(0);
        }
        self.published = Some(self.committed);
        if self.owes_finish && self.inbox.mark().ended && self.is_caught_up() {
            guard(|| self.bolt.finish(&mut self.out))?;
            (self.owes_flush, self.owes_finish) = (true, false);
        }
        if self.owes_flush {
            let began = Instant::now();
            guard(|| self.bolt.flush(&mut self.out))?;
            self.inbox.charge(began.elapsed());
            self.owes_flush = false;
        }
        self.pass_barrier()
    }

    fn pass_barrier(&mut self) -> Result<()> {
        let Some(barrier) = self.inbox.aligned().filter(|_| self.is_caught_up()) else { return Ok(()) };
        if !self.is_prepared || self.out.timing.holds.is_empty() {
            self.transaction.checkpoint = barrier.checkpoint;
            guard(|| self.bolt.prepare(&mut self.transaction, &mut self.out))?;
            self.is_prepared = true;
        }
        if !self.out.timing.holds.is_empty() || self.retry_due().is_some() || self.out.journal.is_broken() {
            return Ok(());
        }
        self.out.router.announce_watermark();
        let mark = self.send_all();
        let mut snapshot = self.saver.snapshot(&mut *self.bolt, &mut self.out)?;
        snapshot.positions = std::mem::take(&mut self.transaction.positions);
        (snapshot.staged, snapshot.is_finished) = (self.transaction.staged.clone(), !self.owes_finish);
        saving::hand_in(&mut self.out.router, barrier, stage_of(mark), snapshot);
        self.inbox.release();
        self.is_prepared = false;
        Ok(())
    }

    /// Sends what is waiting, and what can be said of it all.
    fn send_all(&mut self) -> Mark {
        let is_settled = (self.retry.due().is_none() || self.is_prepared) && !self.out.has_backlog;
        // The end of the input fires every timer downstream, so it waits for handles as a watermark does.
        let waits_for_handles = self.context.has_checkpoints() || self.inbox.mark().ended;
        let is_settled =
            is_settled && self.is_caught_up() && (self.out.timing.holds.is_empty() || !waits_for_handles);
        let mark = Some(self.inbox.mark()).filter(|mark| is_settled && !(mark.ended && self.owes_finish));
        if self.retry_due().is_none() {
            self.pass_watermark();
        }
        self.out.router.wires.flush(mark.unwrap_or_default());
        mark.unwrap_or_default()
    }

    /// A handle that is never settled would hold barriers and watermarks for ever.
    fn expire_handles(&mut self, now: Instant) -> Option<Instant> {
        let (timeout, holds) = (self.context.shared.graph().timeout, &mut self.out.timing.holds);
        while holds.due(timeout)? <= now {
            holds.give_up();
            if self.context.has_checkpoints() {
                let error = anyhow!("has held a tuple for longer than the timeout, so no barrier can pass");
                self.out.journal.record(&error);
                self.out.journal.roll_back(&error);
            }
        }
        holds.due(timeout)
    }

    fn takes_input(&self, now: Instant) -> bool {
        !self.out.router.wires.is_blocked()
            && self.retry.due().is_none()
            && self.stall.allows(now)
            && !self.out.journal.is_broken()
    }

    fn readiness(&mut self) -> Option<Readiness> {
        let published = self.published.filter(|_| self.context.has_checkpoints())?;
        let unstaged = guard(|| Ok(self.bolt.unstaged_bytes())).inspect_err(|it| self.out.journal.record(it));
        let staged: usize = self.transaction.staged.iter().map(|staged| staged.output.len()).sum();
        let pressure = Pressure::of(staged.saturating_add(unstaged.unwrap_or(0)), limits::UNCOMMITTED_BYTES);
        Some(Readiness { attempt: self.context.attempt, published, pressure })
    }

    /// Brings its account up to date. Returns when an input that it holds will be overdue.
    fn report(&mut self, mark: Mark) -> Option<Instant> {
        let account = &mut *self.context.account();
        (account.gauges.queue_fill, account.gauges.watermark) =
            (self.inbox.fill(), known(self.out.timing.watermark));
        self.out.router.report(account, mark.ended);
        self.out.intake.report(account, Instant::now())
    }

    /// Until its next turn.
    fn doing(&self, mark: Mark) -> Doing {
        let is_backing_off = self.retry.due().or(self.stall.due()).or(self.retry_due()).is_some();
        self.out.router.wires.blocker().unwrap_or(Doing::from(match () {
            () if self.out.journal.is_broken() => Activity::Checkpoint,
            () if is_backing_off => Activity::Retrying,
            () if self.out.is_working_outside || self.out.router.wires.is_blocked() => Activity::Outside,
            () if !self.inbox.is_empty() || self.out.timing.has_due() => Activity::Ready,
            () if self.inbox.is_aligning() => Activity::Checkpoint,
            () if mark.ended && mark.drained => Activity::Ended,
            () => Activity::Idle,
        }))
    }

    /// When the wall clock makes something due.
    fn clock_due(&self, now: Instant) -> Option<Instant> {
        let timing = &self.out.timing;
        let until = |at: i64| Duration::from_millis(at.saturating_sub(timing.now_ms).max(0) as u64);
        let nap = timing.processing_timers.next().map(until).or(self.saver.has_expiry.then_some(CLOCK_NAP));
        Some(now + nap?.min(CLOCK_NAP))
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
            Event::Letter(Message::Watermark { from, watermark, .. }) => {
                self.inbox.push(from, Item::Watermark(watermark))
            }
            Event::Letter(Message::Barrier { from, barrier, .. }) if self.context.has_checkpoints() => {
                self.inbox.push(from, Item::Barrier(barrier))
            }
            Event::LinkLost(loss) => self.inbox.link_lost(loss.share),
            Event::Mode(mode) => self.mode = mode,
            Event::Checkpoint(Step::Commit(checkpoint)) => self.committed = checkpoint,
            Event::Checkpoint(Step::Hold(is_held)) => self.is_held = is_held,
            Event::Letter(_) | Event::Wake(_) | Event::Checkpoint(_) | Event::TreesLost | Event::Stop => {}
        }
    }

    fn turn(&mut self, now: Instant) -> Wait {
        self.owes_flush |= self.context.take_wake();
        self.out.timing.turn_began = now;
        self.out.router.follow_tap(now);
        self.read_clock();
        self.out.router.listen(now, false);
        if self.saver.has_expiry
            && let Err(error) = self.saver.tend(&mut *self.bolt, &mut self.out.timing)
        {
            self.out.journal.record(&error);
        }
        if self.takes_input(now) {
            self.tick_if_due(now);
        }
        // What a restore brought is published before anything new is taken in.
        if self.takes_input(now) && (self.published.is_some() || self.transaction.staged.is_empty()) {
            match self.inbox.is_empty() && self.is_caught_up() {
                // Only another tuple can show whether an outage is over.
                true => self.stall.lapse(),
                false => self.timed_work(),
            }
        }
        if self.retry.allows(now) && !self.out.journal.is_broken() {
            match self.settle() {
                Ok(()) if self.retry.due().is_none() => {}
                Ok(()) => {
                    self.retry.succeeded();
                    self.out.journal.clear_fault();
                }
                Err(error) => {
                    self.retry.failed();
                    self.out.journal.record_fault("go on", &error);
                    self.announce_outage();
                }
            }
        }
        if self.retry.due().or(self.stall.due()).is_none() && std::mem::take(&mut self.announced) {
            outage::announce(&self.context, false);
        }
        let is_stopped = !self.takes_input(now) || self.retry_due().is_some();
        let was_stopped = std::mem::replace(&mut self.is_stopped, is_stopped);
        if was_stopped || self.is_stopped {
            self.out.timing.holds.reset_timeouts(now);
        }
        let handles_due = self.expire_handles(now);
        let is_listening =
            !self.is_stopped && self.mode == Mode::Active && !self.is_held && !self.inbox.is_aligning();
        self.out.router.listen(now, is_listening);
        let watermark_due = self.out.router.announce_watermark();
        let mark = if self.out.journal.is_broken() { Mark::default() } else { self.send_all() };
        self.out.acker.flush();
        self.out.journal.figures.emitted = self.emitted_before + self.out.router.emitted;
        let overdue = self.report(mark);
        let readiness = self.readiness();
        self.out.journal.publish(stage_of(mark), readiness);

        let mut wait = Wait {
            until: None,
            for_credit: self.out.router.wires.is_blocked(),
            for_backlog: self.out.has_backlog,
            doing: self.doing(mark),
        };
        if self.out.journal.is_broken() {
            return wait;
        } else if !self.takes_input(now) {
            wait.until = self.retry.due().or(self.stall.due().filter(|&due| due > now));
        } else if self.retry_due().is_some() {
            wait.until = self.retry_due();
        } else if self.inbox.is_empty() && self.is_caught_up() && self.stall.due().is_none() {
            wait.until = [self.next_tick, self.clock_due(now), handles_due, watermark_due, overdue]
                .into_iter()
                .flatten()
                .min();
        } else {
            wait.until = Some(now);
        }
        wait
    }

    fn close(self: Box<Self>) {
        let Self { bolt, mut out, .. } = *self;
        out.journal.discard(bolt, |bolt| bolt.close());
    }
}
