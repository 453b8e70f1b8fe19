//! Who publishes what, and who may read it. Supervisors work it out from their own copies of the records, so
//! streams are found, and labels enforced, while nimbus is down.

use crate::{ArchiveRecord, Assignment, Clearances, Offer, Publication, Reader, topology_name};
use pampero_proto::{net, v1};
use std::collections::BTreeMap;

pub struct Directory<'a> {
    pub streams: BTreeMap<&'a str, Listing<'a>>,
    assignments: Vec<&'a Assignment>,
    clearances: Clearances<'a>,
}

pub struct Listing<'a> {
    pub offer: &'a Offer,
    /// The publisher's, or the last one's.
    pub topology_id: &'a str,
    pub owner: Option<&'a str>,
    pub live: Option<(&'a Assignment, &'a Publication)>,
    pub finished: bool,
}

impl<'a> Directory<'a> {
    pub fn new(
        assignments: impl Iterator<Item = &'a Assignment>,
        archives: &'a BTreeMap<String, ArchiveRecord>,
        clearances: Clearances<'a>,
    ) -> Self {
        let (assignments, mut streams) =
            (Vec::from_iter(assignments.filter(|it| !it.dealings.is_empty())), BTreeMap::new());
        for (stream, ArchiveRecord { topology_id, owner, offer, finished }) in archives {
            streams.insert(
                stream.as_str(),
                Listing { offer, topology_id, owner: owner.as_deref(), live: None, finished: *finished },
            );
        }
        for &assignment @ Assignment { topology_id, owner, dealings, .. } in &assignments {
            for publication @ Publication { stream, offer, .. } in &dealings.publications {
                let live = Some((assignment, publication));
                streams.insert(
                    stream,
                    Listing { offer, topology_id, owner: owner.as_deref(), live, finished: false },
                );
            }
        }
        Self { streams, assignments, clearances }
    }

    pub fn readers(&self) -> impl Iterator<Item = (&'a Assignment, &'a Reader)> {
        self.assignments.iter().flat_map(|&it| it.dealings.readers.iter().map(move |reader| (it, reader)))
    }

    /// Why a spout may not read now, if that is so.
    pub fn refusal(&self, assignment: &Assignment, reader: &Reader) -> Option<String> {
        let misfit = |stream: &str| reader.misfit(stream, self.streams.get(stream)?.offer);
        self.clearances
            .check(assignment.owner.as_deref(), &reader.labels)
            .err()
            .or_else(|| misfit(reader.stream.as_ref()?))
    }

    fn admits(&self, assignment: &Assignment, reader: &Reader, stream: &str, offer: &Offer) -> bool {
        reader.stream.as_ref().is_none_or(|wanted| wanted == stream)
            && self.refusal(assignment, reader).is_none()
            && reader.misfit(stream, offer).is_none()
    }

    pub fn orders(&self, assignment: &Assignment) -> v1::SharingOrders {
        let (mut orders, dealings) = (v1::SharingOrders::default(), &assignment.dealings);
        let standing = self.clearances.check_dealings(
            assignment.owner.as_deref(),
            topology_name(&assignment.topology_id),
            dealings,
        );
        for Publication { stream, component, offer, .. } in &dealings.publications {
            orders.refusals.extend(standing.clone().err().map(|why| (component.clone(), why)));
            let admitted =
                Vec::from_iter(self.readers().filter(|(it, reader)| self.admits(it, reader, stream, offer)));
            orders.outlets.push(v1::Outlet {
                stream: stream.clone(),
                labels: offer.labels.iter().cloned().collect(),
                archive: offer.archive.clone().unwrap_or_default(),
                readers: admitted.iter().map(|(it, _)| it.topology_id.clone()).collect(),
                subscribers: admitted.iter().filter(|(_, reader)| reader.stream.is_some()).count() as u32,
            });
        }
        for reader in &dealings.readers {
            orders.admissions.push(v1::Admission {
                component: reader.component.clone(),
                labels: reader.labels.iter().cloned().collect(),
                now_ms: reader.stream.is_some().then_some(reader.admitted_ms as i64),
            });
            orders
                .refusals
                .extend(self.refusal(assignment, reader).map(|why| (reader.component.clone(), why)));
            for (&stream, listing) in
                self.streams.iter().filter(|(stream, it)| self.admits(assignment, reader, stream, it.offer))
            {
                orders.feeds.push(v1::Feed {
                    component: reader.component.clone(),
                    stream: stream.to_owned(),
                    fields: listing.offer.fields.clone(),
                    labels: reader.labels.iter().cloned().collect(),
                    archive: listing.offer.archive.clone().unwrap_or_default(),
                    publisher: listing.topology_id.to_owned(),
                    address: listing
                        .live
                        .and_then(|(it, publication)| address_of(it, publication))
                        .unwrap_or_default(),
                    finished: listing.finished,
                });
            }
        }
        orders
    }
}

/// That of the worker which has the bolt's one executor.
fn address_of(assignment: &Assignment, publication: &Publication) -> Option<String> {
    let shares = assignment.shares.iter().enumerate();
    let mut executors = Vec::from_iter(
        shares.flat_map(|(index, share)| share.executors.iter().map(move |it| (it.first, index))),
    );
    executors.sort_unstable();
    let (_, share) =
        executors.get(assignment.executors.get(..publication.position)?.iter().sum::<u32>() as usize)?;
    assignment.slot_of(*share).map(|slot| net::address(&slot.host, slot.port))
}
