//! One request: its way to the leader, and its answer.

use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use pampero_monitor::{Scene, Span};
use pampero_proto::net::{self, Caller, Relay, RelayedNimbus, api_refusal};
use pampero_proto::v1::{ChartRequest, DescribeClusterRequest, ListRequest, TopologyRef};
use pampero_topology::status::{ClusterStatus, TopologyStatus};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tonic::{Code, Status};

const BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Refusal(pub StatusCode, pub String);

pub type Answer = Result<Response, Refusal>;

impl Refusal {
    pub fn invalid(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    pub fn not_found(why: impl ToString) -> Self {
        Self(StatusCode::NOT_FOUND, why.to_string())
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        let code = match status.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition | Code::AlreadyExists => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(code, net::explain(&status))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        api_refusal(self.0, self.1)
    }
}

pub fn json(value: impl Serialize) -> Answer {
    let text = serde_json::to_string(&value)
        .map_err(|why| Refusal(StatusCode::INTERNAL_SERVER_ERROR, why.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], text)
        .into_response())
}

/// For work that grows with a topology. Nimbus schedules on the thread that serves requests.
pub async fn off_thread(work: impl FnOnce() -> Answer + Send + 'static) -> Answer {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let work = move || {
        let _turn = turn;
        work()
    };
    spawn_blocking(work).await.map_err(|why| Refusal(StatusCode::INTERNAL_SERVER_ERROR, why.to_string()))?
}

pub fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|why| Refusal::invalid(why.body_text()))
}

/// An empty one is the default.
pub async fn json_body<T: DeserializeOwned + Default>(body: Body) -> Result<T, Refusal> {
    let late =
        |_| Refusal(StatusCode::REQUEST_TIMEOUT, format!("the body did not come within {BODY_TIMEOUT:?}"));
    let large = |_| {
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {} MiB", BODY_BYTES >> 20))
    };
    match tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, BODY_BYTES))
        .await
        .map_err(late)?
        .map_err(large)?
        .trim_ascii()
    {
        [] => Ok(T::default()),
        bytes => serde_json::from_slice(bytes)
            .map_err(|why| Refusal::invalid(format!("cannot read the body: {why}"))),
    }
}

/// The leading nimbus, as the caller.
#[derive(Clone)]
pub struct Visit(pub RelayedNimbus);

impl FromRequestParts<Relay> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, relay: &Relay) -> Result<Self, Refusal> {
        let caller = parts
            .extensions
            .get::<Caller>()
            .ok_or_else(|| Status::unauthenticated("the caller is not known"))?;
        Ok(Self(relay.nimbus(caller).await?))
    }
}

impl Visit {
    pub async fn cluster(&mut self) -> Result<ClusterStatus, Refusal> {
        Ok(self.0.describe_cluster(DescribeClusterRequest {}).await?.into_inner().into())
    }

    pub async fn list(&mut self) -> Result<Vec<TopologyStatus>, Refusal> {
        Ok(self.0.list(ListRequest {}).await?.into_inner().topologies.into_iter().map(Into::into).collect())
    }

    pub async fn describe(&mut self, name: &str) -> Result<TopologyStatus, Refusal> {
        Ok(self.0.describe(TopologyRef { name: name.to_owned() }).await?.into_inner().into())
    }

    pub async fn set_active(&mut self, name: String, active: bool) -> Result<(), Refusal> {
        let topology = TopologyRef { name };
        if active { self.0.activate(topology).await } else { self.0.deactivate(topology).await }?;
        Ok(())
    }

    pub async fn scene(
        &mut self,
        name: &str,
        spans: &[Span],
        chart: Option<ChartRequest>,
    ) -> Result<Scene, Refusal> {
        let answer = self.0.measure(Scene::request(name, spans, chart)).await?.into_inner();
        Scene::new(answer, spans).map_err(|why| Refusal(StatusCode::BAD_GATEWAY, why))
    }

    /// Of every topology. One that is killed meanwhile is left out.
    pub async fn scenes(&mut self, spans: &[Span]) -> Result<Vec<Scene>, Refusal> {
        let mut scenes = Vec::new();
        for topology in self.list().await? {
            match self.scene(&topology.name, spans, None).await {
                Err(Refusal(StatusCode::NOT_FOUND, _)) => {}
                scene => scenes.push(scene?),
            }
        }
        Ok(scenes)
    }
}
