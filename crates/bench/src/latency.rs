//! Sends numbered tuples on a timetable from a spout in one worker to a sink in another. Each is timed from
//! when it was due, so a stall counts against every tuple that it delays.

use crate::launch;
use pampero::{
    BasicBolt, BasicOutput, Declarer, Next, Params, Result, Spout, SpoutOutput, TopologyBuilder, Tuple,
    anyhow, ensure,
};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The tuples before this part of them all are not measured. Flink needs that long.
const WARM_UP: f64 = 0.4;
const MOST_MICROS: usize = 2_000_000;

#[derive(clap::Args)]
pub struct LatencyArgs {
    /// How many tuples to send
    #[arg(long, value_parser = clap::value_parser!(u64).range(10..=1 << 32))]
    tuples: u64,
    /// Tuples a second; 0 for as many as it can
    #[arg(long)]
    rate: u64,
    /// Bytes of text to add to each tuple
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=16_000_000))]
    padding: u32,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    per_s: f64,
    p50_ms: f64,
    p99_ms: f64,
    /// Of both workers.
    peak_mib: f64,
    correct: bool,
}

/// What each task prints when it closes.
#[derive(Serialize, Deserialize)]
struct Farewell {
    pid: u32,
    peak_mib: f64,
    /// The sink's.
    outcome: Option<Outcome>,
}

fn take_leave(outcome: Option<Outcome>) -> Result<()> {
    let farewell = Farewell { pid: std::process::id(), peak_mib: crate::probe::peak_mib()?, outcome };
    println!("{}", serde_json::to_string(&farewell)?);
    Ok(())
}

/// It is the same in every process.
fn now_ns() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn topology(params: &Params) -> Result<TopologyBuilder> {
    let (tuples, rate): (u64, f64) = (params.require("tuples")?, params.require("rate")?);
    let padding = "x".repeat(params.require("padding")?);
    let expected = padding.clone();
    let (warm_up, gap_ns) = ((tuples as f64 * WARM_UP) as u64, if rate == 0.0 { 0.0 } else { 1e9 / rate });
    let mut topology = TopologyBuilder::new("latency");
    topology.spout("timetable", move || Timetable {
        tuples,
        warm_up,
        gap_ns,
        padding: padding.clone(),
        ..Timetable::default()
    });
    let arrivals = move || Arrivals {
        tuples,
        warm_up,
        padding: expected.clone(),
        micros: vec![0; MOST_MICROS],
        ..Arrivals::default()
    };
    topology.bolt("arrivals", arrivals).shuffle("timetable");
    Ok(topology)
}

#[derive(Default)]
struct Timetable {
    tuples: u64,
    warm_up: u64,
    gap_ns: f64,
    padding: String,
    next: u64,
    /// A tuple's number, and when it was due. It begins again after the warm-up, which leaves no backlog.
    began: (u64, u64),
    now_ns: u64,
}

impl Spout for Timetable {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["number", "due_ns", "padding"]).never_blocks();
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.next == self.tuples {
            return Ok(Next::Done);
        } else if self.next == 0 || self.next == self.warm_up {
            self.began = (self.next, now_ns());
        }
        let due_ns = self.began.1 + ((self.next - self.began.0) as f64 * self.gap_ns) as u64;
        if due_ns > self.now_ns {
            self.now_ns = now_ns();
        }
        if due_ns > self.now_ns {
            return Ok(Next::After(Duration::from_nanos(due_ns - self.now_ns)));
        }
        out.emit((self.next, due_ns, &self.padding))?;
        self.next += 1;
        Ok(Next::More)
    }

    fn close(&mut self) -> Result<()> {
        take_leave(None)
    }
}

#[derive(Default)]
struct Arrivals {
    tuples: u64,
    warm_up: u64,
    padding: String,
    received: u64,
    is_wrong: bool,
    first_ns: u64,
    last_ns: u64,
    /// How many tuples have taken each number of microseconds. The last is for all that took longer.
    micros: Vec<u32>,
}

impl Arrivals {
    fn percentile_ms(&self, part: f64) -> f64 {
        let (wanted, mut seen) = (((self.tuples - self.warm_up) as f64 * part).ceil() as u64, 0);
        let is_reached = |&count: &u32| {
            seen += u64::from(count);
            seen >= wanted
        };
        self.micros.iter().position(is_reached).map_or(MOST_MICROS, |at| at + 1) as f64 / 1000.0
    }
}

impl BasicBolt for Arrivals {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.never_blocks();
    }

    fn execute(&mut self, input: &Tuple, _: &mut BasicOutput) -> Result<()> {
        let (number, due_ns): (u64, u64) = input.unpack()?;
        self.is_wrong |= number != self.received;
        self.is_wrong |= !self.padding.is_empty() && input.get::<&str>(2)? != self.padding;
        (self.received, self.last_ns) = (self.received + 1, now_ns());
        if number == self.warm_up {
            self.first_ns = self.last_ns;
        }
        if number >= self.warm_up {
            self.micros[((self.last_ns - due_ns) as usize / 1000).min(MOST_MICROS - 1)] += 1;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        take_leave(Some(Outcome {
            per_s: (self.tuples - self.warm_up) as f64 * 1e9 / (self.last_ns - self.first_ns) as f64,
            p50_ms: self.percentile_ms(0.5),
            p99_ms: self.percentile_ms(0.99),
            peak_mib: 0.0,
            correct: !self.is_wrong && self.received == self.tuples,
        }))
    }
}

pub fn report(LatencyArgs { tuples, rate, padding }: &LatencyArgs) -> Result<()> {
    let mut command = launch::command("run", "latency")?;
    command.args(["--workers=2".to_owned(), format!("--set=tuples={tuples}"), format!("--set=rate={rate}")]);
    let printed = launch::output_of(command.arg(format!("--set=padding={padding}")))?;
    let tasks: Vec<Farewell> =
        serde_json::Deserializer::from_slice(&printed).into_iter().collect::<Result<_, _>>()?;
    ensure!(matches!(&tasks[..], [one, other] if one.pid != other.pid), "the tasks were not in two workers");
    let peak_mib = tasks.iter().map(|task| task.peak_mib).sum();
    let outcome =
        tasks.into_iter().find_map(|task| task.outcome).ok_or_else(|| anyhow!("the sink gave no figures"))?;
    let outcome = Outcome { peak_mib, ..outcome };
    println!("{}", serde_json::to_string(&outcome)?);
    ensure!(outcome.correct, "tuples were lost, repeated, changed or out of order");
    Ok(())
}
