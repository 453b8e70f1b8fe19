//! The spout. It sorts the input's records into a stream for each type, and makes the watermarks.
//!
//! Reports are 99% of the input, and most call for no answer. So those of one expressway and second that
//! arrive together share a tuple, and the cost of routing and tracking it.

use super::reader::{self, Chunk, Place, Reports};
use super::record::Request;
use crate::endpoint::Endpoint;
use anyhow::Context as _;
use pampero::{
    Bytes, Context, Declarer, InvalidInput, Next, Positions, Result, Spout, SpoutOutput, Tracking, Waker,
    bail, ensure,
};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, UNIX_EPOCH};

/// The reader wakes the spout, so it need not poll.
const UNTIL_WOKEN: Next = Next::After(Duration::from_secs(60));

pub struct Records {
    input: Endpoint,
    /// After all that has been emitted.
    place: Place,
    has_started_the_clock: bool,
    waker: Option<Waker>,
    chunks: Option<Receiver<Result<Chunk>>>,
}

impl Records {
    pub fn new(input: Endpoint) -> Self {
        Self { input, place: Place::default(), has_started_the_clock: false, waker: None, chunks: None }
    }

    fn emit(chunk: &Chunk, out: &mut SpoutOutput) -> Result<()> {
        for Reports { time, xway, reports } in &chunk.reports {
            out.emit((time, xway, Bytes(bytemuck::cast_slice(reports))))?;
        }
        chunk.requests.iter().try_for_each(|(time, request)| Self::emit_request(*time, request, out))?;
        chunk.rejected.iter().try_for_each(|line| out.emit_to("rejected", Tracking::Replay, line))
    }

    fn emit_request(time: i64, request: &Request, out: &mut SpoutOutput) -> Result<()> {
        match request {
            Request::Balance { vid, qid } => {
                out.emit_to("balance-requests", Tracking::Replay, (time, vid, qid))
            }
            Request::Expenditure { vid, qid, xway, day } => {
                out.emit_to("expenditure-requests", Tracking::Replay, (time, qid, xway, vid, day))
            }
            Request::Travel { qid, xway, from, to, dow, tod } => {
                out.emit_to("travel-requests", Tracking::Replay, (time, qid, xway, from, to, dow, tod))
            }
        }
    }
}

impl Spout for Records {
    fn declare(&self, declarer: &mut Declarer) {
        declarer
            .fields(["time", "xway", "reports"])
            .stream("balance-requests", ["time", "vid", "qid"])
            .stream("expenditure-requests", ["time", "qid", "xway", "vid", "day"])
            .stream("travel-requests", ["time", "qid", "xway", "from", "to", "dow", "tod"])
            .stream("rejected", ["line", "reason"])
            // When the first second was read, by the wall clock.
            .stream("clock", ["time", "read_ms"])
            .own_watermarks()
            .never_blocks();
        if reader::can_rewind(&self.input) {
            declarer.rewinds();
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let why = "`records` reads one stream in order, so it has to have one task";
        ensure!(context.task_count() == 1, InvalidInput::new(why));
        self.place = context.position("input")?.unwrap_or_default();
        self.waker = Some(context.waker());
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        positions.set("input", self.place)
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        // Only now, since a driver starts its clock when it is connected to. After an error it starts anew.
        let chunks = match self.chunks.take() {
            Some(chunks) => chunks,
            None => {
                let waker = self.waker.clone().context("the spout is not open")?;
                reader::start(self.input.clone(), self.place, waker)?
            }
        };
        let chunk = match chunks.try_recv() {
            Ok(chunk) => Some(chunk?),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => bail!("the reader has stopped"),
        };
        // The end has fired every timer, and so closed minutes that more records would belong to.
        if self.place.is_the_end && chunk.as_ref().is_some_and(|chunk| !chunk.is_last()) {
            let why = "has grown since it was read to its end; add --fresh to start again";
            bail!(InvalidInput::new(format!("{} {why}", self.input)));
        }
        self.chunks = Some(chunks);
        let Some(chunk) = chunk else { return Ok(UNTIL_WOKEN) };
        if chunk.is_last() {
            self.place.is_the_end = true;
            return Ok(Next::Done);
        }
        if let Some(time) = chunk.first_time().filter(|_| !self.has_started_the_clock) {
            out.emit_to("clock", Tracking::Replay, (time, UNIX_EPOCH.elapsed()?.as_millis() as i64))?;
            self.has_started_the_clock = true;
        }
        Self::emit(&chunk, out)?;
        // Time never decreases, so the first record of a second completes all the seconds before.
        out.advance_watermark(chunk.end.time);
        self.place = chunk.end;
        Ok(Next::More)
    }
}
