use super::side_streams::unusable;
use crate::exec::journal::{Journal, message};
use crate::exec::trees::Trees;
use crate::exec::uncommitted::Uncommitted;
use crate::flow::router::Router;
use crate::{Context, Declarer, Destination, Error, Positions, Result, Unanchored};
use pampero_topology::{DEAD_LETTERS, DEFAULT_STREAM, TaskId, ToValue, Value, Values};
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

/// How a spout's tuple is followed. Under `at-most-once` none is, and an id is acked at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tracking {
    /// Replayed until its tree completes.
    Replay,
    /// The same, and the spout hears of it through [`Spout::ack`] and [`Spout::fail`].
    Id(u64),
    /// Not followed.
    Off,
}

/// Where a [`Spout`] emits.
pub struct SpoutOutput {
    pub(crate) router: Router,
    /// One of these two is set, unless the guarantee is `at-most-once`. A function always has trees.
    pub(crate) trees: Option<Trees>,
    pub(crate) uncommitted: Option<Uncommitted>,
    /// Ids that the spout is about to be told are acked.
    pub(crate) acked_ids: Vec<u64>,
    pub(crate) has_backlog: bool,
    pub(crate) journal: Journal,
}

impl SpoutOutput {
    /// Emits on the default stream. The engine keeps a copy, and replays it until its tree
    /// completes.
    ///
    /// It is an error if the stream was not declared, or the values do not match its fields or
    /// pass a limit.
    #[inline(always)]
    pub fn emit(&mut self, values: impl Values) -> Result<()> {
        self.emit_tracked(self.router.default_stream, None, Tracking::Replay, &values)
    }

    /// Like [`emit`](Self::emit), and the outcome comes to [`Spout::ack`] or [`Spout::fail`].
    #[inline(always)]
    pub fn emit_with_id(&mut self, id: u64, values: impl Values) -> Result<()> {
        self.emit_tracked(self.router.default_stream, None, Tracking::Id(id), &values)
    }

    /// Emits on a named stream, or to one task of a direct stream.
    #[inline(always)]
    pub fn emit_to<'a>(
        &mut self,
        to: impl Into<Destination<'a>>,
        tracking: Tracking,
        values: impl Values,
    ) -> Result<()> {
        let to = to.into();
        let stream = self.router.stream(to.stream)?;
        self.emit_tracked(stream, to.task, tracking, &values)
    }

    /// Says that no later tuple is before `time`, in a spout that [makes its own
    /// watermarks](Declarer::own_watermarks).
    pub fn advance_watermark(&mut self, time: i64) {
        self.router.advance_watermark(time);
    }

    /// Holds the watermark for a partition that has emitted nothing yet, so that the others cannot make
    /// its tuples late. It does nothing unless the watermarks are
    /// [partitioned](pampero_topology::Watermarks::partition_by) by that field.
    pub fn expect_partition(&mut self, field: &str, partition: impl ToValue) {
        if let Some(clock) = self.router.clock.as_mut().filter(|clock| clock.goes_by(field)) {
            clock.hear(&[partition], i64::MIN);
        }
    }

    /// A partition has ended, and no longer holds the watermark.
    pub fn end_partition(&mut self, field: &str, partition: impl ToValue) {
        if let Some(clock) = self.router.clock.as_mut().filter(|clock| clock.goes_by(field)) {
            clock.end(&[partition]);
        }
    }

    /// Sends a record that cannot be read to the dead letters, or else to the log. `record` says what and
    /// where it is. An id is acked once the record is safe.
    pub fn set_aside(&mut self, tracking: Tracking, record: Vec<(String, Value)>, why: impl Into<Error>) {
        let (context, why) = (self.router.wires.context.clone(), message(&why.into()));
        let letter =
            unusable(context.component(), DEFAULT_STREAM, Value::Map(record), context.component(), &why);
        let sent = self.emit_to(DEAD_LETTERS, tracking, &letter);
        self.journal.set_aside(&letter[2], why, sent.is_ok());
        if let (Err(_), Tracking::Id(id)) = (sent, tracking) {
            self.acked_ids.push(id);
        }
    }

    /// Brings the next checkpoint forward, if there are any. This is for a source that sends no more until
    /// it has acks.
    #[doc(hidden)]
    pub fn request_checkpoint(&mut self) {
        self.uncommitted.iter_mut().for_each(Uncommitted::hurry);
    }

    /// Records an error for `describe` and the log.
    pub fn report(&mut self, error: impl Into<Error>) {
        self.journal.record(&error.into());
    }

    #[inline]
    pub(crate) fn emit_tracked(
        &mut self,
        stream: usize,
        task: Option<TaskId>,
        tracking: Tracking,
        values: &impl Values,
    ) -> Result<()> {
        let id = if let Tracking::Id(id) = tracking { Some(id) } else { None };
        match &mut self.trees {
            Some(trees) if tracking != Tracking::Off => {
                trees.plant(&mut self.router, stream, task, id, values)
            }
            _ => {
                self.router.emit(stream, task, Unanchored, values)?;
                match &mut self.uncommitted {
                    Some(uncommitted) if tracking != Tracking::Off => {
                        uncommitted.note(stream, task, id, values)
                    }
                    _ => self.acked_ids.extend(id),
                }
                Ok(())
            }
        }
    }
}
