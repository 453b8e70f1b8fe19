//! Gives each request to the van whose route it lengthens least, and follows the ride to its end.

use super::geocoder::Request;
use super::insertion::{Gap, cheapest};
use crate::atlas::Atlas;
use crate::routes::{Plan, Stop, Way, read_slowdowns};
use crate::streams::{REPEAT, RIDES, STOPS, unpack};
use pampero::{BasicBolt, BasicOutput, Declarer, Result, States, Tuple, Value};
use pampero_roads::{Cost, Origin, Reach, Slowdowns, Surveyor};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

// In milliseconds.
/// How long a request waits for the vans' plans to show the last one, or for any to be heard of.
const PATIENCE: i64 = 8000;
/// A van whose plan has not been repeated for this long has gone.
const GONE: i64 = 20_000;
/// A ride is remembered for this long after its end, so that a repeat of its request is not taken for a new one.
const REMEMBER: i64 = 60_000;
const MOST_RIDES: usize = 10_000;
const VERBS: [&str; 2] = ["pick up", "drop off"];

#[derive(Clone, Serialize, Deserialize)]
struct Ride {
    van: String,
    riders: u32,
    /// Those that are left of the pick-up and the drop-off.
    stops: Vec<Stop>,
    /// The drop-off is kept back while the pick-up cannot be made.
    is_held: bool,
    is_cancelled: bool,
    changed: i64,
}

impl Ride {
    fn new(van: &str, riders: u32, stops: Vec<Stop>, now: i64) -> Self {
        Self { van: van.to_owned(), riders, stops, is_held: false, is_cancelled: false, changed: now }
    }

    fn listed(&self) -> impl Iterator<Item = &Stop> {
        self.stops.iter().take(if self.is_held { 1 } else { 2 })
    }

    /// Says whether it has changed.
    fn follow(&mut self, plan: &Plan) -> bool {
        let made = self.stops.iter().take_while(|stop| plan.done.contains(&stop.id)).count();
        self.stops.drain(..made);
        let is_blocked =
            |stop: &Stop| plan.legs.iter().any(|leg| leg.stop.id == stop.id && leg.way == Way::Unreachable);
        let is_held = matches!(&self.stops[..], [pickup, dropoff] if is_blocked(pickup) || plan.done.contains(&dropoff.id));
        std::mem::replace(&mut self.is_held, is_held) != is_held || made > 0
    }
}

fn stop_id(ride: &str, end: usize) -> String {
    format!("{ride} {}", VERBS[end])
}

pub struct Matcher {
    atlas: Arc<Atlas>,
    surveyor: Option<Surveyor>,
    slowdowns: Slowdowns,
    vans: BTreeMap<String, (i64, Plan)>,
    waiting: VecDeque<(i64, Request)>,
    rides: BTreeMap<String, Ride>,
    repeated: i64,
}

impl Matcher {
    pub fn new(atlas: &Arc<Atlas>) -> Self {
        let (slowdowns, vans, waiting, rides) = Default::default();
        Self { atlas: atlas.clone(), surveyor: None, slowdowns, vans, waiting, rides, repeated: 0 }
    }

    fn rides_of(&self, van: &str) -> impl Iterator<Item = &Ride> {
        self.rides.values().filter(move |ride| ride.van == van)
    }

    /// It has a way to every stop that the van has been given.
    fn is_settled(&self, plan: &Plan) -> bool {
        let mut stops = self.rides_of(&plan.vehicle).flat_map(Ride::listed);
        stops.all(|stop| plan.legs.iter().any(|leg| leg.stop.id == stop.id))
            && plan.legs.iter().all(|leg| leg.is_decided())
    }

    /// A ride that is held has no place in the plan, so its seats could not be counted.
    fn is_available(&self, plan: &Plan) -> bool {
        plan.is_live && self.is_settled(plan) && !self.rides_of(&plan.vehicle).any(|ride| ride.is_held)
    }

    /// The added cost, and the ranks of the two stops.
    fn offer(
        &self,
        plan: &Plan,
        seats: u32,
        riders: u32,
        reaches: &[Reach; 2],
        direct: Cost,
    ) -> Option<(Cost, [f64; 2])> {
        let legs = Vec::from_iter(plan.legs.iter().filter_map(|leg| Some((&leg.stop, leg.node?, leg.cost?))));
        let own = || self.rides_of(&plan.vehicle);
        let aboard = own().filter(|ride| ride.stops.len() == 1).map(|ride| i64::from(ride.riders));
        let (mut free_seats, mut from) = (i64::from(seats) - aboard.sum::<i64>(), plan.origin?);
        let (mut gaps, mut ranks) = (Vec::new(), Vec::new());
        for at in 0..=legs.len() {
            let next = legs.get(at);
            let before = at.checked_sub(1).map(|at| legs[at].0.rank);
            let low = before.or(next.map(|(stop, ..)| stop.rank - 1.0)).unwrap_or(0.0);
            let high = next.map_or(low + 1.0, |(stop, ..)| stop.rank);
            let thirds = [low + (high - low) / 3.0, high - (high - low) / 3.0];
            let has_room = low < thirds[0] && thirds[0] < thirds[1] && thirds[1] < high;
            gaps.push(Gap {
                there: reaches.each_ref().map(|reach| reach.from(from).filter(|_| has_room)),
                onwards: reaches.each_ref().map(|reach| next.map_or(Some(0), |&(_, node, _)| reach.to(node))),
                cost: next.map_or(0, |&(.., cost)| cost),
                free_seats,
            });
            ranks.push(thirds);
            let Some(&(stop, node, _)) = next else { break };
            from = Origin::Node(node);
            for (ride, place) in
                own().filter_map(|ride| Some((ride, ride.stops.iter().position(|it| it.id == stop.id)?)))
            {
                free_seats += i64::from(ride.riders) * if place + 1 == ride.stops.len() { 1 } else { -1 };
            }
        }
        cheapest(&gaps, direct, riders)
            .map(|(cost, [pickup, dropoff])| (cost, [ranks[pickup][0], ranks[dropoff][1]]))
    }

    fn assign(&mut self, request: &Request, now: i64) -> Result<Option<Ride>> {
        let mut surveyor = self.surveyor.take().unwrap_or_else(|| Surveyor::new(self.atlas.network.clone()));
        let (mut surveys, mut offers) = (BTreeMap::new(), Vec::new());
        for (_, plan) in self.vans.values().filter(|(_, plan)| self.is_available(plan)) {
            let kind = self.atlas.vehicle_type(&plan.kind)?;
            let survey = surveys.entry(&plan.kind).or_insert_with(|| {
                let [pickup, dropoff] =
                    request.places.each_ref().map(|(_, point)| self.atlas.kerb(*point, kind));
                let reaches = [pickup?, dropoff?].map(|node| surveyor.round(node, kind, &self.slowdowns));
                Some((reaches[0].to(dropoff?)?, reaches))
            });
            let offer = survey
                .as_ref()
                .and_then(|(direct, reaches)| self.offer(plan, kind.seats, request.riders, reaches, *direct));
            offers.extend(offer.map(|(cost, ranks)| (cost, ranks, &plan.vehicle)));
        }
        let ride = offers.into_iter().min_by_key(|(cost, ..)| *cost).map(|(_, ranks, van)| {
            let stop = |end: usize| {
                let ((address, point), verb) = (request.places[end].clone(), VERBS[end]);
                Stop {
                    id: stop_id(&request.id, end),
                    name: format!("{verb} at {address}"),
                    point,
                    rank: ranks[end],
                }
            };
            Ride::new(van, request.riders, vec![stop(0), stop(1)], now)
        });
        self.surveyor = Some(surveyor);
        Ok(ride)
    }

    fn serve(&mut self, out: &mut BasicOutput) -> Result<()> {
        let now = out.now();
        while let Some((came, request)) = self.waiting.front().cloned() {
            let is_fresh = |van: &str| self.rides_of(van).any(|ride| now - ride.changed < PATIENCE);
            let is_unsettled =
                self.vans.values().any(|(_, plan)| is_fresh(&plan.vehicle) && !self.is_settled(plan));
            if now - came < PATIENCE && (is_unsettled || self.vans.is_empty()) {
                break;
            }
            self.waiting.pop_front();
            if let Some(ride) = self.assign(&request, now)? {
                self.rides.insert(request.id.clone(), ride.clone());
                self.tell(&ride.van, out)?;
            } else {
                let why = format!(
                    "no van with {} free seats and a recent fix can reach both places",
                    request.riders
                );
                out.emit_to("rides", (request.id, "refused", None::<&str>, why))?;
            }
        }
        Ok(())
    }

    /// Sends a van's stops, and the states of its rides.
    fn tell(&self, van: &str, out: &mut BasicOutput) -> Result<()> {
        let stops = self.rides_of(van).flat_map(Ride::listed).map(Stop::to_value);
        out.emit((van, None::<&str>, out.now(), Value::List(stops.collect())))?;
        self.rides.iter().filter(|(_, ride)| ride.van == van).try_for_each(|(id, ride)| {
            let state = if ride.is_cancelled {
                "cancelled"
            } else {
                ["done", "aboard", "assigned"][ride.stops.len()]
            };
            out.emit_to(
                "rides",
                (id, state, van, if ride.is_held { "no open road leads to the pick-up" } else { "" }),
            )
        })
    }

    fn cancel(&mut self, id: String, out: &mut BasicOutput) -> Result<()> {
        self.waiting.retain(|(_, request)| request.id != id);
        // After a restart with no state, only a van's plan knows of the ride.
        let has_stop = |plan: &Plan| {
            plan.legs.iter().any(|leg| leg.stop.id == stop_id(&id, 0) || leg.stop.id == stop_id(&id, 1))
        };
        let planned = self.vans.iter().find(|(_, (_, plan))| has_stop(plan)).map(|(van, _)| van);
        let Some(van) = self.rides.get(&id).map(|ride| &ride.van).or(planned).cloned() else {
            return out.emit_to("rides", (id, "cancelled", None::<&str>, ""));
        };
        self.rides.insert(id, Ride { is_cancelled: true, ..Ride::new(&van, 0, Vec::new(), out.now()) });
        self.tell(&van, out)
    }

    fn follow(&mut self, plan: Plan, out: &mut BasicOutput) -> Result<()> {
        let (van, mut has_changed) = (plan.vehicle.clone(), false);
        for ride in self.rides.values_mut().filter(|ride| ride.van == van) {
            if ride.follow(&plan) {
                (ride.changed, has_changed) = (out.now(), true);
            }
        }
        match self.atlas.vehicle_type(&plan.kind) {
            Ok(kind) if kind.seats > 0 => self.vans.insert(van.clone(), (out.now(), plan)),
            _ => self.vans.remove(&van),
        };
        if has_changed { self.tell(&van, out) } else { Ok(()) }
    }
}

impl BasicBolt for Matcher {
    fn declare(&self, declarer: &mut Declarer) {
        declarer
            .fields(STOPS.fields())
            .stream("rides", RIDES.fields())
            .state_setting("format", 1)
            .single_task("it compares all the vans");
    }

    fn state(&mut self, states: &mut States) {
        states.per_task("rides", &mut self.rides, Extend::extend);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        match input.source() {
            "slowdowns" => self.slowdowns = read_slowdowns(input, &self.atlas)?,
            "routes" => self.follow(Plan::read(input, &self.atlas)?, out)?,
            _ => {
                let request: Request = unpack(input, "request")?;
                if request.riders == 0 {
                    self.cancel(request.id, out)?;
                } else if self.rides.len() + self.waiting.len() >= MOST_RIDES {
                    return out
                        .emit_to("rides", (request.id, "refused", None::<&str>, "there are too many rides"));
                } else if !self.rides.contains_key(&request.id)
                    && self.waiting.iter().all(|(_, it)| it.id != request.id)
                {
                    self.waiting.push_back((out.now(), request));
                }
            }
        }
        self.serve(out)
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        let now = out.now();
        if now - self.repeated >= REPEAT {
            self.repeated = now;
            self.vans.retain(|_, (heard, _)| now - *heard < GONE);
            self.rides.retain(|_, ride| !ride.stops.is_empty() || now - ride.changed < REMEMBER);
            let vans = std::collections::BTreeSet::from_iter(self.rides.values().map(|ride| &ride.van));
            vans.into_iter().try_for_each(|van| self.tell(van, out))?;
        }
        self.serve(out)
    }
}
