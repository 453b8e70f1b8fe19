//! The executables, as a user runs them: real processes, and a real etcd.
#![allow(clippy::unwrap_used)]

mod authoring;
mod bad_input;
mod cluster;
mod connectors;
mod doctor;
mod drpc;
mod faults;
mod files;
mod habits;
mod histograms;
mod layers;
mod local;
mod new;
mod operating;
mod restarts;
mod rig;
mod security;
mod sharing;
mod state;
mod store;
mod stored;
mod storm;
mod text;
mod watching;
mod web;
