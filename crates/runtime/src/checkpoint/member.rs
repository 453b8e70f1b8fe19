//! One share's part in checkpoints, with no I/O.

use super::protocol::{Cause, Directive, Readiness, Standing, TaskReport};
use crate::Barrier;
use pampero_topology::status::Stage;
use std::collections::BTreeSet;

/// A stop takes two checkpoints. The second holds no output that a later start would publish again.
const CLOSING_CHECKPOINTS: u32 = 2;

/// What its tasks have to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    Halt,
    Restore { attempt: u64, base: u64, location: Option<String> },
    Barrier(Barrier),
    Commit(u64),
    Hold(bool),
}

#[derive(Default)]
struct Gathering {
    number: u64,
    reports: Vec<TaskReport>,
    failures: Vec<String>,
}

/// The checkpoints in a row that found the tasks drained, or finished.
#[derive(Default)]
struct Closing {
    stage: Stage,
    count: u32,
    /// The number of the one that made it enough.
    number: u64,
    /// The last barrier before the mode changed. The spouts may have run since it found them drained.
    outdated: u64,
}

pub struct Member {
    tasks: usize,
    token: u64,
    cause: Cause,
    down: BTreeSet<usize>,
    /// What it has carried out, while it is in an attempt.
    following: Option<Directive>,
    gathering: Gathering,
    closing: Closing,
}

impl Member {
    /// `token` has to differ from those of the share's earlier lives.
    pub fn new(tasks: usize, peers: impl IntoIterator<Item = usize>, token: u64) -> Self {
        Self {
            tasks,
            token,
            cause: Cause { why: "a worker has started anew".to_owned(), is_own: false },
            down: peers.into_iter().collect(),
            following: None,
            gathering: Gathering::default(),
            closing: Closing::default(),
        }
    }

    pub fn attempt(&self) -> Option<u64> {
        self.following.as_ref().map(|directive| directive.attempt)
    }

    pub fn is_linked_to(&self, share: usize) -> bool {
        !self.down.contains(&share)
    }

    pub fn link(&mut self, share: usize, is_up: bool) -> Option<Order> {
        if is_up {
            self.down.remove(&share);
            return None;
        }
        self.down.insert(share);
        self.leave(Cause { why: format!("the link to worker {share} broke"), is_own: false })
    }

    /// A task cannot go on in that attempt.
    pub fn broken(&mut self, attempt: u64, why: String) -> Option<Order> {
        (self.attempt() == Some(attempt)).then(|| self.leave(Cause { why, is_own: true }))?
    }

    fn leave(&mut self, cause: Cause) -> Option<Order> {
        self.token = self.token.wrapping_add(1);
        self.following.take()?;
        (self.cause, self.gathering, self.closing) = (cause, Gathering::default(), Closing::default());
        Some(Order::Halt)
    }

    pub fn follow(&mut self, directive: Directive) -> Vec<Order> {
        let mut orders = Vec::new();
        if directive.token != self.token || Some(directive.attempt) < self.attempt() {
            return orders;
        }
        let Directive { attempt, base, barrier, committed, hold, .. } = directive;
        let before = match self.following.replace(directive.clone()) {
            Some(before) if before.attempt == attempt => before,
            earlier => {
                orders.extend(earlier.map(|_| Order::Halt));
                orders.push(Order::Restore { attempt, base, location: directive.restore });
                (self.gathering, self.closing) = Default::default();
                Directive {
                    barrier: Barrier { checkpoint: base, full: false },
                    committed: base,
                    ..Directive::default()
                }
            }
        };
        if committed > before.committed {
            self.note_commit(committed);
            orders.push(Order::Commit(committed));
        }
        orders.extend((hold != before.hold).then_some(Order::Hold(hold)));
        orders.extend((barrier.checkpoint > before.barrier.checkpoint).then_some(Order::Barrier(barrier)));
        orders
    }

    fn note_commit(&mut self, number: u64) {
        if self.gathering.number != number {
            return;
        }
        let reports = std::mem::take(&mut self.gathering).reports;
        if number <= self.closing.outdated {
            return;
        }
        let stage = reports.iter().map(|report| report.stage).min().unwrap_or_default();
        if stage != self.closing.stage {
            self.closing = Closing { stage, ..Closing::default() };
        }
        if stage >= Stage::Drained && self.closing.count < CLOSING_CHECKPOINTS {
            (self.closing.count, self.closing.number) = (self.closing.count + 1, number);
        }
    }

    /// The spouts may run again, so a drain that has been seen no longer holds.
    pub fn reopen(&mut self) {
        if self.closing.stage != Stage::Finished {
            let outdated = self.following.as_ref().map_or(0, |directive| directive.barrier.checkpoint);
            self.closing = Closing { outdated, ..Closing::default() };
        }
    }

    /// A task's snapshot has been stored, or could not be.
    pub fn saved(&mut self, attempt: u64, number: u64, report: Result<TaskReport, String>) {
        if self.attempt() != Some(attempt) {
            return;
        } else if self.gathering.number != number {
            self.gathering = Gathering { number, ..Gathering::default() };
        }
        match report {
            Ok(report) => self.gathering.reports.push(report),
            Err(why) => self.gathering.failures.push(why),
        }
    }

    /// How far the share may say that it has come: drained or finished only once that is committed.
    pub fn stage(&self, readiness: Option<Readiness>) -> Stage {
        match readiness.filter(|it| Some(it.attempt) == self.attempt()) {
            None => Stage::Opening,
            Some(it) if self.closing.count >= CLOSING_CHECKPOINTS && it.published >= self.closing.number => {
                self.closing.stage
            }
            Some(_) => Stage::Running,
        }
    }

    /// `stage` and `readiness` are those of all its tasks together.
    pub fn standing(&self, stage: Stage, readiness: Option<Readiness>) -> Standing {
        let Gathering { number, reports, failures } = &self.gathering;
        let is_closed = self.closing.count >= CLOSING_CHECKPOINTS && self.closing.stage >= stage;
        let snapshot = || (*number, failures.first().cloned().map_or_else(|| Ok(reports.clone()), Err));
        Standing {
            token: self.token,
            cause: self.cause.clone(),
            is_linked: self.down.is_empty(),
            readiness: readiness.filter(|it| Some(it.attempt) == self.attempt()),
            is_quiet: stage >= Stage::Drained,
            is_closing: stage >= Stage::Drained && !is_closed,
            snapshot: (reports.len() + failures.len() == self.tasks).then(snapshot),
        }
    }
}
