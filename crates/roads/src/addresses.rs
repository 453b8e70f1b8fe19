//! From addresses to points, by what the map itself says.

use crate::{Map, Point};
use std::collections::{BTreeMap, BTreeSet};

/// Two houses of one number, or two stretches of one name, that are further apart are different places.
const APART: f64 = 500.0;

pub struct Geocoder {
    /// Both are in plain words.
    streets: BTreeMap<String, Street>,
    towns: BTreeSet<String>,
}

#[derive(Default)]
struct Street {
    name: String,
    roads: Vec<[Point; 2]>,
    houses: Vec<House>,
}

struct House {
    number: String,
    town: String,
    point: Point,
}

/// Without case, accents or punctuation.
fn words(text: &str) -> Vec<String> {
    let plain = deunicode::deunicode(text).to_lowercase();
    plain.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

/// Without numbers either, such as a postcode.
fn letters(text: &str) -> String {
    Vec::from_iter(words(text).into_iter().filter(|it| it.parse::<u32>().is_err())).join(" ")
}

/// Joins the lines that come near each other into places, and gives a point in the middle of each.
fn places(mut lines: Vec<[Point; 2]>) -> Vec<Point> {
    let mut places = Vec::new();
    while !lines.is_empty() {
        let (mut place, mut done) = (vec![lines.remove(0)], 0);
        while let Some(&ends) = place.get(done) {
            let is_near =
                |line: &mut [Point; 2]| ends.iter().any(|a| line.iter().any(|&b| a.metres_to(b) < APART));
            place.extend(lines.extract_if(.., is_near));
            done += 1;
        }
        places.push(place[place.len() / 2][0]);
    }
    places
}

impl Geocoder {
    pub fn new(map: &Map) -> Self {
        let mut named = BTreeMap::<&str, Street>::new();
        for (number, road) in (0..).zip(map.roads()) {
            named.entry(map.section_name(road.section)).or_default().roads.push(map.line(number));
        }
        for it in &map.addresses {
            let house =
                |number| House { number: words(number).concat(), town: it.town.clone(), point: it.point };
            named.entry(&it.street).or_default().houses.extend(it.number.split([';', ',']).map(house));
        }
        let mut streets = BTreeMap::<String, Street>::new();
        for (name, Street { roads, houses, .. }) in
            named.into_iter().filter(|(name, _)| !words(name).is_empty())
        {
            let new = || Street { name: name.to_owned(), ..Street::default() };
            let street = streets.entry(words(name).join(" ")).or_insert_with(new);
            street.roads.extend(roads);
            street.houses.extend(houses);
        }
        let towns = BTreeSet::from_iter(map.addresses.iter().map(|it| &it.town));
        Self { streets, towns: towns.into_iter().map(|it| letters(it)).filter(|it| !it.is_empty()).collect() }
    }

    /// Takes `LATITUDE,LONGITUDE`; or a street, perhaps with a number before or after it, and a town after a comma.
    /// It refuses what could be either of two places.
    pub fn find(&self, text: &str) -> Result<Point, String> {
        let degrees = |part: &str| part.trim().parse::<f64>().ok();
        if let Some((lat, lon)) = text.split_once(',').and_then(|(lat, lon)| degrees(lat).zip(degrees(lon))) {
            return Point::new(lat, lon).ok_or_else(|| format!("`{text}` is not a latitude and a longitude"));
        }
        let mut ends = [text.len()].into_iter().chain(text.rmatch_indices(',').map(|(at, _)| at));
        let Some(((street, number), rest)) =
            ends.find_map(|end| Some((self.street(&text[..end])?, &text[end..])))
        else {
            return Err(format!("the map has no address `{text}`{}", self.suggestion(text)));
        };
        let town = rest.split(',').map(letters).find(|it| self.towns.contains(it));
        match street.places(number.as_deref(), town.as_deref())?[..] {
            [point] => Ok(point),
            ref several => {
                let some = Vec::from_iter(several.iter().take(5).map(Point::to_string)).join("; ");
                Err(format!("`{text}` could be at any of {some}: add its town, or give one of those"))
            }
        }
    }

    fn street(&self, text: &str) -> Option<(&Street, Option<String>)> {
        let words = words(text);
        if let Some(street) = self.streets.get(&words.join(" ")) {
            return Some((street, None));
        }
        let splits = (1..words.len())
            .map(|at| words.split_at(at))
            .flat_map(|(front, back)| [(front, back), (back, front)]);
        // A number may have a suffix such as `b` or `bis`.
        let is_number = |number: &[String]| {
            number.len() <= 2
                && number[0].starts_with(|it: char| it.is_ascii_digit())
                && number[1..].iter().all(|it| it.len() <= 3)
        };
        splits
            .filter(|(number, _)| is_number(number))
            .find_map(|(number, name)| Some((self.streets.get(&name.join(" "))?, Some(number.concat()))))
    }

    /// Some that it knows.
    pub fn examples(&self, count: usize) -> Vec<String> {
        let numbered = self
            .streets
            .values()
            .filter_map(|it| Some(format!("{} {}", it.houses.get(it.houses.len() / 2)?.number, it.name)));
        numbered.filter(|it| self.find(it).is_ok()).take(count).collect()
    }

    fn suggestion(&self, text: &str) -> String {
        let name = letters(text);
        let scored = self.streets.iter().map(|(plain, street)| (strsim::sorensen_dice(plain, &name), street));
        let best = scored.filter(|(score, _)| *score > 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, street)| format!("; did you mean {}?", street.name)).unwrap_or_default()
    }
}

impl Street {
    fn places(&self, number: Option<&str>, town: Option<&str>) -> Result<Vec<Point>, String> {
        let mut houses =
            Vec::from_iter(self.houses.iter().filter(|it| number.is_none_or(|number| it.number == number)));
        if let Some(number) = number.filter(|_| houses.is_empty()) {
            let some = Vec::from_iter(self.houses.iter().take(5).map(|it| it.number.as_str())).join(", ");
            let remedy =
                if some.is_empty() { "give the street alone".to_owned() } else { format!("it has {some}") };
            return Err(format!("the map has no number {number} in {}; {remedy}", self.name));
        }
        let mut is_in_town = false;
        if let Some(town) = town {
            is_in_town = houses.iter().any(|it| letters(&it.town) == town);
            if is_in_town {
                houses.retain(|it| letters(&it.town) == town);
            } else if let Some(other) = houses.first().filter(|_| houses.iter().all(|it| !it.town.is_empty()))
            {
                return Err(format!(
                    "the map has that address of {} only elsewhere, such as in {}",
                    self.name, other.town
                ));
            }
        }
        Ok(match number {
            None if is_in_town => vec![houses[houses.len() / 2].point],
            None if !self.roads.is_empty() => places(self.roads.clone()),
            _ => places(houses.iter().map(|it| [it.point; 2]).collect()),
        })
    }
}
