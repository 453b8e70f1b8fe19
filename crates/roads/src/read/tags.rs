//! What OpenStreetMap's tags mean for motor vehicles.

use crate::Class;
use crate::map::Limits;
use crate::vehicle::modes::{ALL, BUS, CAR, TRUCK, VAN};

/// The keys for kinds of vehicle, from the general to the particular.
pub const MODE_KEYS: [(&str, u8); 8] = [
    ("access", ALL),
    ("vehicle", ALL),
    ("motor_vehicle", ALL),
    ("motorcar", CAR | VAN | TRUCK),
    ("goods", VAN),
    ("hgv", TRUCK),
    ("psv", BUS),
    ("bus", BUS),
];

pub struct Tags<'a>(pub Vec<(&'a str, &'a str)>);

impl<'a> Tags<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(it, _)| *it == key).map(|(_, value)| value.trim())
    }

    /// A way's limits forwards and backwards, if it is a road.
    pub fn road(&self) -> Option<(Class, [Limits; 2])> {
        let highway = self.get("highway")?;
        let (class, kmh, modes) = match highway {
            "motorway" => (Class::Highway, 110.0, ALL),
            "trunk" => (Class::Highway, 85.0, ALL),
            "motorway_link" | "trunk_link" => (Class::Main, 50.0, ALL),
            "primary" => (Class::Main, 60.0, ALL),
            "secondary" => (Class::Main, 50.0, ALL),
            "tertiary" | "primary_link" | "secondary_link" | "tertiary_link" => (Class::Main, 40.0, ALL),
            "unclassified" | "residential" | "road" => (Class::Street, 30.0, ALL),
            "service" => (Class::Street, 15.0, ALL),
            "living_street" => (Class::Street, 10.0, ALL),
            "busway" => (Class::Street, 40.0, BUS),
            "pedestrian" | "track" => (Class::Street, 10.0, 0),
            _ => return None,
        };
        let modes = self.admits(modes);
        if modes == 0 || self.get("area") == Some("yes") {
            return None;
        }
        let [forwards, backwards] = self.directions(highway);
        let limits = |side: &str, allowed: u8| {
            let limit = |key: &str, read: fn(&str) -> Option<f32>| {
                self.get(&format!("{key}:{side}")).or(self.get(key)).and_then(read).filter(|it| *it > 0.0)
            };
            let least = |keys: [&str; 2], read| {
                keys.iter().filter_map(|key| limit(key, read)).fold(f32::INFINITY, f32::min)
            };
            Limits {
                kmh: limit("maxspeed", speed).unwrap_or(kmh).max(1.0),
                modes: modes & allowed,
                tonnes: least(["maxweight", "maxweightrating"], tonnes),
                height: least(["maxheight", "maxheight:physical"], metres),
            }
        };
        Some((class, [limits("forward", forwards), limits("backward", backwards)]))
    }

    fn directions(&self, highway: &str) -> [u8; 2] {
        let read = |value| match value {
            "yes" | "true" | "1" => Some([true, false]),
            "-1" | "reverse" => Some([false, true]),
            "no" | "false" | "0" | "alternating" => Some([true, true]),
            // It depends on the time of day.
            "reversible" => Some([false, false]),
            _ => None,
        };
        let is_implied =
            highway == "motorway" || matches!(self.get("junction"), Some("roundabout" | "circular"));
        let usual = self.get("oneway").and_then(read).unwrap_or([true, !is_implied]);
        let mut directions = usual.map(|is_open| if is_open { ALL } else { 0 });
        for (key, modes) in MODE_KEYS {
            if let Some(open) = self.get(&format!("oneway:{key}")).and_then(read) {
                directions = [0, 1].map(|side| with(directions[side], modes, open[side]));
            }
        }
        directions
    }

    fn admits(&self, usual: u8) -> u8 {
        MODE_KEYS.iter().fold(usual, |admitted, &(key, modes)| {
            let is_open = |value: &str| match value.trim() {
                "yes" | "designated" | "permissive" | "destination" | "delivery" | "customers" => Some(true),
                "no" | "private" | "agricultural" | "forestry" | "emergency" | "military" | "permit" => {
                    Some(false)
                }
                _ => None,
            };
            match self.get(key).and_then(|values| values.split(';').filter_map(is_open).max()) {
                // `access=yes` on a footpath or a bollard does not speak of cars.
                Some(true) if key == "access" => admitted,
                Some(is_open) => with(admitted, modes, is_open),
                None => admitted,
            }
        })
    }

    /// What a node lets through, if it is a barrier.
    pub fn barrier(&self) -> Option<Limits> {
        let usual = match self.get("barrier")? {
            "bollard" | "block" | "chain" | "cycle_barrier" | "jersey_barrier" | "stile" | "turnstile"
            | "wall" | "fence" | "kissing_gate" | "planter" => 0,
            "bus_trap" => BUS,
            _ => ALL,
        };
        let limit =
            |key, read: fn(&str) -> Option<f32>| self.get(key).and_then(read).unwrap_or(f32::INFINITY);
        Some(Limits {
            kmh: f32::INFINITY,
            modes: self.admits(usual),
            tonnes: limit("maxweight", tonnes),
            height: limit("maxheight", metres),
        })
    }
}

fn with(set: u8, modes: u8, is_in: bool) -> u8 {
    if is_in { set | modes } else { set & !modes }
}

/// The number that a value begins with, and the rest. Of several values, the first counts.
fn amount(value: &str) -> Option<(f32, &str)> {
    let value = value.split(';').next()?.trim();
    let (number, unit) = value
        .split_at(value.find(|it: char| !it.is_ascii_digit() && !".,".contains(it)).unwrap_or(value.len()));
    Some((number.replace(',', ".").parse().ok()?, unit.trim()))
}

fn speed(value: &str) -> Option<f32> {
    match (amount(value), value.rsplit(':').next()?) {
        (Some((kmh, "" | "km/h" | "kmh" | "kph")), _) => Some(kmh),
        (Some((miles, "mph")), _) => Some(miles * 1.609),
        (_, "none" | "motorway") => Some(130.0),
        (_, "rural") => Some(80.0),
        (_, "urban") => Some(50.0),
        (_, "zone30" | "30") => Some(30.0),
        (_, "walk" | "living_street") => Some(7.0),
        _ => None,
    }
}

fn tonnes(value: &str) -> Option<f32> {
    match amount(value)? {
        (tonnes, "" | "t" | "T") => Some(tonnes),
        (kilograms, "kg") => Some(kilograms / 1000.0),
        (pounds, "lbs") => Some(pounds * 0.000_453_6),
        (short_tons, "st") => Some(short_tons * 0.9072),
        _ => None,
    }
}

fn metres(value: &str) -> Option<f32> {
    match amount(value)? {
        (metres, "" | "m") => Some(metres),
        (feet, "ft") => Some(feet * 0.3048),
        (feet, rest) => {
            Some(feet * 0.3048 + amount(rest.strip_prefix('\'')?).map_or(0.0, |(inches, _)| inches * 0.0254))
        }
    }
}
