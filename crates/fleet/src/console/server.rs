//! The console's HTTP server. It has no sign-in, so it serves only loopback, and no page of another site.

use super::{Desk, views};
use crate::atlas::ON_THE_MAP;
use crate::streams::now;
use anyhow::Result;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use pampero::InvalidInput;
use pampero_roads::Point;
use serde::Deserialize;
use serde_json::{Value, json};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use tokio::sync::oneshot;

const ASSETS: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("../../assets/index.html")),
    ("/style.css", "text/css", include_str!("../../assets/style.css")),
    ("/app.js", "text/javascript", include_str!("../../assets/app.js")),
    ("/map.js", "text/javascript", include_str!("../../assets/map.js")),
    ("/panel.js", "text/javascript", include_str!("../../assets/panel.js")),
];

/// It stops when this is dropped.
pub struct Server(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

type Shared = State<Arc<Desk>>;
type Reply = Result<Json<Value>, (StatusCode, String)>;

impl Server {
    pub fn start(port: u16, desk: Arc<Desk>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = listener
            .map_err(|why| InvalidInput::new(format!("cannot listen on port {port}: {why} (see --port)")))?;
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            tokio::select! {
                _ = axum::serve(listener, routes(desk)).into_future() => {}
                _ = stopped => {}
            }
        };
        Ok(Self(Some((
            stop,
            std::thread::Builder::new().name("console".to_owned()).spawn(move || runtime.block_on(serve))?,
        ))))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

fn routes(desk: Arc<Desk>) -> Router {
    let assets = ASSETS.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    });
    assets
        .route("/api/map", get(async |State(desk): Shared| Json(views::map(&desk))))
        .route("/api/state", get(async |State(desk): Shared| Json(views::state(&desk, now()))))
        .route("/api/road", get(road))
        .route("/routes.geojson", get(geojson))
        .route("/api/closures", post(close))
        .route("/api/closures/{section}", delete(reopen))
        .route("/api/stops", post(add_stop))
        .route("/api/stops/{vehicle}/{id}", delete(remove_stop))
        .route("/api/rides", post(request_ride))
        .route("/api/rides/{id}", delete(cancel_ride))
        .layer(DefaultBodyLimit::max(4096))
        .layer(middleware::from_fn(guard))
        .with_state(desk)
}

async fn guard(request: Request, next: Next) -> Response {
    let refusal = {
        let text = |name| request.headers().get(name).map(|it: &HeaderValue| it.to_str().unwrap_or_default());
        let host = text("host").unwrap_or_default();
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let is_foreign = text("origin")
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, it)| it != host))
            || (request.uri().path() != "/"
                && text("sec-fetch-site").is_some_and(|it| !["same-origin", "none"].contains(&it)));
        match ["localhost", "127.0.0.1", "[::1]"].contains(&name) {
            true => is_foreign.then_some("a page of another site may not ask this"),
            false => Some("the console answers only to localhost"),
        }
    };
    if let Some(why) = refusal {
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}

fn refuse(why: impl Into<String>) -> (StatusCode, String) {
    (StatusCode::UNPROCESSABLE_ENTITY, why.into())
}

fn road_at(desk: &Desk, lat: f64, lon: f64) -> Result<u32, (StatusCode, String)> {
    let near = Point::new(lat, lon).and_then(|point| desk.atlas.near(point, ON_THE_MAP).next());
    near.map(|near| near.road)
        .ok_or_else(|| refuse(format!("there is no road within {ON_THE_MAP} m of {lat},{lon}")))
}

async fn road(State(desk): Shared, Query(Point { lat, lon }): Query<Point>) -> Reply {
    Ok(Json(views::section(&desk, road_at(&desk, lat, lon)?)))
}

#[derive(Deserialize)]
struct Choice {
    vehicle: Option<String>,
}

async fn geojson(State(desk): Shared, Query(Choice { vehicle }): Query<Choice>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/geo+json")], views::routes(&desk, vehicle.as_deref()).to_string())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Closure {
    lat: f64,
    lon: f64,
    minutes: Option<f64>,
}

async fn close(State(desk): Shared, Json(Closure { lat, lon, minutes }): Json<Closure>) -> Reply {
    let (road, minutes) = (road_at(&desk, lat, lon)?, minutes.unwrap_or(60.0));
    if minutes <= 0.0 || minutes > 525_600.0 {
        return Err(refuse("`minutes` has to be above 0, and a year at most"));
    }
    let (map, view) = (desk.atlas.map(), views::section(&desk, road));
    let [start, end] = map.line(road);
    let until = now() + (minutes * 60_000.0) as i64;
    desk.orders
        .lock()
        .close(map.road(road).section, start.towards(end, 0.5), now(), until)
        .map_err(refuse)?;
    Ok(Json(view))
}

fn found(is_found: bool, what: &str) -> Reply {
    is_found
        .then_some(Json(json!({})))
        .ok_or((StatusCode::NOT_FOUND, format!("the page has made no such {what}")))
}

async fn reopen(State(desk): Shared, Path(section): Path<u32>) -> Reply {
    found(desk.orders.lock().reopen(section, now()), "closure")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewStop {
    vehicle: String,
    address: String,
}

async fn add_stop(State(desk): Shared, Json(NewStop { vehicle, address }): Json<NewStop>) -> Reply {
    let point = desk.atlas.geocoder().find(&address).map_err(refuse)?;
    road_at(&desk, point.lat, point.lon)?;
    if !desk.board.lock().vehicles.contains_key(&vehicle) {
        return Err(refuse(format!("no vehicle `{vehicle}` has been heard of")));
    }
    Ok(Json(json!({"id": desk.orders.lock().add_stop(vehicle, address, point, now()).map_err(refuse)?})))
}

async fn remove_stop(State(desk): Shared, Path((vehicle, id)): Path<(String, String)>) -> Reply {
    found(desk.orders.lock().tick_off(&vehicle, &[id]), "stop")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewRide {
    pickup: String,
    dropoff: String,
    riders: Option<std::num::NonZeroU32>,
}

async fn request_ride(
    State(desk): Shared,
    Json(NewRide { pickup, dropoff, riders }): Json<NewRide>,
) -> Reply {
    let id =
        desk.orders.lock().request(pickup, dropoff, riders.map_or(1, Into::into), now()).map_err(refuse)?;
    Ok(Json(json!({"id": id})))
}

async fn cancel_ride(State(desk): Shared, Path(id): Path<String>) -> Reply {
    found(desk.orders.lock().cancel(&id), "ride")
}
