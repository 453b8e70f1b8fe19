//! Finds a call to a component that does not return.

use super::shared::Shared;
use pampero_topology::TaskId;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Which task a thread is in (the low half; 0 for none), and a count of such changes. Only that
/// thread writes it.
#[derive(Default)]
#[repr(align(128))]
pub struct Pulse(AtomicU64);

impl Pulse {
    pub fn enter(&self, task: TaskId) {
        let count = (self.0.load(Ordering::Relaxed) >> TaskId::BITS) + 1;
        self.0.store(count << TaskId::BITS | u64::from(task), Ordering::Relaxed);
    }

    /// The thread is about to do what may rightly take any time.
    pub fn rest(&self) {
        self.enter(0);
    }
}

/// For each thread, its last pulse and how long it has shown that.
#[derive(Default)]
pub struct Watchdog(Vec<(u64, Duration)>);

impl Watchdog {
    /// Looks again after `elapsed`, and says what is hung, if anything is.
    pub fn check(&mut self, shared: &Shared, elapsed: Duration) -> Option<String> {
        self.0.resize(shared.pulses.len(), (0, Duration::ZERO));
        let mut hung = None;
        for ((last, unchanged), pulse) in self.0.iter_mut().zip(&shared.pulses) {
            let now = pulse.0.load(Ordering::Relaxed);
            *unchanged =
                if std::mem::replace(last, now) == now { *unchanged + elapsed } else { Duration::ZERO };
            let component =
                shared.layout.component_of(now as TaskId).map(|at| &shared.graph().components[at]);
            if let Some(component) = component
                && let Some(limit) =
                    shared.graph().hang_timeout_of(component).filter(|limit| *unchanged >= *limit)
            {
                hung = Some(format!(
                    "`{}` is hung: a call has not returned in {limit:?}. If it may take that long, raise hang_timeout",
                    component.name
                ));
            }
        }
        hung
    }
}
