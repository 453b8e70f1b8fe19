//! The built-in spouts and bolts, written on the public API. Each has a settings struct, which is
//! what a YAML file fills in.

mod aggregate;
mod bookmark;
mod count;
mod exact_file;
mod file;
mod join;
mod keyed;
mod lines;
mod log;
mod parse;
mod pass;
mod pipe;
mod split;
mod stripes;
mod times;
mod window;
mod write;

pub use aggregate::Aggregate;
pub use count::{Count, CountSettings};
pub use file::{FileSettings, ReadFile};
pub use join::{Join, JoinSettings, JoinSide};
pub use log::{Level, Log, LogSettings};
pub use parse::{Parse, ParseSettings};
pub use pass::{Pass, PassSettings};
pub use split::{Split, SplitSettings};
pub use window::{Window, WindowSettings};
pub use write::{Format, WriteFile, WriteSettings};

/// The path that stands for standard output.
const STDIO: &str = "-";
