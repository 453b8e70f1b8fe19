//! Reads records, and skips the lines that the rules and the documented limits leave out.

use crate::text::{Lines, Source, cannot_read};
use pampero::Result;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub kind: i64,
    pub time: i64,
    pub vid: i64,
    pub spd: i64,
    pub xway: i64,
    pub lane: i64,
    pub dir: i64,
    pub seg: i64,
    pub pos: i64,
    pub qid: i64,
    pub sinit: i64,
    pub send: i64,
    pub dow: i64,
    pub tod: i64,
    pub day: i64,
}

impl Record {
    /// `None` if it is to be skipped.
    pub fn of(fields: [i64; 15]) -> Option<Self> {
        let [kind, time, vid, spd, xway, lane, dir, seg, pos, qid, sinit, send, dow, tod, day] = fields;
        let (narrow, wide) = (i64::from(u16::MAX), i64::from(u32::MAX));
        let limits: &[(i64, i64)] = match kind {
            0 => {
                &[(vid, wide), (spd, narrow), (xway, narrow), (lane, 4), (dir, 1), (seg, 99), (pos, 527_999)]
            }
            2 | 3 => &[(vid, wide)],
            4 => &[(sinit, 99), (send, 99), (tod, wide)],
            _ => return None,
        };
        let is_usable =
            limits.iter().chain(&[(time, 10_799)]).all(|(value, most)| (0..=*most).contains(value));
        is_usable.then_some(Self {
            kind,
            time,
            vid,
            spd,
            xway,
            lane,
            dir,
            seg,
            pos,
            qid,
            sinit,
            send,
            dow,
            tod,
            day,
        })
    }
}

pub fn integers<const N: usize>(line: &[u8]) -> Option<[i64; N]> {
    let (mut fields, mut values) = (str::from_utf8(line).ok()?.split(','), [0; N]);
    for value in &mut values {
        *value = fields.next()?.trim().trim_matches('"').parse().ok()?;
    }
    fields.next().is_none().then_some(values)
}

pub struct Input<'a> {
    lines: Lines<'a>,
    pub path: PathBuf,
    time: i64,
    pub used: u64,
    pub skipped: u64,
}

impl<'a> Input<'a> {
    pub fn new(source: Source<'a>, path: &Path) -> Self {
        Self { lines: Lines::new(source), path: path.to_owned(), time: 0, used: 0, skipped: 0 }
    }

    pub fn line_number(&self) -> u64 {
        self.lines.number
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        loop {
            while let Some((_, line)) = self.lines.buffered() {
                match integers(line).and_then(Record::of).filter(|record| record.time >= self.time) {
                    Some(record) => {
                        (self.time, self.used) = (record.time, self.used + 1);
                        return Ok(Some(record));
                    }
                    None => self.skipped += 1,
                }
            }
            if !self.lines.fill().map_err(|why| cannot_read(&self.path, why))? {
                return Ok(None);
            }
        }
    }
}
