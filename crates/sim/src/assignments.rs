//! Decodes each version of an assignment once for the whole crowd. Real hosts would each use a core of their own.

use anyhow::Result;
use pampero_store::Assignment;
use pampero_topology::{TaskId, TaskRange};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Indexed {
    pub assignment: Assignment,
    /// By supervisor.
    pub workers: HashMap<String, Vec<usize>>,
    /// The tasks of each component.
    pub components: Vec<TaskRange>,
    stored: Vec<u8>,
}

impl Indexed {
    fn new(stored: Vec<u8>) -> Result<Self> {
        let assignment: Assignment = serde_json::from_slice(&stored)?;
        let mut workers = HashMap::<_, Vec<_>>::new();
        for (index, _, slot) in assignment.workers() {
            workers.entry(slot.supervisor.clone()).or_default().push(index);
        }
        let mut executors = Vec::from_iter(assignment.shares.iter().flat_map(|share| &share.executors));
        executors.sort_by_key(|executor| executor.first);
        let (mut executors, mut last) = (executors.into_iter(), 0);
        let mut tasks = |&count: &u32| {
            let first = last + 1;
            last = executors.by_ref().take(count as usize).last().map_or(last, |executor| executor.last);
            TaskRange { first, last }
        };
        let components = assignment.executors.iter().map(&mut tasks).collect();
        Ok(Self { assignment, workers, components, stored })
    }

    pub fn component_of(&self, task: TaskId) -> usize {
        self.components.partition_point(|tasks| tasks.last < task)
    }
}

/// By key.
#[derive(Default)]
pub struct Decoded(Mutex<HashMap<String, Arc<Indexed>>>);

impl Decoded {
    pub fn get(&self, key: &str, stored: Vec<u8>) -> Result<Arc<Indexed>> {
        let mut latest = self.0.lock();
        if let Some(known) = latest.get(key).filter(|known| known.stored == stored) {
            return Ok(known.clone());
        }
        let indexed = Arc::new(Indexed::new(stored)?);
        latest.insert(key.to_owned(), indexed.clone());
        Ok(indexed)
    }
}
