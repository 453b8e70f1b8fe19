//! The life of the workers on one port, with no I/O and no clock. A slot has one process at most,
//! so a new worker starts only when the last one is gone.

use pampero_store::Assignment;
use pampero_topology::status::{Fault, WorkerState};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// How long a worker may take to build its topology and report.
const START_PATIENCE: Duration = Duration::from_secs(60);
/// A worker reports every second.
const SILENCE_PATIENCE: Duration = Duration::from_secs(10);
/// A little more than a worker gives its `close` hooks.
pub(crate) const STOP_PATIENCE: Duration = Duration::from_secs(12);
/// A worker that has lived this long is restarted at once, as if it had never failed.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const MOST_BACK_OFF: Duration = Duration::from_secs(10);

/// One placement of one worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerKey {
    pub topology_id: String,
    pub index: usize,
    pub epoch: u64,
}

impl WorkerKey {
    /// The worker that the assignments put on a supervisor's port.
    pub fn assigned<'a>(
        assignments: impl IntoIterator<Item = &'a Assignment>,
        supervisor: &str,
        port: u16,
    ) -> Option<Self> {
        assignments.into_iter().find_map(|assignment| {
            let (index, share, _) = assignment
                .workers()
                .find(|(_, _, slot)| slot.supervisor == supervisor && slot.port == port)?;
            Some(Self { topology_id: assignment.topology_id.clone(), index, epoch: share.epoch })
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// What the assignments now want here.
    Wanted(Option<WorkerKey>),
    Launched,
    /// The worker reported. `opened` if its tasks are running.
    Heard {
        opened: bool,
    },
    /// The process has ended, or could not be started.
    Gone(Fault),
    /// [`Slot::deadline`] has come.
    Deadline,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Launch(WorkerKey),
    AbandonLaunch,
    Terminate,
    Kill,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Launching,
    Running {
        since: Instant,
        silent_at: Instant,
    },
    /// Killed for its silence.
    Hung,
    Stopping {
        kill_at: Option<Instant>,
    },
    Waiting {
        until: Instant,
    },
}

#[derive(Debug, Clone)]
pub struct Tenant {
    pub key: WorkerKey,
    pub restarts: u32,
    /// Why the last process died.
    pub last_crash: Option<Fault>,
    /// The same, until a new one is running.
    pub fault: Option<Fault>,
    pub failures_in_a_row: u32,
    phase: Phase,
}

impl Tenant {
    fn new(key: WorkerKey, phase: Phase) -> Self {
        Self { key, restarts: 0, last_crash: None, fault: None, phase, failures_in_a_row: 0 }
    }

    pub fn state(&self) -> WorkerState {
        match self.phase {
            Phase::Launching => WorkerState::Starting,
            Phase::Running { .. } => WorkerState::Running,
            Phase::Hung | Phase::Stopping { .. } => WorkerState::Stopping,
            Phase::Waiting { .. } => WorkerState::Waiting,
        }
    }

    fn fail(&mut self, now: Instant, mut fault: Fault) {
        match self.phase {
            Phase::Running { since, .. } if now - since >= HEALTHY_AFTER => self.failures_in_a_row = 0,
            Phase::Hung => fault.message = "the worker stopped reporting, and was killed".to_owned(),
            _ => {}
        }
        let back_off = MOST_BACK_OFF.min(FIRST_BACK_OFF * (1 << self.failures_in_a_row.min(16)));
        self.last_crash = Some(fault.clone());
        (self.phase, self.fault) = (Phase::Waiting { until: now + back_off }, Some(fault));
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
    }
}

#[derive(Debug, Default)]
pub struct Slot {
    wanted: Option<WorkerKey>,
    tenant: Option<Tenant>,
}

impl Slot {
    /// A slot whose worker outlived the last supervisor. It stays until the assignments say no.
    pub fn adopting(now: Instant, key: WorkerKey) -> Self {
        let phase = Phase::Running { since: now, silent_at: now + START_PATIENCE };
        Self { wanted: Some(key.clone()), tenant: Some(Tenant::new(key, phase)) }
    }

    pub fn tenant(&self) -> Option<&Tenant> {
        self.tenant.as_ref()
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.tenant.as_ref()?.phase {
            Phase::Running { silent_at: due, .. } | Phase::Waiting { until: due } => Some(due),
            Phase::Stopping { kill_at } => kill_at,
            Phase::Launching | Phase::Hung => None,
        }
    }

    pub fn step(&mut self, now: Instant, event: Event) -> Vec<Action> {
        let mut actions = Vec::from_iter(self.note(now, event));
        if let Some(tenant) = self.tenant.as_mut().filter(|tenant| Some(&tenant.key) != self.wanted.as_ref())
        {
            match tenant.phase {
                Phase::Running { .. } => {
                    tenant.phase = Phase::Stopping { kill_at: Some(now + STOP_PATIENCE) };
                    actions.push(Action::Terminate);
                }
                Phase::Launching => {
                    self.tenant = None;
                    actions.push(Action::AbandonLaunch);
                }
                Phase::Waiting { .. } => self.tenant = None,
                Phase::Hung | Phase::Stopping { .. } => {}
            }
        }
        if let (None, Some(key)) = (&self.tenant, &self.wanted) {
            self.tenant = Some(Tenant::new(key.clone(), Phase::Launching));
            actions.push(Action::Launch(key.clone()));
        }
        actions
    }

    fn note(&mut self, now: Instant, event: Event) -> Option<Action> {
        if let Event::Wanted(key) = event {
            self.wanted = key;
            return None;
        }
        let overdue = self.deadline().filter(|&due| due <= now).map(|due| now - due);
        let tenant = self.tenant.as_mut()?;
        match (event, &mut tenant.phase) {
            (Event::Launched, Phase::Launching) => {
                tenant.phase = Phase::Running { since: now, silent_at: now + START_PATIENCE }
            }
            (Event::Heard { opened }, Phase::Running { since, silent_at }) => {
                if now - *since >= HEALTHY_AFTER {
                    tenant.failures_in_a_row = 0;
                }
                *silent_at = now + SILENCE_PATIENCE;
                tenant.fault.take_if(|_| opened);
            }
            (Event::Gone(_), Phase::Stopping { .. }) => self.tenant = None,
            (Event::Gone(fault), _) => tenant.fail(now, fault),
            (Event::Deadline, phase) => match (*phase, overdue?) {
                // So late a deadline means that the supervisor was the one not running.
                (Phase::Running { since, .. }, late) if late > Duration::from_secs(1) => {
                    *phase = Phase::Running { since, silent_at: now + SILENCE_PATIENCE };
                }
                (Phase::Waiting { .. }, _) => {
                    *phase = Phase::Launching;
                    tenant.restarts = tenant.restarts.saturating_add(1);
                    return Some(Action::Launch(tenant.key.clone()));
                }
                (before, _) => {
                    *phase = if matches!(before, Phase::Running { .. }) {
                        Phase::Hung
                    } else {
                        Phase::Stopping { kill_at: None }
                    };
                    return Some(Action::Kill);
                }
            },
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Action::*;
    use Event::*;

    fn key(epoch: u64) -> WorkerKey {
        WorkerKey { topology_id: "t".into(), index: 0, epoch }
    }

    fn died() -> Event {
        Gone(Fault::new("died"))
    }

    /// Steps through events at the given milliseconds, and checks the actions of each.
    fn play(script: Vec<(u64, Event, Vec<Action>)>) -> Slot {
        let (start, mut slot) = (Instant::now(), Slot::default());
        let launch = [(0, Wanted(Some(key(1))), vec![Launch(key(1))]), (0, Launched, vec![])];
        for (ms, event, expected) in launch.into_iter().chain(script) {
            assert_eq!(
                slot.step(start + Duration::from_millis(ms), event.clone()),
                expected,
                "{event:?} at {ms}"
            );
        }
        slot
    }

    #[test]
    fn the_next_worker_starts_only_when_the_last_is_gone() {
        play(vec![
            (1, Wanted(Some(key(2))), vec![Terminate]),
            (12_000, Deadline, vec![]),
            (12_001, Deadline, vec![Kill]),
            (12_002, died(), vec![Launch(key(2))]),
            (12_003, Wanted(Some(key(3))), vec![AbandonLaunch, Launch(key(3))]),
        ]);
    }

    #[test]
    fn crashes_back_off_until_a_worker_stays_up() {
        let slot = play(vec![
            (0, died(), vec![]),
            (100, Deadline, vec![Launch(key(1))]),
            (100, died(), vec![]),
            (299, Deadline, vec![]),
            (300, Deadline, vec![Launch(key(1))]),
            (300, Launched, vec![]),
            (20_000, died(), vec![]),
            (20_100, Deadline, vec![Launch(key(1))]),
        ]);
        assert_eq!(slot.tenant().unwrap().restarts, 3);
    }

    #[test]
    fn the_reason_for_a_crash_stays_until_the_tasks_run_again() {
        let restart = |opened| {
            vec![
                (0, died(), vec![]),
                (100, Deadline, vec![Launch(key(1))]),
                (100, Launched, vec![]),
                (101, Heard { opened }, vec![]),
            ]
        };
        assert!(play(restart(false)).tenant().unwrap().fault.is_some());
        assert!(play(restart(true)).tenant().unwrap().fault.is_none());
    }

    #[test]
    fn a_silent_worker_is_killed_unless_the_supervisor_was_paused() {
        let slot = play(vec![
            (0, Heard { opened: true }, vec![]),
            (50_000, Deadline, vec![]),
            (60_000, Deadline, vec![Kill]),
            (60_001, died(), vec![]),
        ]);
        assert!(slot.tenant().unwrap().fault.as_ref().unwrap().message.contains("stopped reporting"));
    }

    #[test]
    fn a_hang_after_a_healthy_spell_is_not_one_more_failure_in_a_row() {
        let slot = play(vec![
            (0, died(), vec![]),
            (100, Deadline, vec![Launch(key(1))]),
            (100, Launched, vec![]),
            (20_000, Heard { opened: true }, vec![]),
            (30_000, Deadline, vec![Kill]),
            (30_001, died(), vec![]),
        ]);
        assert_eq!(slot.tenant().unwrap().failures_in_a_row, 1);
    }

    #[test]
    fn an_adopted_worker_is_left_alone_if_it_is_still_wanted() {
        let now = Instant::now();
        assert_eq!(Slot::adopting(now, key(1)).step(now, Wanted(Some(key(1)))), []);
        assert_eq!(Slot::adopting(now, key(1)).step(now, Wanted(None)), [Terminate]);
    }
}
