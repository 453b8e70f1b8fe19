//! What a service that is mounted on nimbus may know of the cluster.

use crate::{Nimbus, access};
use pampero_monitor::{History, Scene, Span, view};
use pampero_proto::net::Caller;
use pampero_proto::v1::SharedStream;
use pampero_store::ClusterState;
use pampero_topology::Labels;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::Routes;

/// Adds gRPC services to nimbus's own. Their calls pass the same gate.
pub type Mount = fn(Routes, Overview) -> Routes;

/// On a standby, each question is answered with the refusal that names the leader.
#[derive(Clone)]
pub struct Overview(pub(crate) Nimbus);

impl Overview {
    pub fn state(&self) -> &ClusterState {
        &self.0.state
    }

    /// It is cancelled when this stretch of leadership ends.
    pub fn term(&self) -> Result<CancellationToken, Status> {
        Ok(self.0.term()?.ended.child_token())
    }

    pub fn streams_without_rates(&self) -> Result<Vec<SharedStream>, Status> {
        Ok(self
            .0
            .term()?
            .ask(|cluster, now| cluster.streams(now))
            .into_iter()
            .map(|(stream, _)| stream)
            .collect())
    }

    pub async fn streams(&self) -> Result<Vec<SharedStream>, Status> {
        let mut streams = Vec::new();
        for (mut stream, bolt) in self.0.term()?.ask(|cluster, now| cluster.streams(now)) {
            if let Some((topology, bolt)) = stream.publisher.clone().zip(bolt) {
                let rate = move |status, history: &History, now_ms| {
                    let windows_ms = Scene::request("", &Span::USUAL, None).windows_ms;
                    let scene = history
                        .measure(now_ms, status, &windows_ms, None)
                        .and_then(|it| Scene::new(it, &Span::USUAL));
                    let components = scene.map(|scene| view::topology(&scene).components).unwrap_or_default();
                    Ok(components
                        .into_iter()
                        .find(|it| it.name == bolt)
                        .map(|it| it.summary.per_second.executed))
                };
                stream.rate = self.0.with_history(&topology, rate).await.ok().flatten();
            }
            streams.push(stream);
        }
        Ok(streams)
    }

    /// The labels that a `discover` spout was admitted with. Only its own topology's workers may ask.
    pub fn labels_of_spout(
        &self,
        caller: &Caller,
        topology_id: &str,
        component: &str,
    ) -> Result<Labels, Status> {
        caller.check_again(&self.0.security).map_err(Status::unauthenticated)?;
        if caller.identity.as_ref().is_some_and(|it| !it.is_worker_of(topology_id)) {
            return Err(Status::permission_denied("a worker may ask only about its own topology"));
        }
        self.0.term()?.ask(|cluster, _| {
            let directory = cluster.directory();
            let found = directory
                .readers()
                .find(|(it, reader)| it.topology_id == topology_id && reader.component == component);
            let (assignment, reader) = found.ok_or_else(|| Status::not_found("there is no such spout"))?;
            directory
                .refusal(assignment, reader)
                .map_or(Ok(reader.labels.clone()), |why| Err(Status::permission_denied(why)))
        })
    }

    pub fn audit(&self, caller: &Caller, action: &str, detail: String) {
        access::record(caller, action, None, Some(detail), "changed");
    }
}
