//! Error-bounded histograms of windows, and the bolts that ask them. The algorithms are in
//! `pampero-histogram`.

mod bolt;
mod fold;
mod gallery;
mod join;
mod picture;
mod query;
mod settings;
mod standing;
mod value;

pub use bolt::Histogram;
pub use join::HistogramJoin;
pub use query::{HistogramQuery, HistogramQuerySettings};
pub use settings::HistogramSettings;

/// The fields in which a window's histogram and its number of missing values travel.
const HISTOGRAM: &str = "histogram";
const SKIPPED: &str = "skipped";
