//! The page and its files, compiled in. They hold no data, so they are served to anyone.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing from outside and nothing inline, and the browser refuses to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! assets {
    ($($name:literal),+) => {
        &[$((concat!("/assets/", $name), include_str!(concat!("../assets/", $name)))),+]
    };
}

const PAGE: (&str, &str) = ("/", include_str!("../assets/index.html"));
const FILES: &[(&str, &str)] = assets![
    "actions.js",
    "api.js",
    "app.js",
    "charts.js",
    "cluster.js",
    "component.js",
    "dom.js",
    "findings.js",
    "format.js",
    "graph.js",
    "histogram.js",
    "icon.svg",
    "layout.js",
    "live.js",
    "panels.js",
    "style.css",
    "streams.js",
    "topology.js",
    "widgets.js"
];

pub fn routes() -> Router {
    FILES.iter().chain([&PAGE]).fold(Router::new(), |router, &(path, text)| {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}
