//! Topologies in YAML, as their author meets them.
#![allow(clippy::unwrap_used)]

mod mistakes;
mod windows;
