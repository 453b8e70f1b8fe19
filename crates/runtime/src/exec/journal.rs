//! A task's figures and errors, kept without locks and published once a turn.

use super::guard::{Panicked, guard};
use crate::checkpoint::{Note, protocol::Readiness};
use crate::meter::{Examples, preview_of};
use crate::{Context, Error};
use pampero_topology::readings::Cause;
use pampero_topology::status::{Fault, Figures, RecordedError, Stage, unix_ms};
use pampero_topology::{InvalidInput, Kind, Unavailable, Value};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const ERRORS_KEPT: usize = 5;
const MESSAGE_BYTES: usize = 2000;
/// After this many, a task logs one error a second at most.
const ERRORS_ALWAYS_LOGGED: u64 = 10;

/// What other threads can see of a task.
#[derive(Default)]
pub struct Published {
    pub stage: Stage,
    pub figures: Figures,

    pub errors: VecDeque<RecordedError>,
    pub fault: Option<Fault>,
    /// A spout task's entry in the saved positions.
    pub position: String,
    /// Set while the task is open in an attempt.
    pub readiness: Option<Readiness>,
}

pub struct Journal {
    pub figures: Figures,
    context: Context,
    last_logged: Option<Instant>,
    has_fault: bool,
    /// Whether a panic leaves the task in a state that only a rollback can mend.
    is_fragile: bool,
    is_broken: bool,
    examples: Examples,
}

impl Journal {
    /// Carries on from what earlier attempts to open the task published.
    pub fn new(context: &Context) -> Self {
        let Published { figures, fault, .. } = &*context.shared.published(context.task);
        Self {
            figures: *figures,
            context: context.clone(),
            last_logged: None,
            has_fault: fault.is_some(),
            is_fragile: false,
            is_broken: false,
            examples: Examples::default(),
        }
    }

    pub fn of_open_task(context: &Context) -> Self {
        let is_restored = context.declared().kind == Kind::Bolt || context.declared().rewinds;
        Self { is_fragile: context.has_checkpoints() && is_restored, ..Self::new(context) }
    }

    /// Whether the task has asked for a rollback, and so must do nothing more.
    #[inline]
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn roll_back(&mut self, error: &Error) {
        if !std::mem::replace(&mut self.is_broken, true) {
            let why = format!("`{}` {}", self.context.component(), message(error));
            self.context.shared.tell_clerk(Note::Broken { attempt: self.context.attempt, why });
        }
    }

    fn look_for_panic(&mut self, error: &Error) {
        if self.is_fragile && error.is::<Panicked>() {
            self.roll_back(error);
        }
    }

    #[cold]
    pub fn record(&mut self, error: &Error) {
        let (component, task, errors) =
            (self.context.component(), self.context.task, self.figures.errors + 1);
        let message = message(error);
        if errors <= ERRORS_ALWAYS_LOGGED
            || self.last_logged.is_none_or(|at| at.elapsed() >= Duration::from_secs(1))
        {
            self.last_logged = Some(Instant::now());
            tracing::warn!(component, task, errors, "{message}");
        }
        self.keep(message);
        self.look_for_panic(error);
    }

    /// Counts a record that is set aside. If no dead letter holds it, the log is its only trace, and so is
    /// not spared.
    pub fn set_aside(&mut self, record: &Value, why: String, is_dead_letter: bool) {
        self.figures.set_aside += 1;
        let describe = || (preview_of(record), why.clone());
        self.examples.offer(&self.context, Cause::SetAside, None, describe);
        if !is_dead_letter {
            let (component, record) = (self.context.component(), serde_json::json!(record).to_string());
            tracing::warn!(component, "set aside: {why}: {record}");
        }
        self.keep(format!("set aside: {why}"));
    }

    fn keep(&mut self, message: String) {
        let (component, task) = (self.context.component(), self.context.task);
        self.figures.errors += 1;
        let errors = &mut self.context.shared.published(task).errors;
        let earlier =
            errors.iter().position(|earlier| earlier.message == message).and_then(|at| errors.remove(at));
        let count = earlier.map_or(0, |earlier| earlier.count) + 1;
        if errors.len() == ERRORS_KEPT {
            errors.pop_front();
        }
        errors.push_back(RecordedError {
            component: component.to_owned(),
            task,
            message,
            count,
            at_ms: unix_ms(),
        });
    }

    /// Records an error that keeps the task from going on. Whoever runs the engine logs it, or
    /// gives up because of it.
    pub fn record_fault(&mut self, doing: &str, error: &Error) {
        self.keep(message(error));
        self.look_for_panic(error);
        let message = format!("`{}` cannot {doing}: {}", self.context.component(), message(error));
        let (invalid_input, outage) = (is_invalid_input(error), is_unavailable(error));
        self.set_fault(Some(Fault { invalid_input, outage, ..Fault::new(message) }));
    }

    #[inline]
    pub fn clear_fault(&mut self) {
        if self.has_fault {
            self.set_fault(None);
        }
    }

    fn set_fault(&mut self, fault: Option<Fault>) {
        self.has_fault = fault.is_some();
        self.context.shared.published(self.context.task).fault = fault;
        (self.context.shared.changed)();
    }

    /// Closes and drops a component, whose destructor may panic too, and publishes the last figures.
    pub fn discard<T>(&mut self, mut component: T, close: impl FnOnce(&mut T) -> crate::Result<()>) {
        self.is_fragile = false;
        if let Err(error) = guard(|| close(&mut component)) {
            self.record(&error);
        }
        let dropped = guard(|| {
            drop(component);
            Ok(())
        });
        if let Err(error) = dropped {
            self.record(&error);
        }
        self.context.shared.published(self.context.task).figures = self.figures;
    }

    pub fn publish(&mut self, stage: Stage, readiness: Option<Readiness>) {
        let mut published = self.context.shared.published(self.context.task);
        published.figures = self.figures;
        if (published.stage, published.readiness) != (stage, readiness) {
            (published.stage, published.readiness) = (stage, readiness);
            drop(published);
            self.context.shared.task_changed();
        }
    }
}

pub fn is_invalid_input(error: &Error) -> bool {
    error.is::<InvalidInput>()
}

pub fn is_unavailable(error: &Error) -> bool {
    error.is::<Unavailable>()
}

pub fn message(error: &Error) -> String {
    let mut message = crate::mask_secrets(&format!("{error:#}")).into_owned();
    if message.len() > MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        message.push('…');
    }
    message
}
