//! Windows, histograms and joins against brute force, through crashes, and across changes of their settings.
#![allow(clippy::unwrap_used)]

mod crashes;
mod histograms;
mod joins;
mod model;
mod windows;
