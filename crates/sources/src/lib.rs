//! The source manager, after System S's: a catalogue of sources, described in RDF and found with SPARQL.
//!
//! In nimbus, `service` takes the calls, `catalogue` stores the definitions, `discovery` serves spouts, and
//! `vitals` adds up what they measure. Reasoning and queries can take any time and memory, so `knowledge` does
//! them in a process of its own, the `helper`, which is killed if it passes a limit.

mod catalogue;
mod discovery;
mod helper;
mod knowledge;
mod messages;
mod service;
mod vitals;

pub use knowledge::serve as serve_knowledge;
pub use service::mount;

/// The argument with which nimbus starts its own executable, which then has to call [`serve_knowledge`].
pub const HELPER_COMMAND: &str = "pampero-source-knowledge";
