//! The spout for a file or a socket. It makes the watermarks.

use super::reader::{self, Chunk, Place};
use super::streams::{self, Emit};
use crate::endpoint::Endpoint;
use anyhow::Context as _;
use pampero::{
    Context, Declarer, InvalidInput, Next, Positions, Result, Spout, SpoutOutput, Tracking, Values, Waker,
    bail, ensure,
};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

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
}

impl Emit for SpoutOutput {
    fn send(&mut self, stream: &str, values: impl Values) -> Result<()> {
        self.emit_to(stream, Tracking::Replay, values)
    }
}

impl Spout for Records {
    fn declare(&self, declarer: &mut Declarer) {
        streams::declare(declarer);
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
        streams::emit(&chunk, &mut self.has_started_the_clock, out)?;
        // Time never decreases, so the first record of a second completes all the seconds before.
        out.advance_watermark(chunk.end.time);
        self.place = chunk.end;
        Ok(Next::More)
    }
}
