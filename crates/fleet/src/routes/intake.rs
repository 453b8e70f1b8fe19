//! The paper's Vehicle LOC and Vehicle DEST: they check what feeds give, and put it in one form.

use super::Stop;
use super::lists::{AGAIN, List};
use crate::atlas::Atlas;
use crate::input::Record;
use crate::problems;
use crate::streams::{GPS, now, pack};
use anyhow::{Result, anyhow, bail, ensure};
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, Tuple, Value};
use std::sync::Arc;

const MOST_STOPS: usize = 1000;
/// A fix from further in the future would make all that follow it late.
const CLOCKS_DIFFER: i64 = 300_000;

pub struct Positions;

impl BasicBolt for Positions {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(GPS.fields()).stream("problems", problems::FIELDS);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let record = Record::of(input);
        let vehicle = record.text("vehicle");
        let read = || {
            let (point, time) = (record.point()?, record.time("time")?.unwrap_or_else(now));
            ensure!(
                time < now() + CLOCKS_DIFFER,
                "its time is over 5 minutes ahead; a time with no zone is taken as UTC"
            );
            Ok((record.require("vehicle", vehicle.clone())?, record.text("type"), time, point.lat, point.lon))
        };
        match read() {
            Ok(fix) => out.emit(fix),
            Err(why) => out
                .emit_to("problems", (vehicle.as_deref().unwrap_or("a vehicle"), "bad fix", why.to_string())),
        }
    }
}

pub struct Stops(pub Arc<Atlas>);

impl Stops {
    fn stop(&self, item: &Value, earlier: &[Stop]) -> Result<Stop> {
        let Value::Map(entries) = item.clone() else { bail!("it is not a map of values") };
        let record = Record(entries);
        let address = record.text("address");
        let point = match &address {
            Some(address) if record.get("lat").is_none() => {
                self.0.geocoder().find(address).map_err(|why| anyhow!(why))?
            }
            _ => record.point()?,
        };
        let name = record
            .text("name")
            .or(address)
            .or_else(|| record.text("id"))
            .unwrap_or_else(|| point.to_string());
        let mut id = record.text("id").unwrap_or_else(|| format!("{name}@{point}"));
        // A round may come to the same place twice.
        while earlier.iter().any(|stop| stop.id == id) {
            id.push(AGAIN);
        }
        Ok(Stop { id, name, point, rank: record.number("rank")?.unwrap_or(earlier.len() as f64) })
    }
}

impl BasicBolt for Stops {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["vehicle", "type", "list"]).stream("problems", problems::FIELDS);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let record = Record::of(input);
        let source = record.text("source").unwrap_or_default();
        let (Some(vehicle), Some(Value::List(items)), Ok(time)) =
            (record.text("vehicle"), record.get("stops"), record.time("time"))
        else {
            return out.emit_to(
                "problems",
                (source, "bad stop", "it needs a `vehicle`, a list of `stops`, and a `time` or null"),
            );
        };
        let mut list = List { source, time: time.unwrap_or_else(now), stops: Vec::new() };
        for (item, number) in items.iter().zip(1..) {
            match self.stop(item, &list.stops) {
                _ if number > MOST_STOPS => {
                    out.emit_to(
                        "problems",
                        (&vehicle, "bad stop", format!("only its first {MOST_STOPS} stops are taken")),
                    )?;
                    break;
                }
                Ok(stop) => list.stops.push(stop),
                Err(why) => {
                    out.emit_to("problems", (&vehicle, "bad stop", format!("its stop {number}: {why}")))?
                }
            }
        }
        out.emit((vehicle, record.text("type"), Bytes(&pack(&list)?)))
    }
}
