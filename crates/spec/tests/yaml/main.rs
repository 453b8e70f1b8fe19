//! Topologies in YAML, as their author meets them.
#![allow(clippy::unwrap_used)]

mod builtins;
mod flux;
mod mistakes;
mod steps;
mod windows;
