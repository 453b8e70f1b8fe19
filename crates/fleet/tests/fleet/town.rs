//! A map with a short way from 1 to 6 in the north, and a longer one in the south. Nothing leads to 7 and 8.
//!
//! ```text
//!     2 ─── 3          7 ─ 8
//!  1           6
//!     4 ─── 5
//! ```

use crate::support::Folder;
use serde_json::{Value, json};

pub const NORTH: &[i64] = &[1, 2, 3, 6];
pub const SOUTH: &[i64] = &[1, 4, 5, 6];
/// Thousandths of a degree east and north.
const PLACES: [[i32; 2]; 8] = [[0, 0], [5, 5], [15, 5], [5, -7], [15, -7], [20, 0], [30, 5], [32, 5]];
const ROADS: [[i32; 3]; 7] =
    [[1, 2, 70], [2, 3, 100], [3, 6, 70], [1, 4, 100], [4, 5, 100], [5, 6, 100], [7, 8, 20]];

/// `lat,lon` half way between two nodes.
pub fn between(a: usize, b: usize) -> String {
    let [lon, lat] = [0, 1].map(|axis| f64::from(PLACES[a - 1][axis] + PLACES[b - 1][axis]) / 2000.0);
    format!("{lat},{lon}")
}

pub fn at(node: usize) -> String {
    between(node, node)
}

pub fn place(point: &str) -> Value {
    let (lat, lon) = point.split_once(',').unwrap();
    json!({"lat": lat.parse::<f64>().unwrap(), "lon": lon.parse::<f64>().unwrap()})
}

/// It has `town.gr`, and `gps.csv` and `stops.csv` with `t1` at 1 and bound for 6.
pub fn town() -> Folder {
    let folder = Folder::new();
    let arcs = ROADS.map(|[a, b, cost]| format!("a {a} {b} {cost}\na {b} {a} {cost}\n"));
    folder.write("town.gr", format!("p sp 8 14\n{}", arcs.concat()));
    folder.write(
        "town.co",
        String::from_iter(
            PLACES.iter().zip(1..).map(|([x, y], id)| format!("v {id} {} {}\n", x * 1000, y * 1000)),
        ),
    );
    folder.write("gps.csv", format!("vehicle_id,timestamp,latitude,longitude\nt1,1000,{}\n", at(1)));
    folder.write("stops.csv", format!("vehicle,name,lat,lon\nt1,depot,{}\n", at(6)));
    folder
}

/// In Turtle, a sensor that reads the same five times a second.
pub fn sensor(name: &str, class: &str, point: &str, fields: &str) -> String {
    let (lat, lon) = point.split_once(',').unwrap();
    format!(
        "<urn:{name}> a <urn:fleet:{class}> ; <http://www.w3.org/2003/01/geo/wgs84_pos#lat> {lat} ;
            <http://www.w3.org/2003/01/geo/wgs84_pos#long> {lon} ; <urn:fleet:radius> 100 ;
            <urn:pampero:connector> 'generate' ; <urn:pampero:settings> '{{rate: 5, fields: {{{fields}}}}}' .\n"
    )
}
