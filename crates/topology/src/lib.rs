//! What a topology is, with no I/O: values and their encoding, the graph of components, its
//! validation, and the layout of its tasks.

mod checkpoints;
pub mod conf;
mod convert;
mod decode;
mod definition;
mod encode;
mod function;
mod graph;
mod keys;
mod layout;
pub mod limits;
mod log_level;
mod mistake;
mod owned;
mod params;
pub mod readings;
mod resources;
mod shape;
mod sharing;
mod short;
mod state;
pub mod status;
mod stored;
mod time;
mod validate;
mod validate_state;
mod value;
mod writer;

pub use checkpoints::{
    Begun, CheckpointRecord, Checkpointing, Committed, S3, Start, Wishes, check_location, folder_of,
};
pub use convert::FromValue;
pub use decode::{Entries, Malformed, Row, ValueRef};
pub use definition::{Definition, Platform, Program, UploadId, VIRTUALENVS_VARIABLE};
pub use encode::{Bytes, MaybeOwned, ToValue, Values};
pub use function::{Function, Reply, Trouble};
pub use graph::{
    Component, DEAD_LETTERS, DEFAULT_STREAM, Graph, Grouping, Guarantee, HangTimeout, Input, Kind, Mode,
    Stream,
};
pub use keys::{group_owner, key_group, key_owner};
pub use layout::{Layout, TaskId, TaskRange};
pub use log_level::{LogLevel, ROOT_LOGGER, check_logger};
pub use mistake::{InvalidInput, Unavailable, choices, closest, unknown};
pub use owned::{OwnedRow, Rows};
pub use params::{Overrides, Params};
pub use resources::Resources;
pub use shape::{Member, Shape};
pub use sharing::{Archiving, Labels, Sharing};
pub use short::same_bytes;
pub use state::{DeclaredState, Outline, Scope};
pub use stored::check_format;
pub use time::{Clock, LATE_STREAM, Watermarks};
pub use validate::{Place, Problem, Problems, check_name};
pub use value::Value;
