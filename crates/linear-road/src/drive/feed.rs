//! Cuts a file of records into seconds.

use super::link::Send;
use crate::answer::{Kind, Tally};
use crate::fields;
use crate::text::{Lines, Source, cannot_read};
use crate::validate::Record;
use pampero::{Result, ensure};
use std::path::Path;

/// Until a record has started the clock, bad lines wait, up to this much of them.
const MOST_BYTES_BEFORE_A_RECORD: usize = 1 << 20;

/// Bad lines are sent too, in their places, for the topology to report. `due` gets the requests.
pub fn read(source: Source, path: &Path, send: Send, due: &mut Tally) -> Result<()> {
    let no_record = || cannot_read(path, "it does not begin with records of 15 comma-separated integers");
    let (mut lines, mut piece) = (Lines::new(source), Vec::new());
    let (mut now, mut sent) = (None, 0);
    while lines.fill().map_err(|why| cannot_read(path, why))? {
        while let Some((number, line)) = lines.buffered() {
            if let Some(Record { kind, time, qid, .. }) = record(line).filter(|it| Some(it.time) >= now) {
                if let Some(before) = now.replace(time).filter(|&before| before < time) {
                    send(before, &std::mem::take(&mut piece))?;
                }
                if kind != 0 {
                    due.add(Kind::ALL[kind as usize], time, qid);
                }
            }
            piece.extend((sent + 1..number).map(|_| b'\n'));
            piece.extend_from_slice(line);
            piece.push(b'\n');
            sent = number;
        }
        match now {
            Some(time) => send(time, &piece).map(|()| piece.clear())?,
            None => ensure!(piece.len() < MOST_BYTES_BEFORE_A_RECORD, no_record()),
        }
    }
    Ok(now.map(drop).ok_or_else(no_record)?)
}

fn record(line: &[u8]) -> Option<Record> {
    let mut values = [0; 15];
    fields::read(line, &mut values).ok().and_then(|()| Record::of(values))
}
