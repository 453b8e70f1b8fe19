use crate::invariants;
use crate::post::Env;
use pampero_store::{Assignment, Change, Stored, SupervisorRecord, topology_name};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub const LEADER_TTL: u64 = 5_000;
pub const SUPERVISOR_TTL: u64 = 10_000;

#[derive(Default)]
pub struct Etcd {
    pub down_until: u64,
    pub topologies: BTreeMap<String, Stored>,
    pub drained: BTreeSet<String>,
    /// Counts the changes other than to positions.
    pub revision: u64,
    pub assignments: Rc<Vec<Assignment>>,
    /// The present term, and when its lease ends.
    pub leader: Option<(u64, u64)>,
    pub terms: u64,
    pub supervisors: BTreeMap<String, (SupervisorRecord, u64)>,
    /// Writes whose callers have given up on them: when each lands, and its term.
    pub late: Vec<(u64, u64, Change)>,
}

impl Etcd {
    pub fn is_up(&self, env: &Env) -> bool {
        self.down_until <= env.now
    }

    pub fn step(&mut self, env: &mut Env) {
        if env.fault(120) {
            self.down_until = env.a_while();
        }
        if self.is_up(env) {
            self.leader.take_if(|(_, ends)| *ends <= env.now);
            self.supervisors.retain(|_, (_, ends)| *ends > env.now);
            for (_, term, change) in Vec::from_iter(self.late.extract_if(.., |(due, ..)| *due <= env.now)) {
                self.write(term, &change);
            }
        }
    }

    pub fn leads(&self, term: u64) -> bool {
        self.leader.is_some_and(|(leading, _)| leading == term)
    }

    /// False if it is fenced off.
    pub fn write(&mut self, term: u64, change: &Change) -> bool {
        if !self.leads(term) {
            return false;
        }
        match change.clone() {
            Change::Positions { topology_id, positions } => {
                let stored = self
                    .topologies
                    .get_mut(topology_name(&topology_id))
                    .filter(|it| it.record.id == topology_id);
                stored.into_iter().for_each(|stored| stored.positions.clone_from(&positions));
                return true;
            }
            Change::Archive { .. } | Change::Clearance { .. } => {
                unreachable!("these topologies share nothing")
            }
            Change::Drained { supervisor, drained: true } => self.drained.extend([supervisor]),
            Change::Drained { supervisor, drained: false } => self.drained.retain(|id| *id != supervisor),
            Change::Topology { name, stored } => {
                let before = self.topologies.remove(&name);
                self.topologies.extend(stored.map(|stored| (name.clone(), *stored)));
                self.assignments =
                    Rc::new(self.topologies.values().filter_map(|it| it.assignment.clone()).collect());
                invariants::after_a_write(before.as_ref(), self.topologies.get(&name), &self.assignments);
            }
        }
        self.revision += 1;
        true
    }
}
