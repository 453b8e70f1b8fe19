//! Decides when a topology rolls back, takes a checkpoint and commits it, with no I/O and no clock.
//!
//! It has one chore under way at most, and one checkpoint in flight.

use super::protocol::{Directive, Pressure, Readiness, Standing, TaskReport};
use crate::Barrier;
use crate::exec::retry::back_off;
use pampero_topology::Wishes;
use pampero_topology::status::{CheckpointStatus, Fault};
use std::time::{Duration, Instant};

/// A topology whose components have caused this many rollbacks with no commit between is failing.
const ROLLBACKS_FOR_A_FAULT: u32 = 2;

#[derive(Debug, Clone, PartialEq)]
pub enum Chore {
    /// Raise the attempt, and find what it starts from.
    Begin,
    Commit {
        attempt: u64,
        number: u64,
        reports: Vec<TaskReport>,
    },
    /// Remove what the last commit has made needless.
    Sweep,
    /// Copy the last checkpoint there.
    Savepoint(String),
}

/// A checkpoint in the store.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stored {
    pub number: u64,
    pub location: String,
    pub taken_ms: u64,
    pub bytes: u64,
    pub written_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Begun {
        attempt: u64,
        restore: Option<Stored>,
    },
    NotBegun(Fault),
    Committed(Stored),
    /// It would hold just what the last one does, so it was not stored.
    Unchanged {
        at_ms: u64,
    },
    /// `is_damaged` if files that it relies on are gone.
    Failed {
        why: String,
        is_damaged: bool,
    },
    /// It may or may not be committed.
    Unsure(String),
    /// Another attempt has begun.
    Fenced,
    Swept,
    Saved {
        location: String,
        error: Option<String>,
    },
}

/// An attempt that has begun, and whose members are all still in it.
struct Attempt {
    directive: Directive,
    /// When it began, until every task has been ready.
    restoring_since: Option<Instant>,
    /// When the checkpoint that is in flight began.
    flying_since: Option<Instant>,
    next_due: Instant,
    needs_full: bool,
    needs_sweep: bool,
    /// The last checkpoint that began before the savepoint was asked for.
    before_savepoint: u64,
}

pub struct Coordinator {
    interval: Duration,
    standings: Vec<Option<Standing>>,
    /// The members' tokens when the attempt was asked for.
    tokens: Vec<u64>,
    attempt: Option<Attempt>,
    is_busy: bool,
    wishes: Wishes,
    not_before: Option<Instant>,
    failures_in_a_row: u32,
    own_rollbacks: u32,
    trouble: Option<Fault>,
    status: CheckpointStatus,
}

impl Coordinator {
    pub fn new(shares: usize, interval: Duration, wishes: Wishes) -> Self {
        Self {
            interval,
            standings: vec![None; shares],
            tokens: Vec::new(),
            attempt: None,
            is_busy: false,
            wishes,
            not_before: None,
            failures_in_a_row: 0,
            own_rollbacks: 0,
            trouble: None,
            status: CheckpointStatus::default(),
        }
    }

    pub fn status(&self) -> &CheckpointStatus {
        &self.status
    }

    pub fn fault(&self) -> Option<Fault> {
        let looping = || Fault::new(format!("it keeps rolling back: {}", self.status.last_rollback));
        self.trouble.clone().or_else(|| (self.own_rollbacks >= ROLLBACKS_FOR_A_FAULT).then(looping))
    }

    pub fn directive(&self, share: usize) -> Option<Directive> {
        let attempt = self.attempt.as_ref()?;
        Some(Directive { token: self.tokens[share], ..attempt.directive.clone() })
    }

    /// When to ask for a chore again, if nothing is heard first.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let next_due = self.attempt.as_ref().map(|attempt| attempt.next_due);
        [self.not_before, next_due].into_iter().flatten().filter(|&due| due > now).min()
    }

    pub fn wish(&mut self, wishes: Wishes) {
        if let Some(attempt) = self.attempt.as_mut().filter(|_| wishes.savepoint != self.wishes.savepoint) {
            attempt.before_savepoint = attempt.directive.barrier.checkpoint;
        }
        self.wishes = wishes;
    }

    /// `None` when the link to that share has broken.
    pub fn hear(&mut self, now: Instant, share: usize, standing: Option<Standing>) {
        self.standings[share] = standing;
        self.end_if_left(now);
    }

    fn end_if_left(&mut self, now: Instant) {
        let has_left = |(standing, token): &(&Option<Standing>, &u64)| {
            standing.as_ref().is_none_or(|it| it.token != **token)
        };
        let Some(share) = self.standings.iter().zip(&self.tokens).position(|it| has_left(&it)) else {
            return;
        };
        let Some(attempt) = self.attempt.take() else { return };
        let cause = self.standings[share].as_ref().map(|standing| standing.cause.clone());
        let is_own = cause.as_ref().is_some_and(|cause| cause.is_own);
        // Links that come up one by one can end several attempts before any has run.
        if attempt.restoring_since.is_none() || is_own {
            self.status.rollbacks += 1;
            self.status.last_rollback =
                cause.map_or_else(|| format!("the link to worker {share} broke"), |it| it.why);
        }
        if is_own {
            self.not_before = Some(now + back_off(self.own_rollbacks));
            self.own_rollbacks += 1;
        }
    }

    fn fail(&mut self, now: Instant, fault: Fault) {
        self.not_before = Some(now + back_off(self.failures_in_a_row.min(8)));
        (self.trouble, self.failures_in_a_row) = (Some(fault), self.failures_in_a_row.saturating_add(1));
    }

    fn wanted_savepoint(&self) -> Option<&String> {
        self.wishes.savepoint.as_ref().filter(|wanted| **wanted != self.status.savepoint)
    }

    fn checkpoint_failed(&mut self, now: Instant, why: &str) {
        self.status.failures += 1;
        self.fail(now, Fault::new(format!("checkpoints are failing: {why}")));
        if let Some(wanted) = self.wanted_savepoint().cloned() {
            (self.status.savepoint, self.status.savepoint_error) = (wanted, why.to_owned());
        }
    }

    fn note_stored(&mut self, Stored { number, location, taken_ms, bytes, written_bytes }: Stored) {
        self.status = CheckpointStatus {
            number,
            location,
            at_ms: taken_ms,
            bytes,
            written_bytes,
            ..self.status.clone()
        };
    }

    pub fn done(&mut self, now: Instant, outcome: Outcome) {
        self.is_busy = false;
        match outcome {
            Outcome::Begun { attempt, restore } => self.begun(now, attempt, restore),
            Outcome::NotBegun(fault) => self.fail(now, fault),
            Outcome::Committed(stored) => {
                self.note_stored(stored);
                self.own_rollbacks = 0;
                self.attempt.iter_mut().for_each(|attempt| attempt.needs_sweep = true);
                self.committed(now);
            }
            Outcome::Unchanged { at_ms } => {
                self.status.at_ms = at_ms;
                self.committed(now);
            }
            Outcome::Failed { why, is_damaged } => {
                self.attempt
                    .iter_mut()
                    .for_each(|it| (it.flying_since, it.needs_full) = (None, it.needs_full | is_damaged));
                self.checkpoint_failed(now, &why);
            }
            Outcome::Unsure(why) => self.checkpoint_failed(now, &why),
            Outcome::Fenced => self.attempt = None,
            Outcome::Swept => {}
            Outcome::Saved { location, error } => {
                (self.status.savepoint, self.status.savepoint_error) = (location, error.unwrap_or_default())
            }
        }
    }

    fn begun(&mut self, now: Instant, attempt: u64, restore: Option<Stored>) {
        let (base, location) =
            (restore.as_ref().map_or(0, |it| it.number), restore.as_ref().map(|it| it.location.clone()));
        self.note_stored(restore.unwrap_or_default());
        (self.status.attempt, self.trouble, self.failures_in_a_row) = (attempt, None, 0);
        let barrier = Barrier { checkpoint: base, full: false };
        self.attempt = Some(Attempt {
            directive: Directive {
                attempt,
                restore: location,
                base,
                barrier,
                committed: base,
                ..Directive::default()
            },
            restoring_since: Some(now),
            flying_since: None,
            next_due: now + self.interval,
            needs_full: false,
            needs_sweep: false,
            before_savepoint: base,
        });
        self.end_if_left(now);
    }

    fn committed(&mut self, now: Instant) {
        (self.trouble, self.failures_in_a_row) = (None, 0);
        self.status.completed += 1;
        let Some(attempt) = &mut self.attempt else { return };
        (attempt.directive.committed, attempt.needs_full) = (attempt.directive.barrier.checkpoint, false);
        self.status.took_ms = attempt.flying_since.take().map_or(0, |since| (now - since).as_millis() as u64);
    }

    /// Moves on as far as it can. The directives may have changed, whether or not there is a chore.
    pub fn next_chore(&mut self, now: Instant) -> Option<Chore> {
        let standings = self.standings.iter().map(Option::as_ref).collect::<Option<Vec<_>>>()?;
        let pressure = standings.iter().filter_map(|it| it.readiness).map(|it| it.pressure).max();
        self.attempt.iter_mut().for_each(|attempt| attempt.directive.hold = pressure == Some(Pressure::Full));
        if self.is_busy || self.not_before.is_some_and(|due| due > now) {
            return None;
        }
        let chore = match &self.attempt {
            None if standings.iter().all(|standing| standing.is_linked) => {
                self.tokens = standings.iter().map(|standing| standing.token).collect();
                Some(Chore::Begin)
            }
            None => None,
            Some(Attempt { flying_since: Some(_), .. }) => self.gather(now),
            Some(_) => self.rest(now),
        };
        self.is_busy = chore.is_some();
        chore
    }

    /// While a checkpoint is in flight.
    fn gather(&mut self, now: Instant) -> Option<Chore> {
        let attempt = self.attempt.as_mut()?;
        let Directive { attempt: own, barrier: Barrier { checkpoint: number, .. }, .. } = attempt.directive;
        let parts = self.standings.iter().flatten().map(|standing| {
            let is_current = standing.readiness.is_some_and(|it| it.attempt == own);
            standing.snapshot.as_ref().filter(|(of, _)| is_current && *of == number).map(|(_, part)| part)
        });
        match parts.collect::<Option<Vec<_>>>()?.into_iter().cloned().collect::<Result<Vec<_>, _>>() {
            Ok(reports) => Some(Chore::Commit { attempt: own, number, reports: reports.concat() }),
            Err(why) => {
                attempt.flying_since = None;
                self.checkpoint_failed(now, &why);
                None
            }
        }
    }

    /// Between checkpoints.
    fn rest(&mut self, now: Instant) -> Option<Chore> {
        let savepoint = self.wanted_savepoint().cloned();
        let (attempt, standings) = (self.attempt.as_mut()?, || self.standings.iter().flatten());
        if std::mem::take(&mut attempt.needs_sweep) {
            return Some(Chore::Sweep);
        }
        let Directive { attempt: own, committed, barrier, .. } = attempt.directive;
        let is_ready = |it: Readiness| it.attempt == own && it.published >= committed;
        if !standings().all(|standing| standing.readiness.is_some_and(is_ready)) {
            return None;
        }
        if let Some(since) = attempt.restoring_since.take() {
            (self.status.restore_ms, attempt.next_due) =
                ((now - since).as_millis() as u64, now + self.interval);
        }
        if self.wishes.on_trial || (savepoint.is_some() && committed > attempt.before_savepoint) {
            return savepoint.map(Chore::Savepoint);
        }
        let is_closing = standings().all(|it| it.is_quiet) && standings().any(|it| it.is_closing);
        let is_pressed = standings().filter_map(|it| it.readiness).any(|it| it.pressure > Pressure::Low);
        if now >= attempt.next_due || is_closing || is_pressed || savepoint.is_some() {
            attempt.directive.barrier =
                Barrier { checkpoint: barrier.checkpoint + 1, full: attempt.needs_full };
            (attempt.flying_since, attempt.next_due) = (Some(now), now + self.interval);
        }
        None
    }
}
