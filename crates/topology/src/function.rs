//! DRPC: a function that a spout serves, and how a call to one ends.

use crate::{Graph, Kind, Place, Problem, check_name, limits};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// `None` leaves it to the topology's, or else to the limit.
    pub timeout: Option<Duration>,
    /// The most calls that one nimbus has unanswered.
    pub queue: u32,
    /// Whether only its topology's owner and admins may call it.
    pub private: bool,
}

impl Function {
    pub fn patience(&self) -> Duration {
        self.timeout.unwrap_or(limits::CALL_TIME)
    }
}

/// What a caller gets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Text(String),
    Bytes(Vec<u8>),
    Json(String),
    Trouble(Trouble, String),
}

/// Why a call has no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    /// A bolt rejected it.
    Failed,
    UnknownFunction,
    Forbidden,
    TooLarge,
    /// Something is stopping, full or lost. The call may have been processed in part.
    Unavailable,
    TimedOut,
    /// A task has given it back untouched, so nimbus finds another.
    NotTaken,
}

impl Trouble {
    pub fn because(self, why: impl ToString) -> Reply {
        Reply::Trouble(self, why.to_string())
    }
}

impl Graph {
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.components.iter().filter_map(|component| component.function.as_ref())
    }
}

pub fn problems(graph: &Graph) -> Vec<Problem> {
    let (mut problems, mut seen) = (Vec::new(), HashSet::new());
    for (at, component) in graph.components.iter().enumerate() {
        let Some(function @ Function { name, queue, .. }) = &component.function else { continue };
        let (spout, mut mistakes) = (&component.name, Vec::from_iter(check_name("function", name).err()));
        if component.kind != Kind::Spout {
            mistakes.push(format!("`{spout}` is a bolt, and only a spout can serve a function"));
        }
        if !seen.insert(name) {
            mistakes
                .push(format!("two spouts serve the function `{name}`; give one more `parallelism` instead"));
        }
        if !(Duration::from_millis(1)..=limits::CALL_TIME).contains(&function.patience()) {
            let most = limits::CALL_TIME.as_secs() / 60;
            mistakes.push(format!("the timeout of `{spout}` must be between 1 ms and {most} minutes"));
        }
        if !(1..=limits::CALL_QUEUE).contains(queue) {
            mistakes.push(format!("the queue of `{spout}` must be from 1 to {}", limits::CALL_QUEUE));
        }
        problems.extend(mistakes.into_iter().map(|message| Problem { place: Place::Component(at), message }));
    }
    problems
}
