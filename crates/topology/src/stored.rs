//! JSON that one release stores and another may read.

use crate::InvalidInput;
use serde::Deserialize;
use std::fmt::Display;

/// Refuses an object whose `format` is above the `known` one, whatever else it has. Damage is left to its reader.
pub fn check_format(json: &[u8], known: u32, what: impl Display) -> Result<(), InvalidInput> {
    #[derive(Deserialize)]
    struct Stored {
        format: u32,
    }
    match serde_json::from_slice(json) {
        Ok(Stored { format }) if format > known => Err(InvalidInput::new(format!(
            "{what} has format {format}, and this release reads format {known}; upgrade Pampero"
        ))),
        _ => Ok(()),
    }
}
