//! Joins of two streams. A pair is emitted when its second tuple arrives, and a tuple is held until
//! nothing more can match it.

mod bolt;
mod buffer;
mod settings;
mod side;

pub use bolt::Join;
pub use settings::JoinSettings;
pub use side::JoinSide;
