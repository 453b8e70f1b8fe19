//! `/drpc/FUNCTION`, with Storm's paths and status codes.

use super::{Exchange, too_large};
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use pampero_proto::net::{Caller, refusal};
use pampero_topology::{Reply, Trouble, limits};
use std::sync::Arc;
use std::time::Duration;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

type Shared = State<Arc<Exchange>>;

pub fn routes(exchange: Arc<Exchange>) -> Router {
    Router::new()
        .route("/drpc/{function}", get(without_args).post(with_body))
        .route("/drpc/{function}/", get(without_args).post(with_body))
        .route("/drpc/{function}/{*args}", get(with_path))
        .with_state(exchange)
}

async fn without_args(exchange: Shared, caller: Extension<Caller>, Path(function): Path<String>) -> Response {
    respond(exchange.call(&caller, &function, "").await)
}

async fn with_path(
    exchange: Shared,
    caller: Extension<Caller>,
    Path((function, args)): Path<(String, String)>,
) -> Response {
    respond(exchange.call(&caller, &function, &args).await)
}

async fn with_body(
    exchange: Shared,
    caller: Extension<Caller>,
    Path(function): Path<String>,
    body: Body,
) -> Response {
    let Ok(read) = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, limits::ARGS_BYTES)).await else {
        return refusal(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body did not come within {BODY_TIMEOUT:?}"),
        );
    };
    // The other way to fail is a connection that has broken, and hears nothing.
    let Ok(body) = read else { return respond(too_large()) };
    match std::str::from_utf8(&body) {
        Ok(args) => respond(exchange.call(&caller, &function, args).await),
        Err(why) => refusal(StatusCode::BAD_REQUEST, format!("the body is not UTF-8: {why}")),
    }
}

fn respond(reply: Reply) -> Response {
    let response = match reply {
        Reply::Text(text) => text.into_response(),
        Reply::Bytes(bytes) => bytes.into_response(),
        Reply::Json(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Reply::Trouble(trouble, why) => match trouble {
            Trouble::Failed => refusal(StatusCode::BAD_REQUEST, why),
            Trouble::Forbidden => refusal(StatusCode::FORBIDDEN, why),
            Trouble::UnknownFunction => refusal(StatusCode::NOT_FOUND, why),
            Trouble::TooLarge => refusal(StatusCode::PAYLOAD_TOO_LARGE, why),
            Trouble::TimedOut => refusal(StatusCode::GATEWAY_TIMEOUT, why),
            Trouble::Unavailable | Trouble::NotTaken => {
                ([(RETRY_AFTER, "1")], refusal(StatusCode::SERVICE_UNAVAILABLE, why)).into_response()
            }
        },
    };
    ([(CACHE_CONTROL, "no-store")], response).into_response()
}
