//! Turns a spout's positions into ones that are safe to resume from.
//!
//! Asking the spout begins a new era of trees. Its answer is published when the last tree of the
//! era before has completed, so a tuple costs one count and nothing is sorted.

use super::guard::guard;
use super::trees::Trees;
use crate::{Context, Positions, Result, Spout};
use anyhow::ensure;
use pampero_topology::{Kind, limits};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(200);

pub struct Bookmark {
    context: Context,
    most_bytes: usize,
    /// The answer that waits for its trees.
    waiting: Option<String>,
    /// Whether the spout has been called since it was last asked.
    pub stale: bool,
    not_before: Instant,
}

impl Bookmark {
    pub fn new(context: &Context) -> Self {
        let spouts = context.shared.graph().components.iter().filter(|it| it.kind == Kind::Spout);
        let even_share =
            limits::POSITION_BYTES_IN_ALL / spouts.map(|it| it.tasks as usize).sum::<usize>().max(1);
        Self {
            context: context.clone(),
            most_bytes: limits::POSITION_BYTES.min(even_share.saturating_sub(context.component().len())),
            waiting: None,
            stale: false,
            not_before: Instant::now() + INTERVAL,
        }
    }

    /// When to call [`advance`](Self::advance), if no ack comes first.
    pub fn due(&self) -> Option<Instant> {
        (self.stale && self.waiting.is_none()).then_some(self.not_before)
    }

    /// `at_once` is for a task that is about to say that it has drained.
    pub fn advance(
        &mut self,
        now: Instant,
        at_once: bool,
        spout: &mut dyn Spout,
        mut trees: Option<&mut Trees>,
    ) -> Result<()> {
        self.publish_if_acked(trees.as_deref());
        if self.due().is_some_and(|due| at_once || due <= now) {
            (self.stale, self.not_before) = (false, now + INTERVAL);
            let mut positions = Positions::default();
            guard(|| spout.positions(&mut positions))?;
            let answer =
                if positions.0.is_empty() { String::new() } else { serde_json::to_string(&positions.0)? };
            let (bytes, most) = (answer.len(), self.most_bytes);
            ensure!(
                bytes <= most,
                "its positions are not saved: they take {bytes} bytes, and the limit is {most}"
            );
            self.waiting = Some(answer);
            trees.iter_mut().for_each(|trees| trees.begin_era());
            self.publish_if_acked(trees.as_deref());
        }
        Ok(())
    }

    fn publish_if_acked(&mut self, trees: Option<&Trees>) {
        if let Some(answer) = self.waiting.take_if(|_| trees.is_none_or(Trees::is_last_era_over)) {
            self.context.shared.published(self.context.task).position = answer;
        }
    }
}
