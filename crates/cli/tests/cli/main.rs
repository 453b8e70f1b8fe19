//! The executables, as a user runs them: real processes, and a real etcd.
#![allow(clippy::unwrap_used)]

mod bad_input;
mod cluster;
mod faults;
mod local;
mod restarts;
mod rig;
mod store;
mod text;
