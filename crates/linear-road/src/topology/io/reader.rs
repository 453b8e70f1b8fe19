//! The spout's thread, which waits for input and parses it, so that the spout never blocks.

use super::record::{Record, Request};
use crate::endpoint::{self, Endpoint};
use crate::text::{self, Lines};
use crate::topology::road::Report;
use anyhow::Context as _;
use foldhash::HashMap;
use pampero::{InvalidInput, Result, Waker, ensure};
use serde::{Deserialize, Serialize};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use xxhash_rust::xxh3::xxh3_64;

const CHUNK_LINES: usize = 4096;
/// For one expressway's reports.
const FIRST_ROOM: usize = 64;
const CHUNKS_AHEAD: usize = 8;

/// A place in the input, between two lines.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    /// The number and hash of the line before. The hash tells another file from this one.
    line: u64,
    hash: u64,
    /// The latest Time so far.
    pub time: i64,
    pub is_the_end: bool,
}

/// Reports from one expressway in one second.
pub struct Reports {
    pub time: i64,
    pub xway: u16,
    pub reports: Vec<Report>,
}

/// Some lines, and the place after them. The last chunk is empty.
#[derive(Default)]
pub struct Chunk {
    /// In order of time.
    pub reports: Vec<Reports>,
    /// Their positions, by time and expressway.
    index: HashMap<(i64, u16), usize>,
    pub requests: Vec<(i64, Request)>,
    pub rejected: Vec<(u64, String)>,
    pub end: Place,
}

impl Chunk {
    /// The lines of a text that follows `place`.
    pub fn of_text(place: Place, text: &[u8]) -> Self {
        let mut chunk = Self { end: place, ..Self::default() };
        for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
        {
            chunk.end.line += 1;
            chunk.add(chunk.end.line, line);
        }
        chunk
    }

    pub fn is_last(&self) -> bool {
        self.reports.is_empty() && self.requests.is_empty() && self.rejected.is_empty()
    }

    pub fn first_time(&self) -> Option<i64> {
        self.reports.first().map(|it| it.time).into_iter().chain(self.requests.first().map(|it| it.0)).min()
    }

    #[inline(always)]
    fn add(&mut self, number: u64, line: &[u8]) {
        match Record::parse(line) {
            Ok((time, _)) if time < self.end.time => {
                self.rejected.push((number, format!("Time is {time}, after a record of {}", self.end.time)))
            }
            Ok((time, Record::Report { xway, report })) => {
                self.end.time = time;
                self.reports_of(time, xway).push(report);
            }
            Ok((time, Record::Request(request))) => {
                self.end.time = time;
                self.requests.push((time, request));
            }
            Err(why) => self.rejected.push((number, why)),
        }
    }

    #[inline(always)]
    fn reports_of(&mut self, time: i64, xway: u16) -> &mut Vec<Report> {
        let at = match self.reports.last() {
            Some(last) if (last.time, last.xway) == (time, xway) => self.reports.len() - 1,
            _ => *self.index.entry((time, xway)).or_insert_with(|| {
                self.reports.push(Reports { time, xway, reports: Vec::with_capacity(FIRST_ROOM) });
                self.reports.len() - 1
            }),
        };
        &mut self.reports[at].reports
    }
}

/// A file that is not on this host is taken for a regular one, and not a pipe.
pub fn can_rewind(input: &Endpoint) -> bool {
    input.file().is_some_and(|path| path.metadata().map_or(true, |it| it.is_file()))
}

/// Reads on from `place` until the input ends or fails, or the receiver is dropped. If the input cannot rewind,
/// whatever comes next is taken to follow that place.
pub fn start(input: Endpoint, place: Place, waker: Waker) -> Result<Receiver<Result<Chunk>>> {
    let (chunks, receiver) = sync_channel(CHUNKS_AHEAD);
    std::thread::Builder::new().name("reader".to_owned()).spawn(move || {
        let reader = Reader { input, chunks, waker };
        if let Err(error) = reader.read(place) {
            reader.send(Err(error));
        }
    })?;
    Ok(receiver)
}

struct Reader {
    input: Endpoint,
    chunks: SyncSender<Result<Chunk>>,
    waker: Waker,
}

impl Reader {
    fn read(&self, mut place: Place) -> Result<()> {
        let mut lines = Lines::new(match &self.input {
            Endpoint::File(path) => text::open(path)?,
            Endpoint::Socket(address) => endpoint::connect(address)
                .and_then(|stream| text::decode(Box::new(stream)))
                .with_context(|| format!("cannot read {}", self.input))?,
        });
        match can_rewind(&self.input) {
            true => self.skip_to(place, &mut lines)?,
            false => lines.number = place.line,
        }
        loop {
            let mut chunk = Chunk { end: place, ..Chunk::default() };
            for _ in 0..CHUNK_LINES {
                let Some((number, line)) = lines.buffered() else { break };
                chunk.add(number, line);
                chunk.end.line = number;
            }
            if !chunk.is_last() {
                chunk.end.hash = xxh3_64(lines.last());
            }
            place = chunk.end;
            if chunk.is_last() && self.fill(&mut lines)? {
                continue;
            }
            let is_last = chunk.is_last();
            if !self.send(Ok(chunk)) || is_last {
                return Ok(());
            }
        }
    }

    fn skip_to(&self, place: Place, lines: &mut Lines) -> Result<()> {
        let mut hash = 0;
        while lines.number < place.line {
            if let Some((number, line)) = lines.buffered() {
                hash = if number == place.line { xxh3_64(line) } else { 0 };
            } else if !self.fill(lines)? {
                break;
            }
        }
        let (input, line) = (&self.input, place.line);
        let why =
            format!("line {line} of {input} is not as it was at the checkpoint; add --fresh to start again");
        ensure!(hash == place.hash, InvalidInput::new(why));
        Ok(())
    }

    fn fill(&self, lines: &mut Lines) -> Result<bool> {
        lines.fill().map_err(|why| {
            let message = format!("cannot read {} after line {}: {why}", self.input, lines.number);
            match self.input {
                Endpoint::File(_) => InvalidInput::new(message).into(),
                Endpoint::Socket(_) => pampero::anyhow!(message),
            }
        })
    }

    /// False if the spout has gone.
    fn send(&self, chunk: Result<Chunk>) -> bool {
        let is_heard = self.chunks.send(chunk).is_ok();
        self.waker.wake();
        is_heard
    }
}
