//! What has been asked for on the page. It is published at once, and repeated for as long as it stands.

use crate::routes::{Cause, Report, Stop};
use crate::streams::REPEAT;
use pampero::{Value, values};
use pampero_roads::Point;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

// In milliseconds.
/// What has ended is repeated for this long, in case its end was missed.
const AFTERWARDS: i64 = 10_000;
const SHOWN_FOR: i64 = 300_000;
const MOST_OF_EACH: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Orders {
    pub closures: BTreeMap<u32, Report>,
    /// Each vehicle's, and when they last changed.
    stops: BTreeMap<String, (i64, Vec<Stop>)>,
    pub rides: Vec<Ride>,
    sent: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ride {
    pub id: String,
    pub pickup: String,
    pub dropoff: String,
    pub riders: u32,
    pub state: String,
    pub vehicle: Option<String>,
    pub detail: String,
    pub changed: i64,
}

const WAITING: &str = "waiting";
const CANCELLING: &str = "cancelling";
const ENDS: [&str; 3] = ["done", "refused", "cancelled"];

fn has_room(count: usize, what: &str) -> Result<(), String> {
    if count < MOST_OF_EACH { Ok(()) } else { Err(format!("the page has {MOST_OF_EACH} {what} already")) }
}

fn new_id(kind: &str) -> String {
    format!("{kind}-{:012x}", fastrand::u64(..1 << 48))
}

impl Orders {
    pub fn close(&mut self, section: u32, point: Point, now: i64, expires: i64) -> Result<(), String> {
        has_room(self.closures.len(), "closures")?;
        let (id, kind) = (format!("closure-{section}"), "console".to_owned());
        let report = Report {
            id,
            kind,
            cause: Cause::Closure,
            point,
            radius: 0.0,
            slowdown: 1.0,
            weight: 1.0,
            heard: now,
            expires,
        };
        self.closures.insert(section, report);
        self.sent = 0;
        Ok(())
    }

    /// Says whether it had been closed from the page.
    pub fn reopen(&mut self, section: u32, now: i64) -> bool {
        self.sent = 0;
        self.closures.get_mut(&section).filter(|it| it.expires > now).map(|it| it.expires = now).is_some()
    }

    pub fn add_stop(
        &mut self,
        vehicle: String,
        name: String,
        point: Point,
        now: i64,
    ) -> Result<String, String> {
        has_room(self.stops.values().map(|(_, stops)| stops.len()).sum(), "stops")?;
        let (changed, stops) = self.stops.entry(vehicle).or_default();
        let (id, rank) = (new_id("stop"), stops.last().map_or(0.0, |last| last.rank + 1.0).max(now as f64));
        stops.push(Stop { id: id.clone(), name, point, rank });
        (*changed, self.sent) = (now, 0);
        Ok(id)
    }

    /// Says whether it had any of them.
    pub fn tick_off(&mut self, vehicle: &str, ids: &[String]) -> bool {
        let Some((changed, stops)) = self.stops.get_mut(vehicle) else { return false };
        let has_changed = stops.extract_if(.., |stop| ids.contains(&stop.id)).count() > 0;
        if has_changed {
            (*changed, self.sent) = (crate::streams::now(), 0);
        }
        has_changed
    }

    pub fn request(
        &mut self,
        pickup: String,
        dropoff: String,
        riders: u32,
        now: i64,
    ) -> Result<String, String> {
        has_room(self.rides.len(), "rides")?;
        let (id, state) = (new_id("ride"), WAITING.to_owned());
        self.rides.push(Ride {
            id: id.clone(),
            pickup,
            dropoff,
            riders,
            state,
            vehicle: None,
            detail: String::new(),
            changed: now,
        });
        self.sent = 0;
        Ok(id)
    }

    /// Says whether there was such a ride, under way.
    pub fn cancel(&mut self, id: &str) -> bool {
        self.sent = 0;
        let ride = self.rides.iter_mut().find(|ride| ride.id == id && !ENDS.contains(&ride.state.as_str()));
        ride.map(|ride| (ride.state, ride.riders) = (CANCELLING.to_owned(), 0)).is_some()
    }

    pub fn hear_of_ride(
        &mut self,
        (id, state, vehicle, detail): (&str, String, Option<String>, String),
        now: i64,
    ) {
        if let Some(ride) = self
            .rides
            .iter_mut()
            .find(|ride| ride.id == id && (&ride.state, &ride.detail) != (&state, &detail))
            && (ride.state != CANCELLING || ENDS.contains(&state.as_str()))
        {
            *ride = Ride { state, vehicle, detail, changed: now, ..ride.clone() };
        }
    }

    /// Tuples, each with the console's stream that it is for.
    pub fn due(&mut self, now: i64) -> Vec<(&'static str, Vec<Value>)> {
        if now - self.sent < REPEAT {
            return Vec::new();
        }
        self.sent = now;
        self.closures.retain(|_, closure| now < closure.expires + AFTERWARDS);
        self.stops.retain(|_, (changed, stops)| !stops.is_empty() || now < *changed + AFTERWARDS);
        self.rides.retain(|ride| !ENDS.contains(&ride.state.as_str()) || now < ride.changed + SHOWN_FOR);
        let closures = self.closures.values().map(|closure| ("closures", closure.values()));
        let stops = self.stops.iter().map(|(vehicle, (_, stops))| {
            (
                "stops",
                values![
                    vehicle.as_str(),
                    Value::Null,
                    now,
                    Value::List(stops.iter().map(Stop::to_value).collect())
                ],
            )
        });
        let requests =
            self.rides.iter().filter(|ride| [WAITING, CANCELLING].contains(&ride.state.as_str())).cloned();
        let requests = requests.map(|Ride { id, pickup, dropoff, riders, .. }| {
            ("requests", values![id, pickup, dropoff, i64::from(riders)])
        });
        closures.chain(stops).chain(requests).collect()
    }
}
