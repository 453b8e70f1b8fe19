//! Tries a rejected tuple again in its bolt, where no tree would replay it: with checkpoints, and
//! after it has waited to be put in time order.

use super::journal::{is_unavailable, message};
use crate::api::side_streams::dead_letter;
use crate::api::tuple::Origin;
use crate::state::key::Key;
use crate::{BoltOutput, Error, Unanchored};
use anyhow::anyhow;
use pampero_topology::{DEAD_LETTERS, Guarantee, Row, TaskId};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A copy of an input.
#[derive(Clone)]
pub struct Kept {
    pub from: TaskId,
    /// The positions of the component that sent it, and of the stream among its streams.
    pub source: usize,
    pub stream: usize,
    pub values: Key,
    pub time: i64,
    pub tries: u32,
    /// How many emits its earlier tries have made.
    pub emitted: u64,
}

impl Kept {
    pub fn of(origin: &Origin<'_>, values: Row<'_>, time: i64) -> Self {
        let (source, stream) = origin.at;
        Self { from: origin.task, source, stream, values: Key::of_row(&values), time, tries: 0, emitted: 0 }
    }
}

/// The task takes no other input while any tuple is waiting here.
#[derive(Default)]
pub struct InPlace {
    waiting: VecDeque<Kept>,
    not_before: Option<Instant>,
    /// Failures in a row, outages included.
    failures: u32,
    /// Those of the tuple that is being executed.
    pub tries: u32,
    /// Why the bolt has failed that tuple.
    pub reason: Option<Error>,
}

impl InPlace {
    pub fn due(&self) -> Option<Instant> {
        self.not_before.filter(|_| !self.waiting.is_empty())
    }

    pub fn pop(&mut self) -> Option<Kept> {
        self.waiting.pop_front()
    }

    pub fn succeeded(&mut self) {
        self.failures = 0;
    }
}

impl BoltOutput {
    /// The waits are short, 1 ms doubling up to 2 s, since all the task's input waits too.
    pub(crate) fn retry_in_place(&mut self, mut tuple: Kept, error: &Error, goes_first: bool) {
        let graph = self.router.wires.context.shared.graph();
        let (is_try, most_tries, guarantee) = (!is_unavailable(error), graph.max_tries, graph.guarantee);
        self.count_failure(error, || Some(tuple.clone()));
        tuple.tries = tuple.tries.saturating_add(is_try.into());
        let is_over = is_try
            && (guarantee == Guarantee::AtMostOnce
                || (tuple.tries >= most_tries && self.give_up(&tuple, error)));
        let Some(in_place) = &mut self.in_place else { return };
        if is_over {
            return in_place.succeeded();
        }
        let wait = Duration::from_millis(1 << in_place.failures.max(tuple.tries.saturating_sub(1)).min(11));
        in_place.not_before = Some(Instant::now() + wait);
        in_place.failures += u32::from(goes_first && in_place.failures < u32::MAX);
        if goes_first { in_place.waiting.push_front(tuple) } else { in_place.waiting.push_back(tuple) }
    }

    /// False if it cannot go to the dead letters.
    fn give_up(&mut self, tuple: &Kept, error: &Error) -> bool {
        let context = self.router.wires.context.clone();
        let (source, error) = (&context.shared.graph().components[tuple.source], message(error));
        let (stream, values) = (&source.streams[tuple.stream], tuple.values.row());
        let letter = dead_letter(&source.name, stream, values, context.component(), &error, tuple.tries);
        let advice = match self
            .router
            .stream(DEAD_LETTERS)
            .map(|it| self.router.emit(it, None, Unanchored, &letter))
        {
            Ok(Ok(())) => {
                self.journal.figures.dead_lettered += 1;
                self.journal.clear_fault();
                return true;
            }
            Ok(Err(_)) => {
                "It is so near the limit on size or nesting that it does not fit in a dead letter".to_owned()
            }
            Err(_) => format!("To set such tuples aside, add a bolt that reads from `{DEAD_LETTERS}`"),
        };
        let stuck = anyhow!("a tuple is out of tries, and is retried for ever ({error}). {advice}");
        self.journal.record_fault("go on", &stuck);
        false
    }
}
