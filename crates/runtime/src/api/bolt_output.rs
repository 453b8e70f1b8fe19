use super::side_streams::{as_map, unusable};
use super::tuple::sealed::Lineage;
use crate::exec::gate::Gate;
use crate::exec::in_place::{InPlace, Kept};
use crate::exec::journal::{Journal, is_unavailable, message};
use crate::flow::acker::Acker;
use crate::flow::batch::Anchor;
use crate::flow::router::Router;
use crate::meter::{intake::Intake, preview};
use crate::time::timing::Timing;
use crate::{Anchors, Context, Destination, Error, Handle, Received, Result, Time, Tuple};
#[cfg(doc)]
use crate::{BasicBolt, Bolt};
use anyhow::anyhow;
use pampero_topology::readings::{Cause, Failures};
use pampero_topology::{DEAD_LETTERS, Values};

/// What has become of the tuple that a bolt is executing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Current {
    Held,
    Settled,
    Open,
    /// It has been failed, and is to be retried in place.
    Failed,
}

/// Where a [`Bolt`] emits, acks and fails.
pub struct BoltOutput {
    pub(crate) router: Router,
    pub(crate) acker: Acker,
    pub(crate) journal: Journal,
    pub(crate) intake: Intake,
    pub(crate) current: Current,
    /// The router's count as that tuple came in.
    pub(crate) emitted_before: u64,
    /// Set when `execute` has found something unavailable, until the task has backed off.
    pub(crate) outage: bool,
    pub(crate) timing: Timing,
    pub(crate) gates: Vec<Gate>,
    /// `None` where a failed tuple is left to its tree.
    pub(crate) in_place: Option<InPlace>,
    /// Whether barriers or watermarks wait for handles.
    pub(crate) counts_handles: bool,
    pub(crate) has_backlog: bool,
    pub(crate) is_working_outside: bool,
    sets_aside: bool,
}

/// What both kinds of bolt can do with time. `$out` leads from `self` to the [`BoltOutput`].
macro_rules! time_methods {
    ($($out:ident)?) => {
        /// The event time of the tuple that is being executed, if its input [has one](crate::Declarer::event_time).
        #[inline]
        pub fn event_time(&self) -> i64 {
            self$(.$out)?.timing.current
        }

        /// No tuple before this time is to come. It is `i64::MAX` while the end of the input fires the
        /// remaining timers, so that one which sets another knows to stop.
        #[inline]
        #[allow(clippy::misnamed_getters)]
        pub fn watermark(&self) -> i64 {
            self$(.$out)?.timing.shown
        }

        /// The wall clock in milliseconds since 1970, read once for a run of tuples. It never goes back.
        #[inline]
        pub fn now(&self) -> i64 {
            self$(.$out)?.timing.now_ms
        }

        /// Has [`timer`](Bolt::timer) called for a key, once however often it is set. Timers are in
        /// checkpoints, and their keys are like those of [`KeyedState`](crate::KeyedState).
        pub fn set_timer(&mut self, time: Time, key: impl Values, at: i64) {
            self$(.$out)?.timing.timers(time).set(&key, at);
        }

        /// Takes back the timer of that key and time, if there is one.
        pub fn cancel_timer(&mut self, time: Time, key: impl Values, at: i64) {
            self$(.$out)?.timing.timers(time).cancel(&key, at);
        }

        /// Says that no later tuple is before `time`, in a bolt that [makes its own
        /// watermarks](crate::Declarer::own_watermarks).
        pub fn advance_watermark(&mut self, time: i64) {
            self$(.$out)?.router.advance_watermark(time);
        }
    };
}

impl BoltOutput {
    pub(crate) fn new(context: &Context) -> Self {
        let has_checkpoints = context.has_checkpoints();
        Self {
            router: Router::new(context),
            acker: Acker::new(context.shared.clone(), context.task),
            journal: Journal::of_open_task(context),
            intake: Intake::new(context),
            current: Current::Open,
            emitted_before: 0,
            outage: false,
            timing: Timing::new(context),
            gates: Gate::all_of(context),
            in_place: (has_checkpoints || context.declared().ordered).then(InPlace::default),
            counts_handles: has_checkpoints || context.shared.timed[context.component],
            has_backlog: false,
            is_working_outside: false,
            sets_aside: context.shared.topology.code[context.component].sets_aside,
        }
    }

    time_methods!();

    /// Emits on the default stream: `out.emit(&input, (word, count))?`.
    ///
    /// It is an error if the stream was not declared, or the values do not match its fields or
    /// pass a limit.
    #[inline(always)]
    pub fn emit(&mut self, anchors: impl Anchors, values: impl Values) -> Result<()> {
        self.router.emit(self.router.default_stream, None, anchors, values)
    }

    /// Emits on a named stream, or to one task of a direct stream.
    #[inline(always)]
    pub fn emit_to<'a>(
        &mut self,
        to: impl Into<Destination<'a>>,
        anchors: impl Anchors,
        values: impl Values,
    ) -> Result<()> {
        let to = to.into();
        let stream = self.router.stream(to.stream)?;
        self.router.emit(stream, to.task, anchors, values)
    }

    /// Marks an input as done. Its trees complete once all that is anchored to it is acked too.
    #[inline(always)]
    pub fn ack<R: Received>(&mut self, input: R) {
        self.journal.figures.acked += 1;
        if let Some(ticket) = input.ticket() {
            self.intake.ack_held(ticket);
        }
        self.acker.ack(input.lineage());
        self.settle(&input);
    }

    /// Has an input tried again: by its spouts, or with checkpoints in this task.
    pub fn fail<R: Received>(&mut self, input: R) {
        self.reject(input, anyhow!("the bolt gave no reason"));
    }

    /// Like [`fail`](Self::fail), with an error that is recorded and goes into any dead letter.
    /// [`Unavailable`](pampero_topology::Unavailable) does not count as a try.
    pub fn fail_with<R: Received>(&mut self, input: R, error: impl Into<Error>) {
        let error = error.into();
        self.journal.record(&error);
        self.reject(input, error);
    }

    /// Acks an input that no retry could help, and sends it to the dead letters or else to the log. Unless
    /// the bolt has [declared](crate::Declarer::sets_aside) that it does this, the input is failed instead.
    pub fn set_aside<R: Received>(&mut self, input: R, why: impl Into<Error>) {
        match self.write_off(&input, why.into()) {
            Ok(()) => self.ack(input),
            Err(error) => self.fail_with(input, error),
        }
    }

    #[cold]
    fn write_off(&mut self, input: &impl Received, why: Error) -> Result<()> {
        let Some(tuple) = input.copy().filter(|_| self.sets_aside) else { return Err(why) };
        let (context, why) = (self.router.wires.context.clone(), message(&why));
        self.acker.fail_requests(input.lineage().anchors, &why);
        let source = &context.shared.graph().components[tuple.source];
        let stream = &source.streams[tuple.stream];
        let record = as_map(stream, tuple.values.row());
        let letter = unusable(&source.name, &stream.name, record, context.component(), &why);
        let sent = self
            .router
            .stream(DEAD_LETTERS)
            .and_then(|it| self.router.emit(it, None, input.lineage(), &letter));
        self.journal.set_aside(&letter[2], why, sent.is_ok());
        Ok(())
    }

    pub(super) fn reject<R: Received>(&mut self, input: R, error: Error) {
        self.settle(&input);
        input.ticket().into_iter().for_each(|ticket| self.intake.fail_held(ticket));
        let is_request = self.is_request(input.lineage().anchors);
        match self.in_place.as_mut().filter(|_| !is_request) {
            None => self.fail_trees(input.lineage().anchors, &error, || input.copy()),
            Some(in_place) if R::CURRENT => (in_place.reason, self.current) = (Some(error), Current::Failed),
            Some(_) => {
                input.into_kept().into_iter().for_each(|kept| self.retry_in_place(kept, &error, false))
            }
        }
    }

    /// With checkpoints only requests have trees. They are failed and not retried in place, or one bad
    /// call would stop the task.
    pub(crate) fn is_request(&self, anchors: &[Anchor]) -> bool {
        !anchors.is_empty() && self.router.wires.context.has_checkpoints()
    }

    pub(crate) fn count_failure(&mut self, error: &Error, tuple: impl FnOnce() -> Option<Kept>) {
        let Failures { rejected, unavailable, .. } = &mut self.intake.failures;
        let (count, cause) = match is_unavailable(error) {
            true => (unavailable, Cause::Unavailable),
            false => (rejected, Cause::Rejected),
        };
        *count += 1;
        self.journal.figures.failed += 1;
        self.offer_example(cause, Some(error), tuple);
    }

    pub(crate) fn offer_example(
        &mut self,
        cause: Cause,
        error: Option<&Error>,
        tuple: impl FnOnce() -> Option<Kept>,
    ) {
        let context = &self.router.wires.context;
        let show = |kept: Kept| {
            preview(&context.graph().components[kept.source].streams[kept.stream].fields, kept.values.row())
        };
        let describe = || (tuple().map(show).unwrap_or_default(), error.map(message).unwrap_or_default());
        self.intake.examples.offer(context, cause, None, describe);
    }

    pub(crate) fn fail_trees(
        &mut self,
        anchors: &[Anchor],
        error: &Error,
        tuple: impl FnOnce() -> Option<Kept>,
    ) {
        self.count_failure(error, tuple);
        self.acker.fail(anchors, (!is_unavailable(error)).then(|| message(error)).as_deref());
    }

    /// Keeps an input unsettled beyond this call. Copy the values you need first.
    #[inline]
    pub fn hold(&mut self, input: Tuple<'_>) -> Handle {
        self.current = Current::Held;
        let Timing { holds, passed, turn_began, current, .. } = &mut self.timing;
        let era = self.counts_handles.then(|| holds.take(*passed, *turn_began));
        let tries = self.in_place.as_ref().map(|it| it.tries).or(self.sets_aside.then_some(0));
        let kept =
            tries.map(|tries| Box::new(Kept { tries, ..Kept::of(input.origin, input.values(), *current) }));
        let ticket = self.intake.hold(!input.anchors.is_empty());
        Handle {
            anchors: smallvec::SmallVec::from_slice(input.anchors),
            children: input.children,
            era,
            kept,
            ticket,
        }
    }

    /// Gives an input's trees a full timeout again, from now, and shows that the call is not hung.
    pub fn reset_timeout(&mut self, input: &impl Received) {
        input.era().into_iter().for_each(|era| self.timing.holds.reset_timeout(era));
        input.ticket().into_iter().for_each(|ticket| self.intake.reset_timeout(ticket));
        self.acker.reset_timeout(input.lineage().anchors);
    }

    /// Records an error for `describe` and the log, and fails nothing.
    pub fn report(&mut self, error: impl Into<Error>) {
        self.journal.record(&error.into());
    }

    #[inline(always)]
    fn settle<R: Received>(&mut self, input: &R) {
        if R::CURRENT {
            self.current = Current::Settled;
        } else if let Some(era) = input.era() {
            self.timing.holds.settle(era);
        }
    }
}

/// Where a [`BasicBolt`] emits.
pub struct BasicOutput<'a> {
    pub(super) out: &'a mut BoltOutput,
    pub(super) input: Lineage<'a>,
}

impl BasicOutput<'_> {
    time_methods!(out);

    pub(crate) fn context(&self) -> &Context {
        &self.out.router.wires.context
    }

    /// Emits on the default stream: `out.emit((word, count))?`. See [`BoltOutput::emit`].
    #[inline(always)]
    pub fn emit(&mut self, values: impl Values) -> Result<()> {
        self.out.emit(self.input, values)
    }

    /// Emits on a named stream, or to one task of a direct stream.
    #[inline(always)]
    pub fn emit_to<'a>(&mut self, to: impl Into<Destination<'a>>, values: impl Values) -> Result<()> {
        self.out.emit_to(to, self.input, values)
    }

    /// Sends the input to the dead letters, or else to the log. Return what this does. See
    /// [`BoltOutput::set_aside`].
    pub fn set_aside(&mut self, input: &Tuple<'_>, why: impl Into<Error>) -> Result<()> {
        self.out.write_off(input, why.into())
    }

    /// Gives the input's trees a full timeout again, from now, and shows that the call is not hung.
    pub fn reset_timeout(&mut self) {
        self.out.acker.reset_timeout(self.input.anchors);
    }

    /// Records an error for `describe` and the log, and fails nothing.
    pub fn report(&mut self, error: impl Into<Error>) {
        self.out.report(error);
    }
}
