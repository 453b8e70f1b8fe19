//! Maps that are made up, the same on every run.

use crate::map::{Address, Limits, Price};
use crate::vehicle::modes;
use crate::{Class, Map, Point};
use fastrand::Rng;

const CORNER: Point = Point { lat: -34.92, lon: -57.95 };
const BLOCK_METRES: f64 = 90.0;
const NAMES: [&str; 20] = [
    "Acacia", "Birch", "Cedar", "Damson", "Elm", "Fig", "Ginkgo", "Hazel", "Ilex", "Juniper", "Kapok",
    "Larch", "Maple", "Nutmeg", "Ombu", "Poplar", "Quince", "Rowan", "Spruce", "Tala",
];

/// `None` if the name is not one of theirs.
pub fn named(name: &str) -> Option<Result<Map, String>> {
    Some(match name {
        "random" => Ok(random()),
        "city" => Ok(city(1600)),
        _ => {
            let nodes = name.strip_prefix("city:")?.parse().ok().filter(|it| (25..=4_000_000).contains(it));
            nodes.map(city).ok_or("a city has from 25 to 4000000 nodes".to_owned())
        }
    })
}

/// Districts of ten blocks by ten, with one-ways and gaps. Only every fifth street leaves its district.
fn city(nodes: u32) -> Map {
    let (mut map, mut random) = (Map::default(), Rng::with_seed(1));
    let side = f64::from(nodes).sqrt().ceil() as u32;
    for node in 0..side * side {
        let (x, y) = (f64::from(node % side), f64::from(node / side));
        let mut place = |along: f64, across: f64| {
            (along + (across / 7.0).sin() * 0.9 + random.f64() * 0.25) * BLOCK_METRES
        };
        map.add_node(i64::from(node) + 1, Some(CORNER.moved([place(x, y), place(y, x)])));
    }
    for (suffix, step, line_step) in [("Street", 1, side), ("Avenue", side, 1)] {
        for line in 0..side {
            let name = street_name(line, suffix);
            for block in 0..side - 1 {
                let from = line * line_step + block * step;
                let Some((class, limits)) = block_of(line, block, &mut random) else { continue };
                let (ends, section) = ([from, from + step], map.add_section(&name));
                for way in (0..2).filter(|&way| class != Class::Street || line % 5 != [0, 4][way]) {
                    map.add_road([ends[way], ends[1 - way]], section, class, Price::Time(limits));
                }
                let point = map.point(from).towards(map.point(from + step), 0.3);
                map.addresses.push(Address {
                    street: name.clone(),
                    town: String::new(),
                    number: (block * 10 + 10).to_string(),
                    point,
                });
            }
        }
    }
    map
}

fn street_name(line: u32, suffix: &str) -> String {
    let (mut name, mut rest) = (suffix.to_owned(), line as usize + 1);
    while rest > 0 {
        name = format!("{} {name}", NAMES[(rest - 1) % NAMES.len()]);
        rest = (rest - 1) / NAMES.len();
    }
    name
}

fn block_of(line: u32, block: u32, random: &mut Rng) -> Option<(Class, Limits)> {
    let (luck, street) = (random.u32(..100), Limits::speed(30.0));
    Some(match (line % 5, luck) {
        _ if line % 30 == 22 => (Class::Highway, Limits::speed(90.0)),
        (2, 0..3) => (Class::Main, Limits { height: 3.5, ..Limits::speed(50.0) }),
        (2, _) => (Class::Main, Limits::speed(50.0)),
        _ if block % 10 == 9 => return None,
        (_, 0..10) => return None,
        (_, 10..20) => (Class::Street, Limits { tonnes: 7.5, ..street }),
        (_, 20) => (Class::Street, Limits { modes: modes::BUS, ..street }),
        _ => (Class::Street, street),
    })
}

/// The paper's: 10,000 nodes in four regions in a row, and 40,000 roads of 1 to 10 km, of which 1% cross from one
/// region to the next. It does not say which nodes are joined: here, near ones on a grid. Costs are metres.
fn random() -> Map {
    const COLUMNS: i32 = 200;
    const ROWS: i32 = 50;
    let (mut map, mut random) = (Map::default(), Rng::with_seed(1));
    for node in 0..COLUMNS * ROWS {
        let place = [node / ROWS, node % ROWS].map(|it| f64::from(it) * 3000.0);
        map.add_node(i64::from(node) + 1, Some(CORNER.moved(place)));
        map.regions.push((node / ROWS / (COLUMNS / 4)) as u32);
    }
    let mut wanted = [39_600, 400];
    while wanted != [0, 0] {
        let (column, row) = (random.i32(0..COLUMNS), random.i32(0..ROWS));
        let (next_column, next_row) = (column + random.i32(-2..=2), row + random.i32(-2..=2));
        let [from, to] = [column * ROWS + row, next_column * ROWS + next_row].map(|it| it as u32);
        if from == to || !(0..COLUMNS).contains(&next_column) || !(0..ROWS).contains(&next_row) {
            continue;
        }
        let left = &mut wanted[usize::from(map.regions[from as usize] != map.regions[to as usize])];
        if *left > 0 {
            *left -= 1;
            let (section, metres) = (map.add_section(""), random.u64(1000..=10_000));
            for ends in [[from, to], [to, from]] {
                map.add_road(ends, section, Class::Street, Price::Weight(metres)).metres = metres as f32;
            }
        }
    }
    map
}
