//! Emptying a supervisor for maintenance.

use super::planning::Supposing;
use super::{Cluster, Refusal};
use pampero_store::{Assignment, Home};
use pampero_topology::{choices, unknown};

impl Cluster {
    /// The id of the supervisor that a user means.
    pub fn find_supervisor(&self, typed: &str) -> Result<String, Refusal> {
        let on_host = Vec::from_iter(
            self.registered.iter().filter(|(_, it)| it.host == typed).map(|(id, _)| id.as_str()),
        );
        match on_host.as_slice() {
            _ if self.registered.contains_key(typed) || self.drained.contains(typed) => Ok(typed.to_owned()),
            [only] => Ok((*only).to_owned()),
            [] => Err(Refusal::Invalid(unknown("supervisor", typed, self.registered.keys()))),
            several => {
                Err(Refusal::Invalid(format!("{typed} has several supervisors; give {}", choices(several))))
            }
        }
    }

    /// It is an error if a topology has no other place to go.
    pub fn check_can_empty(&self, now_ms: u64, supervisor: &str) -> Result<(), Refusal> {
        let plans = self.plans(now_ms, Supposing { topology: None, drained: Some(supervisor) });
        let is_there = |home: &Home| home.own().is_some_and(|slot| slot.supervisor == supervisor);
        let stays = |name: &&String| match (self.find_running(name), plans.get(name.as_str())) {
            (Err(_), _) => false,
            (Ok(_), Some(plan)) => plan.homes.iter().any(is_there),
            (Ok((_, assignment)), None) => assignment.shares.iter().any(|share| is_there(&share.home)),
        };
        let stranded =
            |name: &String| Err(Refusal::Stranded { name: name.clone(), supervisor: supervisor.to_owned() });
        self.topologies.keys().find(stays).map_or(Ok(()), stranded)
    }

    /// Whether a supervisor is drained and has no workers left. It is an error if that has been undone.
    pub fn is_emptied(&self, supervisor: &str) -> Result<bool, Refusal> {
        if !self.drained.contains(supervisor) {
            return Err(Refusal::Invalid(format!("the drain of {supervisor} was undone")));
        }
        let assigned = self
            .assignments()
            .flat_map(Assignment::workers)
            .any(|(_, _, slot)| slot.supervisor == supervisor);
        Ok(!assigned
            && self
                .lines
                .get(supervisor)
                .map_or(!self.registered.contains_key(supervisor), |it| it.reports.is_empty()))
    }
}
