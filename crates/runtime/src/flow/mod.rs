pub mod acker;
pub mod batch;
pub mod budget;
pub mod channel;
pub mod feeds;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod grouping;
pub mod inbox;
pub mod kept;
pub mod link;
pub mod mailbox;
pub mod message;
pub mod post;
pub mod prefetch;
pub mod router;
pub mod wires;
