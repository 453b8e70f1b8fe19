//! What a topology may publish and read, and what its readers keep it from doing.

use super::{Cluster, Refusal};
use pampero_store::{ANONYMOUS, Assignment, Dealings, Offer, Phase, Publication, Reader, topology_name};
use pampero_topology::{
    Checkpointing, Component, Graph, Guarantee, Labels, Sharing, choices, folder_of, limits,
};
use std::collections::BTreeMap;

/// No topology's folder in a store can have this name. Each owner has a folder in it, so none adopts another's files.
const ARCHIVES: &str = "__streams";

impl Cluster {
    pub(super) fn admit_dealings(
        &self,
        now_ms: u64,
        graph: &Graph,
        owner: Option<&str>,
        checkpoints: Option<&Checkpointing>,
    ) -> Result<Dealings, Refusal> {
        let (dealings, directory) = (self.dealings_of(now_ms, graph, owner, checkpoints), self.directory());
        if dealings.labels.len() > limits::LABELS {
            return Err(Refusal::Invalid(format!(
                "with those that it inherits, it has more than {} labels",
                limits::LABELS
            )));
        }
        self.clearances().check_dealings(owner, &graph.name, &dealings).map_err(Refusal::Forbidden)?;
        for Publication { stream, offer, .. } in &dealings.publications {
            self.check_stream_is_free(stream, &graph.name, owner)?;
            if offer.archive.is_none() && self.archives.contains_key(stream) {
                return Err(Refusal::Invalid(format!(
                    "`{stream}` has an archive; keep `archive`, or kill its publisher and run `pampero streams forget {stream}`"
                )));
            }
        }
        let offer_of = |stream: &str| {
            let own = dealings.publications.iter().find(|it| it.stream == stream).map(|it| &it.offer);
            own.or(directory.streams.get(stream).map(|it| it.offer))
        };
        let misfit = |reader: &Reader| {
            reader.stream.as_ref().and_then(|stream| reader.misfit(stream, offer_of(stream)?))
        };
        dealings.readers.iter().find_map(misfit).map_or(Ok(()), |why| Err(Refusal::Invalid(why)))?;
        Ok(dealings)
    }

    fn dealings_of(
        &self,
        admitted_ms: u64,
        graph: &Graph,
        owner: Option<&str>,
        checkpoints: Option<&Checkpointing>,
    ) -> Dealings {
        let (directory, mut own) = (self.directory(), BTreeMap::<&str, Labels>::new());
        // A topology may read what it publishes, so labels go round until no stream gains any.
        loop {
            let outside = |component: &Component| match &component.sharing {
                Some(Sharing::Subscribes { stream, .. }) => {
                    let listed = directory.streams.get(stream.as_str()).map(|it| &it.offer.labels);
                    listed.into_iter().chain(own.get(stream.as_str())).flatten().cloned().collect()
                }
                _ => Labels::new(),
            };
            let (taken, mut dealings, mut published) =
                (graph.labels(outside), Dealings::default(), BTreeMap::new());
            for ((position, component), labels) in graph.components.iter().enumerate().zip(taken) {
                dealings.labels.extend(labels.iter().cloned());
                let (name, exactly_once) =
                    (component.name.clone(), graph.guarantee == Guarantee::ExactlyOnce);
                let reader = |stream, fields| Reader {
                    component: name.clone(),
                    stream,
                    fields,
                    labels: labels.clone(),
                    exactly_once,
                    admitted_ms,
                };
                match &component.sharing {
                    Some(Sharing::Publishes { stream, archive }) => {
                        let own_store = checkpoints.map(|plan| folder_of(folder_of(&plan.folder)));
                        let store = archive.as_ref().and_then(|it| it.store.as_deref().or(own_store));
                        let archive = store.map(|store| {
                            format!(
                                "{}/{ARCHIVES}/{}/{stream}",
                                store.trim_end_matches('/'),
                                owner.unwrap_or(ANONYMOUS)
                            )
                        });
                        // An archive keeps the labels of all that has gone into it.
                        let kept =
                            self.archives.get(stream).map(|it| &it.offer).filter(|it| it.archive == archive);
                        let labels = kept.map_or(labels.clone(), |kept| &labels | &kept.labels);
                        let fields = component
                            .inputs
                            .iter()
                            .find_map(|input| graph.source_of(input))
                            .map(|it| it.fields.clone());
                        published.insert(stream.as_str(), labels.clone());
                        let offer = Offer { fields: fields.unwrap_or_default(), labels, archive };
                        dealings.publications.push(Publication {
                            stream: stream.clone(),
                            component: name,
                            position,
                            offer,
                        });
                    }
                    Some(Sharing::Subscribes { stream, fields }) => {
                        dealings.readers.push(reader(Some(stream.clone()), fields.clone()))
                    }
                    Some(Sharing::Discovers) => dealings.readers.push(reader(None, Vec::new())),
                    Some(Sharing::Downgrades(removed)) => {
                        _ = dealings.downgrades.insert(name, removed.clone())
                    }
                    Some(Sharing::Refines { .. }) | None => {}
                }
            }
            if std::mem::replace(&mut own, published) == own {
                return dealings;
            }
        }
    }

    /// A version that is about to come, or may come back, holds its streams too.
    fn check_stream_is_free(&self, stream: &str, topology: &str, owner: Option<&str>) -> Result<(), Refusal> {
        for (other, stored) in self.topologies.iter().filter(|(name, _)| *name != topology) {
            let Some(assignment) = &stored.assignment else { continue };
            let reserved = stored.record.other_edition().map(|it| &it.dealings);
            if reserved
                .into_iter()
                .chain([&assignment.dealings])
                .flat_map(|it| &it.publications)
                .any(|it| it.stream == stream)
            {
                return Err(Refusal::Invalid(format!(
                    "`{other}` already publishes `{stream}`; kill it first, or name the stream otherwise"
                )));
            }
        }
        match self.archives.get(stream).filter(|archive| archive.owner.as_deref() != owner) {
            Some(_) => Err(Refusal::Forbidden(format!(
                "`{stream}` is someone else's archive; they or an admin can run `pampero streams forget {stream}`"
            ))),
            None => Ok(()),
        }
    }

    /// It is an error if another topology reads one of its streams now, and could not from `next`, or after a kill.
    pub(super) fn check_readers(&self, running: &Assignment, next: Option<&Dealings>) -> Result<(), Refusal> {
        let (directory, name) = (self.directory(), topology_name(&running.topology_id));
        let is_staying = |it: &Assignment| {
            self.find(topology_name(&it.topology_id))
                .is_ok_and(|it| !matches!(it.record.phase, Phase::Killed { .. }))
        };
        for Publication { stream, offer, .. } in &running.dealings.publications {
            let reads = |(it, reader): &(&Assignment, &Reader)| {
                reader.stream.as_ref() == Some(stream)
                    && it.topology_id != running.topology_id
                    && is_staying(it)
                    && directory.refusal(it, reader).is_none()
            };
            let harm = |reader: &Reader| match next
                .map(|next| next.publications.iter().find(|it| it.stream == *stream))
            {
                None => Some(String::new()),
                Some(None) => Some(", and the new version does not publish it".to_owned()),
                Some(Some(new)) if offer.archive.is_some() && new.offer.archive != offer.archive => {
                    Some(", and the new version does not keep its archive".to_owned())
                }
                Some(Some(new)) => {
                    reader.misfit(stream, &new.offer).map(|why| format!("; in the new version, {why}"))
                }
            };
            let harmed = directory
                .readers()
                .filter(reads)
                .filter_map(|(it, reader)| Some((topology_name(&it.topology_id), harm(reader)?)));
            let (mut readers, harms): (Vec<_>, Vec<_>) = harmed.unzip();
            readers.dedup();
            if let Some(harm) = harms.first() {
                let readers = choices(&readers).replace(" or ", " and ");
                return Err(Refusal::HasReaders(format!(
                    "`{name}` publishes `{stream}`, which is read by {readers}{harm}"
                )));
            }
        }
        Ok(())
    }
}
