#![allow(clippy::unwrap_used)]

mod cluster;
mod feeds;
mod live;
mod page;
mod pairs;
mod shuttles;
mod stored;
mod support;
mod town;
