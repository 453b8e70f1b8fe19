//! What nimbus serves over HTTP besides DRPC: the web UI, Storm's REST API and Prometheus metrics. It
//! reaches the cluster only through the leader's gRPC API, as whoever made the request.

mod assets;
mod pages;
mod prometheus;
mod storm;
mod visit;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{any, get};
use pampero_proto::net::{Relay, api_refusal};

/// For [`Site::mount`](pampero_proto::net::Site::mount).
pub fn routes(relay: Relay) -> Router {
    let wrong_method =
        async || api_refusal(StatusCode::METHOD_NOT_ALLOWED, "reading takes GET, and a change takes POST");
    Router::new()
        .nest("/api/ui", pages::routes())
        .nest("/api/v1", storm::routes())
        .method_not_allowed_fallback(wrong_method)
        .route("/api/{*rest}", any(async || api_refusal(StatusCode::NOT_FOUND, "there is no such route")))
        .route("/metrics", get(prometheus::serve))
        .with_state(relay)
        .merge(assets::routes())
}
