//! Where a submission keeps its checkpoints and what it starts from; and savepoints.

use super::{Cluster, Refusal};
use pampero_store::{Assignment, CheckpointOrders, Stored};
use pampero_topology::status::CheckpointStatus;
use pampero_topology::{Checkpointing, Committed, Graph, Start, Wishes, check_location, check_name};
use std::collections::BTreeSet;
use std::net::IpAddr;

/// The store of a topology that names none.
#[derive(Debug, Clone, Default)]
pub struct DefaultStore {
    pub location: String,
    /// Set if it is a folder of nimbus's own, which serves only supervisors on that host.
    pub only_on: Option<String>,
}

/// The part of a submit that is about checkpoints.
#[derive(Debug, Clone, Default)]
pub struct Starting {
    pub request_id: u64,
    /// `None` if the user has not said.
    pub start: Option<Start>,
    pub discard: Vec<String>,
    /// The last checkpoint under the name.
    pub kept: Option<Committed>,
    pub default_store: DefaultStore,
}

impl Starting {
    /// The checkpoint that the submission would take over or discard.
    pub(super) fn at_stake(&self) -> Option<&Committed> {
        self.kept.as_ref().filter(|kept| !kept.finished || self.start == Some(Start::Resume))
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Cluster {
    fn store_for<'a>(&self, graph: &'a Graph, default: &'a DefaultStore) -> Result<&'a str, Refusal> {
        let hosts = self.registered.values().map(|supervisor| supervisor.host.as_str());
        let is_elsewhere =
            |host: &&str| default.only_on.as_ref().is_some_and(|own| own != host && !is_loopback(host));
        match (&graph.checkpoints, BTreeSet::from_iter(hosts.filter(is_elsewhere)).first()) {
            (Some(store), _) => Ok(store),
            (None, None) => Ok(&default.location),
            (None, Some(host)) => Err(Refusal::Invalid(format!(
                "`{}` takes checkpoints and may run on other hosts, such as {host}, so it needs a store that they all \
                 share; give --checkpoints s3://BUCKET/PREFIX or a folder that every host mounts, here or to nimbus",
                graph.name
            ))),
        }
    }

    pub(super) fn checkpoint_orders(
        &self,
        graph: &Graph,
        asked: &Starting,
    ) -> Result<Option<CheckpointOrders>, Refusal> {
        let (name, invalid) = (&graph.name, |why| Err(Refusal::Invalid(why)));
        let start = match (asked.start.clone(), asked.at_stake()) {
            (None, Some(Committed { location, .. })) => {
                return invalid(format!(
                    "`{name}` has a last checkpoint, {location}; add --resume to go on from it, or --fresh to discard it"
                ));
            }
            (Some(Start::Resume), None) => {
                return invalid(format!("`{name}` has no checkpoint to resume from; leave --resume out"));
            }
            (start, _) => start.unwrap_or_default(),
        };
        match &start {
            Start::Fresh if !asked.discard.is_empty() => {
                return invalid("--discard-state goes with --resume, --from or --replace".to_owned());
            }
            Start::Fresh if !graph.has_checkpoints() => return Ok(None),
            _ if !graph.has_checkpoints() => {
                return invalid(format!(
                    "`{name}` takes no checkpoints, so it cannot start from one; add --guarantee exactly-once or --checkpoints"
                ));
            }
            Start::From(location) => check_location(location).map_err(Refusal::Invalid)?,
            Start::Fresh | Start::Resume => {}
        }
        let plan = Checkpointing::new(self.store_for(graph, &asked.default_store)?, name, asked.request_id);
        Ok(Some(CheckpointOrders {
            plan: Checkpointing { discard: asked.discard.clone(), ..plan },
            start,
            wishes: Wishes::default(),
        }))
    }

    /// The location of the savepoint with that label.
    pub fn savepoint_location(&self, name: &str, label: &str) -> Result<String, Refusal> {
        check_name("savepoint", label).map_err(Refusal::Invalid)?;
        let none = || {
            Refusal::Invalid(format!(
                "`{name}` takes no checkpoints; submit it with --guarantee exactly-once or --checkpoints"
            ))
        };
        Ok(self.find_running(name)?.1.checkpoints.as_ref().ok_or_else(none)?.plan.savepoint(label))
    }

    pub(super) fn ask_for_savepoint(&self, name: &str, location: &str) -> Result<Stored, Refusal> {
        let mut stored = self.find_unchanging(name)?.0.clone();
        let is_done = stored.record.checkpoints.as_ref().is_some_and(|status| status.savepoint == location);
        if let Some(orders) =
            stored.assignment.as_mut().and_then(|it| it.checkpoints.as_mut()).filter(|_| !is_done)
        {
            orders.wishes.savepoint = Some(location.to_owned());
        }
        Ok(stored)
    }

    /// How a savepoint has ended, once it has.
    pub fn savepoint_outcome(
        &self,
        name: &str,
        location: &str,
    ) -> Result<Option<Result<(), String>>, Refusal> {
        let stored = self.find(name)?;
        if let Some(status) = stored.record.checkpoints.as_ref().filter(|status| status.savepoint == location)
        {
            return Ok(Some(if status.savepoint_error.is_empty() {
                Ok(())
            } else {
                Err(status.savepoint_error.clone())
            }));
        }
        let wanted =
            self.find_running(name)?.1.checkpoints.as_ref().and_then(|it| it.wishes.savepoint.as_deref());
        Ok((wanted != Some(location))
            .then(|| Err("another savepoint or a replacement has been asked for meanwhile".to_owned())))
    }

    /// What the coordinator says now.
    pub(super) fn checkpoint_status(&self, assignment: &Assignment) -> Option<&CheckpointStatus> {
        let worker = assignment.shares.first()?.home.worker(0)?;
        self.report_of(assignment, worker)?.progress.checkpoints.as_ref()
    }

    /// The coordinator's account, once it has dealt with the savepoint that is wanted.
    pub(super) fn savepoint_dealt_with(&self, assignment: &Assignment) -> Option<&CheckpointStatus> {
        let wanted = assignment.checkpoints.as_ref()?.wishes.savepoint.as_ref()?;
        self.checkpoint_status(assignment).filter(|status| status.savepoint == *wanted)
    }

    pub(super) fn note_savepoint(&self, stored: &Stored) -> Option<Stored> {
        let (status, mut next) = (self.savepoint_dealt_with(stored.assignment.as_ref()?)?, stored.clone());
        next.record.checkpoints = Some(status.clone());
        next.assignment.as_mut()?.checkpoints.as_mut()?.wishes.savepoint = None;
        Some(next)
    }
}
