//! What the console has heard of the fleet.

use crate::atlas::Atlas;
use crate::input::Record;
use crate::routes::{Plan, Report, read_slowdowns};
use pampero::{Result, Tuple};
use pampero_roads::{Point, Slowdowns};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

// In milliseconds.
/// What has not been repeated for this long has gone.
const GONE: i64 = 20_000;
const LEAST_SILENCE: i64 = 3000;
const MOST_PROBLEMS: usize = 50;

#[derive(Default)]
pub struct Board {
    pub vehicles: BTreeMap<String, Vehicle>,
    pub reports: BTreeMap<String, Heard>,
    pub slowdowns: Slowdowns,
    /// When the routes topology was last heard.
    pub routing: i64,
    /// The latest first: its time, subject, kind and detail.
    pub problems: VecDeque<(i64, String, String, String)>,
    tidied: i64,
}

#[derive(Default)]
pub struct Vehicle {
    pub point: Option<Point>,
    pub plan: Option<Arc<Plan>>,
    heard: i64,
}

pub struct Heard {
    pub report: Report,
    /// Between its sensor's last three readings. One may be a pause, so the shorter is its period.
    gaps: [i64; 2],
    repeated: i64,
}

impl Heard {
    /// Its sensor has not missed two readings.
    pub fn is_active(&self, now: i64) -> bool {
        now - self.report.heard < (self.gaps[0].min(self.gaps[1]) * 5 / 2).max(LEAST_SILENCE)
    }
}

impl Board {
    /// Returns a vehicle and the stops that it has been to, if the tuple tells of some.
    pub fn take(&mut self, input: &Tuple, atlas: &Atlas, now: i64) -> Result<Option<(String, Vec<String>)>> {
        match input.source() {
            "routes" => {
                let plan = Plan::read(input, atlas)?;
                let done = (!plan.done.is_empty()).then(|| (plan.vehicle.clone(), plan.done.clone()));
                let vehicle = self.vehicles.entry(plan.vehicle.clone()).or_default();
                // Positions are fresher, but are not repeated.
                vehicle.point = vehicle.point.or(plan.point);
                (vehicle.plan, vehicle.heard) = (Some(Arc::new(plan)), now);
                return Ok(done);
            }
            "positions" => {
                let vehicle = self.vehicles.entry(input.get("vehicle")?).or_default();
                (vehicle.point, vehicle.heard) = (Point::new(input.get("lat")?, input.get("lon")?), now);
            }
            "slowdowns" => (self.slowdowns, self.routing) = (read_slowdowns(input, atlas)?, now),
            // The routes topology tells of those that are wrong.
            "reports" => {
                Report::read(&Record::of(input)).into_iter().for_each(|report| self.hear(report, now))
            }
            _ => {
                let (subject, problem, detail): (String, String, String) =
                    (input.get("subject")?, input.get("problem")?, input.get("detail")?);
                self.problems.retain(|it| (&it.1, &it.2) != (&subject, &problem));
                // The newest come first, however often each is said again.
                let heard = (input.get("time")?, subject, problem, detail);
                self.problems.insert(self.problems.partition_point(|it| *it > heard), heard);
                self.problems.truncate(MOST_PROBLEMS);
            }
        }
        Ok(None)
    }

    fn hear(&mut self, report: Report, now: i64) {
        let gaps = match self.reports.get(&report.id) {
            Some(old) if old.report.heard == report.heard => old.gaps,
            Some(old) => [old.gaps[1], report.heard - old.report.heard],
            None => [0; 2],
        };
        self.reports.insert(report.id.clone(), Heard { report, gaps, repeated: now });
    }

    pub fn forget(&mut self, now: i64) {
        if now - self.tidied >= 500 {
            self.tidied = now;
            self.vehicles.retain(|_, vehicle| now - vehicle.heard < GONE);
            self.reports.retain(|_, heard| now < heard.report.expires && now - heard.repeated < GONE);
        }
    }
}
