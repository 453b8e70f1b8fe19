//! The paper's Join Vehicle ID: brings each vehicle's fixes, stops and answers to its [`Trip`].

use super::leg::{Leg, World};
use super::lists::List;
use super::trip::{self, Trip};
use crate::atlas::Atlas;
use crate::planning::QUERY_FIELDS;
use crate::problems;
use crate::streams::{POSITIONS, ROUTES, pack, unpack};
use crate::tiles::Grid;
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, KeyedState, Result, States, Tuple};
use pampero_roads::{CLOSED, Point, Slowdowns};
use std::collections::BTreeSet;
use std::sync::Arc;

// In milliseconds.
const REPEAT_PLAN: i64 = 5000;
const FORGET: i64 = 3_600_000;
/// Reviews wait while a task has this many queries under way, so that a blocked vehicle's is not queued behind them.
const MOST_ASKED: usize = 32;
const NO_REVIEWS: i64 = i64::MIN;

pub struct Vehicles {
    surroundings: Surroundings,
    trips: KeyedState<Trip>,
    types_told: i64,
}

struct Surroundings {
    atlas: Arc<Atlas>,
    grid: Grid,
    usual_type: String,
    is_replay: bool,
    slowdowns: Slowdowns,
}

impl Surroundings {
    fn for_type(&self, name: &str, now: i64) -> Result<World<'_>> {
        let kind = self.atlas.vehicle_type(name).or_else(|_| self.atlas.vehicle_type(&self.usual_type))?;
        Ok(World {
            atlas: &self.atlas,
            grid: &self.grid,
            kind,
            slowdowns: &self.slowdowns,
            now,
            is_replay: self.is_replay,
        })
    }
}

/// Sends what a trip has to ask and to tell.
fn attend(
    vehicle: &str,
    trip: &mut Trip,
    world: &World,
    reviews_until: i64,
    out: &mut BasicOutput,
) -> Result<()> {
    for query in trip.queries(world, reviews_until) {
        out.emit_to("queries", (vehicle, Bytes(&pack(&query)?)))?;
    }
    if std::mem::take(&mut trip.has_news) || world.now - trip.sent >= REPEAT_PLAN {
        trip.sent = world.now;
        let plan = trip.plan(vehicle, world);
        out.emit((vehicle, &plan.kind, plan.version, plan.cost(), Bytes(&pack(&plan)?)))?;
        out.emit_to("tiles", (vehicle, Bytes(&pack(&trip.tiles(world))?)))?;
        let unreachable = Vec::from_iter(trip.unreachable());
        trip.problems.extend(unreachable);
    }
    trip.problems
        .drain(..)
        .try_for_each(|(problem, detail)| out.emit_to("problems", (vehicle, problem, detail)))
}

impl Vehicles {
    pub fn new(atlas: &Arc<Atlas>, usual_type: &str, is_replay: bool) -> Self {
        let (grid, usual_type) = (Grid::over(atlas.map()), usual_type.to_owned());
        let surroundings = Surroundings {
            atlas: atlas.clone(),
            grid,
            usual_type,
            is_replay,
            slowdowns: Slowdowns::default(),
        };
        Self { surroundings, trips: KeyedState::new(), types_told: 0 }
    }

    /// The time by which a review must have fallen due to be made now. Those that have waited longest go first.
    fn reviews_until(&self, now: i64) -> i64 {
        let legs = || self.trips.iter().flat_map(|(_, trip)| trip.legs());
        let room = MOST_ASKED.saturating_sub(legs().filter(|leg| leg.is_asking(now)).count());
        let mut due = Vec::from_iter(legs().filter_map(Leg::review).filter(|&due| due <= now));
        due.sort_unstable();
        due.into_iter().take(room).next_back().unwrap_or(NO_REVIEWS)
    }

    fn each_trip(
        &mut self,
        reviews_until: i64,
        out: &mut BasicOutput,
        mut change: impl FnMut(&mut Trip, &World),
    ) -> Result<()> {
        let (mut outcome, now) = (Ok(()), out.now());
        self.trips.retain(|key, trip| {
            let attended = self.surroundings.for_type(&trip.kind, now).and_then(|world| {
                change(trip, &world);
                attend(key.read(0).unwrap_or_default(), trip, &world, reviews_until, out)
            });
            if attended.is_err() {
                outcome = attended;
            }
            now - trip.heard < FORGET
        });
        outcome
    }

    fn take_slowdowns(&mut self, slowdowns: Slowdowns, out: &mut BasicOutput) -> Result<()> {
        if slowdowns == self.surroundings.slowdowns {
            return Ok(());
        }
        let has_reopened = self
            .surroundings
            .slowdowns
            .iter()
            .any(|(section, it)| it == CLOSED && slowdowns.of(section) != CLOSED);
        let before = std::mem::replace(&mut self.surroundings.slowdowns, slowdowns);
        self.each_trip(NO_REVIEWS, out, |trip, world| {
            trip.conditions_changed(&World { slowdowns: &before, ..*world }, world, has_reopened)
        })
    }
}

impl BasicBolt for Vehicles {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.input("conditions").for_every_task();
        declarer.other_inputs().keeps_state_by(["vehicle"]);
        declarer.state_setting("map", self.surroundings.atlas.edition.fingerprint).state_setting("format", 1);
        declarer
            .fields(ROUTES.fields())
            .stream("positions", POSITIONS.fields())
            .stream("problems", problems::FIELDS);
        declarer
            .stream("queries", QUERY_FIELDS)
            .stream("types", ["type"])
            .stream("tiles", ["vehicle", "tiles"]);
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("trips", &mut self.trips);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if input.source() == "conditions" {
            return self.take_slowdowns(unpack(input, "slowdowns")?, out);
        }
        let (vehicle, now): (&str, i64) = (input.get("vehicle")?, out.now());
        let trip = self.trips.entry([vehicle]);
        let mut named = input.get::<&str>("type").ok();
        if let Some(why) = named.and_then(|name| self.surroundings.atlas.vehicle_type(name).err()) {
            named = None;
            out.emit_to("problems", (vehicle, "unknown type", why.to_string()))?;
        }
        let list: Option<List> = (input.source() == "stops").then(|| unpack(input, "list")).transpose()?;
        let source = list.as_ref().map_or(trip::POSITIONS, |list| &list.source);
        if let Some(other) = named.take_if(|_| !trip.takes_type_from(source))
            && !other.eq_ignore_ascii_case(&trip.kind)
        {
            trip.problems.push(("two types", format!("it is a {}, and its stops say {other}", trip.kind)));
        }
        let world = self.surroundings.for_type(named.unwrap_or(&trip.kind), now)?;
        trip.set_kind(&world);
        trip.heard = if input.source() == "answers" { trip.heard } else { now };
        match list {
            None if input.source() == "answers" => trip.take_answer(unpack(input, "answer")?, &world),
            Some(list) => trip.take_list(list, &world),
            None => {
                let (time, lat, lon): (i64, f64, f64) =
                    (input.get("time")?, input.get("lat")?, input.get("lon")?);
                match trip.take_fix(time, Point { lat, lon }, &world) {
                    Ok(Some(kmh)) => out.emit_to("positions", (vehicle, time, lat, lon, kmh))?,
                    Ok(None) => {}
                    Err((problem, detail)) => out.emit_to("problems", (vehicle, problem, detail))?,
                }
            }
        }
        attend(vehicle, trip, &world, NO_REVIEWS, out)
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        if out.now() - self.types_told >= 1000 {
            self.types_told = out.now();
            let types = BTreeSet::from_iter(self.trips.iter().map(|(_, trip)| trip.kind.as_str()));
            types.into_iter().try_for_each(|name| out.emit_to("types", [name]))?;
        }
        self.each_trip(self.reviews_until(out.now()), out, |_, _| {})
    }
}
