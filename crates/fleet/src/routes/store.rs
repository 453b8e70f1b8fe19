//! The paper's condition store: reports on places, fused into a slowdown for each section until they expire.

use crate::atlas::Atlas;
use crate::input::Record;
use crate::problems;
use crate::streams::{REPEAT, SLOWDOWNS, pack};
use anyhow::{Result, bail, ensure};
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, Tuple, Value, values};
use pampero_roads::{CLOSED, FREE, Point, Slowdowns};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const MOST_REPORTS: usize = 100_000;
const WORST: f64 = 100.0;
/// A report with no radius is about the nearest section, if that is within so many metres.
const NEAR: f64 = 50.0;
/// A slowdown is kept until the reports differ from it by this share, so that noise does not rebuild tables.
const DEAD_BAND: f64 = 0.1;
/// How long changes other than closures are gathered for, in milliseconds.
const GATHER: i64 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Traffic,
    Weather,
    Incident,
    Closure,
}

const CAUSES: [(Cause, &str); 4] = [
    (Cause::Traffic, "traffic"),
    (Cause::Weather, "weather"),
    (Cause::Incident, "incident"),
    (Cause::Closure, "closure"),
];

/// A tuple of a `fleet-conditions-` stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: String,
    pub kind: String,
    pub cause: Cause,
    pub point: Point,
    pub radius: f64,
    /// How many times longer the road takes.
    pub slowdown: f64,
    /// How much it counts beside others of the same cause.
    pub weight: f64,
    pub heard: i64,
    pub expires: i64,
}

impl Report {
    pub fn read(record: &Record) -> Result<Self> {
        let cause = record.require("cause", record.text("cause"))?;
        let Some(&(cause, _)) = CAUSES.iter().find(|(_, name)| *name == cause) else {
            bail!("its cause, `{cause}`, is not traffic, weather, incident or closure");
        };
        let report = Self {
            id: record.require("id", record.text("id"))?,
            kind: record.text("kind").unwrap_or_default(),
            cause,
            point: record.point()?,
            radius: record.number("radius")?.unwrap_or(0.0),
            slowdown: record.number("slowdown")?.unwrap_or(1.0).clamp(1.0, WORST),
            weight: record.number("weight")?.unwrap_or(1.0).min(1e6),
            heard: record.time("heard")?.unwrap_or(0),
            expires: record.require("expires", record.time("expires")?)?,
        };
        ensure!(
            report.radius >= 0.0 && report.weight > 0.0,
            "its radius is below 0, or its weight not above it"
        );
        Ok(report)
    }

    pub fn values(&self) -> Vec<Value> {
        let Self { id, kind, cause, point, radius, slowdown, weight, heard, expires } = self.clone();
        values![
            id,
            kind,
            CAUSES[cause as usize].1,
            point.lat,
            point.lon,
            radius,
            slowdown,
            weight,
            heard,
            expires
        ]
    }
}

pub struct ConditionStore {
    atlas: Arc<Atlas>,
    /// By stream and id, each with its sections.
    reports: HashMap<(String, String), (Report, Vec<u32>)>,
    percents: BTreeMap<u32, u16>,
    has_changed: bool,
    sent: i64,
}

/// What the reports on one section add up to.
#[derive(Default)]
struct Fusion {
    /// Of traffic and of weather: the weighted sum of the slowdowns, and the sum of the weights.
    means: [(f64, f64); 2],
    worst_incident: f64,
    is_closed: bool,
}

impl Fusion {
    fn add(&mut self, report: &Report) {
        match report.cause {
            Cause::Closure => self.is_closed = true,
            Cause::Incident => self.worst_incident = self.worst_incident.max(report.slowdown),
            Cause::Traffic | Cause::Weather => {
                let (sum, weights) = &mut self.means[report.cause as usize];
                (*sum, *weights) = (*sum + report.slowdown * report.weight, *weights + report.weight);
            }
        }
    }

    /// Sensors of one cause see the same delay, and different causes add to each other.
    fn percent(&self, before: u16) -> u16 {
        let means =
            self.means.iter().filter(|(_, weights)| *weights > 0.0).map(|(sum, weights)| sum / weights);
        let percent = (means.product::<f64>() * self.worst_incident.max(1.0)).min(WORST) * f64::from(FREE);
        match percent {
            _ if self.is_closed => CLOSED,
            _ if (percent / f64::from(before) - 1.0).abs() < DEAD_BAND => before,
            _ => percent.round() as u16,
        }
    }
}

impl ConditionStore {
    pub fn new(atlas: &Arc<Atlas>) -> Self {
        Self {
            atlas: atlas.clone(),
            reports: HashMap::new(),
            percents: BTreeMap::new(),
            has_changed: false,
            sent: 0,
        }
    }

    /// Says whether a closure has changed.
    fn take(&mut self, source: String, report: Report, now: i64) -> Result<bool> {
        let key = (source, report.id.clone());
        let old = self.reports.remove(&key);
        let effect = |it: &Report| (it.cause, it.point, it.radius, it.slowdown, it.weight);
        let [before, after] =
            [old.as_ref().map(|(old, _)| effect(old)), (report.expires > now).then(|| effect(&report))];
        self.has_changed |= before != after;
        if after.is_some() {
            ensure!(self.reports.len() < MOST_REPORTS, "there are {MOST_REPORTS} reports already");
            let same_place = old.filter(|(old, _)| (old.point, old.radius) == (report.point, report.radius));
            let sections = same_place.map_or_else(|| self.sections(&report), |(_, sections)| sections);
            ensure!(!sections.is_empty(), "there is no road at {}", report.point);
            self.reports.insert(key, (report, sections));
        }
        Ok(before != after && [before, after].iter().flatten().any(|effect| effect.0 == Cause::Closure))
    }

    fn sections(&self, report: &Report) -> Vec<u32> {
        let near = self.atlas.near(report.point, report.radius.max(NEAR)).enumerate();
        let within = near
            .take_while(|(place, near)| *place == 0 || (report.radius > 0.0 && near.metres <= report.radius));
        let mut sections = Vec::from_iter(within.map(|(_, near)| self.atlas.map().road(near.road).section));
        sections.sort_unstable();
        sections.dedup();
        sections
    }

    fn send(&mut self, out: &mut BasicOutput) -> Result<()> {
        let mut is_news = false;
        if std::mem::take(&mut self.has_changed) {
            let mut fused = BTreeMap::<u32, Fusion>::new();
            for (report, sections) in self.reports.values() {
                sections.iter().for_each(|&section| fused.entry(section).or_default().add(report));
            }
            let before = |section| self.percents.get(section).copied().unwrap_or(FREE);
            let percents = fused.iter().map(|(section, it)| (*section, it.percent(before(section))));
            let percents = BTreeMap::from_iter(percents.filter(|&(_, percent)| percent != FREE));
            is_news = std::mem::replace(&mut self.percents, percents) != self.percents;
        }
        if is_news || out.now() - self.sent >= REPEAT {
            self.sent = out.now();
            out.emit((self.atlas.edition.fingerprint, Bytes(&pack(&Slowdowns::new(&self.percents))?)))?;
        }
        Ok(())
    }
}

impl BasicBolt for ConditionStore {
    fn declare(&self, declarer: &mut Declarer) {
        declarer
            .fields(SLOWDOWNS.fields())
            .stream("problems", problems::FIELDS)
            .single_task("it fuses all the reports");
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let record = Record::of(input);
        let source = record.text("source").unwrap_or_default();
        match Report::read(&record).and_then(|report| self.take(source.clone(), report, out.now())) {
            Ok(true) => self.send(out),
            Ok(false) => Ok(()),
            Err(why) => {
                out.emit_to("problems", (record.text("id").unwrap_or(source), "bad report", why.to_string()))
            }
        }
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        let now = out.now();
        self.has_changed |= self.reports.extract_if(|_, (report, _)| report.expires <= now).count() > 0;
        if now - self.sent >= GATHER { self.send(out) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero::testing::BoltTest;

    #[test]
    fn reports_on_a_place_are_fused_until_they_expire() {
        let atlas = Atlas::generated("city:100");
        let ([start, end], section) = (atlas.map().line(0), atlas.map().road(0).section);
        let mut store =
            BoltTest::open(ConditionStore::new(&atlas), crate::streams::REPORTS.fields()).unwrap();
        let mut after = |now: i64, reports: &[(&str, Cause, f64, f64, i64)]| {
            store.set_clock(now);
            for &(id, cause, slowdown, weight, expires) in reports {
                let (id, kind, point, radius) = (id.to_owned(), String::new(), start.towards(end, 0.5), 0.0);
                store.send(
                    Report {
                        id,
                        kind,
                        cause,
                        point,
                        radius,
                        slowdown,
                        weight,
                        heard: now,
                        expires: T + expires,
                    }
                    .values(),
                );
            }
            store.tick();
            let Some(Value::Bytes(bytes)) = store.values().pop().unwrap().pop() else { panic!() };
            let slowdowns = Vec::from_iter(rmp_serde::from_slice::<Slowdowns>(&bytes).unwrap().iter());
            assert!(slowdowns.iter().all(|it| it.0 == section));
            slowdowns.first().map(|it| it.1)
        };
        const T: i64 = 1_800_000_000_000;
        assert_eq!(
            after(
                T,
                &[
                    ("camera", Cause::Traffic, 4.0, 2.0, 20_000),
                    ("microphone", Cause::Traffic, 1.0, 1.0, 30_000)
                ]
            ),
            Some(300)
        );
        assert_eq!(after(T + 3000, &[("camera", Cause::Traffic, 4.2, 2.0, 20_000)]), Some(300));
        assert_eq!(after(T + 6000, &[("rain", Cause::Weather, 1.5, 1.0, 30_000)]), Some(470));
        assert_eq!(after(T + 9000, &[("works", Cause::Closure, 1.0, 1.0, 99_000)]), Some(CLOSED));
        assert_eq!(after(T + 12_000, &[("works", Cause::Closure, 1.0, 1.0, 0)]), Some(470));
        assert_eq!(after(T + 20_000, &[]), Some(150));
        assert_eq!(after(T + 30_000, &[]), None);
    }
}
