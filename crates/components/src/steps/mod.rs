//! The bolts that take a tuple at a time.

pub mod alert;
pub mod count;
pub mod dedupe;
pub mod downgrade;
pub mod filter;
pub mod flatten;
pub mod log;
pub mod map;
pub mod parse;
pub mod pass;
pub mod reshape;
pub mod route;
pub mod sample;
pub mod split;
pub mod throttle;
