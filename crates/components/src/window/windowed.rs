//! Computes any [`Fold`] over any kind of window, on the runtime's state and timers.

use super::kind::Kind;
use super::open::Open;
use super::{Closed, Fold};
use crate::keyed::{Clock, Key};
use pampero_runtime::{BasicOutput, Declarer, KeyedState, Result, States, Timer};
use pampero_topology::{InvalidInput, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The inside of a bolt, which declares and emits the results itself.
pub struct Windowed<F: Fold> {
    pub by: Vec<String>,
    pub fold: F,
    time: Option<String>,
    clock: Clock,
    /// A builder cannot fail, so its mistake waits for `open`.
    kind: Result<Kind, InvalidInput>,
    open: KeyedState<Open<F::Summary, F::Rolling>>,
}

impl<F: Fold> Windowed<F> {
    pub fn new(kind: Result<Kind, String>, fold: F) -> Self {
        let kind = kind.map_err(InvalidInput::new);
        Self { by: Vec::new(), fold, time: None, clock: Clock::new(None), kind, open: KeyedState::default() }
    }

    pub fn set_kind(&mut self, kind: Result<Kind, String>) {
        self.kind = kind.map_err(InvalidInput::new);
    }

    pub fn set_time(&mut self, field: Option<String>) {
        self.clock = Clock::new(field.as_deref());
        self.time = field;
    }
}

impl<F: Fold + 'static> Windowed<F>
where
    F::Summary: Serialize + DeserializeOwned + Clone + Send + Sync,
    F::Rolling: Clone + Send + Sync,
{
    pub fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(&self.by).keeps_state_by(&self.by).never_blocks();
        declarer.state_setting("time", Clock::describe(self.time.as_deref()));
        match &self.kind {
            Ok(kind) => declarer.state_setting("window", kind.describe()),
            Err(why) => declarer.refuse(why),
        };
        if let Some(field) = &self.time {
            declarer.event_time(field);
            if self.is_by_count() {
                declarer.in_time_order();
            }
        }
    }

    pub fn state(&mut self, states: &mut States) {
        states.keyed("windows", &mut self.open);
    }

    /// See [`Kind::keeps_whole`].
    pub fn keeps_whole(&self, start: i64, end: i64) -> bool {
        self.kind.as_ref().is_ok_and(|kind| kind.keeps_whole(start, end))
    }

    pub fn is_by_count(&self) -> bool {
        matches!(self.kind, Ok(Kind::Count { .. }))
    }

    /// The time of the tuple that is being executed, if any window holds that.
    pub fn covered_time(&self, out: &BasicOutput<'_>) -> Result<Option<i64>> {
        let (kind, time) = (self.kind.clone()?, self.clock.time_of_input(out)?);
        Ok(kind.covers(time).then_some(time))
    }

    /// Returns the window by count that the sample completes.
    pub fn add(
        &mut self,
        key: &Key<'_>,
        time: i64,
        sample: &F::Sample,
        out: &mut BasicOutput<'_>,
    ) -> Result<Option<Closed<F::Output>>> {
        let kind = self.kind.clone()?;
        let open = self.open.get_or_insert_with(key.as_slice(), || Open::new(kind));
        let due = open.due();
        let completed = open.add(&self.fold, time, sample);
        self.clock.advance(out, key, due, open.due());
        if completed.is_some() && open.is_spent() {
            self.open.remove(key.as_slice());
        }
        Ok(completed)
    }

    /// Closes the windows that are due at a timer.
    pub fn fire(
        &mut self,
        timer: Timer<'_>,
        out: &mut BasicOutput<'_>,
        mut emit: impl FnMut(&mut BasicOutput<'_>, Row<'_>, Closed<F::Output>),
    ) {
        let Some(open) = self.open.get_mut(&timer.key) else { return };
        while open.due().is_some_and(|due| due <= timer.at)
            && let Some(closed) = open.close(&self.fold)
        {
            emit(out, timer.key.clone(), closed);
        }
        self.clock.follow(out, &timer, open.due());
        if open.is_spent() {
            self.open.remove(&timer.key);
        }
    }

    pub fn close_all(
        &mut self,
        out: &mut BasicOutput<'_>,
        mut emit: impl FnMut(&mut BasicOutput<'_>, Row<'_>, Closed<F::Output>),
    ) {
        self.open.retain(|key, open| {
            while let Some(closed) = open.close(&self.fold) {
                emit(out, key.clone(), closed);
            }
            !open.is_spent()
        });
    }
}
