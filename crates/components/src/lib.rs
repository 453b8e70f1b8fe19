//! The built-in spouts and bolts that need no network, written on the public API. Each has a settings
//! struct, which is what a YAML file fills in, and whose comments are its reference.

mod aggregate;
mod drpc;
mod file;
mod generate;
mod histogram;
mod join;
mod keyed;
mod pace;
mod steps;
mod times;
mod window;
mod write;

pub use aggregate::Aggregate;
pub use drpc::{Drpc, DrpcSettings, Return, ReturnSettings};
pub use file::{FileSettings, ReadFile};
pub use generate::{Generate, GenerateSettings};
pub use histogram::{Histogram, HistogramJoin, HistogramQuery, HistogramQuerySettings, HistogramSettings};
pub use join::{Join, JoinSettings, JoinSide};
pub use pampero_formats::{Format, ParseSettings};
pub use pampero_histogram::Algorithm;
pub use steps::alert::{Alert, AlertSettings};
pub use steps::count::{Count, CountSettings};
pub use steps::dedupe::{Dedupe, DedupeSettings};
pub use steps::downgrade::{Downgrade, DowngradeSettings};
pub use steps::filter::Filter;
pub use steps::flatten::{Flatten, FlattenSettings};
pub use steps::log::{Level, Log, LogSettings};
pub use steps::map::{Map, MapSettings};
pub use steps::parse::Parse;
pub use steps::pass::{Pass, PassSettings};
pub use steps::route::Route;
pub use steps::sample::{Sample, SampleSettings};
pub use steps::split::{Split, SplitSettings};
pub use steps::throttle::{Throttle, ThrottleSettings};
pub use window::{Window, WindowSettings};
pub use write::{WriteFile, WriteSettings};

/// The path that stands for standard input or output.
const STDIO: &str = "-";

fn yes() -> bool {
    true
}
