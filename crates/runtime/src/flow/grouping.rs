//! Chooses which of a subscriber's tasks get a tuple.

use crate::Result;
use crate::api::builder::Chooser;
use crate::exec::guard::guard;
use anyhow::{Context as _, ensure};
use pampero_topology::{Grouping, Row, Stream, TaskId, Values, key_owner};

/// One subscription, as its sender sees it. Targets are positions among the subscriber's tasks.
pub enum Picker {
    Only(usize),
    Shuffle { targets: Vec<usize>, next: usize },
    Fields { key: Vec<usize>, tasks: usize },
    PartialKey { key: Vec<usize>, sent: Vec<u64> },
    Several(Several),
}

/// The groupings that do not give exactly one target for each tuple.
pub enum Several {
    All,
    Direct,
    Custom { choose: Box<Chooser>, tasks: Vec<TaskId> },
}

impl Picker {
    /// `near` tells which of `tasks` a local-or-shuffle grouping keeps to.
    pub fn new(
        grouping: &Grouping,
        stream: &Stream,
        sender: TaskId,
        tasks: Vec<TaskId>,
        near: impl Fn(TaskId) -> bool,
        choose: Option<Box<Chooser>>,
    ) -> Self {
        let key = || -> Vec<usize> {
            let names = grouping.key_fields().unwrap_or_default();
            names.iter().filter_map(|name| stream.fields.iter().position(|field| field == name)).collect()
        };
        // Senders start at different targets, so that a trickle is spread too.
        let shuffle = |targets: Vec<usize>| Self::Shuffle { next: sender as usize % targets.len(), targets };
        match (grouping, choose) {
            (_, Some(choose)) => Self::Several(Several::Custom { choose, tasks }),
            (Grouping::Direct, _) => Self::Several(Several::Direct),
            (Grouping::Global, _) => Self::Only(0),
            _ if tasks.len() == 1 => Self::Only(0),
            (Grouping::All, _) => Self::Several(Several::All),
            (Grouping::Fields(_), _) => Self::Fields { key: key(), tasks: tasks.len() },
            (Grouping::PartialKey(_), _) => Self::PartialKey { key: key(), sent: vec![0; tasks.len()] },
            (Grouping::LocalOrShuffle, _) if tasks.iter().any(|&task| near(task)) => {
                match Vec::from_iter((0..tasks.len()).filter(|&target| near(tasks[target]))) {
                    only if only.len() == 1 => Self::Only(only[0]),
                    targets => shuffle(targets),
                }
            }
            _ => shuffle((0..tasks.len()).collect()),
        }
    }

    /// How many of the subscriber's channels must be full before the sender has to wait.
    pub fn alternatives(&self) -> usize {
        match self {
            Self::Shuffle { targets, .. } => targets.len(),
            _ => 1,
        }
    }

    /// The one target, or `None` for [`Picker::Several`].
    #[inline(always)]
    pub fn pick(&mut self, values: &impl Values, is_full: impl Fn(usize) -> bool) -> Option<usize> {
        Some(match self {
            Self::Only(target) => *target,
            Self::Shuffle { targets, next } => {
                let mut tries = targets.len();
                loop {
                    let target = targets[*next];
                    *next = if *next + 1 == targets.len() { 0 } else { *next + 1 };
                    if !is_full(target) || tries == 0 {
                        break target;
                    }
                    tries -= 1;
                }
            }
            Self::Fields { key, tasks } => key_owner(key_hash(values, key), *tasks),
            Self::PartialKey { key, sent } => less_used(key_hash(values, key), sent),
            Self::Several(_) => return None,
        })
    }
}

#[inline(always)]
pub fn key_hash(values: &impl Values, key: &[usize]) -> u64 {
    let mut hash = 0;
    for &field in key {
        hash = values.field_hash(field, hash);
    }
    hash
}

/// The first candidate is the key's owner; the hash's low half picks a different second one.
fn less_used(hash: u64, sent: &mut [u64]) -> usize {
    let first = key_owner(hash, sent.len());
    let second = (first + 1 + key_owner(hash << 32, sent.len() - 1)) % sent.len();
    let target = if sent[second] < sent[first] { second } else { first };
    sent[target] += 1;
    target
}

impl Several {
    /// Fills `chosen` with tasks from `subscriber`.
    pub fn pick(
        &mut self,
        values: Row<'_>,
        direct: Option<TaskId>,
        subscriber: std::ops::RangeInclusive<TaskId>,
        chosen: &mut Vec<TaskId>,
    ) -> Result<()> {
        chosen.clear();
        match self {
            Self::All => chosen.extend(subscriber),
            Self::Direct => chosen.extend(direct.filter(|task| subscriber.contains(task))),
            Self::Custom { choose, tasks } => {
                guard(|| {
                    choose(values, tasks, chosen);
                    Ok(())
                })
                .context("in a custom grouping")?;
                for task in chosen {
                    ensure!(
                        subscriber.contains(task),
                        "a custom grouping chose task {task}, outside {subscriber:?}"
                    );
                }
            }
        }
        Ok(())
    }
}
