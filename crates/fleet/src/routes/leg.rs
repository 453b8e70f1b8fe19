//! The way to one stop, and when to look for a better one.

use super::{Stop, Way};
use crate::atlas::Atlas;
use crate::planning::{Answer, Query};
use crate::tiles::Grid;
use pampero_roads::{Cost, Origin, Point, Slowdowns, VehicleType};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

// In milliseconds.
/// A query that has no answer by then is asked again; and then after twice as long each time.
const ANSWER_WITHIN: i64 = 2000;
/// A change of conditions on the way is looked into no sooner than this after the last look.
const LOOK_AGAIN: i64 = 2000;
/// Conditions off the way may have got better.
const REVIEW: i64 = 30_000;
/// After a change for the better, only a way of half the cost is taken for this long.
const SETTLE: i64 = 30_000;
/// Another way is taken if it costs less than this share.
const WORTH_IT: f64 = 0.9;

/// All that a vehicle's routes depend on.
pub struct World<'a> {
    pub atlas: &'a Atlas,
    pub grid: &'a Grid,
    pub kind: &'a VehicleType,
    pub slowdowns: &'a Slowdowns,
    pub now: i64,
    /// Fixes count as new whatever their times.
    pub is_replay: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Leg {
    pub stop: Stop,
    pub node: Option<u32>,
    /// When the stop was first heard of.
    pub listed: i64,
    beside: Option<Point>,
    /// Where the way begins. `None` until the vehicle has a position.
    pub from: Option<Origin>,
    pub way: Way,
    /// The tiles of the other corridors, and of ways that were given up as slow. If their sensors stopped, their
    /// conditions would expire, and the vehicle be sent back.
    pub others: BTreeSet<u32>,
    pub given_up: BTreeSet<u32>,
    ticket: Option<u64>,
    tries: u32,
    asked: i64,
    due: i64,
    /// It has no way that it can take, so its query does not wait its turn.
    is_urgent: bool,
    improved: i64,
}

impl Leg {
    pub fn new(stop: Stop, world: &World) -> Self {
        let beside = world.atlas.drivable(stop.point, world.kind).next().map(|near| {
            let [start, end] = world.atlas.map().line(near.road);
            start.towards(end, near.share)
        });
        let (node, (others, given_up)) = (world.atlas.kerb(stop.point, world.kind), Default::default());
        Self {
            stop,
            node,
            beside,
            listed: world.now,
            from: None,
            way: Way::Unknown,
            others,
            given_up,
            ticket: None,
            tries: 0,
            asked: 0,
            due: 0,
            is_urgent: true,
            improved: 0,
        }
    }

    /// How many metres a point is from the stop, from the road beside it, or from its node.
    pub fn metres_from(&self, point: Point, world: &World) -> f64 {
        let map = world.atlas.map();
        let places = [Some(self.stop.point), self.beside, self.node.map(|node| map.point(node))];
        places.into_iter().flatten().map(|place| point.metres_to(place)).fold(f64::INFINITY, f64::min)
    }

    /// `None` if it has no way that is open.
    pub fn cost(&self, world: &World) -> Option<Cost> {
        let Way::Roads(roads) = &self.way else { return None };
        world.atlas.network.cost_along(world.kind, world.slowdowns, self.from?, roads)
    }

    pub fn begin_at(&mut self, origin: Origin) {
        if self.from.replace(origin) != Some(origin) {
            // Until it is known to be reachable, the legs after it have no reason to change.
            if self.way != Way::Unreachable {
                self.way = Way::Unknown;
            }
            self.ask_now();
        }
    }

    fn ask_now(&mut self) {
        (self.ticket, self.tries, self.due, self.is_urgent) = (None, 0, 0, true);
    }

    pub fn conditions_changed(&mut self, before: &World, world: &World, has_reopened: bool) {
        match (self.cost(before), self.cost(world)) {
            (Some(_), None) => self.ask_now(),
            _ if has_reopened && self.way == Way::Unreachable => self.ask_now(),
            (before, after) if before != after || has_reopened => {
                self.due = self.due.min(self.asked + LOOK_AGAIN)
            }
            _ => {}
        }
    }

    /// When it is to look for a better way than one that will do.
    pub fn review(&self) -> Option<i64> {
        (!self.is_urgent).then_some(self.due)
    }

    pub fn is_asking(&self, now: i64) -> bool {
        self.ticket.is_some() && now - self.asked < ANSWER_WITHIN
    }

    /// A review is made only if it fell due by `reviews_until`.
    pub fn query(&mut self, world: &World, reviews_until: i64) -> Option<Query> {
        let until = if self.is_urgent { world.now } else { reviews_until };
        let (from, to) = self.from.zip(self.node).filter(|_| self.due <= until)?;
        // A late answer to an earlier try is as good.
        let ticket = *self.ticket.get_or_insert_with(|| fastrand::u64(..));
        (self.asked, self.due) = (world.now, world.now + (ANSWER_WITHIN << self.tries.min(5)));
        self.tries += 1;
        Some(Query { ticket, kind: world.kind.name.clone(), from, to, is_urgent: self.is_urgent })
    }

    pub fn awaits(&self, answer: &Answer) -> bool {
        self.ticket == Some(answer.query.ticket)
    }

    /// Returns why the way has changed, if it has.
    pub fn take(&mut self, answer: Answer, world: &World) -> Option<&'static str> {
        // Reviews are spread out, so that they do not all fall due together.
        let review = REVIEW + fastrand::i64(0..REVIEW / 2);
        // An urgent query leaves the other corridors to the next.
        let wait = if answer.query.is_urgent { LOOK_AGAIN } else { review };
        (self.ticket, self.tries, self.due, self.is_urgent) = (None, 0, world.now + wait, false);
        let (map, from) = (world.atlas.map(), self.from?);
        self.others.clear();
        answer.routes.iter().skip(1).for_each(|route| world.grid.cover(map, &route.roads, &mut self.others));
        let old = self.cost(world);
        let Some(mut roads) = answer.routes.into_iter().next().map(|route| route.roads) else {
            let is_news =
                old.is_none() && std::mem::replace(&mut self.way, Way::Unreachable) != Way::Unreachable;
            return is_news.then_some("unreachable");
        };
        if let Some(here) =
            roads.iter().position(|&road| from == Origin::Road(road)).filter(|_| from != answer.query.from)
        {
            roads.drain(..=here);
        }
        let Some(new) = world.atlas.network.cost_along(world.kind, world.slowdowns, from, &roads) else {
            // The vehicle or the conditions have moved on since it asked.
            self.is_urgent = old.is_none();
            self.due = world.now + if self.is_urgent { 1 } else { LOOK_AGAIN };
            return None;
        };
        let share = if world.now - self.improved < SETTLE { 0.5 } else { WORTH_IT };
        let reason = match (old, &self.way) {
            (None, Way::Unknown) => "",
            (None, Way::Unreachable) => "reopened",
            (None, Way::Roads(_)) => "closure",
            (Some(old), _) if (new as f64) < old as f64 * share => {
                world.grid.cover(map, self.way.roads(), &mut self.given_up);
                self.improved = world.now;
                "conditions"
            }
            (Some(_), _) => {
                world.grid.cover(map, &roads, &mut self.others);
                return None;
            }
        };
        self.way = Way::Roads(roads);
        Some(reason)
    }
}
