//! Vehicles that drive the routes which they are given, and take new stops when they have done the old.

use crate::atlas::Atlas;
use crate::routes::{Plan, Stop, read_slowdowns};
use crate::streams::{GPS, REPEAT, STOPS};
use fastrand::Rng;
use pampero::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple, Value};
use pampero_roads::{CLOSED, FREE, Map, Point, Slowdowns, VehicleType};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub const TICK: Duration = Duration::from_millis(100);
/// Each vehicle moves and reports at every tenth.
const TICKS_A_SECOND: usize = 10;
const TYPES: [&str; 4] = ["van", "truck", "van", "car"];
const STOPS_A_ROUND: usize = 2;

pub struct Drivers {
    atlas: Arc<Atlas>,
    count: u32,
    drivers: Vec<Driver>,
    slowdowns: Slowdowns,
    random: Rng,
    ticks: usize,
}

struct Driver {
    name: String,
    kind: VehicleType,
    /// Where it stands, or the end of the road that it is on.
    node: u32,
    /// That road, and the share of it that is behind.
    road: Option<(u32, f64)>,
    ahead: VecDeque<u32>,
    round: Vec<Stop>,
    /// When to send its round again, unless its plan has shown it.
    remind: Option<i64>,
}

impl Driver {
    /// It drives to its next stop, and waits there for the plan that follows.
    fn follow(&mut self, plan: &Plan, map: &Map, now: i64) {
        let known = plan.legs.iter().take_while(|leg| leg.is_decided());
        let roads = known.map(|leg| leg.way.roads()).find(|roads| !roads.is_empty()).unwrap_or_default();
        match roads.iter().position(|&road| map.road(road).from == self.node) {
            Some(next) => self.ahead = roads[next..].iter().copied().collect(),
            None if roads.last().is_none_or(|&last| map.road(last).to == self.node) => self.ahead.clear(),
            // It has missed the turn by a moment. A real driver would stray; this one backs up.
            None => {
                (self.node, self.road, self.ahead) =
                    (map.road(roads[0]).from, None, roads.iter().copied().collect())
            }
        }
        let is_left = |stop: &Stop| plan.legs.iter().any(|leg| leg.stop.id == stop.id);
        if self.round.iter().all(|stop| is_left(stop) || plan.done.contains(&stop.id)) {
            self.remind = None;
            if plan.origin.is_some() && !self.round.iter().any(is_left) {
                self.round.clear();
            }
        } else {
            self.remind.get_or_insert(now);
        }
    }

    /// For a second.
    fn drive(&mut self, map: &Map, slowdowns: &Slowdowns) -> Point {
        let mut seconds = 1.0;
        loop {
            let is_open = |&road: &u32| slowdowns.of(map.road(road).section) != CLOSED;
            let (road, share) = match (self.road, self.ahead.front()) {
                (Some((road, share)), _) if share < 1.0 => (road, share),
                (last, Some(&next)) if is_open(&next) || last.is_none_or(|(road, _)| !is_open(&road)) => {
                    self.ahead.pop_front();
                    (next, 0.0)
                }
                _ => return map.point(self.node),
            };
            let on = map.road(road);
            let percent = Some(slowdowns.of(on.section)).filter(|&it| it != CLOSED).unwrap_or(FREE);
            let whole = f64::from(on.metres * 3.6 / on.kmh().min(self.kind.kmh)) * f64::from(percent)
                / f64::from(FREE);
            let reached = share + seconds / whole.max(1e-3);
            (self.node, self.road) = (on.to, Some((road, reached.min(1.0))));
            if reached < 1.0 {
                return map.point(on.from).towards(map.point(on.to), reached);
            }
            seconds -= (1.0 - share) * whole.max(1e-3);
        }
    }
}

impl Drivers {
    pub fn new(atlas: &Arc<Atlas>, count: u32) -> Self {
        Self {
            atlas: atlas.clone(),
            count,
            drivers: Vec::new(),
            slowdowns: Slowdowns::default(),
            random: Rng::with_seed(1),
            ticks: 0,
        }
    }
}

/// A road that such a vehicle can get to and from.
fn anywhere(atlas: &Atlas, kind: &VehicleType, random: &mut Rng) -> u32 {
    let main = atlas.main_part(kind);
    let start = random.usize(..main.len().max(1));
    (start..main.len()).chain(0..start).find(|&road| main[road]).unwrap_or(0) as u32
}

impl BasicBolt for Drivers {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(GPS.fields()).stream("stops", STOPS.fields()).single_task("it has all the vehicles");
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        for (number, kind) in (1..=self.count).zip(TYPES.iter().cycle()) {
            let (name, kind) = (format!("{kind}-{number}"), self.atlas.vehicle_type(kind)?.clone());
            let node = self.atlas.map().road(anywhere(&self.atlas, &kind, &mut self.random)).to;
            self.drivers.push(Driver {
                name,
                kind,
                node,
                road: None,
                ahead: VecDeque::new(),
                round: Vec::new(),
                remind: None,
            });
        }
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if input.source() == "slowdowns" {
            return read_slowdowns(input, &self.atlas).map(|slowdowns| self.slowdowns = slowdowns);
        }
        let plan = Plan::read(input, &self.atlas)?;
        let number = plan.vehicle.rsplit('-').next().and_then(|it| it.parse::<usize>().ok()?.checked_sub(1));
        if let Some(driver) =
            number.and_then(|it| self.drivers.get_mut(it)).filter(|it| it.name == plan.vehicle)
        {
            driver.follow(&plan, self.atlas.map(), out.now());
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        let (map, now) = (self.atlas.map(), out.now());
        self.ticks = (self.ticks + 1) % TICKS_A_SECOND;
        for driver in self.drivers.iter_mut().skip(self.ticks).step_by(TICKS_A_SECOND) {
            let Point { lat, lon } = driver.drive(map, &self.slowdowns);
            out.emit((&driver.name, &driver.kind.name, now, lat, lon))?;
            if driver.round.is_empty() {
                driver.remind = Some(now);
                driver.round.extend((0..STOPS_A_ROUND).map(|number| {
                    let road = map.road(anywhere(&self.atlas, &driver.kind, &mut self.random));
                    let (point, street) = (map.point(road.to), map.section_name(road.section));
                    let name = if street.is_empty() { point.to_string() } else { street.to_owned() };
                    Stop {
                        id: format!("round-{now}-{number}"),
                        name,
                        point,
                        rank: (now + number as i64) as f64,
                    }
                }));
            }
            if driver.remind.is_some_and(|time| time <= now) {
                driver.remind = Some(now + REPEAT);
                let stops = Value::List(driver.round.iter().map(Stop::to_value).collect());
                out.emit_to("stops", (&driver.name, &driver.kind.name, now, stops))?;
            }
        }
        Ok(())
    }
}
