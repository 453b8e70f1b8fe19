//! The paper's input and output elements, round the planning bolts.

use crate::atlas::Atlas;
use crate::pairs::Warming;
use crate::planning::{self, Answer, Inputs, QUERY_FIELDS, Query};
use crate::streams::{pack, unpack};
use anyhow::Result;
use fastrand::Rng;
use pampero::testing::TopologyTest;
use pampero::{
    BasicBolt, BasicOutput, Bytes, Declarer, Next, Spout, SpoutOutput, TopologyBuilder, Tuple, Waker,
};
use pampero_roads::{Cost, Origin};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The rates of the trials, as shares of the throughput.
const LOADS: [f64; 6] = [0.1, 0.3, 0.5, 0.65, 0.8, 0.9];
/// How many queries are under way while the throughput is measured.
const FULL: usize = 64;

#[derive(Default)]
pub struct Outcome {
    /// Queries a second, flat out.
    pub throughput: f64,
    /// Arrivals a second, and the mean delay in seconds from when each was due.
    pub trials: Vec<(f64, f64)>,
    /// The cost and the metres of each pair's route.
    pub routes: HashMap<usize, Option<(Cost, f64)>>,
}

#[derive(Default)]
struct Ledger {
    due: HashMap<u64, Instant>,
    delays: Duration,
    waker: Option<Waker>,
    outcome: Outcome,
}

pub struct Load {
    pub pairs: Arc<[[u32; 2]]>,
    pub kind: String,
    pub time: Duration,
}

/// Warms up with every pair once, runs flat out, and then makes a trial at each load.
pub fn run(atlas: &Arc<Atlas>, settings: &planning::Settings, load: &Arc<Load>) -> Result<Outcome> {
    let (mut topology, ledger) =
        (TopologyBuilder::new("fleet-bench"), Arc::new(Mutex::new(Ledger::default())));
    topology.timeout(Duration::from_secs(3600));
    let (own, method, shared) = (load.clone(), settings.method, ledger.clone());
    topology.spout("input", move || {
        let (load, ledger, random) = (own.clone(), shared.clone(), Rng::with_seed(1));
        Input {
            load,
            method,
            ledger,
            random,
            tables: Warming::default(),
            phase: 0,
            began: None,
            sent: 0,
            ticket: 0,
        }
    });
    let inputs = Inputs { queries: "input".into(), types: ("input", "types").into(), slowdowns: None };
    planning::add(&mut topology, atlas, settings, 1, inputs);
    let (atlas, shared, pairs) = (atlas.clone(), ledger.clone(), load.pairs.len());
    topology
        .bolt("output", move || Output { atlas: atlas.clone(), ledger: shared.clone(), pairs })
        .shuffle(planning::JOIN);
    TopologyTest::new(topology).deadline(Duration::from_secs(3600) + load.time * 10).run()?;
    Ok(std::mem::take(&mut ledger.lock().outcome))
}

struct Input {
    load: Arc<Load>,
    method: planning::Method,
    ledger: Arc<Mutex<Ledger>>,
    random: Rng,
    tables: Warming,
    phase: usize,
    /// When the phase began, and when its next query is due.
    began: Option<(Instant, Instant)>,
    sent: usize,
    ticket: u64,
}

impl Spout for Input {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(QUERY_FIELDS).stream("types", ["type"]);
    }

    fn open(&mut self, context: &pampero::Context) -> Result<()> {
        self.ledger.lock().waker = Some(context.waker());
        Ok(())
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        self.tables = Warming::Warm;
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if !self.tables.is_over(self.method, &self.load.kind, out)? {
            return Ok(Next::Idle);
        }
        let (now, mut ledger) = (Instant::now(), self.ledger.lock());
        let (began, due) = *self.began.get_or_insert((now, now));
        let rate = self.phase.checked_sub(2).map(|trial| LOADS[trial] * ledger.outcome.throughput);
        let due = if rate.is_some() { due } else { now };
        let is_over =
            if self.phase == 0 { self.sent == self.load.pairs.len() } else { due - began >= self.load.time };
        if is_over && ledger.due.is_empty() {
            let (sent, delays) = (std::mem::take(&mut self.sent) as f64, std::mem::take(&mut ledger.delays));
            match rate {
                None => ledger.outcome.throughput = sent / (now - began).as_secs_f64(),
                Some(_) => ledger
                    .outcome
                    .trials
                    .push((sent / self.load.time.as_secs_f64(), delays.as_secs_f64() / sent)),
            }
            (self.phase, self.began) = (self.phase + 1, None);
            return Ok(if self.phase == LOADS.len() + 2 { Next::Done } else { Next::More });
        } else if is_over || (rate.is_none() && ledger.due.len() >= FULL) {
            return Ok(Next::Idle);
        } else if now < due {
            return Ok(Next::After(due - now));
        }
        ledger.due.insert(self.ticket, due);
        drop(ledger);
        let [from, to] = self.load.pairs[self.ticket as usize % self.load.pairs.len()];
        out.emit((
            "",
            Bytes(&pack(&Query {
                ticket: self.ticket,
                kind: self.load.kind.clone(),
                from: Origin::Node(from),
                to,
                is_urgent: false,
            })?),
        ))?;
        let gap = rate.map_or(0.0, |rate| -(1.0 - self.random.f64()).ln() / rate);
        (self.ticket, self.sent, self.began) =
            (self.ticket + 1, self.sent + 1, Some((began, due + Duration::from_secs_f64(gap))));
        Ok(Next::More)
    }
}

struct Output {
    atlas: Arc<Atlas>,
    ledger: Arc<Mutex<Ledger>>,
    pairs: usize,
}

impl BasicBolt for Output {
    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        let Answer { query, routes, .. } = unpack(input, "answer")?;
        let mut ledger = self.ledger.lock();
        let delay = ledger.due.remove(&query.ticket).map(|due| due.elapsed());
        ledger.delays += delay.unwrap_or_default();
        let metres =
            |roads: &[u32]| roads.iter().map(|&road| f64::from(self.atlas.map().road(road).metres)).sum();
        let route = || routes.first().map(|route| (route.cost, metres(&route.roads)));
        let first = *ledger.outcome.routes.entry(query.ticket as usize % self.pairs).or_insert_with(route);
        anyhow::ensure!(first.map(|it| it.0) == routes.first().map(|it| it.cost), "a pair has had two costs");
        if [0, FULL / 2].contains(&ledger.due.len()) && ledger.outcome.trials.is_empty() {
            ledger.waker.iter().for_each(Waker::wake);
        }
        Ok(())
    }
}
