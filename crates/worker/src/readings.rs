//! What the worker's tasks have done, and what its process uses.

use pampero_proto::v1::{self, Readings};
use pampero_runtime::Engine;
use pampero_topology::limits;
use pampero_topology::readings::{TaskReading, Usage};
use pampero_topology::status::Stage;
use prost::Message;
use rustix::time::{ClockId, clock_gettime};
use std::time::{Duration, Instant};

/// Under the interval of the reports, so that each of those has new ones.
const READ_INTERVAL: Duration = Duration::from_millis(900);

pub struct Reader {
    began: Instant,
    last: Option<(Instant, Stage)>,
    cores: u32,
    has_shrunk: bool,
}

impl Default for Reader {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        Self { began: Instant::now(), last: None, cores, has_shrunk: false }
    }
}

impl Reader {
    /// A worker that has drained or finished may be stopped at once, so its readings then are never stale.
    pub fn read_if_due<'a>(
        &mut self,
        orders: &v1::Orders,
        stage: Stage,
        engines: impl Iterator<Item = &'a Engine>,
    ) -> Option<Readings> {
        let is_fresh = |(at, last): (Instant, Stage)| last == stage && at.elapsed() < READ_INTERVAL;
        if stage < Stage::Drained && self.last.is_some_and(is_fresh) {
            return None;
        }
        self.last = Some((Instant::now(), stage));
        let (worker, single) = (orders.index, orders.tasks_read_singly.unwrap_or(limits::TASKS_READ_SINGLY));
        let usage = Usage {
            worker,
            uptime_ms: self.began.elapsed().as_millis() as u64,
            total_cpu_ms: Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))
                .map_or(0, |it| it.as_millis() as u64),
            memory_bytes: resident_bytes(),
            cores: self.cores,
            cpu: None,
        };
        let tasks = engines
            .flat_map(|engine| engine.readings(single))
            .map(|task| TaskReading { worker, ..task }.into());
        let mut readings = Readings { tasks: tasks.collect(), usage: Some(usage.into()) };
        if shrink(&mut readings) && !std::mem::replace(&mut self.has_shrunk, true) {
            tracing::warn!(
                "its metrics pass the limit of {} MiB a report, so some are left out",
                limits::READINGS_BYTES >> 20
            );
        }
        Some(readings)
    }
}

/// Gives up the least that it must to fit the limit. False if that is nothing.
fn shrink(readings: &mut Readings) -> bool {
    let cuts: [fn(&mut v1::TaskReading); 3] = [
        |task| task.examples.truncate(if task.index == 0 { usize::MAX } else { 0 }),
        |task| {
            task.counts
                .iter_mut()
                .for_each(|counts| (counts.counters, counts.histograms) = Default::default())
        },
        |task| task.examples.clear(),
    ];
    let mut has_cut = false;
    for cut in cuts {
        if readings.encoded_len() <= limits::READINGS_BYTES {
            break;
        }
        readings.tasks.iter_mut().for_each(cut);
        has_cut = true;
    }
    has_cut
}

/// `None` where there is no `/proc`.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
