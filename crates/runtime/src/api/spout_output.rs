use super::side_streams::unusable;
use crate::exec::journal::{Journal, message};
use crate::exec::trees::Trees;
use crate::exec::uncommitted::Uncommitted;
use crate::flow::router::Router;
use crate::{Destination, Error, Result, Unanchored};
use pampero_topology::{DEAD_LETTERS, DEFAULT_STREAM, TaskId, ToValue, Value, Values};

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
