//! Spouts and bolts that are programs in any language, over Storm's multilang protocol.
//!
//! A task (`spout`, `bolt`) has a `keeper`, which starts its `child` again when that fails. The task's own
//! thread reads and writes the child's `pipes` and never blocks on them; its `doorbell` wakes it.

mod bolt;
mod child;
mod doorbell;
mod frames;
mod handshake;
mod input;
mod keeper;
mod launch;
mod message;
mod pipes;
mod process;
pub mod python;
pub mod resources;
mod settings;
mod spout;
mod stderr;
mod unsettled;
mod window;

pub use bolt::ShellBolt;
pub use settings::ShellSettings;
pub use spout::ShellSpout;
