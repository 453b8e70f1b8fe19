//! From a reading to a delay at a place. The paper gives no formulas, so these are plain ones of our own.

use super::Kind;
use crate::atlas::{Atlas, ON_THE_MAP};
use crate::input::Record;
use crate::routes::{Cause, Report};
use crate::streams::REPORTS;
use anyhow::{Context, Result, ensure};
use pampero::{BasicBolt, BasicOutput, Declarer, Tuple, Value};
use std::sync::Arc;

/// The paper's Location Extractor. It finds the road that a reading is about, and passes that road's speed on with it.
pub struct Places(pub Arc<Atlas>);

impl BasicBolt for Places {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["record"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let mut record = Record::of(input);
        let road = record.point().ok().and_then(|point| self.0.near(point, ON_THE_MAP).next());
        record.0.push((
            "limit".to_owned(),
            road.map(|near| f64::from(self.0.map().road(near.road).kmh())).into(),
        ));
        out.emit([Value::Map(record.0)])
    }
}

/// The paper's Loop Congestion Analytics, and its like for the other kinds.
pub struct Analytics {
    pub kind: Kind,
    /// In milliseconds.
    pub lifetime: i64,
}

impl Analytics {
    fn report(&self, reading: &Record, now: i64) -> Result<Report> {
        let need = |name| reading.require(name, reading.number(name)?);
        let level = || {
            need("level").and_then(|it| {
                (0.0..=1.0).contains(&it).then_some(it).context("its level is not from 0 to 1")
            })
        };
        let (cause, slowdown, weight) = match self.kind {
            Kind::Loops => {
                let (speed, free) = (need("speed")?, reading.number("free")?.or(reading.number("limit")?));
                ensure!(speed >= 0.0, "its speed is below 0");
                (Cause::Traffic, (free.context("it is not beside a road")? / speed.max(1.0)).min(20.0), 3.0)
            }
            Kind::Cameras => (Cause::Traffic, 1.0 + 4.0 * level()?, 2.0),
            Kind::Microphones => (Cause::Traffic, 1.0 + 4.0 * level()?, 1.0),
            Kind::Weather => (Cause::Weather, weather(reading)?, 1.0),
            Kind::Incidents if reading.flag("closed") => (Cause::Closure, 1.0, 1.0),
            Kind::Incidents => (Cause::Incident, reading.number("slowdown")?.unwrap_or(3.0), 1.0),
        };
        let (source, point) = (reading.text("source").unwrap_or_default(), reading.point()?);
        let taken = reading.time("time")?.unwrap_or(now).min(now);
        Ok(Report {
            id: match self.kind {
                Kind::Incidents => {
                    format!("{source}#{}", reading.text("id").unwrap_or_else(|| point.to_string()))
                }
                _ => source,
            },
            kind: self.kind.modality().name.to_owned(),
            cause,
            point,
            radius: reading.number("radius")?.unwrap_or(0.0),
            slowdown: slowdown.max(1.0),
            weight,
            heard: taken,
            expires: reading.time("until")?.unwrap_or(taken + self.lifetime),
        })
    }
}

/// Rain and snow are in mm/h, and visibility in metres.
fn weather(reading: &Record) -> Result<f64> {
    let [rain, snow, visibility] =
        [reading.number("rain")?, reading.number("snow")?, reading.number("visibility")?];
    ensure!(rain.or(snow).or(visibility).is_some(), "it has no rain, snow or visibility");
    let delay = |amount: Option<f64>, each: f64, most: f64| (amount.unwrap_or(0.0) * each).clamp(0.0, most);
    Ok(1.0
        + delay(rain, 0.02, 0.3)
        + delay(snow, 0.2, 1.0)
        + delay(visibility.map(|metres| 200.0 - metres), 0.0025, 0.5))
}

impl BasicBolt for Analytics {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(REPORTS.fields()).sets_aside();
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        match self.report(&Record::of(input), out.now()) {
            Ok(report) => out.emit(report.values()),
            Err(why) => out.set_aside(input, why),
        }
    }
}
