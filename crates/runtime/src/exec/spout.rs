//! Drives one spout task.

use super::bookmark::Bookmark;
use super::executor::{Task, Wait, stage_of};
use super::guard::guard;
use super::journal::{Journal, is_invalid_input, is_unavailable};
use super::ledger::Slot;
use super::outage::Outages;
use super::retry::Retry;
use super::saving;
use super::trees::Trees;
use super::uncommitted::{Emit, Uncommitted};
use crate::checkpoint::{Snapshot, protocol::Readiness};
use crate::drpc::News;
use crate::flow::budget::FULL_BATCH;
use crate::flow::mailbox::{Event, Step};
use crate::flow::message::{Ack, Barrier, Mark, Message, Rejection};
use crate::flow::router::Router;
use crate::meter::outcomes::{Completions, count_failure};
use crate::meter::{Doing, Examples};
use crate::state::key::Key;
use crate::{Context, Error, FailCause, Next, OnFail, Result, Spout, SpoutOutput, Tracking};
use pampero_topology::readings::Activity;
use pampero_topology::{Guarantee, Mode, limits};
use std::time::{Duration, Instant};

/// On a shared thread a turn ends after about a full batch for each channel, so that bolts there find them
/// in the cache. This is the most.
const BATCHES_A_TURN: usize = 32;
const REFUSAL_WAIT: Duration = Duration::from_secs(5);
const IDLE_WAIT: std::ops::Range<Duration> = Duration::from_millis(1)..Duration::from_millis(20);

pub struct SpoutTask {
    context: Context,
    spout: Box<dyn Spout>,
    out: SpoutOutput,
    mode: Mode,
    /// Whether the spout has said that its input has ended.
    done: bool,
    /// When the spout asked to be called again.
    resting_until: Option<Instant>,
    idle_wait: Duration,
    retry: Retry,
    /// Input that it cannot use, which may end the run. So that is told only once what came before is through,
    /// or at this time.
    refusal: Option<(Error, Instant)>,
    /// Whether it has drained in this spell of draining, and so replays no more.
    drained: bool,
    outages: Outages,
    bookmark: Bookmark,
    /// Whether it has to wait for a commit.
    is_held: bool,
    /// One that has yet to be sent.
    barrier: Option<Barrier>,
    committed: u64,
    /// In earlier attempts.
    emitted_before: u64,
    examples: Examples,
}

impl SpoutTask {
    /// It has to [`join`](Self::join) before its first turn.
    pub fn open(context: &Context, mut spout: Box<dyn Spout>) -> Result<Self> {
        spout.open(context)?;
        let (journal, has_checkpoints) = (Journal::of_open_task(context), context.has_checkpoints());
        let has_trees = context.guarantee() == Guarantee::AtLeastOnce && !has_checkpoints;
        let trees = (has_trees || context.declared().function.is_some()).then(|| Trees::new(context));
        let uncommitted = has_checkpoints.then(|| Uncommitted::new(context));
        Ok(Self {
            context: context.clone(),
            spout,
            out: SpoutOutput {
                router: Router::new(context),
                trees,
                uncommitted,
                acked_ids: Vec::new(),
                has_backlog: false,
                journal,
            },
            mode: Mode::Inactive,
            done: false,
            resting_until: None,
            idle_wait: IDLE_WAIT.start,
            retry: Retry::default(),
            refusal: None,
            drained: false,
            outages: Outages::default(),
            bookmark: Bookmark::new(context),
            is_held: false,
            barrier: None,
            committed: 0,
            emitted_before: 0,
            examples: Examples::default(),
        })
    }

    /// Takes part in an attempt that starts from the checkpoint numbered `base`. What it had emitted
    /// before that is acked, and the rest fails.
    pub fn join(&mut self, context: &Context, mut router: Router, base: u64) {
        if let Some(clock) = router.clock.as_mut().filter(|clock| clock.goes_by_sender()) {
            clock.hear(&[0], i64::MIN);
        }
        (self.context, self.out.router, self.out.journal) =
            (context.clone(), router, Journal::of_open_task(context));
        (self.emitted_before, self.barrier) = (self.out.journal.figures.emitted, None);
        self.commit(base);
        let failed = self.out.uncommitted.as_mut().map(Uncommitted::fail_all).unwrap_or_default();
        self.out.journal.figures.failed += failed.len() as u64;
        failed.iter().for_each(|emit| count_failure(context, emit.stream, FailCause::WorkerLost, None));
        let mut replays = std::collections::VecDeque::new();
        for emit in failed {
            match emit.id.and_then(|id| self.call(|spout| spout.fail(id, FailCause::WorkerLost))) {
                Some(OnFail::Forget) => (self.done, self.resting_until) = (false, None),
                _ => replays.push_back(emit),
            }
        }
        if let Some(uncommitted) = &mut self.out.uncommitted {
            replays.append(&mut uncommitted.replays);
            uncommitted.replays = replays;
        }
    }

    fn commit(&mut self, checkpoint: u64) {
        let Some(uncommitted) = &mut self.out.uncommitted else { return };
        self.out.journal.figures.acked +=
            uncommitted.commit(checkpoint, &mut self.out.acked_ids, &mut self.context.account().counts);
        self.committed = checkpoint;
        self.deliver_acks();
    }

    fn owes_replays(&self) -> bool {
        self.out.uncommitted.as_ref().is_some_and(|uncommitted| !uncommitted.replays.is_empty())
    }

    fn replay_rolled_back(&mut self) {
        while !self.out.router.wires.is_blocked()
            && let Some(emit) = self.out.uncommitted.as_mut().and_then(|it| it.replays.pop_front())
        {
            let Emit { stream, direct, id, values: Some(values) } = emit else { continue };
            let tracking = id.map_or(Tracking::Replay, Tracking::Id);
            if let Err(error) = self.out.emit_tracked(stream, direct, tracking, &values.row()) {
                self.out.journal.record(&error);
            }
        }
    }

    /// The positions are past the replays, so those go before the barrier.
    fn send_barrier(&mut self, mark: Mark) {
        let is_due = !self.owes_replays() && !self.out.journal.is_broken();
        let Some(barrier) = self.barrier.take_if(|_| is_due) else { return };
        let mut snapshot = Snapshot::default();
        if let Err(error) = guard(|| self.spout.positions(&mut snapshot.positions)) {
            self.out.journal.record(&error);
            snapshot.error = Some(error);
        }
        self.out.uncommitted.iter_mut().for_each(|uncommitted| uncommitted.seal(barrier.checkpoint));
        saving::hand_in(&mut self.out.router, barrier, stage_of(mark), snapshot);
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Spout) -> Result<T>) -> Option<T> {
        guard(|| call(&mut *self.spout)).inspect_err(|error| self.out.journal.record(error)).ok()
    }

    fn set_mode(&mut self, mode: Mode) {
        self.drained = false;
        match (std::mem::replace(&mut self.mode, mode) == Mode::Active, mode == Mode::Active) {
            (false, true) => self.call(|spout| spout.activate()),
            (true, false) => self.call(|spout| spout.deactivate()),
            _ => None,
        };
    }

    fn acks(&mut self, acks: &[Ack]) {
        let Some(trees) = &mut self.out.trees else { return };
        let now = Instant::now();
        let (verdict, mut completions) = (trees.limit.judge(now), Completions::new(&self.context, now));
        let before = self.context.account().switch(Activity::Busy, now);
        for ack in acks {
            let Some((slot, launched)) = trees.ledger.ack(ack.root, ack.edges) else { continue };
            if let Some(launched) = launched {
                trees.limit.completed(launched, &verdict);
            }
            completions.add(trees.stream_of(slot), launched, trees.ledger.extended_ms(slot));
            self.out.journal.figures.acked += 1;
            self.out.acked_ids.extend(trees.release(slot));
        }
        drop(completions);
        self.deliver_acks();
        self.context.account().switch(before, Instant::now());
    }

    fn deliver_acks(&mut self) {
        if let Some(trees) = self.out.trees.as_mut().filter(|trees| !trees.empty.is_empty()) {
            let mut completions = Completions::new(&self.context, Instant::now());
            while let Some(slot) = trees.empty.pop() {
                completions.add(trees.stream_of(slot), None, 0);
                self.out.journal.figures.acked += 1;
                self.out.acked_ids.extend(trees.release(slot));
            }
        }
        for id in self.out.acked_ids.drain(..) {
            if let Err(error) = guard(|| self.spout.ack(id)) {
                self.out.journal.record(&error);
            }
        }
    }

    fn fail(
        &mut self,
        cause: FailCause,
        rejection: Option<&Rejection>,
        which: impl FnOnce(&mut Trees) -> Vec<Slot>,
    ) {
        let Some(trees) = &mut self.out.trees else { return };
        let journal = &mut self.out.journal;
        for slot in which(trees) {
            journal.figures.failed += 1;
            journal.figures.timed_out += u64::from(cause == FailCause::TimedOut);
            let by = rejection.and_then(|rejection| self.context.shared.layout.component_of(rejection.by));
            count_failure(&self.context, trees.stream_of(slot), cause, by);
            self.examples.offer(&self.context, cause.into(), by, || {
                (trees.preview(slot, &self.context), rejection.map(|it| it.error.clone()).unwrap_or_default())
            });
            let answer = trees.failed_id(slot).map(|id| {
                guard(|| {
                    if let Some(Rejection { error, .. }) = rejection {
                        let bolt = by.map_or("", |at| &self.context.graph().components[at].name);
                        self.spout.hear(id, News::Rejected { bolt, error });
                    }
                    self.spout.fail(id, cause)
                })
            });
            if answer.and_then(|answer| answer.inspect_err(|error| journal.record(error)).ok())
                == Some(OnFail::Forget)
            {
                trees.release(slot);
                // The spout may want to emit it again itself.
                (self.done, self.resting_until) = (false, None);
                continue;
            }
            match rejection.map_or(Ok(false), |rejection| trees.reject(slot, rejection, &self.context)) {
                Ok(is_dead) => journal.figures.dead_lettered += u64::from(is_dead),
                Err(stuck) => journal.record(&stuck),
            }
            trees.schedule_replay(slot, cause, Instant::now());
        }
    }

    fn hear_result(&mut self, request: u64, value: &[u8]) {
        self.call(|spout| {
            let checked = Key::stored(value)?;
            checked.row().take(1).for_each(|result| spout.hear(request, News::Result(result, value.len())));
            Ok(())
        });
    }

    fn expire(&mut self, now: Instant) {
        self.fail(FailCause::TimedOut, None, |trees| {
            let expired = trees.ledger.expire(now);
            if let Some(launched) =
                trees.timeout.filter(|_| !expired.is_empty()).and_then(|timeout| now.checked_sub(timeout))
            {
                trees.limit.cut(launched, now);
            }
            expired
        });
    }

    fn replay(&mut self, now: Instant) {
        let SpoutOutput { router, trees: Some(trees), journal, .. } = &mut self.out else { return };
        while !router.wires.is_blocked()
            && trees.replay(router, now).inspect_err(|error| journal.record(error)).unwrap_or(true)
        {}
    }

    #[inline]
    fn has_room(&self) -> bool {
        !self.out.router.wires.is_blocked()
            && match &self.out.trees {
                Some(trees) => trees.has_room(),
                None => self.out.uncommitted.as_ref().is_none_or(Uncommitted::has_room),
            }
    }

    /// When `next` may be called, if that depends on nothing but time.
    fn next_call(&self, now: Instant) -> Option<Instant> {
        (!self.done && self.has_room()).then(|| self.resting_until.max(self.retry.due()).unwrap_or(now))
    }

    /// False if there is no refusal to tell.
    fn tell_refusal(&mut self) -> bool {
        let Some((error, due)) = self.refusal.take() else { return false };
        let trees = self.out.trees.as_ref().map_or(0, |trees| trees.ledger.claimed() as u64);
        if trees + self.out.uncommitted.as_ref().map_or(0, Uncommitted::pending) > 0 && Instant::now() < due {
            self.out.request_checkpoint();
            (self.refusal, self.resting_until) = (Some((error, due)), Some(Instant::now() + IDLE_WAIT.end));
        } else {
            self.retry.failed();
            self.out.journal.record_fault("go on", &error);
        }
        true
    }

    fn produce(&mut self) {
        if self.tell_refusal() {
            return;
        }
        self.bookmark.stale = self.out.uncommitted.is_none();
        let shared = self.context.shared.clone();
        let slice = shared.metronome.slice();
        let (sent_before, emitted_before) = (self.out.router.wires.bytes_sent(), self.out.router.emitted);
        let turn_bytes = match self.context.declared().blocking {
            true => usize::MAX,
            false => FULL_BATCH * self.out.router.wires.channels().clamp(1, BATCHES_A_TURN),
        };
        // One guard round the loop: copying each answer out of it would wait for the emit's stores.
        let answer = guard(|| {
            loop {
                match self.spout.next(&mut self.out)? {
                    Next::More => self.retry.succeeded(),
                    other => break Ok(other),
                }
                let sent = self.out.router.wires.bytes_sent().wrapping_sub(sent_before);
                if !self.has_room() || slice.is_over() || sent >= turn_bytes {
                    break Ok(Next::More);
                }
            }
        });
        if self.out.router.emitted != emitted_before {
            self.idle_wait = IDLE_WAIT.start;
            self.retry.succeeded();
        }
        match answer {
            Ok(next) => self.follow(next),
            Err(error) if is_invalid_input(&error) => {
                self.refusal = Some((error, Instant::now() + REFUSAL_WAIT));
                self.tell_refusal();
            }
            Err(error) => {
                self.retry.failed();
                match is_unavailable(&error) {
                    true => self.out.journal.record_fault("go on", &error),
                    false => self.out.journal.record(&error),
                }
            }
        }
    }

    fn flush(&mut self) {
        let flushed = guard(|| {
            self.spout.flush(&mut self.out);
            Ok(())
        });
        flushed.unwrap_or_else(|error| self.out.journal.record(&error));
        self.deliver_acks();
    }

    fn follow(&mut self, next: Next) {
        // A spout that only waits between its errors, say for a connection, has not recovered.
        self.retry.lapse();
        self.out.journal.clear_fault();
        self.done = next == Next::Done;
        let rest = match next {
            Next::More | Next::Done => None,
            Next::After(wait) => Some(wait.min(limits::DURATION)),
            Next::Idle => {
                let longer = IDLE_WAIT.end.min(self.idle_wait * 2);
                Some(std::mem::replace(&mut self.idle_wait, longer))
            }
        };
        self.resting_until = rest.map(|rest| Instant::now() + rest);
    }

    fn resume_after(&mut self, pause: Option<Duration>) {
        if let Some((trees, pause)) = self.out.trees.as_mut().zip(pause) {
            trees.ledger.postpone(pause, Instant::now());
        }
    }

    fn report(&mut self, mark: Mark) {
        let account = &mut *self.context.account();

        account.gauges.pending_limit = self.out.trees.as_ref().map_or(0, |trees| trees.limit.limit() as u64);
        account.gauges.stuck = self.out.trees.as_ref().map_or(0, |trees| trees.stuck as u64);
        self.out.router.report(account, mark.ended);
    }

    /// Until its next turn.
    fn doing(&self) -> Doing {
        let activity = match () {
            () if self.done => Activity::Ended,
            () if self.mode != Mode::Active => Activity::Inactive,
            () if self.outages.is_paused() => Activity::Paused,
            () if self.is_held || self.out.journal.is_broken() => Activity::Checkpoint,
            () if self.retry.due().is_some() => Activity::Retrying,
            () if !self.has_room() => {
                let waits_for =
                    if self.out.trees.is_some() { Activity::Limited } else { Activity::Checkpoint };
                return self.out.router.wires.blocker().unwrap_or(waits_for.into());
            }
            () if self.resting_until.is_some() => Activity::Idle,
            () => Activity::Ready,
        };
        activity.into()
    }

    fn mark(&mut self) -> Mark {
        let trees = self.out.trees.as_ref();
        if self.owes_replays() {
            return Mark::default();
        }
        if self.done && trees.is_none_or(|trees| trees.ledger.claimed() == 0) {
            return Mark { ended: true, drained: true };
        }
        self.drained |=
            self.mode == Mode::Draining && !self.out.has_backlog && trees.is_none_or(Trees::is_drained);
        Mark { ended: self.done && self.mode != Mode::Draining, drained: self.drained }
    }
}

impl Task for SpoutTask {
    fn receive(&mut self, event: Event) {
        self.out.router.wires.receive(&event);
        match event {
            Event::Letter(Message::Acks { acks, .. }) => self.acks(&acks),
            Event::Letter(Message::Result { request, value, .. }) => self.hear_result(request, &value),
            Event::Letter(Message::Outage { of, ongoing, .. }) => {
                let pause = self.outages.hear(&self.context, of, ongoing);
                self.resume_after(pause);
            }
            Event::Letter(Message::Fails { roots, rejection, .. }) => {
                let cause = if rejection.is_some() { FailCause::Rejected } else { FailCause::Unavailable };
                self.fail(cause, rejection.as_ref(), |trees| {
                    roots.iter().filter_map(|&root| trees.ledger.fail(root)).collect()
                });
            }
            Event::Letter(Message::ResetTimeouts { roots, .. }) => {
                if let Some(trees) = &mut self.out.trees {
                    let now = Instant::now();
                    roots.iter().for_each(|&root| trees.ledger.reset_timeout(root, now));
                }
            }
            Event::TreesLost => {
                // The end of an outage may be lost too. Bolts repeat what still holds.
                self.outages = Outages::default();
                self.fail(FailCause::WorkerLost, None, |trees| trees.ledger.fail_all());
            }
            Event::Mode(mode) => self.set_mode(mode),
            Event::Checkpoint(Step::Barrier(barrier)) => self.barrier = Some(barrier),
            Event::Checkpoint(Step::Commit(checkpoint)) => self.commit(checkpoint),
            Event::Checkpoint(Step::Hold(is_held)) => self.is_held = is_held,
            Event::Letter(_) | Event::Wake(_) | Event::LinkLost(_) | Event::Checkpoint(_) | Event::Stop => {}
        }
    }

    fn turn(&mut self, now: Instant) -> Wait {
        if self.context.take_wake() {
            self.resting_until = None;
        }
        self.out.router.listen(now, false);
        self.out.router.follow_tap(now);
        self.replay_rolled_back();
        let paused =
            self.outages.is_paused() || self.is_held || self.owes_replays() || self.out.journal.is_broken();
        let active = !paused && self.mode == Mode::Active;
        let replaying = active || (!paused && self.mode == Mode::Draining && !self.drained);
        if !paused {
            self.expire(now);
        }
        if replaying {
            self.replay(now);
            if active && self.next_call(now).is_some_and(|due| due <= now) {
                self.produce();
            }
            self.deliver_acks();
        }
        self.flush();
        let mark = self.mark();
        // A source that cannot be reached is not quiet.
        self.out.router.listen(now, active && self.retry.due().is_none() && (self.has_room() || self.done));
        let watermark_due = self.out.router.announce_watermark();
        self.out.router.wires.flush(mark);
        self.send_barrier(mark);
        if let Err(error) =
            self.bookmark.advance(now, mark.drained, &mut *self.spout, self.out.trees.as_mut())
        {
            self.out.journal.record(&error);
        }

        let blocked = self.out.router.wires.is_blocked();
        let mut wait =
            Wait { until: self.next_call(now).filter(|_| active), for_credit: blocked, ..Wait::default() };
        wait.at_most_until(self.bookmark.due());
        wait.at_most_until(watermark_due.filter(|_| !self.done));
        if let Some(trees) = &mut self.out.trees {
            trees.ledger.stamp(Instant::now());
            self.out.journal.figures.pending = trees.ledger.claimed() as u64;
            wait.at_most_until(trees.ledger.next_sweep().filter(|_| !paused));
            wait.at_most_until(trees.next_replay().filter(|_| replaying && !blocked));
        }
        let readiness = self.out.uncommitted.as_mut().map(|uncommitted| {
            uncommitted.stamp(now);
            if self.out.trees.is_none() {
                self.out.journal.figures.pending = uncommitted.pending();
            }
            Readiness {
                attempt: self.context.attempt,
                published: self.committed,
                pressure: uncommitted.pressure(),
            }
        });
        self.out.journal.figures.emitted = self.emitted_before + self.out.router.emitted;
        self.out.journal.figures.lag = guard(|| Ok(self.spout.lag())).unwrap_or(0);
        self.report(mark);
        wait.doing = self.doing();
        self.out.journal.publish(stage_of(mark), readiness);
        wait
    }

    fn close(mut self: Box<Self>) {
        self.set_mode(Mode::Inactive);
        let Self { spout, mut out, .. } = *self;
        out.journal.discard(spout, |spout| spout.close());
    }

    fn halt(self: Box<Self>) -> Option<Box<Self>> {
        if !self.context.declared().rewinds {
            return Some(self);
        }
        self.close();
        None
    }
}
