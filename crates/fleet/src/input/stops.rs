//! A table of stops, read again and again. Each reading gives every vehicle's whole list.

use super::postgres::Database;
use super::{Record, table};
use crate::streams::{PROBLEMS, STOPS, now};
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
    /// Each vehicle's type and stops. One that has left the table stays, with no stops.
    lists: BTreeMap<String, (Option<String>, Vec<Value>)>,
}

pub fn check(path: &str) -> Result<Vec<Record>> {
    let (header, rows) = table::read(&std::fs::read(path)?)?;
    let needed: &[&str] = if header.has("address") { &["vehicle"] } else { &["vehicle", "lat", "lon"] };
    needed.iter().try_for_each(|name| header.require(name, header.has(name).then_some(())))?;
    Ok(rows)
}

impl StopList {
    pub fn new(source: Source, period: Duration) -> Self {
        Self { source, period, lists: BTreeMap::new() }
    }

    fn read(&mut self) -> Result<Vec<String>> {
        let rows = match &self.source {
            Source::File(path) => check(path)?,
            Source::Database(database) => database.rows()?,
        };
        self.lists.values_mut().for_each(|(_, stops)| stops.clear());
        let mut mistakes = Vec::new();
        for (row, number) in rows.into_iter().zip(1..) {
            match row.require("vehicle", row.text("vehicle")) {
                Ok(vehicle) => {
                    let (kind, stops) = self.lists.entry(vehicle).or_default();
                    *kind = row.text("type").or(kind.take());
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
        declarer.fields(STOPS.fields()).stream("problems", PROBLEMS.fields());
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
        for (vehicle, (kind, stops)) in &self.lists {
            out.emit((vehicle.as_str(), kind.as_deref(), now(), Value::List(stops.clone())))?;
        }
        Ok(Next::After(self.period))
    }
}
