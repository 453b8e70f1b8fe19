//! Cuts a file of records into seconds.

use super::link::Send;
use crate::generate::FULL_SECONDS;
use crate::text::{Lines, Source, cannot_read};
use pampero::Result;
use std::path::Path;

/// Bad lines are sent too, in their places, for the topology to report.
pub fn read(source: Source, path: &Path, send: Send) -> Result<()> {
    let (mut lines, mut piece) = (Lines::new(source), Vec::new());
    let (mut time, mut sent) = (None, 0);
    while lines.fill().map_err(|why| cannot_read(path, why))? {
        while let Some((number, line)) = lines.buffered() {
            if time_of(line) > time {
                if let Some(time) = time {
                    send(time, &std::mem::take(&mut piece))?;
                }
                time = time_of(line);
            }
            piece.extend((sent + 1..number).map(|_| b'\n'));
            piece.extend_from_slice(line);
            piece.push(b'\n');
            sent = number;
        }
        send(time.unwrap_or(0), &piece)?;
        piece.clear();
    }
    Ok(())
}

fn time_of(line: &[u8]) -> Option<i64> {
    let field = str::from_utf8(line.split(|&byte| byte == b',').nth(1)?).ok()?;
    field.trim().trim_matches('"').parse().ok().filter(|time| (0..FULL_SECONDS).contains(time))
}
