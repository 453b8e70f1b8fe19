//! Histograms that answer "how many readings equal x, or lie between a and b" within a chosen error.
//!
//! A [`Grid`] puts each reading in a cell, and [`Counts`] counts the cells exactly. [`Histogram::build`]
//! covers those counts with few buckets, and every [`Answer`] from it carries its bound.
//!
//! ```
//! use pampero_histogram::{Algorithm, Counts, Grid, Histogram};
//!
//! let (grid, mut counts) = (Grid::new(0.1)?, Counts::default());
//! (0..1000).filter_map(|n| grid.cell(f64::from(n) / 50.0)).for_each(|cell| counts.add(cell, 1));
//! let histogram = Histogram::build(Algorithm::FreeLines, 10, grid, &counts)?;
//! let answer = histogram.answer("5..7.5".parse()?);
//! assert!(histogram.buckets().len() == 1 && answer.estimate.abs_diff(125) <= answer.bound);
//! # Ok::<(), pampero_histogram::Error>(())
//! ```
//!
//! Algorithms 1 and 2 are those of Li et al., "Research on Load Query of Grid Data Stream Based on Storm".

mod algorithm;
mod counts;
mod cover;
mod grid;
mod histogram;
mod join;
mod levels;
mod lines;
mod query;
mod stored;

pub use algorithm::Algorithm;
pub use counts::Counts;
pub use grid::Grid;
pub use histogram::{Answer, Bucket, Histogram};
pub use join::JoinSize;
pub use query::Query;

/// What is wrong with a setting, a query or a histogram, in words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The most readings in a histogram, and the largest deviation. Below it, no rounding error reaches a half.
pub const MOST_READINGS: u64 = 1_000_000_000_000;
