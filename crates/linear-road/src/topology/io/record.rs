//! One line of input.

use crate::fields;
use crate::topology::road::{Cell, EXIT_LANE, Report, SEGMENT_FEET, SEGMENTS};

const FIELDS: usize = 15;
/// How nearly every line ends, and how many fields come before that.
const UNUSED_TAIL: (&[u8], usize) = (b",-1,-1,-1,-1,-1,-1", 9);
const LAST_SECOND: u16 = 10_799;

pub enum Record {
    Report { xway: u16, report: Report },
    Request(Request),
}

pub enum Request {
    Balance { vid: u32, qid: i64 },
    Expenditure { vid: u32, qid: i64, xway: i64, day: i64 },
    Travel { qid: i64, xway: i64, from: u8, to: u8, dow: i64, tod: u32 },
}

impl Record {
    /// Its Time and itself, or what is wrong with it.
    #[inline(always)]
    pub fn parse(line: &[u8]) -> Result<(i64, Self), String> {
        let (mut values, (tail, used)) = ([-1; FIELDS], UNUSED_TAIL);
        if fields::read_leading(line, &mut values[..used]) != Some(tail) {
            fields::read(line, &mut values)?;
        }
        let [kind, time, vid, speed, xway, lane, dir, seg, pos, qid, from, to, dow, tod, day] = values;
        let (time, last_segment) = (within("Time", time, LAST_SECOND)?, SEGMENTS - 1);
        let record = match kind {
            0 => Self::Report {
                xway: within("XWay", xway, u16::MAX)?,
                report: Report {
                    vid: within("VID", vid, u32::MAX)?,
                    speed: within("Spd", speed, u16::MAX)?,
                    lane: within("Lane", lane, EXIT_LANE)?,
                    cell: Cell::new(within("Dir", dir, 1)?, within("Seg", seg, last_segment)?),
                    pos: within("Pos", pos, u32::from(SEGMENTS) * SEGMENT_FEET - 1)?,
                },
            },
            2 => Self::Request(Request::Balance { vid: within("VID", vid, u32::MAX)?, qid }),
            3 => Self::Request(Request::Expenditure { vid: within("VID", vid, u32::MAX)?, qid, xway, day }),
            4 => Self::Request(Request::Travel {
                qid,
                xway,
                from: within("Sinit", from, last_segment)?,
                to: within("Send", to, last_segment)?,
                dow,
                tod: within("TOD", tod, u32::MAX)?,
            }),
            _ => return Err(format!("Type is {kind}, not 0, 2, 3 or 4")),
        };
        Ok((time.into(), record))
    }
}

#[inline(always)]
fn within<T: TryFrom<i64> + Into<i64> + Ord + Copy>(name: &str, value: i64, most: T) -> Result<T, String> {
    T::try_from(value).ok().filter(|&it| it <= most).ok_or_else(|| out_of_range(name, value, most.into()))
}

#[cold]
fn out_of_range(name: &str, value: i64, most: i64) -> String {
    format!("{name} is {value}, not from 0 to {most}")
}
