//! What a component needs whose work goes on in another process. None of it is public API.

use crate::exec::outage;
use crate::{BoltOutput, Context, Error, Handle, Result, SpoutOutput, Topology};
use anyhow::ensure;
use pampero_topology::{Graph, TaskId};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

/// What a topology is given where it runs.
#[derive(Debug, Clone, Default)]
pub struct Provisions {
    /// That of its submission, if it has been submitted.
    pub id: Option<String>,
    /// The folder that has its resources.
    pub resources: Option<PathBuf>,
    /// Its worker's way to other topologies, which the engine need not know.
    pub commons: Option<std::sync::Arc<dyn std::any::Any + Send + Sync>>,
}

/// How much of a bolt's input is still being worked on outside its task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    None,
    /// A drain, and the end of the input, wait for it.
    Some,
    /// The task also takes no more. It still gets a `flush` when it is woken.
    Full,
}

#[doc(hidden)]
impl Topology {
    pub fn provide(&mut self, provisions: Provisions) {
        self.provisions = provisions;
    }
}

#[doc(hidden)]
impl Context {
    pub fn graph(&self) -> &Graph {
        self.shared.graph()
    }

    pub fn provisions(&self) -> &Provisions {
        &self.shared.topology.provisions
    }

    /// Shows that a long call is not hung. It is an error once the task has been told to stop.
    pub fn keep_waiting(&self) -> Result<()> {
        ensure!(!self.shared.is_stopping.load(Ordering::Relaxed), "the topology is stopping");
        self.shared.pulse_of(self.task).into_iter().for_each(|pulse| pulse.enter(self.task));
        Ok(())
    }

    /// Says how many tuples a second the task has been set to emit at most, for `why`.
    pub fn set_pace(&self, rate: Option<f64>) {
        self.account().gauges.pace = rate;
    }

    /// Pauses the spouts that feed this task, or lets them go on. A pause has to be repeated, since the
    /// link to a spout may not be up.
    pub fn pause_spouts(&self, pause: bool) {
        if !self.has_checkpoints() {
            outage::announce(self, pause);
        }
    }
}

#[doc(hidden)]
impl Handle {
    /// Whether a tree, a barrier or a watermark waits for it.
    pub fn is_awaited(&self) -> bool {
        !self.anchors.is_empty() || self.era.is_some()
    }
}

#[doc(hidden)]
impl BoltOutput {
    pub fn set_backlog(&mut self, backlog: Backlog) {
        self.has_backlog = backlog != Backlog::None;
        self.router.wires.pause(backlog == Backlog::Full);
    }

    /// Says whether its process is busy, for the metrics.
    pub fn set_working_outside(&mut self, is_working: bool) {
        self.is_working_outside = is_working;
    }

    /// Whether a bolt downstream is behind.
    pub fn lacks_credit(&self) -> bool {
        self.router.wires.lacks_credit()
    }

    /// Like `fail_with`, for an error that has been recorded.
    pub fn fail_quietly(&mut self, input: Handle, error: Error) {
        self.reject(input, error);
    }

    /// The tasks that the last emit went to. They are noted only from the first call on.
    pub fn recipients(&mut self) -> &[TaskId] {
        self.router.recipients()
    }
}

#[doc(hidden)]
impl SpoutOutput {
    /// A drain waits while tuples may still come without a call to `next`.
    pub fn set_backlog(&mut self, has_backlog: bool) {
        self.has_backlog = has_backlog;
    }

    /// Whether a bolt is behind. The spout gets a `flush` when that ends.
    pub fn is_blocked(&self) -> bool {
        self.router.wires.is_blocked()
    }

    /// See [`BoltOutput::recipients`].
    pub fn recipients(&mut self) -> &[TaskId] {
        self.router.recipients()
    }
}
