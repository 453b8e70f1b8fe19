use super::tuple::sealed::{Lineage, Parent};
use crate::{BasicOutput, BoltOutput, Context, Declarer, Result, Staged, States, Timer, Transaction, Tuple};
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

    /// Lists the fields that checkpoints save: `states.keyed("counts", &mut self.counts);`. It has to
    /// list the same every time, and be quick, since it is called often. They are restored before [`open`](Self::open).
    fn state(&mut self, states: &mut States<'_>) {}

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

    /// Called when a [timer](BoltOutput::set_timer) fires. If it fails it is called again with
    /// back-off, and no tuple arrives until it succeeds.
    fn timer(&mut self, timer: Timer<'_>, out: &mut BoltOutput) -> Result<()> {
        Ok(())
    }

    /// Called when a checkpoint's barrier has come on every input. A transactional sink stages its
    /// output here, and a bolt that holds tuples settles them, or copies them into state and acks
    /// them. If some are settled only later, it is called again then. A failure is retried like one
    /// of [`flush`](Self::flush).
    fn prepare(&mut self, transaction: &mut Transaction, out: &mut BoltOutput) -> Result<()> {
        Ok(())
    }

    /// Makes staged output visible, in order, after its checkpoint is committed. It is called again
    /// after a failure, and after a restore in any of the bolt's tasks, so a repeat has to do no harm.
    fn publish(&mut self, staged: &Staged) -> Result<()> {
        Ok(())
    }

    /// How much output a transactional sink has gathered since it last staged any. A lot brings the
    /// next checkpoint forward, and more pauses the spouts.
    fn unstaged_bytes(&self) -> usize {
        0
    }

    /// Called when every input has ended: emit and settle whatever is held. Replays can still
    /// arrive, and then it is called again. Killing a topology does not end its input. A failure
    /// is retried like one of [`flush`](Self::flush).
    fn finish(&mut self, out: &mut BoltOutput) -> Result<()> {
        Ok(())
    }

    /// Called when the topology has finished, is killed or rolls back, if `open` succeeded.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A bolt whose emits are anchored to its input, which is acked when `execute` returns `Ok` and
/// failed otherwise. The other methods are those of [`Bolt`]; what they emit is unanchored.
#[allow(unused_variables)]
pub trait BasicBolt: 'static {
    /// See [`Bolt::declare`].
    fn declare(&self, declarer: &mut Declarer) {}

    /// See [`Bolt::state`].
    fn state(&mut self, states: &mut States<'_>) {}

    /// See [`Bolt::open`].
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Handles one input.
    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()>;

    /// See [`Bolt::tick`].
    fn tick(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }

    /// See [`Bolt::timer`].
    fn timer(&mut self, timer: Timer<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }

    /// See [`Bolt::prepare`].
    fn prepare(&mut self, transaction: &mut Transaction) -> Result<()> {
        Ok(())
    }

    /// See [`Bolt::publish`].
    fn publish(&mut self, staged: &Staged) -> Result<()> {
        Ok(())
    }

    /// See [`Bolt::unstaged_bytes`].
    fn unstaged_bytes(&self) -> usize {
        0
    }

    /// See [`Bolt::finish`].
    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }

    /// See [`Bolt::close`].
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

    fn state(&mut self, states: &mut States<'_>) {
        BasicBolt::state(self, states);
    }

    fn tick(&mut self, out: &mut BoltOutput) -> Result<()> {
        unanchored(out, |out| BasicBolt::tick(self, out))
    }

    fn timer(&mut self, timer: Timer<'_>, out: &mut BoltOutput) -> Result<()> {
        unanchored(out, |out| BasicBolt::timer(self, timer, out))
    }

    fn prepare(&mut self, transaction: &mut Transaction, _: &mut BoltOutput) -> Result<()> {
        BasicBolt::prepare(self, transaction)
    }

    fn publish(&mut self, staged: &Staged) -> Result<()> {
        BasicBolt::publish(self, staged)
    }

    fn unstaged_bytes(&self) -> usize {
        BasicBolt::unstaged_bytes(self)
    }

    fn finish(&mut self, out: &mut BoltOutput) -> Result<()> {
        unanchored(out, |out| BasicBolt::finish(self, out))
    }

    fn close(&mut self) -> Result<()> {
        BasicBolt::close(self)
    }
}

fn unanchored(out: &mut BoltOutput, call: impl FnOnce(&mut BasicOutput<'_>) -> Result<()>) -> Result<()> {
    call(&mut BasicOutput { out, input: Lineage { anchors: &[], children: &Cell::new(0) } })
}
