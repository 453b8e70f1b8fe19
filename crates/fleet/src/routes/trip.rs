//! One vehicle: where it is, which stops are left, and the way to each.

use super::leg::{Leg, World};
use super::lists::List;
use super::plan::PlannedLeg;
use super::{Plan, Way};
use crate::atlas::ON_THE_MAP;
use crate::planning::{Answer, Query};
use pampero_roads::{Near, Origin, Point};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

// In metres.
/// A fix this near the route is on it.
const ON_ROUTE: f64 = 30.0;
/// One fix this far off is enough; a nearer one may be noise, and takes two.
const FAR_OFF: f64 = 100.0;
const ARRIVED: f64 = 25.0;

// In milliseconds.
/// A fix that is older than a stop by this much is history, and does not complete it. A vehicle whose last fix is
/// this old is not where it was.
const STALE: i64 = 900_000;

/// The source whose word on a vehicle's type comes first.
pub const POSITIONS: &str = "its positions";

/// Its kind and its detail.
pub type Problem = (&'static str, String);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trip {
    pub kind: String,
    /// The source that has named its type.
    typed_by: Option<String>,
    fix: Option<(i64, Point)>,
    origin: Option<Origin>,
    has_strayed: bool,
    lists: BTreeMap<String, List>,
    done: BTreeSet<String>,
    legs: Vec<Leg>,
    version: u64,
    reason: String,
    /// The plan differs from the last that was sent, by more than driving along it.
    pub has_news: bool,
    /// What has yet to be reported.
    #[serde(skip)]
    pub problems: Vec<Problem>,
    pub sent: i64,
    pub heard: i64,
}

impl Trip {
    /// Says whether a source may name its type. Only one does, or two that differ would change it back and forth.
    pub fn takes_type_from(&mut self, source: &str) -> bool {
        if self.typed_by.is_none() || source == POSITIONS {
            self.typed_by = Some(source.to_owned());
        }
        self.typed_by.as_deref() == Some(source)
    }

    pub fn set_kind(&mut self, world: &World) {
        if self.kind != world.kind.name {
            self.kind = world.kind.name.clone();
            self.legs.clear();
            self.origin =
                self.fix.and_then(|(_, point)| world.atlas.kerb(point, world.kind)).map(Origin::Node);
            self.arrange(world);
        }
    }

    pub fn take_list(&mut self, mut list: List, world: &World) {
        let old = self.lists.get(&list.source);
        if old.is_none_or(|old| old.time <= list.time) {
            list.keep_ids(old.map_or(&[], |old| &old.stops));
            let is_news = old.is_none_or(|old| old.stops != list.stops);
            self.lists.insert(list.source.clone(), list);
            if is_news {
                self.arrange(world);
            }
        }
    }

    /// Makes a leg for each stop that is left, and keeps those that it has.
    fn arrange(&mut self, world: &World) {
        let mut stops = Vec::from_iter(self.lists.values().flat_map(|list| &list.stops));
        stops.sort_by(|a, b| a.rank.total_cmp(&b.rank));
        self.done.retain(|id| stops.iter().any(|stop| stop.id == *id));
        let mut old = std::mem::take(&mut self.legs);
        let before = Vec::from_iter(old.iter().map(|leg| leg.stop.clone()));
        for stop in stops.into_iter().filter(|stop| !self.done.contains(&stop.id)) {
            let kept = old.iter().position(|leg| leg.stop.id == stop.id && leg.stop.point == stop.point);
            let leg = kept.map_or_else(|| Leg::new(stop.clone(), world), |at| old.remove(at));
            self.legs.push(leg);
            self.legs.last_mut().into_iter().for_each(|leg| leg.stop = stop.clone());
        }
        if !before.iter().eq(self.legs.iter().map(|leg| &leg.stop)) {
            self.reason = "stops".to_owned();
        }
        self.has_news = true;
        self.chain();
    }

    /// Each leg begins where the last one that can be driven ends.
    fn chain(&mut self) {
        let Some(mut from) = self.origin else { return };
        for leg in &mut self.legs {
            leg.begin_at(from);
            from = leg.node.filter(|_| leg.way != Way::Unreachable).map_or(from, Origin::Node);
        }
    }

    /// Returns the speed in km/h since the last fix, if there was one. `Ok(None)` is a repeat.
    pub fn take_fix(
        &mut self,
        time: i64,
        point: Point,
        world: &World,
    ) -> Result<Option<Option<f64>>, Problem> {
        match self.fix {
            Some(last) if last == (time, point) => return Ok(None),
            Some((last, _)) if time < last => {
                return Err((
                    "out of order",
                    format!("a fix is {} s older than the one before it", (last - time) as f64 / 1e3),
                ));
            }
            _ => {}
        }
        let Some(nearest) = world.atlas.drivable(point, world.kind).next() else {
            return Err((
                "off the map",
                format!("{point} is over {ON_THE_MAP} m from any road for a {}", self.kind),
            ));
        };
        let last = self.fix.replace((time, point));
        let seconds = last.map_or(0.0, |(last, _)| (time - last) as f64 / 1e3);
        let is_history = |leg: &Leg| !world.is_replay && time < leg.listed - STALE;
        let is_history = self.legs.first().is_some_and(is_history);
        if is_history {
            let detail = format!(
                "a fix is {} minutes old, so it completes no stop (see --replay)",
                (world.now - time) / 60_000
            );
            self.problems.push(("old fix", detail));
        }
        let last_point = last.map_or(point, |(_, last)| last);
        let reach = seconds * f64::from(world.kind.kmh) / 3.6 + FAR_OFF;
        // A stop that is far out of the way between two fixes was not made.
        let past_stops = if is_history { -1.0 } else { 2.0 * last_point.metres_to(point) + FAR_OFF };
        let (off_by, passed) = self.advance(point, reach, past_stops, world);
        for leg in passed {
            let metres = leg.metres_from(point, world).min(leg.metres_from(last_point, world));
            if metres > FAR_OFF {
                let detail = format!(
                    "the stop {} is taken as done, though the nearest fix was {metres:.0} m from it",
                    leg.stop.name
                );
                self.problems.push(("stop not seen", detail));
            }
            self.has_news = true;
            self.done.insert(leg.stop.id);
        }
        let has_route = self.legs.iter().any(|leg| !leg.way.roads().is_empty());
        if off_by <= ON_ROUTE.max(nearest.metres + 5.0) {
            self.has_strayed = false;
        } else if std::mem::replace(&mut self.has_strayed, true) || off_by > FAR_OFF || !has_route {
            self.has_strayed = false;
            self.has_news |= self.origin.is_none();
            self.origin = Some(locate(point, last.map(|(_, point)| point), nearest, world));
            if has_route {
                self.reason = "strayed".to_owned();
            }
        }
        if !is_history {
            self.arrive(point, world);
        }
        self.chain();
        Ok(Some(last.filter(|_| seconds > 0.0).map(|(_, last)| last.metres_to(point) / seconds * 3.6)))
    }

    /// Moves along the route to the first place that is near the point, no further than `reach`, or than
    /// `past_stops` if that is beyond a stop. Returns how far the point is from the route, and the legs that are behind.
    fn advance(&mut self, point: Point, reach: f64, past_stops: f64, world: &World) -> (f64, Vec<Leg>) {
        let map = world.atlas.map();
        let mut least = match self.origin {
            Some(Origin::Road(road)) => point.beside(map.line(road)).0,
            Some(Origin::Node(node)) => point.metres_to(map.point(node)),
            None => return (f64::INFINITY, Vec::new()),
        };
        let legs =
            self.legs.iter().enumerate().take_while(|(_, leg)| leg.way != Way::Unknown || leg.node.is_none());
        let ahead = legs.flat_map(|(number, leg)| {
            leg.way.roads().iter().enumerate().map(move |(at, &road)| (number, at, road))
        });
        let first = self.legs.iter().position(|leg| matches!(leg.way, Way::Roads(_)));
        let (mut best, mut driven) = (None, 0.0);
        for (number, at, road) in ahead {
            let metres = point.beside(map.line(road)).0;
            let reach = if Some(number) == first { reach } else { reach.min(past_stops) };
            if driven > reach || (least <= ON_ROUTE && metres > least + ON_ROUTE) {
                break;
            } else if metres < least - 1.0 {
                (least, best) = (metres, Some((number, at, road)));
            }
            driven += f64::from(map.road(road).metres);
        }
        if let Some((number, at, road)) = best.filter(|_| least <= ON_ROUTE) {
            self.origin = Some(Origin::Road(road));
            let leg = &mut self.legs[number];
            (leg.way, leg.from) = (Way::Roads(leg.way.roads()[at + 1..].to_vec()), self.origin);
            return (least, self.legs.extract_if(..number, |leg| matches!(leg.way, Way::Roads(_))).collect());
        }
        (least, Vec::new())
    }

    /// Ticks off the next stops, if the vehicle is at them.
    fn arrive(&mut self, point: Point, world: &World) {
        while let Some(next) =
            self.legs.iter().position(|leg| leg.node.is_some() && leg.way != Way::Unreachable)
            && let Some(node) =
                self.legs[next].node.filter(|_| self.legs[next].metres_from(point, world) <= ARRIVED)
        {
            self.done.insert(self.legs.remove(next).stop.id);
            (self.origin, self.has_news) = (Some(Origin::Node(node)), true);
        }
    }

    pub fn take_answer(&mut self, answer: Answer, world: &World) {
        if let Some(reason) =
            self.legs.iter_mut().find(|leg| leg.awaits(&answer)).and_then(|leg| leg.take(answer, world))
        {
            (self.version, self.has_news) = (self.version + 1, true);
            if !reason.is_empty() {
                self.reason = reason.to_owned();
            }
            self.chain();
        }
    }

    pub fn conditions_changed(&mut self, before: &World, world: &World, has_reopened: bool) {
        self.legs.iter_mut().for_each(|leg| leg.conditions_changed(before, world, has_reopened));
    }

    pub fn legs(&self) -> &[Leg] {
        &self.legs
    }

    pub fn queries(&mut self, world: &World, reviews_until: i64) -> Vec<Query> {
        self.legs.iter_mut().filter_map(|leg| leg.query(world, reviews_until)).collect()
    }

    pub fn unreachable(&self) -> impl Iterator<Item = Problem> {
        self.legs.iter().filter_map(|Leg { stop, node, way, .. }| match (node, way) {
            (None, _) => Some((
                "unreachable",
                format!("the stop {} is over {ON_THE_MAP} m from any road for a {}", stop.name, self.kind),
            )),
            (_, Way::Unreachable) => {
                Some(("unreachable", format!("no open road leads to the stop {}", stop.name)))
            }
            _ => None,
        })
    }

    pub fn tiles(&self, world: &World) -> BTreeSet<u32> {
        let mut tiles = BTreeSet::from_iter(
            self.legs.iter().flat_map(|leg| leg.others.iter().chain(&leg.given_up)).copied(),
        );
        self.legs.iter().for_each(|leg| world.grid.cover(world.atlas.map(), leg.way.roads(), &mut tiles));
        tiles
    }

    pub fn plan(&self, vehicle: &str, world: &World) -> Plan {
        let planned = |leg: &Leg| PlannedLeg {
            stop: leg.stop.clone(),
            node: leg.node,
            way: leg.way.clone(),
            cost: leg.cost(world),
        };
        Plan {
            map: world.atlas.edition.fingerprint,
            vehicle: vehicle.to_owned(),
            kind: self.kind.clone(),
            version: self.version,
            reason: self.reason.clone(),
            point: self.fix.map(|(_, point)| point),
            is_live: self.fix.is_some_and(|(time, _)| world.is_replay || world.now - time < STALE),
            origin: self.origin,
            legs: self.legs.iter().map(planned).collect(),
            done: self.done.iter().cloned().collect(),
        }
    }
}

/// Of the nearest roads, the one that leads the way that the vehicle has moved; or a node, if it has not moved.
fn locate(point: Point, last: Option<Point>, nearest: Near, world: &World) -> Origin {
    let map = world.atlas.map();
    let Some([east, north]) =
        last.filter(|last| last.metres_to(point) > 5.0).map(|last| point.offset_from(last))
    else {
        return Origin::Node(if nearest.share < 0.5 {
            map.road(nearest.road).from
        } else {
            map.road(nearest.road).to
        });
    };
    let misfit = |near: &Near| {
        let [start, end] = map.line(near.road);
        let [x, y] = end.offset_from(start);
        near.metres - 10.0 * (x * east + y * north) / (x.hypot(y) * east.hypot(north)).max(f64::MIN_POSITIVE)
    };
    let near =
        world.atlas.drivable(point, world.kind).take_while(|near| near.metres <= nearest.metres + 20.0);
    Origin::Road(near.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).unwrap_or(nearest).road)
}

#[cfg(test)]
mod tests;
