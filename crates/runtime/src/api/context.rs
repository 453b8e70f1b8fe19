use crate::checkpoint::Restored;
use crate::exec::shared::Shared;
use crate::flow::mailbox::Event;
use anyhow::Context as _;
use pampero_topology::{Guarantee, TaskId};
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::collections::BTreeMap;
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
    /// Always 0 without checkpoints.
    pub(crate) attempt: u64,
    pub(crate) restored: Option<Arc<Restored>>,
}

impl Context {
    /// The topology's name.
    pub fn topology(&self) -> &str {
        &self.shared.graph().name
    }

    /// The topology's guarantee.
    pub fn guarantee(&self) -> Guarantee {
        self.shared.graph().guarantee
    }

    /// Whether the topology takes checkpoints.
    pub fn has_checkpoints(&self) -> bool {
        self.shared.graph().has_checkpoints()
    }

    /// Whether the task starts from a savepoint. A sink's destination may then hold later output.
    #[doc(hidden)]
    pub fn starts_from_savepoint(&self) -> bool {
        self.restored.as_ref().is_some_and(|restored| restored.is_savepoint())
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

    /// The fields of one of the component's own streams.
    pub fn fields(&self, stream: &str) -> Option<&[String]> {
        self.declared().streams.iter().find(|it| it.name == stream).map(|it| it.fields.as_slice())
    }

    /// The tasks of any component, as direct emits need them.
    pub fn tasks_of(&self, component: &str) -> Option<RangeInclusive<TaskId>> {
        Some(self.shared.layout.tasks_of(self.shared.graph().position(component)?).ids())
    }

    /// Where to go on from in a partition, as it was last [saved](crate::Spout::positions). With
    /// checkpoints that is by any of the component's tasks; without, by this one in this submission.
    pub fn position<T: DeserializeOwned>(&self, partition: &str) -> crate::Result<Option<T>> {
        self.saved_positions()?.get(partition).map(|position| read_position(partition, position)).transpose()
    }

    /// Every [`position`](Self::position), by its partition.
    pub fn positions<T: DeserializeOwned>(&self) -> crate::Result<BTreeMap<String, T>> {
        let read = |(name, position): (&String, _)| Ok((name.clone(), read_position(name, position)?));
        self.saved_positions()?.iter().map(read).collect()
    }

    fn saved_positions(&self) -> crate::Result<Cow<'_, BTreeMap<String, serde_json::Value>>> {
        if let Some(saved) = self.restored.as_ref().and_then(|restored| restored.component(self.component()))
        {
            return Ok(Cow::Borrowed(&saved.positions));
        }
        match self.shared.published(self.task).position.as_str() {
            "" => Ok(Cow::default()),
            saved => serde_json::from_str(saved).context("cannot read the saved positions"),
        }
    }

    /// Reads a secret on this host, without a last line ending. From then on its value is masked in
    /// this process's errors, panics and log lines.
    pub fn secret(&self, secret: &crate::Secret) -> crate::Result<String> {
        Ok(secret.reveal()?)
    }

    /// A way for another thread to end this task's wait.
    pub fn waker(&self) -> Waker {
        Waker(self.clone())
    }

    pub(crate) fn declared(&self) -> &pampero_topology::Component {
        &self.shared.graph().components[self.component]
    }

    pub(crate) fn account(&self) -> parking_lot::MutexGuard<'_, crate::meter::Account> {
        self.shared.account(self.task)
    }

    pub(crate) fn take_wake(&self) -> bool {
        self.woken.load(Ordering::Relaxed) && self.woken.swap(false, Ordering::AcqRel)
    }
}

fn read_position<T: DeserializeOwned>(partition: &str, position: &serde_json::Value) -> crate::Result<T> {
    T::deserialize(position).with_context(|| format!("cannot read the saved position of `{partition}`"))
}

/// Lets another thread tell a task that there is work: a waiting spout is asked for
/// [`next`](crate::Spout::next) at once, and a bolt gets a call to [`flush`](crate::Bolt::flush).
#[derive(Clone)]
pub struct Waker(Context);

impl Waker {
    /// Gives the task a turn soon.
    pub fn wake(&self) {
        let Context { shared, task, woken, .. } = &self.0;
        if !woken.swap(true, Ordering::AcqRel) {
            shared.post.tell(*task, Event::Wake(*task));
        }
    }
}
