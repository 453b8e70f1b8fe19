//! A bolt that computes any [`Fold`] over any kind of window, on the runtime's state and timers.

use super::kind::Kind;
use super::open::Open;
use super::{Closed, Fold, bounds};
use crate::keyed::{Clock, emit_or_report, key_of};
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, KeyedState, Result, States, Timer, Tuple};
use pampero_topology::{InvalidInput, Value, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// It emits the key, the window's [bounds](super::BOUNDS) and the fold's output. Declaring those
/// fields, and those that the fold reads, is left to the bolt that wraps it.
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

    pub fn set_time(&mut self, field: Option<String>) {
        self.clock = Clock::new(field.as_deref());
        self.time = field;
    }
}

impl<F: Fold + 'static> BasicBolt for Windowed<F>
where
    F::Summary: Serialize + DeserializeOwned + Clone + Send + Sync,
    F::Rolling: Clone + Send + Sync,
{
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(&self.by).keeps_state_by(&self.by).never_blocks();
        declarer.state_setting("time", Clock::describe(self.time.as_deref()));
        match &self.kind {
            Ok(kind) => declarer.state_setting("window", kind.describe()),
            Err(why) => declarer.refuse(why),
        };
        if let Some(field) = &self.time {
            declarer.event_time(field);
            if let Ok(Kind::Count { .. }) = self.kind {
                declarer.in_time_order();
            }
        }
    }

    fn state(&mut self, states: &mut States) {
        states.keyed("windows", &mut self.open);
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let (kind, time) = (self.kind.clone()?, self.clock.time_of_input(out)?);
        if !kind.covers(time) {
            return Ok(());
        }
        let (key, sample) = (key_of(input, &self.by)?, self.fold.sample(input)?);
        let open = self.open.get_or_insert_with(key.as_slice(), || Open::new(kind));
        let due = open.due();
        let completed = open.add(&self.fold, time, &sample);
        self.clock.advance(out, &key, due, open.due());
        if let Some(closed) = completed {
            emit(out, key.iter().cloned(), closed);
            if open.is_spent() {
                self.open.remove(key.as_slice());
            }
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let Some(open) = self.open.get_mut(&timer.key) else { return Ok(()) };
        while open.due().is_some_and(|due| due <= timer.at)
            && let Some(closed) = open.close(&self.fold)
        {
            emit(out, timer.key.clone(), closed);
        }
        self.clock.follow(out, &timer, open.due());
        if open.is_spent() {
            self.open.remove(&timer.key);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut BasicOutput<'_>) -> Result<()> {
        self.open.retain(|key, open| {
            while let Some(closed) = open.close(&self.fold) {
                emit(out, key.clone(), closed);
            }
            !open.is_spent()
        });
        Ok(())
    }
}

fn emit<'a>(out: &mut BasicOutput<'_>, key: impl Iterator<Item = ValueRef<'a>>, closed: Closed) {
    let Closed { start, end, output } = closed;
    emit_or_report(out, key.map(Value::from).chain(bounds(start, end)).chain(output).collect::<Vec<_>>());
}
