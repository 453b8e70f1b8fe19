//! Makes up what a worker would report, at its real size. The first component is a spout named `source`.

use crate::assignments::Indexed;
use pampero_proto::v1::{self, WorkerReport};
use pampero_topology::readings::{Activity, Counts, Flow, TaskReading, Usage};
use pampero_topology::status::{Figures, Progress, Stage, unix_ms};
use pampero_topology::{Mode, TaskId, limits};
use std::sync::Arc;

pub struct Worker {
    indexed: Arc<Indexed>,
    index: usize,
    pub started_ms: u64,
}

impl Worker {
    pub fn new(indexed: Arc<Indexed>, index: usize) -> Self {
        Self { indexed, index, started_ms: unix_ms() }
    }

    /// Its topology's id, its index and its epoch.
    pub fn placement(&self) -> (&str, usize, u64) {
        let assignment = &self.indexed.assignment;
        (&assignment.topology_id, self.index, assignment.shares[self.index].epoch)
    }

    /// Each with its executor.
    fn tasks(&self) -> impl Iterator<Item = (TaskId, TaskId)> {
        let executors = self.indexed.assignment.shares[self.index].executors.iter();
        executors.flat_map(|executor| executor.ids().map(|task| (task, executor.first)))
    }

    pub fn report(&self, is_reading: bool) -> WorkerReport {
        let ((topology_id, index, epoch), uptime_ms) =
            (self.placement(), unix_ms().saturating_sub(self.started_ms));
        let offset = if is_reading { unix_ms() } else { 0 };
        let spouts = self.tasks().filter(|(task, _)| self.indexed.component_of(*task) == 0);
        let position = |(task, _)| (format!("source/{}", task - 1), format!("{{\"0\":{offset}}}"));
        let figures =
            Figures { emitted: uptime_ms, executed: uptime_ms, acked: uptime_ms, ..Figures::default() };
        let progress = Progress {
            stage: if self.indexed.assignment.mode == Mode::Draining {
                Stage::Drained
            } else {
                Stage::Running
            },
            figures: vec![figures; self.indexed.components.len()],
            positions: spouts.map(position).collect(),
            ..Progress::default()
        };
        let usage = Usage { uptime_ms, total_cpu_ms: uptime_ms / 2, cores: 8, ..Usage::default() };
        WorkerReport {
            topology_id: topology_id.to_owned(),
            index: index as u32,
            epoch,
            state: v1::WorkerState::Running.into(),
            pid: Some(1000),
            progress: Some(progress.into()),
            shares: [(index as u32, epoch)].into(),
            readings: Some(v1::Readings { tasks: self.readings(uptime_ms), usage: Some(usage.into()) }),
            ..WorkerReport::default()
        }
    }

    fn readings(&self, uptime_ms: u64) -> Vec<v1::TaskReading> {
        let components = &self.indexed.components;
        let single = self.indexed.assignment.tasks_read_singly.unwrap_or(limits::TASKS_READ_SINGLY);
        let are_single = components.last().is_some_and(|tasks| tasks.last <= single);
        let (mut readings, counts) = (Vec::<v1::TaskReading>::new(), v1::Counts::from(counts(uptime_ms)));
        for (task, executor) in self.tasks() {
            let component = self.indexed.component_of(task);
            match readings.last_mut().filter(|last| !are_single && last.component == component as u32) {
                Some(last) => last.tasks += 1,
                None => {
                    let reading = TaskReading {
                        component: component as u32,
                        index: task - components[component].first,
                        task,
                        executor,
                        tasks: 1,
                        executors: 1,
                        life: self.started_ms,
                        ..TaskReading::default()
                    };
                    readings.push(v1::TaskReading { counts: Some(counts.clone()), ..reading.into() });
                }
            }
        }
        readings
    }
}

/// Those of a task that has taken eight tuples a millisecond, at speeds that differ a hundredfold.
fn counts(uptime_ms: u64) -> Counts {
    let (tuples, elapsed_ns) = (8 * uptime_ms, uptime_ms * 1_000_000);
    let flow = Flow { tuples, transferred: tuples, acked: tuples, ..Flow::default() };
    let mut counts = Counts {
        elapsed_ns,
        spent_ns: vec![elapsed_ns / Activity::ALL.len() as u64; Activity::ALL.len()],
        inputs: vec![flow.clone()],
        outputs: vec![flow],
        ..Counts::default()
    };
    for octave in 0..8 {
        counts.execute.record(1e-6 * f64::from(1 << octave), uptime_ms);
        counts.settle.record(1e-6 * f64::from(1 << octave), uptime_ms);
    }
    counts
}
