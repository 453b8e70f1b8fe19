//! What bolts keep between tuples, in forms that a checkpoint can take quickly.

mod fetch;
pub mod key;
pub mod keyed;
pub mod pieces;
pub mod table;
mod trace;

use crate::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What can be kept in state: any type that serde can write and read back.
pub trait StateValue: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> StateValue for T {}

/// MessagePack with the names of fields, so that a type can gain and lose some.
pub fn encode(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> Result<()> {
    Ok(rmp_serde::encode::write_named(out, value)?)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(rmp_serde::from_slice(bytes)?)
}

/// A value as of a barrier, to be encoded on another thread.
pub type Deferred = Box<dyn FnOnce() -> Result<Vec<u8>> + Send>;

pub fn defer(value: impl Serialize + Send + 'static) -> Deferred {
    Box::new(move || {
        let mut bytes = Vec::new();
        encode(&value, &mut bytes).map(|()| bytes)
    })
}
