//! From addresses to points, by what the map itself says.

use crate::{Map, Point};
use std::collections::BTreeMap;

/// Streets, by their names in plain words.
pub struct Geocoder(BTreeMap<String, Street>);

struct Street {
    name: String,
    point: Point,
    numbers: Vec<(String, Point)>,
}

/// Without case, accents or punctuation.
fn words(text: &str) -> Vec<String> {
    let plain = deunicode::deunicode(text).to_lowercase();
    plain.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

impl Geocoder {
    pub fn new(map: &Map) -> Self {
        let mut streets = BTreeMap::new();
        let mut middles = BTreeMap::<&str, Vec<u32>>::new();
        map.roads()
            .iter()
            .for_each(|road| middles.entry(map.section_name(road.section)).or_default().push(road.from));
        let named = middles.iter().map(|(name, nodes)| (*name, map.point(nodes[nodes.len() / 2]), None));
        let numbered = map.addresses.iter().map(|it| (it.street.as_str(), it.point, Some(&it.number)));
        for (name, point, numbers) in named.chain(numbered).filter(|(name, ..)| !name.is_empty()) {
            let new = || Street { name: name.to_owned(), point, numbers: Vec::new() };
            let numbers =
                numbers.iter().flat_map(|it| it.split([';', ','])).map(|it| (words(it).concat(), point));
            streets.entry(words(name).join(" ")).or_insert_with(new).numbers.extend(numbers);
        }
        Self(streets)
    }

    /// Takes a street with a number before or after it, a street alone, or `LATITUDE,LONGITUDE`.
    pub fn find(&self, text: &str) -> Result<Point, String> {
        let degrees = |part: &str| part.trim().parse::<f64>().ok();
        if let Some((lat, lon)) = text.split_once(',').and_then(|(lat, lon)| degrees(lat).zip(degrees(lon))) {
            return Point::new(lat, lon).ok_or_else(|| format!("`{text}` is not a latitude and a longitude"));
        }
        let words = words(text);
        if let Some(street) = self.0.get(&words.join(" ")) {
            return Ok(street.point);
        }
        let splits = (1..words.len())
            .map(|at| words.split_at(at))
            .flat_map(|(front, back)| [(front, back), (back, front)]);
        let mut splits = splits
            .filter(|(number, _)| number.len() <= 2 && number[0].starts_with(|it: char| it.is_ascii_digit()));
        let Some((number, street)) =
            splits.find_map(|(number, name)| Some((number.concat(), self.0.get(&name.join(" "))?)))
        else {
            return Err(format!("the map has no address `{text}`{}", self.suggestion(&words)));
        };
        street.numbers.iter().find(|(it, _)| *it == number).map(|(_, point)| *point).ok_or_else(|| {
            let some = Vec::from_iter(street.numbers.iter().take(5).map(|(number, _)| number.as_str()));
            let remedy = if some.is_empty() {
                "give the street alone".to_owned()
            } else {
                format!("it has {}", some.join(", "))
            };
            format!("the map has no number {number} in {}; {remedy}", street.name)
        })
    }

    /// Some that it knows.
    pub fn examples(&self, count: usize) -> Vec<String> {
        let numbered = self
            .0
            .values()
            .filter_map(|it| Some(format!("{} {}", it.numbers.get(it.numbers.len() / 2)?.0, it.name)));
        numbered.take(count).collect()
    }

    fn suggestion(&self, words: &[String]) -> String {
        let name = Vec::from_iter(words.iter().map(String::as_str).filter(|it| it.parse::<u32>().is_err()))
            .join(" ");
        let scored = self.0.iter().map(|(plain, street)| (strsim::sorensen_dice(plain, &name), street));
        let best = scored.filter(|(score, _)| *score > 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, street)| format!("; did you mean {}?", street.name)).unwrap_or_default()
    }
}
