//! Faults on a cluster with three members of etcd, two nimbuses and three supervisors.

mod daemons;
mod etcd;
mod lab;
mod operations;
mod tuples;
mod workers;
