//! A catalogue of sensors that make their readings up.

use crate::atlas::Atlas;
use fastrand::Rng;
use pampero_roads::{Class, Point};

fn source(name: &str, class: &str, place: &str, rate: f64, fields: &str) -> String {
    format!(
        "<urn:fleet:demo:{name}> a <urn:fleet:{class}> ; {place} pampero:connector 'generate' ; \
         pampero:settings '{{rate: {rate}, fields: {{{fields}}}}}' .\n"
    )
}

fn place(Point { lat, lon }: Point) -> String {
    format!("geo:lat {lat:.6} ; geo:long {lon:.6} ;")
}

/// In Turtle. Each of the `loops` has a jam for one minute in five, and every fourth a camera and a microphone beside it.
pub fn catalogue(atlas: &Atlas, loops: usize) -> String {
    let (map, mut random) = (atlas.map(), Rng::with_seed(1));
    let mut roads = Vec::from_iter(0..map.roads().len() as u32);
    random.shuffle(&mut roads);
    let mut taken = std::collections::HashSet::new();
    roads.retain(|&road| taken.insert(map.road(road).section));
    roads.sort_by_key(|&road| map.road(road).class == Class::Street);
    let middle = |road: u32| map.line(road)[0].towards(map.line(road)[1], 0.5);
    let mut turtle =
        "@prefix pampero: <urn:pampero:> . @prefix geo: <http://www.w3.org/2003/01/geo/wgs84_pos#> .\n"
            .to_owned();
    for (number, &road) in roads.iter().take(loops).enumerate() {
        let (at, free) = (place(middle(road)), map.road(road).kmh());
        let is_jammed = format!("(now / 1000 + {}) % 300 < 60", random.u32(..300));
        let speed = format!(r#"speed: "({is_jammed} ? 0.2 : 0.95) * {free:.1} + random * 2.0""#);
        turtle += &source(&format!("loop-{number}"), "InductionLoop", &at, 1.0, &speed);
        for (kind, class) in
            [("camera", "Camera"), ("microphone", "Microphone")].into_iter().filter(|_| number % 4 == 0)
        {
            let level = format!(r#"level: "({is_jammed} ? 0.8 : 0.0) + random * 0.03""#);
            turtle += &source(&format!("{kind}-{number}"), class, &at, 1.0, &level);
        }
    }
    if let Some((bounds, &road)) = map.bounds().zip(roads.get(loops).or(roads.first())).filter(|_| loops > 0)
    {
        let radius = bounds.south_west.metres_to(bounds.north_east) / 8.0;
        let at = format!("{} <urn:fleet:radius> {radius:.0} ;", place(middle(roads[roads.len() / 2])));
        turtle += &source(
            "weather",
            "WeatherStation",
            &at,
            1.0,
            r#"rain: "(now / 1000) % 400 < 120 ? 12.0 : 0.0""#,
        );
        let Point { lat, lon } = middle(road);
        let accident = format!(r#"lat: "{lat:.6}", lon: "{lon:.6}", slowdown: "6", until: "now + 20000""#);
        turtle += &source("accidents", "IncidentFeed", "", 0.2, &accident);
    }
    turtle
}
