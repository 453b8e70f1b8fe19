use crate::{Context, Declarer, Positions, Result, SpoutOutput};
use std::time::Duration;

/// A source of tuples.
///
/// Each task has an instance of its own, called from one thread. An error or panic in any method
/// is recorded, and the other tasks carry on.
#[allow(unused_variables)]
pub trait Spout: 'static {
    /// Declares streams and fields. Called on an instance that is never opened.
    fn declare(&self, declarer: &mut Declarer);

    /// Called once before anything else. If it fails, a new instance is tried with back-off.
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Emits what is ready, usually one tuple, and says when to be called again.
    ///
    /// Return instead of waiting for input: tuples leave and acks arrive between calls. It is not
    /// called while the topology is inactive, too many trees are pending, or a bolt is behind.
    /// After an error it is called again with back-off, which grows until it emits. While that error is
    /// [`Unavailable`](pampero_topology::Unavailable), the topology is `failing`.
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next>;

    /// The tree of the tuple emitted with `id` is complete, or that of its dead letter is. With
    /// checkpoints: one that covers the tuple is committed.
    fn ack(&mut self, id: u64) -> Result<()> {
        Ok(())
    }

    /// The tree of the tuple emitted with `id` has failed. With checkpoints: the topology has rolled back
    /// to before it. A spout that [rewinds](Declarer::rewinds) is opened anew instead.
    fn fail(&mut self, id: u64, cause: FailCause) -> Result<OnFail> {
        Ok(OnFail::Replay)
    }

    /// Only for a spout that serves a function.
    #[doc(hidden)]
    fn hear(&mut self, id: u64, news: crate::drpc::News<'_>) {}

    /// Called at the end of every turn, even while `next` is not.
    #[doc(hidden)]
    fn flush(&mut self, out: &mut SpoutOutput) {}

    /// Sets where to go on from, in each of the task's partitions, after all that it has emitted.
    ///
    /// It is called up to five times a second. An answer is saved once every earlier tuple is acked,
    /// and the task's next instance finds it in [`Context::position`]. A spout that answers
    /// [`OnFail::Forget`] and replays by itself has to give the place of its oldest unacked tuple.
    ///
    /// With checkpoints it is called at each barrier. A partition's name then has to be unique among the
    /// component's tasks, and one that no task sets is forgotten.
    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        Ok(())
    }

    /// How many records the source has that the task has not read, for `describe`. It is called often.
    fn lag(&self) -> u64 {
        0
    }

    /// Called before the first `next`, and again when a deactivated topology resumes.
    fn activate(&mut self) -> Result<()> {
        Ok(())
    }

    /// `next` will not be called for now. Acks and fails still arrive.
    fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called when the topology has finished or is killed, if `open` succeeded.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// When a spout wants its next call. A [`Waker`](crate::Waker) cuts any wait short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// At once.
    More,
    /// Nothing is ready: ask again soon, and less often while that lasts (1 to 20 ms).
    Idle,
    /// After this long.
    After(Duration),
    /// The input has ended. `next` is called again only after a fail that returned
    /// [`OnFail::Forget`].
    Done,
}

/// Why a tuple tree failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailCause {
    /// A bolt failed one of its tuples. Only this counts as a try.
    Rejected,
    /// A bolt failed one of its tuples because something that it needs was down.
    Unavailable,
    TimedOut,
    /// A worker that it may have passed through was lost, or the topology rolled back.
    WorkerLost,
}

/// What becomes of a tuple whose tree failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFail {
    /// The engine emits its copy again, with back-off and the same id.
    Replay,
    /// The engine lets go of it. The spout may emit it again itself.
    Forget,
}
