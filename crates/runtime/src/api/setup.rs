//! The settings of a component that has just been added to a builder.

use super::builder::{Chooser, Make, Part};
use super::strings;
#[cfg(doc)]
use crate::{Bolt, Declarer};
use pampero_topology::{DEFAULT_STREAM, Grouping, Input, Resources, Row, TaskId, Watermarks};
use std::sync::Arc;
use std::time::Duration;

/// A stream to read: `"component"` for its default stream, or `("component", "stream")`.
#[derive(Debug, Clone, Copy)]
pub struct StreamRef<'a> {
    pub(crate) component: &'a str,
    pub(crate) stream: &'a str,
}

impl<'a> From<&'a str> for StreamRef<'a> {
    fn from(component: &'a str) -> Self {
        Self { component, stream: DEFAULT_STREAM }
    }
}

impl<'a> From<(&'a str, &'a str)> for StreamRef<'a> {
    fn from((component, stream): (&'a str, &'a str)) -> Self {
        Self { component, stream }
    }
}

/// The settings of a spout that was just added.
pub struct SpoutSetup<'a>(pub(super) &'a mut Part);

/// The settings and inputs of a bolt that was just added.
pub struct BoltSetup<'a>(pub(super) &'a mut Part);

macro_rules! sizes {
    ($($setup:ident),+) => {$(
        impl $setup<'_> {
            /// How many executors run it. The default is 1.
            pub fn parallelism(self, executors: u32) -> Self {
                self.0.executors = Some(executors);
                self
            }

            /// How many instances the executors share. The default is one each.
            pub fn tasks(self, tasks: u32) -> Self {
                self.0.tasks = Some(tasks);
                self
            }

            /// Starts event time here, from a field of what it emits.
            pub fn watermarks(self, watermarks: Watermarks) -> Self {
                self.0.watermarks = Some(watermarks);
                self
            }

            /// Gives these labels to what it takes in, and so to all that follows from that.
            pub fn labels<S: Into<String>>(self, labels: impl IntoIterator<Item = S>) -> Self {
                self.0.labels.extend(strings(labels));
                self
            }

            /// The cores that the scheduler sets aside for each executor. The default is none.
            pub fn cpu(self, cores: f64) -> Self {
                self.0.resources.millicores = Resources::millicores(cores);
                self
            }

            /// The memory that the scheduler sets aside for each executor. The default is none.
            pub fn memory_mib(self, mib: u64) -> Self {
                self.0.resources.memory_mib = mib;
                self
            }
        }
    )+};
}

sizes!(SpoutSetup, BoltSetup);

impl BoltSetup<'_> {
    /// Calls [`Bolt::tick`] at this period, the first time one period after `open`.
    pub fn tick(self, period: Duration) -> Self {
        self.0.tick = Some(period);
        self
    }

    /// Each tuple goes to one task, in turn, passing over tasks that are behind.
    pub fn shuffle<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::Shuffle)
    }

    /// Shuffles among the tasks in the sender's worker if there are any, else among all. Where both
    /// components run side by side on the shared threads, a tuple stays on its thread.
    pub fn local_or_shuffle<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::LocalOrShuffle)
    }

    /// Each tuple goes to any one task, as the engine sees fit. It shuffles.
    pub fn none<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::None)
    }

    /// Tuples that are equal in these fields go to the same task.
    pub fn fields<'s, S: Into<String>>(
        self,
        from: impl Into<StreamRef<'s>>,
        key: impl IntoIterator<Item = S>,
    ) -> Self {
        self.input(from, Grouping::Fields(strings(key)))
    }

    /// Each key has two tasks, and a tuple goes to the one that its sender has used less. This
    /// evens out hot keys, at the price of merging two partial results later.
    pub fn partial_key<'s, S: Into<String>>(
        self,
        from: impl Into<StreamRef<'s>>,
        key: impl IntoIterator<Item = S>,
    ) -> Self {
        self.input(from, Grouping::PartialKey(strings(key)))
    }

    /// Every task gets every tuple.
    pub fn all<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::All)
    }

    /// The first task gets every tuple.
    pub fn global<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::Global)
    }

    /// The sender names the task. The stream must be [declared direct](Declarer::direct_stream).
    pub fn direct<'s>(self, from: impl Into<StreamRef<'s>>) -> Self {
        self.input(from, Grouping::Direct)
    }

    /// `choose(values, tasks, chosen)` pushes none, one or several of this bolt's `tasks` for each
    /// tuple. Each sending task calls a clone of its own.
    pub fn custom<'s>(
        self,
        from: impl Into<StreamRef<'s>>,
        choose: impl FnMut(Row<'_>, &[TaskId], &mut Vec<TaskId>) + Clone + Send + Sync + 'static,
    ) -> Self {
        self.subscribe(from.into(), Grouping::Custom, Some(Arc::new(move || Box::new(choose.clone()))))
    }

    #[doc(hidden)]
    pub fn input<'s>(self, from: impl Into<StreamRef<'s>>, grouping: Grouping) -> Self {
        self.subscribe(from.into(), grouping, None)
    }

    fn subscribe(self, from: StreamRef<'_>, grouping: Grouping, chooser: Option<Make<Chooser>>) -> Self {
        self.0.inputs.push(Input::new(from.component, from.stream, grouping));
        self.0.code.choosers.push(chooser);
        self
    }
}
