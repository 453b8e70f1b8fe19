//! Streams that topologies share, and sources that they discover. The ideas are those of IBM's System S.
//!
//! A `publish` bolt writes blocks of tuples to its `journal`, which `serve` gives to readers, and to its
//! `archive`. A `subscribe` spout's `reader` takes them from either, and its `position` says which are new.
//! All of them find the rest of the cluster through their worker's `commons`.

mod archive;
mod commons;
mod discover;
mod journal;
mod position;
mod publish;
mod reader;
mod serve;
mod subscribe;

pub use commons::Commons;
pub use discover::{AddSource, Discover, DiscoverSettings, Refine, RefineSettings};
pub use publish::{Publish, PublishSettings};
pub use subscribe::{Subscribe, SubscribeSettings};

fn now_ms() -> i64 {
    pampero_topology::status::unix_ms() as i64
}
