//! Decides where executors run, in two steps: `partition` splits a topology into shares, and
//! `homes` finds each share a home on the `sites`.

mod homes;
mod partition;
mod sites;

pub use homes::{Plan, Tenant, plan};
pub use partition::{crossing, partition};
pub use sites::{Site, Welcome};
