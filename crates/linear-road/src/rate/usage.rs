//! The machine, and what the driver and the topology use of it.

use bytesize::ByteSize;
use std::time::Instant;
use sysinfo::{CpuRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub fn machine() -> String {
    let mut system = System::new();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    system.refresh_memory();
    let cores = std::thread::available_parallelism().map_or(system.cpus().len(), usize::from);
    let brand = system.cpus().first().map_or("an unknown processor", |cpu| cpu.brand().trim());
    format!("{cores} cores of {brand}, {} of memory", ByteSize(system.total_memory()))
}

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    /// The driver's and the topology's.
    cpu_ms: [u64; 2],
}

#[derive(Default)]
pub struct Usage {
    system: System,
    /// The first and last readings in real time.
    window: Option<(Reading, Reading)>,
    /// Resident, summed over all the processes.
    pub peak_memory: ByteSize,
}

impl Usage {
    /// `topology` is the parent of the workers.
    pub fn sample(&mut self, topology: u32, is_paced: bool) {
        let wanted = ProcessRefreshKind::nothing().with_cpu().with_memory().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        self.system.refresh_memory();
        let [driver, topology] = [std::process::id(), topology].map(Pid::from_u32);
        let (mut now, mut memory) = (Reading { at: Instant::now(), cpu_ms: [0; 2] }, 0);
        for (&pid, process) in self.system.processes() {
            if pid == driver || pid == topology || process.parent() == Some(topology) {
                now.cpu_ms[usize::from(pid != driver)] += process.accumulated_cpu_time();
                memory += process.memory();
            }
        }
        self.peak_memory = self.peak_memory.max(ByteSize(memory));
        match &mut self.window {
            None => self.window = is_paced.then_some((now, now)),
            // A worker that has ended takes its time with it.
            Some((_, last)) if now.cpu_ms[1] >= last.cpu_ms[1] => *last = now,
            Some(_) => {}
        }
    }

    pub fn available_memory(&self) -> ByteSize {
        ByteSize(self.system.available_memory())
    }

    /// How many cores the driver and the topology kept busy in real time.
    pub fn cores(&self) -> Option<[f64; 2]> {
        let (first, last) = self.window.filter(|(first, last)| last.at > first.at)?;
        let wall_ms = (last.at - first.at).as_secs_f64() * 1000.0;
        Some([0, 1].map(|side| last.cpu_ms[side].saturating_sub(first.cpu_ms[side]) as f64 / wall_ms))
    }
}
