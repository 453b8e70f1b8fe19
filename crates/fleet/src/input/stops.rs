//! A table of stops, read again and again. Each reading gives every vehicle's whole list.

use super::postgres::Database;
use super::{Record, table};
use crate::problems;
use crate::streams::{STOPS, now};
use anyhow::Result;
use pampero::{Context, Declarer, Next, Spout, SpoutOutput, Tracking, Value};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone)]
pub enum Source {
    File(String),
    Database(Box<Database>),
}

pub struct StopList {
    source: Source,
    period: Duration,
    lists: BTreeMap<String, Listed>,
    /// How many rows the last reading had.
    rows: usize,
}

#[derive(Default)]
struct Listed {
    kind: Option<String>,
    stops: Vec<Value>,
    /// The readings since it was last in the table.
    absent: u32,
}

/// A vehicle that has left the table is given an empty list so many times.
const FAREWELLS: u32 = 30;

pub fn check(path: &str) -> Result<Vec<Result<Record>>> {
    let (header, rows) = table::read(&std::fs::read(path)?)?;
    let needed: &[&str] = if header.has("address") { &["vehicle"] } else { &["vehicle", "lat", "lon"] };
    needed.iter().try_for_each(|name| header.require(name, header.has(name).then_some(())))?;
    Ok(rows)
}

impl StopList {
    pub fn new(source: Source, period: Duration) -> Self {
        Self { source, period, lists: BTreeMap::new(), rows: 0 }
    }

    fn read(&mut self) -> Result<Vec<String>> {
        let rows = match &self.source {
            Source::File(path) => check(path)?,
            Source::Database(database) => database.rows()?.into_iter().map(Ok).collect(),
        };
        // A table that is being written again is short for a moment, so one that has shrunk is read twice.
        if std::mem::replace(&mut self.rows, rows.len()) > rows.len() {
            return Ok(Vec::new());
        }
        self.lists.retain(|_, listed| {
            (listed.stops, listed.absent) = (Vec::new(), listed.absent + 1);
            listed.absent <= FAREWELLS
        });
        let mut mistakes = Vec::new();
        for (row, number) in rows.into_iter().zip(1..) {
            match row.and_then(|row| Ok((row.require("vehicle", row.text("vehicle"))?, row))) {
                Ok((vehicle, row)) => {
                    let Listed { kind, stops, absent } = self.lists.entry(vehicle).or_default();
                    (*kind, *absent) = (row.text("type").or(kind.take()), 0);
                    stops.push(Value::Map(row.0));
                }
                Err(why) => mistakes.push(format!("row {number}: {why}")),
            }
        }
        Ok(mistakes)
    }
}

impl Spout for StopList {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(STOPS.fields()).stream("problems", problems::FIELDS);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        match &mut self.source {
            Source::Database(database) => database.open(context),
            Source::File(_) => Ok(()),
        }
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        // The lists stand while the table cannot be read.
        for mistake in self.read().unwrap_or_else(|why| vec![format!("{why:#}")]) {
            out.emit_to("problems", Tracking::Off, ("the list of stops", "unreadable", mistake))?;
        }
        for (vehicle, Listed { kind, stops, .. }) in &self.lists {
            out.emit((vehicle.as_str(), kind.as_deref(), now(), Value::List(stops.clone())))?;
        }
        Ok(Next::After(self.period))
    }
}
