//! The built-in spouts and bolts, written on the public API. Each has a settings struct, which is
//! what a YAML file fills in.

mod bookmark;
mod count;
mod exact_file;
mod file;
mod lines;
mod log;
mod pass;
mod pipe;
mod split;
mod stripes;
mod write;

pub use count::{Count, CountSettings};
pub use file::{FileSettings, ReadFile};
pub use log::{Level, Log, LogSettings};
pub use pass::{Pass, PassSettings};
pub use split::{Split, SplitSettings};
pub use write::{Format, WriteFile, WriteSettings};

/// The path that stands for standard output.
const STDIO: &str = "-";
