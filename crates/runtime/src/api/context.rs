use crate::exec::shared::Shared;
use crate::flow::mailbox::Event;
use anyhow::Context as _;
use pampero_topology::{Guarantee, TaskId};
use serde::de::DeserializeOwned;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A task's place in its topology.
#[derive(Clone)]
pub struct Context {
    pub(crate) shared: Arc<Shared>,
    pub(crate) component: usize,
    pub(crate) task: TaskId,
    /// Set from a wake until the task's next turn, so that wakes take one place in its mailbox.
    pub(crate) woken: Arc<AtomicBool>,
}

impl Context {
    /// The topology's name.
    pub fn topology(&self) -> &str {
        &self.shared.graph().name
    }

    pub fn guarantee(&self) -> Guarantee {
        self.shared.graph().guarantee
    }

    /// The component's name.
    pub fn component(&self) -> &str {
        &self.declared().name
    }

    /// This task's id, unique in the topology.
    pub fn task(&self) -> TaskId {
        self.task
    }

    /// This task's position among the component's tasks, from 0. Use it to split up a source.
    pub fn task_index(&self) -> usize {
        (self.task - self.shared.layout.tasks_of(self.component).first) as usize
    }

    /// How many tasks the component has.
    pub fn task_count(&self) -> usize {
        self.declared().tasks as usize
    }

    /// The tasks of any component, as direct emits need them.
    pub fn tasks_of(&self, component: &str) -> Option<RangeInclusive<TaskId>> {
        Some(self.shared.layout.tasks_of(self.shared.graph().position(component)?).ids())
    }

    /// What this spout task [saved](crate::Spout::positions) for a partition before its worker was
    /// restarted or moved. A new submission has none.
    pub fn position<T: DeserializeOwned>(&self, partition: &str) -> crate::Result<Option<T>> {
        let saved = self.shared.published(self.task).position.clone();
        if saved.is_empty() {
            return Ok(None);
        }
        let partitions = serde_json::from_str::<serde_json::Map<_, _>>(&saved);
        partitions
            .and_then(|mut partitions| partitions.remove(partition).map(serde_json::from_value).transpose())
            .with_context(|| format!("cannot read the saved position of `{partition}`"))
    }

    /// Reads a secret on this host, without a last line ending. From then on its value is masked in
    /// this process's errors, panics and log lines.
    pub fn secret(&self, secret: &crate::Secret) -> crate::Result<String> {
        Ok(secret.reveal()?)
    }

    pub fn waker(&self) -> Waker {
        Waker(self.clone())
    }

    pub(crate) fn declared(&self) -> &pampero_topology::Component {
        &self.shared.graph().components[self.component]
    }

    pub(crate) fn take_wake(&self) -> bool {
        self.woken.load(Ordering::Relaxed) && self.woken.swap(false, Ordering::AcqRel)
    }
}

/// Lets another thread tell a task that there is work: a waiting spout is asked for
/// [`next`](crate::Spout::next) at once, and a bolt gets a call to [`flush`](crate::Bolt::flush).
#[derive(Clone)]
pub struct Waker(Context);

impl Waker {
    pub fn wake(&self) {
        let Context { shared, task, woken, .. } = &self.0;
        if !woken.swap(true, Ordering::AcqRel) {
            shared.post.tell(*task, Event::Wake(*task));
        }
    }
}
