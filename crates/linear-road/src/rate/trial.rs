//! One run at one L: write the histories, drive the topology, and check its answers.

use super::Args;
use super::topology::Topology;
use super::usage::Usage;
use crate::answer::{Answer, Kind, Tally};
use crate::drive::{Clock, Driver, Progress, Timings};
use crate::generate::{Neighbourhood, Past, Traffic};
use crate::terminal::{count, note};
use crate::text::{self, Sink, cannot_write};
use crate::validate::{self, Findings};
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pampero::{InvalidInput, Result, anyhow, ensure};
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

const SAMPLED_NEIGHBOURHOODS: usize = 2;
/// The answers that the generator knows to be due.
const COUNTED: [Kind; 4] = [Kind::Notification, Kind::Balance, Kind::Expenditure, Kind::Travel];
const WATCH_EVERY: Duration = Duration::from_millis(100);
const STALLED_AFTER: Duration = Duration::from_secs(120);
const LEAST_FREE_MEMORY: ByteSize = ByteSize::mib(256);

pub struct Trial {
    pub expressways: i64,
    pub faults: Vec<String>,
    pub timings: Timings,
    pub usage: Usage,
    pub histories: ByteSize,
    /// Of the run itself, without the histories and the validation.
    pub elapsed: Duration,
    pub sample: Vec<Neighbourhood>,
    /// `None` if the run was given up.
    pub findings: Option<Findings>,
}

impl Trial {
    pub fn has_passed(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn verdict(&self) -> String {
        if self.has_passed() { "passed".to_owned() } else { format!("failed: {}", self.faults.join("; ")) }
    }
}

pub fn run(args: &Args, expressways: i64, is_interrupted: &AtomicBool) -> Result<Trial> {
    let scratch = tempfile::Builder::new().prefix("linear-road-").tempdir_in(&args.scratch);
    let scratch = scratch.map_err(|why| cannot_write(&args.scratch, why.kind()))?;
    let [tolls, segments, sampled] = ["tolls", "segments", "answers"].map(|name| scratch.path().join(name));
    let past = Past::new(expressways, args.scenario);

    let bar = stage(expressways, "writing the histories", 2 * expressways)?;
    past.write_compact([Some(&tolls), Some(&segments)], &|_| {
        bar.inc(1);
        ensure!(!is_interrupted.load(SeqCst), "interrupted");
        Ok(())
    })?;
    drop(bar);
    let histories = ByteSize(tolls.metadata()?.len() + segments.metadata()?.len());

    let driver = Driver::listen("127.0.0.1:0", "127.0.0.1:0")?;
    let engine = [format!("--workers={}", args.workers), format!("--guarantee={}", args.guarantee)];
    let files: [OsString; 4] = ["--history".into(), tolls.into(), "--segments".into(), segments.into()];
    let flags = driver.flags()?.into_iter().chain(engine).map(OsString::from).chain(files);
    let mut topology = Topology::start(flags, scratch.path())?;

    // Not from the seed, so that nothing can have been tuned to the sample.
    let sample = fastrand::choose_multiple(Neighbourhood::all(expressways), SAMPLED_NEIGHBOURHOODS);
    let mut traffic = Traffic::new(Neighbourhood::all(expressways), args.scenario);
    let mut keeper =
        Keeper { sample: &sample, path: &sampled, sink: Sink::create(&sampled)?, tally: Tally::default() };
    let (clock, progress, began) = (Clock::new(1.0, args.paced_from()), Progress::default(), Instant::now());
    let (mut usage, bar) = (Usage::default(), stage(expressways, "running", args.scenario.seconds)?);
    let (given_up, timings) = std::thread::scope(|scope| {
        let driving = scope.spawn(|| {
            let feed = |send: &mut dyn FnMut(i64, &[u8]) -> Result<()>| traffic.send_all(send);
            driver.drive(&clock, &progress, feed, |answer| keeper.keep(answer))
        });
        let mut watch = Watch { clock: &clock, progress: &progress, bar, usage: &mut usage };
        let given_up = watch.until(&mut topology, || driving.is_finished() || is_interrupted.load(SeqCst));
        progress.should_stop.store(true, SeqCst);
        (given_up, driving.join())
    });
    let ((timings, outcome), elapsed) = (timings.map_err(|_| anyhow!("the driver failed"))?, began.elapsed());
    let given_up = match outcome {
        Err(why) if why.is::<InvalidInput>() => return Err(why),
        Err(why) => Some(format!("{why:#}; it said: {}", topology.last_words())),
        Ok(()) => given_up,
    };
    drop(topology);
    ensure!(!is_interrupted.load(SeqCst), "interrupted");

    let (mut faults, mut findings) = (Vec::from_iter(given_up.iter().cloned().chain(timings.faults())), None);
    if given_up.is_none() {
        faults.extend(keeper.tally.differences(&traffic.ledger.due, &COUNTED));
        keeper.sink.finish().map_err(|why| cannot_write(&sampled, why))?;
        note(format_args!("L = {expressways}: validating the sample"));
        let records = Traffic::new(sample.clone(), args.scenario).into_reader(is_interrupted);
        let (input, output) = ((records, Path::new("the sample")), (text::open(&sampled)?, &*sampled));
        let found = findings.insert(validate::compare(input, output, validate::Past::generated(past))?);
        faults.extend((!found.has_passed()).then(|| "the sample did not validate".to_owned()));
    }
    Ok(Trial { expressways, faults, timings, usage, histories, elapsed, sample, findings })
}

/// A progress bar, or one line where that cannot be shown.
fn stage(expressways: i64, name: &str, steps: i64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} [{elapsed_precise}] {wide_msg}")?;
    let bar = ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_prefix(format!("L = {expressways}: {name}"));
    if bar.is_hidden() {
        note(bar.prefix());
    }
    Ok(bar)
}

/// Tallies every answer, and stores those of the sample.
struct Keeper<'a> {
    sample: &'a [Neighbourhood],
    path: &'a Path,
    sink: Sink,
    tally: Tally,
}

impl Keeper<'_> {
    #[inline]
    fn keep(&mut self, answer: Answer) -> Result<()> {
        self.tally.add(answer.kind, answer.time(), answer.id());
        if self.sample.iter().any(|neighbourhood| neighbourhood.owns(&answer)) {
            self.sink.write_row(answer.fields()).map_err(|why| cannot_write(self.path, why))?;
        }
        Ok(())
    }
}

struct Watch<'a> {
    clock: &'a Clock,
    progress: &'a Progress,
    bar: ProgressBar,
    usage: &'a mut Usage,
}

impl Watch<'_> {
    /// Returns why the run should be given up, unless it has ended first.
    fn until(&mut self, topology: &mut Topology, has_ended: impl Fn() -> bool) -> Option<String> {
        let (mut sampled, mut moved, mut records) = (Instant::now(), Instant::now(), 0);
        while !has_ended() {
            std::thread::sleep(WATCH_EVERY);
            let second = self.progress.second.load(SeqCst);
            if self.progress.has_missed_a_deadline.load(SeqCst) {
                return Some(format!("it had missed a deadline by second {second}"));
            }
            if let Some(status) = topology.status().filter(|status| !status.success()) {
                return Some(format!("the topology ended with {status}, saying: {}", topology.last_words()));
            }
            if sampled.elapsed() < Duration::from_secs(1) {
                continue;
            }
            let before = std::mem::replace(&mut records, self.progress.records.load(SeqCst));
            let rate = (records - before) as f64
                / std::mem::replace(&mut sampled, Instant::now()).elapsed().as_secs_f64();
            let pace = if self.clock.has_started() { "in real time" } else { "unpaced" };
            self.bar.set_position(second as u64);
            self.bar.set_message(format!("{pace}, {} records a second", count(rate as u64)));
            self.usage.sample(topology.id(), self.clock.has_started());
            moved = if records > before { sampled } else { moved };
            if self.usage.available_memory() < LEAST_FREE_MEMORY {
                return Some(format!("memory ran out in second {second}"));
            } else if moved.elapsed() > STALLED_AFTER {
                return Some(format!("it stalled in second {second}, saying: {}", topology.last_words()));
            }
        }
        None
    }
}
