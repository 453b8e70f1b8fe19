//! What each sink task measures, and prints for the parent when it closes.

use pampero::Result;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Seconds on a clock. The real-time one is the same in every process.
pub fn seconds(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The most that this process has had resident.
pub fn peak_mib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(kib.unwrap_or_default().parse::<f64>()? / 1024.0)
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub at: f64,
    pub words: f64,
    /// User and system time of the whole process.
    pub cpu: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    pub pid: u32,
    pub words: u64,
    pub checksum: u64,
    /// When each came, which was after the checkpoint before it was committed.
    pub barriers: Vec<f64>,
    /// The first is taken at the first word, and the last on closing.
    pub samples: Vec<Sample>,
    pub peak_mib: f64,
    sample_every: u64,
    next_sample: u64,
}

impl Probe {
    pub fn new(sample_every: u64) -> Self {
        Self { pid: std::process::id(), sample_every, next_sample: 1, ..Self::default() }
    }

    /// Counts one update. True if a sample was due.
    #[inline]
    pub fn update(&mut self, weighted_count: u64) -> bool {
        self.checksum = self.checksum.wrapping_add(weighted_count);
        self.words += 1;
        let due = self.words == self.next_sample;
        if due {
            self.sample();
        }
        due
    }

    pub fn note_barrier(&mut self) {
        self.barriers.push(seconds(ClockId::Realtime));
    }

    #[cold]
    fn sample(&mut self) {
        self.next_sample += self.sample_every;
        self.samples.push(Sample {
            at: seconds(ClockId::Realtime),
            words: self.words as f64,
            cpu: seconds(ClockId::ProcessCPUTime),
        });
    }

    pub fn print(&mut self) -> Result<()> {
        self.sample();
        self.peak_mib = peak_mib()?;
        println!("{}", serde_json::to_string(self)?);
        Ok(())
    }

    pub fn read_all(printed: &[u8]) -> Result<Vec<Self>> {
        Ok(serde_json::Deserializer::from_slice(printed).into_iter().collect::<Result<_, _>>()?)
    }

    /// A reading at any time, on the line between the samples on either side.
    pub fn at(&self, time: f64, reading: impl Fn(&Sample) -> f64) -> f64 {
        let after = self.samples.partition_point(|sample| sample.at <= time);
        match (after.checked_sub(1).map(|before| &self.samples[before]), self.samples.get(after)) {
            (Some(a), Some(b)) => reading(a) + (reading(b) - reading(a)) * (time - a.at) / (b.at - a.at),
            (a, b) => a.or(b).map_or(0.0, reading),
        }
    }
}
