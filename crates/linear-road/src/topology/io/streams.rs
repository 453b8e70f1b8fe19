//! The streams that the input's records are sorted into.
//!
//! Reports are 99% of the input, and most call for no answer. So those of one expressway and second that
//! arrive together share a tuple, and the cost of routing and tracking it.

use super::reader::{Chunk, Reports};
use super::record::Request;
use pampero::{Bytes, DEFAULT_STREAM, Declarer, Result, Values};
use std::time::UNIX_EPOCH;

/// A spout's output or a bolt's.
pub trait Emit {
    fn send(&mut self, stream: &str, values: impl Values) -> Result<()>;
}

pub fn declare(declarer: &mut Declarer) {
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
}

pub fn emit(chunk: &Chunk, has_started_the_clock: &mut bool, out: &mut impl Emit) -> Result<()> {
    if let Some(time) = chunk.first_time().filter(|_| !*has_started_the_clock) {
        out.send("clock", (time, UNIX_EPOCH.elapsed()?.as_millis() as i64))?;
        *has_started_the_clock = true;
    }
    for Reports { time, xway, reports } in &chunk.reports {
        out.send(DEFAULT_STREAM, (time, xway, Bytes(bytemuck::cast_slice(reports))))?;
    }
    for (time, request) in &chunk.requests {
        match request {
            Request::Balance { vid, qid } => out.send("balance-requests", (time, vid, qid)),
            Request::Expenditure { vid, qid, xway, day } => {
                out.send("expenditure-requests", (time, qid, xway, vid, day))
            }
            Request::Travel { qid, xway, from, to, dow, tod } => {
                out.send("travel-requests", (time, qid, xway, from, to, dow, tod))
            }
        }?;
    }
    chunk.rejected.iter().try_for_each(|line| out.send("rejected", line))
}
