//! Decides where executors run, in two steps: `partition` splits a topology into shares, and
//! `homes` finds each share a home on the `offers`.

mod homes;
mod offers;
mod partition;

pub use homes::{Plan, Tenant, plan};
pub use offers::{Offer, Welcome};
pub use partition::{crossing, partition};
