//! Windows. The kinds are state machines for one key, generic over what is computed (a [`Fold`]);
//! `windowed` runs them on the runtime's state and timers, and `bolt` adds the aggregates.

mod bolt;
mod counted;
mod fold;
mod kind;
mod open;
mod panes;
mod periods;
mod sessions;
mod settings;
mod sliding;
mod windowed;

pub use bolt::Window;
pub use fold::{Closed, Fold};
pub use kind::{Kind, LandmarkSettings, Length, SlidingSettings, SnapshotSettings};
#[cfg(test)]
pub use open::Open;
pub use panes::round_down;
pub use settings::WindowSettings;
pub use windowed::Windowed;

use pampero_topology::Value;

/// The fields that say which window a result belongs to.
pub const BOUNDS: [&str; 3] = ["window_start", "window_end", "window_time"];

/// The values of [`BOUNDS`]. The last is the latest time in the window, which is not late downstream.
pub fn bounds(start: i64, end: i64) -> [Value; 3] {
    [start, end, end - 1].map(Value::Int)
}
