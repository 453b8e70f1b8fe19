//! The executable, as its users run it. `scripts/test-linear-road` adds a cluster and the outside oracle.

#![allow(clippy::unwrap_used)]

mod answers;
mod crashes;
mod drive;
mod files;
mod generate;
mod rate;
mod streams;
mod support;
mod validate;
