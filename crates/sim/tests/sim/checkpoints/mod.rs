//! The real `Member`, `Coordinator` and `CheckpointRecord`, with models of all that does I/O for them.

mod archivist;
mod audit;
mod chaos;
mod clerk;
mod link;
mod operator;
mod registry;
mod scribe;
mod seat;
mod store;
mod task;
mod worker;
mod world;

pub use chaos::assert_all_occurred;
pub use world::run;
