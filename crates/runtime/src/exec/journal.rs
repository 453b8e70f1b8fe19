//! A task's figures and errors, kept without locks and published once a turn.

use super::guard::guard;
use crate::{Context, Error};
use pampero_topology::status::{Fault, Figures, RecordedError, Stage, unix_ms};
use pampero_topology::{InvalidInput, Unavailable};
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
}

pub struct Journal {
    pub figures: Figures,
    context: Context,
    last_logged: Option<Instant>,
    has_fault: bool,
}

impl Journal {
    /// Carries on from what earlier attempts to open the task published.
    pub fn new(context: &Context) -> Self {
        let Published { figures, fault, .. } = &*context.shared.published(context.task);
        Self { figures: *figures, context: context.clone(), last_logged: None, has_fault: fault.is_some() }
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
        let message = format!("`{}` cannot {doing}: {}", self.context.component(), message(error));
        self.set_fault(Some(Fault { invalid_input: is_invalid_input(error), ..Fault::new(message) }));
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

    /// Drops a closed component, whose destructor may panic too, and publishes the last figures.
    pub fn discard<T>(&mut self, component: T) {
        let dropped = guard(|| {
            drop(component);
            Ok(())
        });
        if let Err(error) = dropped {
            self.record(&error);
        }
        self.context.shared.published(self.context.task).figures = self.figures;
    }

    pub fn publish(&mut self, stage: Stage) {
        let mut published = self.context.shared.published(self.context.task);
        published.figures = self.figures;
        if std::mem::replace(&mut published.stage, stage) != stage {
            drop(published);
            (self.context.shared.changed)();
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
