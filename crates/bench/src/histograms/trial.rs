//! One run of the topology. It fills the window, goes on at full speed for the cost, and then in real time for the delay.

use super::sensor::{Readings, Schedule, Sensor};
use crate::probe::seconds;
use pampero::components::{Algorithm, Histogram, HistogramQuery};
use pampero::testing::TopologyTest;
use pampero::{BasicBolt, BasicOutput, Declarer, Result, TopologyBuilder, Tuple, anyhow, ensure};
use rustix::time::ClockId;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub const RESOLUTION: f64 = 0.1;
/// Each is its own name. They have the cells that they count.
pub const QUERIES: [(&str, std::ops::Range<i64>); 2] = [("75", 750..751), ("65..80", 650..800)];
/// At the paper's rate, that is an answer for each reading.
const SLIDES_A_SECOND: u32 = 100;

/// Lengths and places are in readings.
#[derive(Clone, Copy)]
pub struct Setting {
    pub rate: u32,
    pub deviation: u64,
    pub window: usize,
    pub slide: usize,
    pub paced_from: usize,
    pub total: usize,
}

impl Setting {
    pub fn new(rate: u32, window_seconds: u32, seconds: u32, deviation: u64) -> Self {
        let [window, slide, paced] =
            [rate * window_seconds, rate / SLIDES_A_SECOND, rate * seconds].map(|it| it as usize);
        let paced_from = window + (20_000 * slide).min(5_000_000);
        Self { rate, deviation, window, slide, paced_from, total: paced_from + paced }
    }
}

pub struct Row {
    pub seen: usize,
    /// Its place in [`QUERIES`].
    pub query: usize,
    pub estimate: u64,
    pub bound: u64,
    pub buckets: usize,
}

/// Those of the paced part.
#[derive(Default)]
pub struct Answers {
    pub rows: Vec<Row>,
    delays: Vec<Duration>,
    /// The process's, when the window became full and when the paced part began.
    cpu_seconds: [f64; 2],
}

impl Answers {
    pub fn delay_us(&self, quantile: f64) -> f64 {
        self.delays[(self.delays.len() as f64 * quantile).ceil() as usize - 1].as_secs_f64() * 1e6
    }

    pub fn cpu_ns(&self, setting: Setting) -> f64 {
        (self.cpu_seconds[1] - self.cpu_seconds[0]) * 1e9 / (setting.paced_from - setting.window) as f64
    }
}

struct Sink {
    setting: Setting,
    schedule: Schedule,
    answers: Arc<Mutex<Answers>>,
}

impl BasicBolt for Sink {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        let seen = input.get::<u64>("seen")? as usize;
        let mut answers = self.answers.lock().map_err(|_| anyhow!("the sink panicked"))?;
        if let Some(due) = self.schedule.due(self.setting, seen - 1) {
            answers.delays.push(due.elapsed());
            let query = usize::from(input.get::<&str>("query")? != QUERIES[0].0);
            let (estimate, bound, buckets) =
                (input.get("estimate")?, input.get("bound")?, input.get::<u64>("buckets")? as usize);
            answers.rows.push(Row { seen, query, estimate, bound, buckets });
        } else if seen == self.setting.window {
            answers.cpu_seconds[0] = seconds(ClockId::ProcessCPUTime);
        } else if seen == self.setting.paced_from {
            answers.cpu_seconds[1] = seconds(ClockId::ProcessCPUTime);
            self.schedule.start();
        }
        Ok(())
    }
}

pub fn run(setting: Setting, algorithm: Algorithm, readings: &Readings) -> Result<Answers> {
    let (schedule, answers) = (Schedule::default(), Arc::<Mutex<Answers>>::default());
    let mut topology = TopologyBuilder::new("histograms");
    let (readings, paced, kept) = (readings.clone(), schedule.clone(), answers.clone());
    topology.spout("sensor", move || Sensor {
        setting,
        readings: readings.clone(),
        schedule: paced.clone(),
        next: 0,
    });
    let histogram = move || {
        Histogram::new("celsius", RESOLUTION, setting.deviation)
            .algorithm(algorithm)
            .sliding_count(setting.window as u32, setting.slide as u32)
    };
    topology.bolt("recent", histogram).global("sensor");
    let queries = || {
        QUERIES
            .iter()
            .fold(HistogramQuery::new(), |bolt, (query, _)| bolt.query(*query, query))
            .keep(["seen", "buckets"])
    };
    topology.bolt("queries", queries).global("recent");
    topology
        .bolt("sink", move || Sink { setting, schedule: schedule.clone(), answers: kept.clone() })
        .global("queries");
    TopologyTest::new(topology).deadline(Duration::from_secs(3600)).run()?;

    let mut answers = std::mem::take(&mut *answers.lock().map_err(|_| anyhow!("the sink panicked"))?);
    let expected = (setting.total - setting.paced_from) / setting.slide * QUERIES.len();
    ensure!(answers.rows.len() == expected, "{} answers came, and not {expected}", answers.rows.len());
    answers.delays.sort();
    Ok(answers)
}
