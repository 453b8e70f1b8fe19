use crate::{Graph, Kind};
use serde::{Deserialize, Serialize};

/// Tasks are numbered from 1, through the components in the order they were added.
pub type TaskId = u32;

/// Consecutive tasks, both ends included: a component's, or an executor's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(TaskId, TaskId)", into = "(TaskId, TaskId)")]
pub struct TaskRange {
    pub first: TaskId,
    pub last: TaskId,
}

impl TaskRange {
    pub fn ids(self) -> std::ops::RangeInclusive<TaskId> {
        self.first..=self.last
    }

    pub fn count(self) -> usize {
        (self.last + 1 - self.first) as usize
    }
}

impl From<(TaskId, TaskId)> for TaskRange {
    fn from((first, last): (TaskId, TaskId)) -> Self {
        Self { first, last }
    }
}

impl From<TaskRange> for (TaskId, TaskId) {
    fn from(range: TaskRange) -> Self {
        (range.first, range.last)
    }
}

/// The task ids of a valid graph.
#[derive(Debug, Clone)]
pub struct Layout {
    tasks: Vec<TaskRange>,
    executors: Vec<TaskRange>,
}

impl Layout {
    pub fn of(graph: &Graph) -> Self {
        let mut layout = Self { tasks: Vec::new(), executors: Vec::new() };
        let mut next = 1;
        for component in &graph.components {
            layout.tasks.push(TaskRange { first: next, last: next + component.tasks - 1 });
            let (each, extra) =
                (component.tasks / component.executors, component.tasks % component.executors);
            for executor in 0..component.executors {
                let tasks = each + u32::from(executor < extra);
                layout.executors.push(TaskRange { first: next, last: next + tasks - 1 });
                next += tasks;
            }
        }
        layout
    }

    pub fn tasks_of(&self, component: usize) -> TaskRange {
        self.tasks[component]
    }

    pub fn component_of(&self, task: TaskId) -> Option<usize> {
        let component = self.tasks.partition_point(|range| range.last < task);
        (task > 0 && component < self.tasks.len()).then_some(component)
    }

    /// Every executor, in task order. Within a component the larger ones come first.
    pub fn executors(&self) -> &[TaskRange] {
        &self.executors
    }

    /// A task's key in the saved positions, if it is a spout's. A rebalance may change its id.
    pub fn position_key(&self, graph: &Graph, task: TaskId) -> Option<String> {
        let at = self.component_of(task).filter(|&at| graph.components[at].kind == Kind::Spout)?;
        Some(format!("{}/{}", graph.components[at].name, task - self.tasks[at].first))
    }
}
