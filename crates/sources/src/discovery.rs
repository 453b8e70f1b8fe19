//! Keeps each `discover` spout told of the sources that its query finds.

use crate::catalogue::{Catalogue, out_of_turn};
use crate::messages::{Answer, Question};
use pampero_proto::net::Caller;
use pampero_proto::v1::{Interest, Refinement, Selection};
use pampero_topology::Labels;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tonic::{Code, Status, Streaming};

/// A spout reports every second, and its leave is looked at again each time.
const SILENCE: Duration = Duration::from_secs(5);
/// After a query has failed that had worked before. It may cost as much again.
const REST: Duration = Duration::from_secs(15);

impl Catalogue {
    async fn select(self: &Arc<Self>, query: String, labels: Labels) -> Result<Selection, Status> {
        match self.ask(Question::Select(query, labels)).await? {
            Answer::Selected { candidates, ordered, warnings } => {
                Ok(Selection { candidates, ordered, warnings, refinement: None })
            }
            _ => Err(out_of_turn()),
        }
    }

    /// Returns when the spout has gone.
    pub async fn attend(
        self: &Arc<Self>,
        caller: Caller,
        mut incoming: Streaming<Interest>,
        outgoing: &mpsc::Sender<Result<Selection, Status>>,
    ) -> Result<(), Status> {
        let Some(Interest { topology_id, component, query, refinement, .. }) = incoming.message().await?
        else {
            return Ok(());
        };
        let labels = || self.overview.labels_of_spout(&caller, &topology_id, &component);
        labels()?;
        let (spout, refinement) = (fastrand::u64(..), Arc::new(watch::Sender::new(refinement)));
        {
            let mut all = self.refinements.lock();
            all.retain(|_, it| it.strong_count() > 0);
            all.insert([topology_id.clone(), component.clone()], Arc::downgrade(&refinement));
        }
        let (mut refined, mut changed, mut sent) = (refinement.subscribe(), self.changed.subscribe(), None);
        loop {
            changed.mark_unchanged();
            let (current, mut retry_at) = (refined.borrow_and_update().clone(), None);
            let selection =
                match self.select(current.clone().unwrap_or_else(|| query.clone()), labels()?).await {
                    Err(status) if status.code() != Code::Unavailable && sent.is_some() => {
                        retry_at = Some(Instant::now() + REST);
                        Selection {
                            warnings: vec![format!(
                                "its sources stay as they were, since its query has failed: {}",
                                status.message()
                            )],
                            ..sent.clone().unwrap_or_default()
                        }
                    }
                    // Its bolt will hear why, when it asks again.
                    Err(status) if current.is_some() && status.code() == Code::InvalidArgument => {
                        refinement.send_replace(None);
                        continue;
                    }
                    selected => Selection { refinement: current, ..selected? },
                };
            if sent.as_ref() != Some(&selection) {
                outgoing.send(Ok(selection.clone())).await.ok();
            }
            let known = std::collections::HashSet::<&str>::from_iter(
                sent.insert(selection).candidates.iter().map(|it| it.iri.as_str()),
            );
            loop {
                tokio::select! {
                    _ = changed.changed(), if retry_at.is_none() => break,
                    () = tokio::time::sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => break,
                    _ = refined.changed() => break,
                    () = tokio::time::sleep(SILENCE) => {}
                    message = incoming.message() => {
                        let Some(Interest { readings, .. }) = message? else { return Ok(()) };
                        readings.into_iter().filter(|it| known.contains(it.iri.as_str())).for_each(|it| self.vitals.lock().hear(spout, it));
                    }
                }
                labels()?;
            }
        }
    }

    pub async fn refine(
        self: &Arc<Self>,
        caller: &Caller,
        Refinement { topology_id, component, query }: Refinement,
    ) -> Result<(), Status> {
        let labels = self.overview.labels_of_spout(caller, &topology_id, &component)?;
        let refinement = self.refinements.lock().get(&[topology_id, component]).and_then(|it| it.upgrade());
        let refinement = refinement.ok_or_else(|| Status::unavailable("the spout is not connected"))?;
        if *refinement.borrow() != query {
            if let Some(query) = query.clone() {
                self.select(query, labels).await?;
            }
            refinement.send_replace(query);
        }
        Ok(())
    }
}
