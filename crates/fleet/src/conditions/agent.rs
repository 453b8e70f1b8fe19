//! The paper's DSM Agent: turns the corridors in use into a query for the sensors on them.

use super::Kind;
use crate::streams::unpack;
use crate::tiles::Grid;
use pampero::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use std::collections::BTreeSet;
use std::fmt::Write;

pub const NOTHING: &str = "SELECT ?source { ?source a <urn:fleet:Nothing> }";
/// A station that does not say how far it reaches covers so many metres.
const USUAL_RADIUS: u32 = 5000;
/// For sources that cover an area, tiles are taken in blocks of this side.
const BLOCK: u32 = 12;
/// The query is repeated after so many milliseconds, in case the spout has lost it.
const REPEAT_QUERY: i64 = 10_000;

pub struct Agent {
    kind: Kind,
    sent: (i64, String),
}

impl Agent {
    pub fn new(kind: Kind) -> Self {
        Self { kind, sent: (0, String::new()) }
    }

    fn query(&self, grid: &Grid, tiles: &[u32]) -> String {
        let class = self.kind.modality().class;
        match self.kind {
            // A feed may tell of a closure only once.
            Kind::Incidents if tiles.is_empty() => format!(
                "SELECT ?source {{ ?source a <urn:fleet:{class}> FILTER NOT EXISTS {{ ?source geo:lat ?lat }} }}"
            ),
            _ if tiles.is_empty() => NOTHING.to_owned(),
            // A feed's own place must not pass for that of an incident.
            Kind::Incidents => format!("SELECT DISTINCT ?source {{ {} }}", covering(class, grid, tiles)),
            kind if kind.is_wide() => {
                format!("SELECT DISTINCT ?source ?lat ?lon ?radius {{ {} }}", covering(class, grid, tiles))
            }
            _ => beside(class, grid, tiles),
        }
    }
}

fn beside(class: &str, Grid { south, west, height, width, columns }: &Grid, tiles: &[u32]) -> String {
    let tiles = tiles.iter().fold(String::new(), |mut all, tile| {
        write!(all, " {tile}").ok();
        all
    });
    // A join with VALUES would try every tile with every sensor.
    format!(
        "SELECT ?source ?lat ?lon ?free {{
           ?source a <urn:fleet:{class}> ; geo:lat ?lat ; geo:long ?lon
           OPTIONAL {{ ?source <urn:fleet:freeSpeed> ?free }}
           BIND(FLOOR((xsd:double(?lon) - ({west:e})) / {width:e}) AS ?column)
           BIND(xsd:integer(FLOOR((xsd:double(?lat) - ({south:e})) / {height:e}) * {columns} + ?column) AS ?tile)
           FILTER(?column >= 0 && ?column < {columns} && CONTAINS('{tiles} ', CONCAT(' ', STR(?tile), ' ')))
         }}"
    )
}

/// Sources that reach a block in use, or have no place and so speak of everywhere.
fn covering(class: &str, grid: &Grid, tiles: &[u32]) -> String {
    let columns = grid.columns.max(1);
    let blocks =
        BTreeSet::from_iter(tiles.iter().map(|tile| (tile / columns / BLOCK, tile % columns / BLOCK)));
    let (height, width) = (grid.height * f64::from(BLOCK), grid.width * f64::from(BLOCK));
    let centre = |&(row, column): &(u32, u32)| {
        format!(
            "({:e} {:e})",
            grid.south + (f64::from(row) + 0.5) * height,
            grid.west + (f64::from(column) + 0.5) * width
        )
    };
    let centres = Vec::from_iter(blocks.iter().map(centre)).join(" ");
    format!(
        "?source a <urn:fleet:{class}>
         OPTIONAL {{ ?source geo:lat ?lat ; geo:long ?lon }}
         OPTIONAL {{ ?source <urn:fleet:radius> ?given }}
         BIND(COALESCE(?given, {USUAL_RADIUS}) AS ?radius)
         VALUES (?y ?x) {{ {centres} }}
         BIND(xsd:double(?radius) / 111195 / {height:e} + 0.5 AS ?blocks)
         FILTER(!BOUND(?lat) || (ABS(xsd:double(?lat) - ?y) <= ?blocks * {height:e} && ABS(xsd:double(?lon) - ?x) <= ?blocks * {width:e}))"
    )
}

impl BasicBolt for Agent {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["query"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let query = self.query(&unpack(input, "grid")?, &unpack::<Vec<u32>>(input, "tiles")?);
        if query != self.sent.1 || out.now() - self.sent.0 >= REPEAT_QUERY {
            out.emit([&query])?;
            self.sent = (out.now(), query);
        }
        Ok(())
    }
}
