//! The list of shared streams, and the records of their archives.

use super::replace::is_on_trial;
use super::{Cluster, Refusal};
use pampero_proto::v1::{SharedStream, StreamReader};
use pampero_store::{ArchiveRecord, Change, Directory, Listing, Phase, topology_name};
use pampero_topology::unknown;
use std::collections::BTreeMap;

/// The counter of a `subscribe` spout.
const MISSED: &str = "missed";

impl Cluster {
    pub fn directory(&self) -> Directory<'_> {
        Directory::new(self.assignments(), &self.archives, self.clearances())
    }

    /// This goes before every other step, so no publisher ends without its archive being on record.
    pub(super) fn archive_due(&self) -> Option<Change> {
        let change = |stream: &String, record| Change::Archive { stream: stream.clone(), record };
        for stored in self.topologies.values().filter(|it| !is_on_trial(it)) {
            for publication in stored.assignment.iter().flat_map(|it| &it.dealings.publications) {
                let (topology_id, owner, offer) =
                    (stored.record.id.clone(), stored.record.owner.clone(), publication.offer.clone());
                let record = offer.archive.is_some().then_some(ArchiveRecord {
                    topology_id,
                    owner,
                    offer,
                    finished: false,
                });
                if record.is_some() && record.as_ref() != self.archives.get(&publication.stream) {
                    return Some(change(&publication.stream, record));
                }
            }
        }
        let has_finished = |id: &str| {
            self.topologies
                .get(topology_name(id))
                .is_some_and(|it| it.record.id == id && matches!(it.record.phase, Phase::Finished { .. }))
        };
        let (stream, record) =
            self.archives.iter().find(|(_, it)| !it.finished && has_finished(&it.topology_id))?;
        Some(change(stream, Some(ArchiveRecord { finished: true, ..record.clone() })))
    }

    pub(super) fn forget_stream(&self, stream: &str) -> Result<Change, Refusal> {
        let directory = self.directory();
        match directory.streams.get(stream) {
            None => Err(Refusal::Invalid(unknown("stream", stream, directory.streams.keys()))),
            Some(Listing { live: Some(_), topology_id, .. }) => Err(Refusal::Invalid(format!(
                "`{}` still publishes `{stream}`; kill it first",
                topology_name(topology_id)
            ))),
            Some(_) => Ok(Change::Archive { stream: stream.to_owned(), record: None }),
        }
    }

    /// Without their rates. One that is live comes with its bolt's name.
    pub fn streams(&self, now_ms: u64) -> Vec<(SharedStream, Option<String>)> {
        let (directory, mut streams) = (self.directory(), BTreeMap::new());
        for (&name, Listing { offer, topology_id, owner, live, finished }) in &directory.streams {
            let stream = SharedStream {
                name: name.to_owned(),
                fields: offer.fields.clone(),
                labels: offer.labels.iter().cloned().collect(),
                publisher: Some(topology_name(topology_id).to_owned()),
                owner: owner.map(str::to_owned),
                state: if live.is_some() {
                    "live"
                } else if *finished {
                    "finished"
                } else {
                    "stopped"
                }
                .to_owned(),
                archive: offer.archive.clone(),
                ..SharedStream::default()
            };
            streams.insert(name, (stream, live.map(|(_, it)| it.component.clone())));
        }
        for (assignment, reader) in directory.readers() {
            let Some(name) = &reader.stream else { continue };
            let topology = topology_name(&assignment.topology_id).to_owned();
            let status = self
                .describe(now_ms, &topology)
                .into_iter()
                .flat_map(|it| it.components)
                .find(|it| it.name == reader.component);
            let awaited = || {
                (
                    SharedStream {
                        name: name.clone(),
                        state: "awaited".to_owned(),
                        ..SharedStream::default()
                    },
                    None,
                )
            };
            streams.entry(name).or_insert_with(awaited).0.readers.push(StreamReader {
                topology,
                component: reader.component.clone(),
                lag: status.as_ref().map_or(0, |it| it.figures.lag),
                missed: status
                    .iter()
                    .flat_map(|it| &it.metrics)
                    .filter(|it| it.name == MISSED)
                    .map(|it| it.sum as u64)
                    .sum(),
                refusal: directory.refusal(assignment, reader),
            });
        }
        streams.into_values().collect()
    }
}
