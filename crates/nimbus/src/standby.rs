//! Keeps every upload on every nimbus. The leader has the standbys copy a topology's uploads before
//! it admits it, and a nimbus that was away catches up.

use crate::Nimbus;
use crate::uploads::upload_id;
use futures_util::future::join_all;
use pampero_proto::net;
use pampero_proto::v1::standby_client::StandbyClient;
use pampero_proto::v1::{CopyRequest, CopyResponse, Findings, Holder, Probes, Ticket, standby_server};
use pampero_store::{Assignment, ClusterState, leader_address};
use pampero_topology::UploadId;
use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;
use tonic::{Request, Response, Status};

const RETRY_WAIT: Duration = Duration::from_secs(2);

impl Nimbus {
    /// A standby that fails does not hold the topology up. It catches up later.
    pub(crate) async fn copy_to_standbys(&self, uploads: impl Iterator<Item = &UploadId>) {
        let request = CopyRequest { uploads: uploads.map(ToString::to_string).collect() };
        let copy = async |standby: String| {
            let copied = async {
                let mut client =
                    StandbyClient::new(net::connect(&standby, &self.security, net::Expect::Nimbus).await?);
                // A copy may rightly take long, so a standby that is paused is found by an empty one.
                tokio::time::timeout(RETRY_WAIT, client.copy(CopyRequest::default()))
                    .await
                    .map_err(|_| "it does not answer")?
                    .ok();
                client.copy(request.clone()).await.map_err(|status| net::explain(&status))
            };
            if let Err(why) = copied.await {
                tracing::warn!(standby, "a standby has no copy of a topology's uploads yet: {why}");
            }
        };
        join_all(self.others().into_iter().map(copy)).await;
    }

    /// Definitions come first: they are small, and a leader can show no figures without them.
    pub(crate) fn missing_uploads(&self) -> Vec<UploadId> {
        let (assignments, mut seen) = (self.assignments.borrow(), HashSet::new());
        let all = || assignments.iter().flat_map(|all| all.values());
        let in_use = all().map(|it| &it.definition).chain(all().flat_map(Assignment::uploads));
        in_use.filter(|id| seen.insert((*id).clone()) && !self.depot.has(id)).cloned().collect()
    }

    /// From the leader, or else from any nimbus that has it.
    async fn fetch(&self, id: &UploadId) -> Result<(), String> {
        let (mut others, leader) = (self.others(), leader_address(&self.leader));
        others.sort_by_key(|other| Some(other) != leader.as_ref());
        let mut failures = Vec::new();
        for other in others {
            match self.depot.download(id, &other, &self.security).await {
                Ok(()) => return Ok(()),
                Err(why) => failures.push(format!("from {other}: {why:#}")),
            }
        }
        failures.extend(failures.is_empty().then(|| "from anywhere: no other nimbus is running".to_owned()));
        Err(format!("cannot copy the upload {id} {}", failures.join("; nor ")))
    }

    pub(crate) async fn keep_uploads(&self, state: &ClusterState) -> Infallible {
        let (mut assignments, mut trouble) = (self.assignments.clone(), None);
        loop {
            let mut failure = None;
            for id in self.missing_uploads() {
                failure = self.fetch(&id).await.err().or(failure);
            }
            if std::mem::replace(&mut trouble, failure.clone()).is_none() {
                failure.iter().for_each(|why| tracing::warn!("{why}"));
            }
            tokio::select! {
                Ok(()) = assignments.changed() => self.tidy(state).await,
                () = tokio::time::sleep(RETRY_WAIT) => {}
            }
        }
    }

    /// The leader sweeps by what it has decided. A standby reads the store, since its mirror may be old.
    async fn tidy(&self, state: &ClusterState) {
        if self.term().is_err()
            && let Ok(assignments) = state.read_assignments().await
            && self.term().is_err()
        {
            let in_use: HashSet<UploadId> =
                assignments.values().flat_map(Assignment::uploads).cloned().collect();
            in_use.iter().for_each(|id| self.depot.claim(id));
            self.depot.sweep(&in_use);
        }
    }
}

#[tonic::async_trait]
impl standby_server::Standby for Nimbus {
    async fn copy(&self, request: Request<CopyRequest>) -> Result<Response<CopyResponse>, Status> {
        for id in request.into_inner().uploads {
            let id = upload_id(id)?;
            self.depot.expect(&id, None);
            if !self.depot.has(&id) {
                self.fetch(&id).await.map_err(Status::internal)?;
            }
        }
        Ok(Response::new(CopyResponse {}))
    }

    async fn redeem(&self, request: Request<Ticket>) -> Result<Response<Holder>, Status> {
        self.term()?.tickets.redeem(&request.get_ref().secret).map(Response::new)
    }

    async fn probe(&self, request: Request<Probes>) -> Result<Response<Findings>, Status> {
        Ok(Response::new(net::health::probe(&request.get_ref().targets, &self.security).await))
    }
}
