//! Answers the requests about the past ten weeks: daily expenditures and travel times.

use super::road::{Cell, congestion_toll};
use crate::history::{Kind, MINUTES_A_DAY, SegmentHistory, TollHistory, Usual, open_or_import};
use pampero::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple, Unavailable};
use std::path::PathBuf;

/// A segment that has no history.
const OPEN_ROAD: Usual = Usual { speed: 60, cars: 0 };

/// It reads the disk, so it does not declare `never_blocks`, and each task gets a thread.
pub struct History {
    files: (Option<PathBuf>, Option<PathBuf>),
    tolls: TollHistory,
    segments: SegmentHistory,
}

impl History {
    pub fn new(tolls: Option<PathBuf>, segments: Option<PathBuf>) -> Self {
        Self { files: (tolls, segments), tolls: TollHistory(None), segments: SegmentHistory(None) }
    }

    /// Drives from one segment to another at the usual speeds, and returns the seconds and tolls that takes.
    fn travel(&mut self, xway: i64, from: u8, to: u8, dow: i64, tod: i64) -> Result<(i64, i64)> {
        let (mut seconds, mut tolls) = (0, 0_i64);
        for cell in Cell::new(u8::from(to < from), from).onwards().take_while(|cell| cell.seg() != to) {
            let minute = (tod - 1 + seconds / 60).rem_euclid(MINUTES_A_DAY) + 1;
            let usual = self.segments.usual(xway, dow, minute, cell.dir().into(), cell.seg().into())?;
            let Usual { speed, cars } = usual.unwrap_or(OPEN_ROAD);
            tolls = tolls.saturating_add(congestion_toll(speed, cars));
            seconds += 3600 / speed.max(1);
        }
        Ok((seconds, tolls))
    }
}

impl BasicBolt for History {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.stream("expenditures", ["time", "qid", "tolls"]);
        declarer.stream("travel-times", ["time", "qid", "seconds", "tolls"]);
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        let open =
            |kind, path: &Option<PathBuf>| path.as_deref().map(|it| open_or_import(kind, it)).transpose();
        self.tolls = TollHistory(open(Kind::Tolls, &self.files.0)?);
        self.segments = SegmentHistory(open(Kind::Segments, &self.files.1)?);
        Ok(())
    }

    /// A history that cannot be read is no fault of the request, which then waits for it.
    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if input.stream() == "expenditure-requests" {
            let (time, qid, xway, vid, day): (i64, i64, _, _, _) = input.unpack()?;
            let tolls = self.tolls.paid(vid, day, xway).map_err(Unavailable::new)?;
            out.emit_to("expenditures", (time, qid, tolls))
        } else {
            let (time, qid, xway, from, to, dow, tod): (i64, i64, _, _, _, _, _) = input.unpack()?;
            let (seconds, tolls) = self.travel(xway, from, to, dow, tod).map_err(Unavailable::new)?;
            out.emit_to("travel-times", (time, qid, seconds, tolls))
        }
    }
}
