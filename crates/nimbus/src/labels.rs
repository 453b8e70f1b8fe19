//! Keeps labelled tuples, and the words that may quote them, from those who are not cleared.

use crate::Nimbus;
use pampero_proto::net::Caller;
use pampero_proto::v1::TaskReading;
use pampero_topology::status::{Fault, TopologyStatus};
use pampero_topology::{Component, Graph, Labels};
use std::collections::BTreeSet;
use tonic::Status;

impl Nimbus {
    pub(crate) fn check_cleared(&self, caller: &Caller, labels: &Labels) -> Result<(), Status> {
        let user = caller.identity.as_ref().map(|it| it.name.as_str());
        let cleared = self.term()?.ask(|cluster, _| cluster.clearances().check(user, labels));
        cleared.map_err(|why| Status::permission_denied(format!("permission denied: {why}")))
    }

    pub(crate) fn check_cleared_for_all_of(&self, caller: &Caller, topology_id: &str) -> Result<(), Status> {
        match self.term()?.ask(|cluster, _| cluster.labels_of(topology_id)) {
            Some(labels) => self.check_cleared(caller, &labels),
            // An admin could grant themselves any label.
            None if crate::access::confined_user(caller).is_none() => Ok(()),
            None => Err(Status::permission_denied(
                "permission denied: its labels are no longer known, so only an admin can see that",
            )),
        }
    }

    /// The labels of some streams of a running topology, each given by its component's position and its own.
    pub(crate) fn labels_of_streams(
        &self,
        graph: &Graph,
        streams: &BTreeSet<(usize, usize)>,
    ) -> Result<Labels, Status> {
        let readers = self
            .term()?
            .ask(|cluster, _| cluster.find_running(&graph.name).map(|(_, it)| it.dealings.readers.clone()));
        let readers = readers?;
        let admitted = |it: &Component| {
            readers.iter().find(|reader| reader.component == it.name).map(|it| it.labels.clone())
        };
        let taken = graph.labels(|component| admitted(component).unwrap_or_default());
        Ok(streams
            .iter()
            .flat_map(|&(at, stream)| graph.components[at].labels_of(stream, &taken[at]))
            .collect())
    }

    /// A status as this caller may see it.
    pub(crate) fn shown(&self, caller: &Caller, mut status: TopologyStatus) -> TopologyStatus {
        if let Err(refusal) = self.check_cleared_for_all_of(caller, &status.id) {
            hide_words(&mut status, &hidden(&refusal));
        }
        status
    }
}

/// What stands in the place of an error.
pub fn hidden(refusal: &Status) -> String {
    format!("(hidden) {}", refusal.message().trim_start_matches("permission denied: "))
}

pub fn hide_words(status: &mut TopologyStatus, instead: &str) {
    status.errors.iter_mut().for_each(|error| instead.clone_into(&mut error.message));
    for fault in status.workers.iter_mut().flat_map(|it| it.fault.iter_mut().chain(&mut it.last_crash)) {
        hide_fault(fault, instead);
    }
}

pub fn hide_fault(fault: &mut Fault, instead: &str) {
    (fault.message, fault.log_tail) = (instead.to_owned(), String::new());
}

pub fn hide_words_of_task(task: &mut TaskReading, instead: &str) {
    task.examples
        .iter_mut()
        .filter(|it| !it.error.is_empty())
        .for_each(|it| instead.clone_into(&mut it.error));
}
