//! What [`trips`](super::trips) remembers of vehicles.

use super::road::{Cell, EXIT_LANE, REPORT_PERIOD, Report, minute_of};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A vehicle is stopped once it has repeated its place this often.
const REPEATS_WHEN_STOPPED: u8 = 3;

/// A vehicle's latest report. There are tens of millions, so its fields are narrow.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sighting {
    time: u16,
    pub speed: u16,
    lane: u8,
    pub cell: Cell,
    pos: u32,
    /// When it came into the cell.
    pub since: u16,
    repeats: u8,
}

impl Sighting {
    /// Into a segment, from another or at the start of a trip.
    pub fn has_crossed(&self) -> bool {
        self.since == self.time
    }

    pub fn is_stopped(&self) -> bool {
        self.repeats >= REPEATS_WHEN_STOPPED
    }

    pub fn is_predecessor_of(&self, next: &Self) -> bool {
        i64::from(next.time) - i64::from(self.time) == REPORT_PERIOD
            && self.lane != EXIT_LANE
            && self.cell.dir() == next.cell.dir()
    }

    pub fn shares_cell_and_minute_with(&self, other: &Self) -> bool {
        self.cell == other.cell && minute_of(self.time.into()) == minute_of(other.time.into())
    }
}

/// The vehicles of one expressway that report in the same second of every 30. All of a second's reports fall
/// in one cohort, which fits the processor's cache where a table of every vehicle would not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cohort {
    /// Its latest turn to report.
    turn: Option<u16>,
    vehicles: HashMap<u32, Sighting>,
}

impl Cohort {
    /// Forgets whoever missed the last turn. False if this turn had begun already.
    pub fn begin_turn(&mut self, time: u16) -> bool {
        let is_new = self.turn.replace(time) != Some(time);
        if is_new {
            self.vehicles.retain(|_, seen| i64::from(seen.time) + REPORT_PERIOD >= time.into());
        }
        is_new
    }

    pub fn has_had_a_turn_after(&self, time: i64) -> bool {
        self.turn.is_some_and(|turn| i64::from(turn) > time)
    }

    pub fn last_seen(&self, vid: u32) -> Option<&Sighting> {
        self.vehicles.get(&vid)
    }

    /// Returns the vehicle as it is now, and as it was last seen. `None` if it has reported in this second.
    #[inline(always)]
    pub fn see(&mut self, report: Report, time: u16) -> Option<(Sighting, Option<Sighting>)> {
        let Report { vid, speed, lane, cell, pos } = report;
        let mut now = Sighting { time, speed, lane, cell, pos, since: time, repeats: 0 };
        let Some(last) = self.vehicles.get_mut(&vid) else {
            self.vehicles.insert(vid, now);
            return Some((now, None));
        };
        if last.time == time {
            return None;
        }
        if last.is_predecessor_of(&now) {
            now.since = if last.cell == cell { last.since } else { time };
            now.repeats =
                if (last.lane, last.pos) == (lane, pos) { last.repeats.saturating_add(1) } else { 0 };
        }
        Some((now, Some(std::mem::replace(last, now))))
    }
}
