use super::tuple::sealed::{Lineage, Parent};
use crate::exec::journal::{Journal, is_unavailable, message};
use crate::flow::acker::Acker;
use crate::flow::batch::Anchor;
use crate::flow::router::Router;
use crate::{Anchors, Context, Declarer, Destination, Error, Handle, Received, Result, Tuple};
use pampero_topology::Values;
use std::cell::Cell;

/// A step that takes tuples in, and decides for itself what to anchor and when to ack.
/// Most bolts are simpler as a [`BasicBolt`].
///
/// Each task has an instance of its own, called from one thread. An error or panic in any method
/// is recorded, and the other tasks carry on.
#[allow(unused_variables)]
pub trait Bolt: 'static {
    /// Declares streams and fields. Called on an instance that is never opened.
    fn declare(&self, declarer: &mut Declarer) {}

    /// Called once before any tuple. If it fails, a new instance is tried with back-off.
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Handles one tuple, which it has to [ack](BoltOutput::ack), [fail](BoltOutput::fail) or
    /// [hold](BoltOutput::hold). An error or panic fails the tuple unless it was acked. After
    /// [`Unavailable`](pampero_topology::Unavailable) it is tried again instead.
    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()>;

    /// Called after a run of tuples, when no more are waiting or a few milliseconds have passed,
    /// and after a [`Waker`](crate::Waker) wakes the task. A sink writes what it has gathered
    /// here. If it fails, it is called again with back-off, and no tuple arrives until it succeeds.
    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        Ok(())
    }

    /// Called at the period set with [`tick`](crate::BoltSetup::tick).
    fn tick(&mut self, out: &mut BoltOutput) -> Result<()> {
        Ok(())
    }

    /// Called when every input has ended: emit and settle whatever is held. Replays can still
    /// arrive, and then it is called again. Killing a topology does not end its input. A failure
    /// is retried like one of [`flush`](Self::flush).
    fn finish(&mut self, out: &mut BoltOutput) -> Result<()> {
        Ok(())
    }

    /// Called when the topology has finished or is killed, if `open` succeeded.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A bolt whose emits are anchored to its input, which is acked when `execute` returns `Ok` and
/// failed otherwise. The other methods are those of [`Bolt`]; what they emit is unanchored.
#[allow(unused_variables)]
pub trait BasicBolt: 'static {
    fn declare(&self, declarer: &mut Declarer) {}

    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()>;

    fn tick(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

impl<B: BasicBolt> Bolt for B {
    fn declare(&self, declarer: &mut Declarer) {
        BasicBolt::declare(self, declarer);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        BasicBolt::open(self, context)
    }

    #[inline(always)]
    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        BasicBolt::execute(self, &input, &mut BasicOutput { out, input: input.lineage() })?;
        out.ack(input);
        Ok(())
    }

    fn tick(&mut self, out: &mut BoltOutput) -> Result<()> {
        BasicBolt::tick(
            self,
            &mut BasicOutput { out, input: Lineage { anchors: &[], children: &Cell::new(0) } },
        )
    }

    fn finish(&mut self, out: &mut BoltOutput) -> Result<()> {
        BasicBolt::finish(
            self,
            &mut BasicOutput { out, input: Lineage { anchors: &[], children: &Cell::new(0) } },
        )
    }

    fn close(&mut self) -> Result<()> {
        BasicBolt::close(self)
    }
}

/// What has become of the tuple that a bolt is executing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Current {
    Open,
    Held,
    Settled,
}

/// Where a [`Bolt`] emits, acks and fails.
pub struct BoltOutput {
    pub(crate) router: Router,
    pub(crate) acker: Acker,
    pub(crate) journal: Journal,
    pub(crate) current: Current,
    /// Set when `execute` has found something unavailable, until the task has backed off.
    pub(crate) outage: bool,
}

impl BoltOutput {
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
        self.settle::<R>();
        self.journal.figures.acked += 1;
        self.acker.ack(input.lineage());
    }

    /// Fails every tree that an input belongs to, so that their spouts replay them.
    pub fn fail<R: Received>(&mut self, input: R) {
        self.settle::<R>();
        self.journal.figures.failed += 1;
        self.acker.fail(input.lineage().anchors, Some("the bolt gave no reason"));
    }

    /// Like [`fail`](Self::fail), with an error that is recorded and goes into any dead letter.
    /// [`Unavailable`](pampero_topology::Unavailable) does not count as a try.
    pub fn fail_with<R: Received>(&mut self, input: R, error: impl Into<Error>) {
        let error = error.into();
        self.settle::<R>();
        self.journal.record(&error);
        self.fail_trees(input.lineage().anchors, &error);
    }

    pub(crate) fn fail_trees(&mut self, anchors: &[Anchor], error: &Error) {
        self.journal.figures.failed += 1;
        self.acker.fail(anchors, (!is_unavailable(error)).then(|| message(error)).as_deref());
    }

    /// Keeps an input unsettled beyond this call. Copy the values you need first.
    #[inline]
    pub fn hold(&mut self, input: Tuple<'_>) -> Handle {
        self.current = Current::Held;
        Handle { anchors: smallvec::SmallVec::from_slice(input.anchors), children: input.children }
    }

    /// Gives an input's trees a full timeout again, from now, and shows that the call is not hung.
    pub fn reset_timeout(&mut self, input: &impl Received) {
        self.acker.reset_timeout(input.lineage().anchors);
    }

    /// Records an error for `describe` and the log, and fails nothing.
    pub fn report(&mut self, error: impl Into<Error>) {
        self.journal.record(&error.into());
    }

    #[inline(always)]
    fn settle<R: Received>(&mut self) {
        if R::CURRENT {
            self.current = Current::Settled;
        }
    }
}

/// Where a [`BasicBolt`] emits.
pub struct BasicOutput<'a> {
    out: &'a mut BoltOutput,
    input: Lineage<'a>,
}

impl BasicOutput<'_> {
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

    /// Gives the input's trees a full timeout again, from now, and shows that the call is not hung.
    pub fn reset_timeout(&mut self) {
        self.out.acker.reset_timeout(self.input.anchors);
    }

    /// Records an error for `describe` and the log, and fails nothing.
    pub fn report(&mut self, error: impl Into<Error>) {
        self.out.report(error);
    }
}
